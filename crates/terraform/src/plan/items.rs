//! Reads one resource or one block of code from a plan's stream.
//!
//! This goes key by key, since serde_json's raw values scan their text twice. It also lets the rest
//! of a resource be skipped once its type or its address shows that it is not wanted.

use std::collections::HashSet;
use std::rc::Rc;

use ekshift_core::syntax::stream::{Failure, Fault, Result, Stream};

use super::Kind;
use super::document::{Block, Json, Outline, Provider, ResourceChange};

/// `None` for null.
pub fn json(stream: &mut Stream) -> Result<Option<Json>> {
    let text = stream.text()?;
    Ok((text != "null").then(|| text.into()))
}

/// Like [`Stream::object`], but none of these keys may come twice. Where a piece of a file is
/// missing, two resources can run together, and the second would hide the first.
fn object_with<'a, const N: usize>(
    stream: &mut Stream<'a>,
    keys: [&str; N],
    mut field: impl FnMut(&mut Stream<'a>, &str) -> Result,
) -> Result<[bool; N]> {
    let mut seen = [false; N];
    stream.object(|stream, key| {
        if let Some(at) = keys.iter().position(|known| *known == key) {
            if seen[at] {
                return Err(not_whole(stream));
            }
            seen[at] = true;
        }
        field(stream, key)
    })?;
    Ok(seen)
}

/// A change, or a resource of the state, as far as it has been read.
#[derive(Default)]
struct Partial {
    address: Option<Rc<str>>,
    before: Option<Json>,
    after: Option<Json>,
    outline: Outline,
    is_unwanted: bool,
}

impl Partial {
    /// Reads a key that both have, and skips another.
    fn read_common(&mut self, stream: &mut Stream, key: &str) -> Result {
        match key {
            "address" => self.address = Some(stream.value()?),
            "mode" if !self.is_unwanted => {
                self.outline.is_data = stream.value::<String>()? == "data";
            }
            "type" => {
                self.outline.type_name = stream.value()?;
                self.is_unwanted |= Kind::of(&self.outline.type_name).is_none();
            }
            _ => stream.skip()?,
        }
        Ok(())
    }

    fn read_change(&mut self, stream: &mut Stream, key: &str) -> Result {
        let field = match key {
            "before" => &mut self.before,
            "after" => &mut self.after,
            "actions" => &mut self.outline.actions,
            "after_unknown" => &mut self.outline.after_unknown,
            "before_sensitive" => &mut self.outline.before_sensitive,
            "after_sensitive" => &mut self.outline.after_sensitive,
            "replace_paths" => &mut self.outline.replace_paths,
            "importing" => &mut self.outline.importing,
            _ => return stream.skip(),
        };
        if field.is_some() {
            return Err(not_whole(stream));
        }
        *field = json(stream)?;
        Ok(())
    }

    fn finish(self) -> Option<ResourceChange> {
        let Self { address, before, after, outline, is_unwanted } = self;
        if is_unwanted {
            return None;
        }
        Some(ResourceChange { address: address?, before, after, outline: outline.into() })
    }
}

fn not_whole(stream: &Stream) -> Failure {
    stream.failure(Fault::WrongShape, "this resource is not whole")
}

/// `None` for a type that is not read.
pub fn resource_change(stream: &mut Stream) -> Result<Option<ResourceChange>> {
    let mut resource = Partial::default();
    let keys = ["address", "type", "change", "mode", "action_reason"];
    let [has_address, has_type, has_change, ..] = object_with(stream, keys, |stream, key| {
        match key {
            "change" if !resource.is_unwanted => {
                // These two may be null, so only their keys show that they came before.
                object_with(stream, ["before", "after"], |stream, key| {
                    resource.read_change(stream, key)
                })?;
            }
            "action_reason" => resource.outline.action_reason = json(stream)?,
            _ => resource.read_common(stream, key)?,
        }
        Ok(())
    })?;
    if has_address && has_type && has_change {
        Ok(resource.finish())
    } else {
        Err(not_whole(stream))
    }
}

/// A resource of the state, as a change that has only values before it. `None` for a type that is
/// not read, and for one that is among the `planned`.
pub fn stored(stream: &mut Stream, planned: &HashSet<Rc<str>>) -> Result<Option<ResourceChange>> {
    let mut resource = Partial::default();
    let keys = ["address", "type", "mode", "values", "sensitive_values"];
    let [has_address, has_type, ..] = object_with(stream, keys, |stream, key| {
        match key {
            "address" => {
                let address = resource.address.insert(stream.value()?);
                resource.is_unwanted |= planned.contains(address);
            }
            "values" if !resource.is_unwanted => resource.before = json(stream)?,
            "sensitive_values" if !resource.is_unwanted => {
                resource.outline.before_sensitive = json(stream)?;
            }
            _ => resource.read_common(stream, key)?,
        }
        Ok(())
    })?;
    if has_address && has_type { Ok(resource.finish()) } else { Err(not_whole(stream)) }
}

/// A `resource` or `data` block. `None` for a type that is not read.
pub fn block(stream: &mut Stream) -> Result<Option<Block>> {
    let mut block = Block::default();
    let mut is_unwanted = false;
    object_with(stream, ["address"], |stream, key| {
        match key {
            _ if is_unwanted => stream.skip()?,
            "address" => {
                block.address = stream.value()?;
                is_unwanted = !declares_what_is_read(&block.address);
            }
            "provider_config_key" => block.provider_config_key = stream.value()?,
            _ => argument(stream, key, &mut block)?,
        }
        Ok(())
    })?;
    Ok((!is_unwanted).then_some(block))
}

/// Reads a key that any block may have, and skips another.
pub fn argument(stream: &mut Stream, key: &str, block: &mut Block) -> Result {
    match key {
        "expressions" => block.expressions = json(stream)?,
        "for_each_expression" => block.for_each_expression = json(stream)?,
        "depends_on" => block.depends_on = json(stream)?,
        _ => stream.skip()?,
    }
    Ok(())
}

fn declares_what_is_read(address: &str) -> bool {
    let address = address.strip_prefix("data.").unwrap_or(address);
    address.split('.').next().and_then(Kind::of).is_some()
}

pub fn provider(stream: &mut Stream) -> Result<Provider> {
    let mut provider = Provider::default();
    stream.object(|stream, key| {
        match key {
            "name" => provider.name = stream.value()?,
            "module_address" => provider.module_address = stream.value()?,
            "expressions" => provider.expressions = json(stream)?,
            _ => stream.skip()?,
        }
        Ok(())
    })?;
    Ok(provider)
}
