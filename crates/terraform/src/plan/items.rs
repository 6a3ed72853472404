//! Reads one resource or one block of code from a plan's stream.
//!
//! This goes key by key, since serde_json's raw values scan their text twice. It also lets the rest
//! of a resource be skipped once its type or its address shows that it is not wanted.

use std::collections::HashSet;
use std::rc::Rc;

use ekshift_core::syntax::stream::{Fault, Result, Stream};

use super::Kind;
use super::document::{Block, Change, Json, Provider, ResourceChange};

/// `None` for null.
pub fn json(stream: &mut Stream) -> Result<Option<Json>> {
    let text = stream.text()?;
    Ok((text != "null").then(|| text.into()))
}

/// What a change and a resource of the state both begin with.
#[derive(Default)]
struct Head {
    address: Option<Rc<str>>,
    is_data: bool,
    type_name: Option<Box<str>>,
    is_unwanted: bool,
}

impl Head {
    fn read(&mut self, stream: &mut Stream, key: &str) -> Result {
        match key {
            "address" => self.address = Some(stream.value()?),
            "mode" if !self.is_unwanted => self.is_data = stream.value::<String>()? == "data",
            "type" => {
                let type_name = self.type_name.insert(stream.value()?);
                self.is_unwanted |= Kind::of(type_name).is_none();
            }
            _ => stream.skip()?,
        }
        Ok(())
    }

    fn finish(self, stream: &Stream, change: Option<Change>) -> Result<Option<ResourceChange>> {
        match (self.address, self.type_name, change) {
            (Some(_), Some(_), _) if self.is_unwanted => Ok(None),
            (Some(address), Some(type_name), Some(change)) => {
                let is_data = self.is_data;
                Ok(Some(ResourceChange {
                    address,
                    is_data,
                    type_name,
                    change,
                    action_reason: None,
                }))
            }
            _ => Err(stream.failure(Fault::WrongShape, "this resource is not whole")),
        }
    }
}

/// `None` for a type that is not read.
pub fn resource_change(stream: &mut Stream) -> Result<Option<ResourceChange>> {
    let mut head = Head::default();
    let mut read_change = None;
    let mut action_reason = None;
    stream.object(|stream, key| {
        match key {
            "change" if !head.is_unwanted => read_change = Some(change(stream)?),
            "action_reason" => action_reason = json(stream)?,
            _ => head.read(stream, key)?,
        }
        Ok(())
    })?;
    let resource = head.finish(stream, read_change)?;
    Ok(resource.map(|resource| ResourceChange { action_reason, ..resource }))
}

fn change(stream: &mut Stream) -> Result<Change> {
    let mut change = Change::default();
    stream.object(|stream, key| {
        let field = match key {
            "actions" => &mut change.actions,
            "before" => &mut change.before,
            "after" => &mut change.after,
            "after_unknown" => &mut change.after_unknown,
            "before_sensitive" => &mut change.before_sensitive,
            "after_sensitive" => &mut change.after_sensitive,
            "replace_paths" => &mut change.replace_paths,
            "importing" => &mut change.importing,
            _ => return stream.skip(),
        };
        *field = json(stream)?;
        Ok(())
    })?;
    Ok(change)
}

/// A resource of the state, as a change that has only values before it. `None` for a type that is
/// not read, and for one that is among the `planned`.
pub fn stored(stream: &mut Stream, planned: &HashSet<Rc<str>>) -> Result<Option<ResourceChange>> {
    let mut head = Head::default();
    let mut change = Change::default();
    stream.object(|stream, key| {
        match key {
            "address" => {
                let address = head.address.insert(stream.value()?);
                head.is_unwanted |= planned.contains(address);
            }
            "values" if !head.is_unwanted => change.before = json(stream)?,
            "sensitive_values" if !head.is_unwanted => change.before_sensitive = json(stream)?,
            _ => head.read(stream, key)?,
        }
        Ok(())
    })?;
    head.finish(stream, Some(change))
}

/// A `resource` or `data` block. `None` for a type that is not read.
pub fn block(stream: &mut Stream) -> Result<Option<Block>> {
    let mut block = Block::default();
    let mut is_unwanted = false;
    stream.object(|stream, key| {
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
