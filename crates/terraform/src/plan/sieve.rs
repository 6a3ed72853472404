//! Reads one document from a stream, and keeps only the resources that can bear on a cluster.

use std::collections::HashSet;
use std::rc::Rc;

use ekshift_core::syntax::stream::{Fault, Result, Stream};

use super::document::{Block, Document, Module, Outline};
use super::items;

/// Resources, blocks of code and providers together. Each takes about a kilobyte beside its text.
const MAX_KEPT: usize = 1_000_000;

/// The keys that are read, or that tell a plan from the files that are mistaken for one.
const KNOWN_KEYS: [&str; 11] = [
    "format_version",
    "errored",
    "planned_values",
    "resource_changes",
    "resource_drift",
    "prior_state",
    "configuration",
    "lineage",
    "encrypted_data",
    "@level",
    "held_back",
];

#[derive(Default)]
pub struct Sieve {
    document: Document,
    /// The addresses in `document.changes`.
    planned: HashSet<Rc<str>>,
    outlines: HashSet<Rc<Outline>>,
    kept: usize,
}

impl Sieve {
    /// Reads the value of one of the document's own keys.
    pub fn read(&mut self, stream: &mut Stream, key: &str) -> Result {
        let Some(key) = KNOWN_KEYS.into_iter().find(|known| *known == key) else {
            return stream.skip();
        };
        if stream.peek()? == Some(b'n') {
            return stream.value();
        }
        if !self.document.keys.insert(key) {
            return Err(stream.failure(Fault::NotJson, format!("`{key}` is there twice")));
        }
        match key {
            "format_version" => self.document.format_version = items::json(stream)?,
            "errored" => self.document.errored = stream.value()?,
            // It repeats the changes. Going by its layout saves `skip` from starting over.
            "planned_values" => each_resource(stream, &mut Stream::skip)?,
            "resource_changes" => stream.list(|stream| self.change(stream))?,
            "resource_drift" => stream.list(|stream| self.drift(stream))?,
            "prior_state" => stream.object(|stream, key| match key {
                "values" => each_resource(stream, &mut |stream| self.stored(stream)),
                _ => stream.skip(),
            })?,
            "configuration" => stream.object(|stream, key| self.configuration(stream, key))?,
            _ => stream.skip()?,
        }
        Ok(())
    }

    pub fn finish(mut self) -> Document {
        // A program that sorts the keys puts the state in front of the changes.
        self.document.unchanged.retain(|stored| !self.planned.contains(&stored.address));
        self.document
    }

    fn change(&mut self, stream: &mut Stream) -> Result {
        if let Some(mut resource) = items::resource_change(stream)? {
            self.count(stream)?;
            resource.share_repetitions(&mut self.outlines);
            self.planned.insert(resource.address.clone());
            self.document.changes.push(resource);
        }
        Ok(())
    }

    fn drift(&mut self, stream: &mut Stream) -> Result {
        if let Some(resource) = items::resource_change(stream)?
            && resource.after.is_none()
        {
            self.count(stream)?;
            self.document.vanished.insert(resource.address);
        }
        Ok(())
    }

    fn stored(&mut self, stream: &mut Stream) -> Result {
        if let Some(resource) = items::stored(stream, &self.planned)? {
            self.count(stream)?;
            self.document.unchanged.push(resource);
        }
        Ok(())
    }

    fn configuration(&mut self, stream: &mut Stream, key: &str) -> Result {
        match key {
            "provider_config" => stream.object(|stream, name| {
                self.count(stream)?;
                let providers = &mut self.document.configuration.provider_config;
                providers.insert(name.to_owned(), items::provider(stream)?);
                Ok(())
            })?,
            "root_module" => self.document.configuration.root_module = self.module(stream)?,
            _ => stream.skip()?,
        }
        Ok(())
    }

    fn module(&mut self, stream: &mut Stream) -> Result<Module> {
        let mut module = Module::default();
        stream.object(|stream, key| match key {
            "resources" => stream.list(|stream| {
                if let Some(block) = items::block(stream)? {
                    self.count(stream)?;
                    module.resources.push(block);
                }
                Ok(())
            }),
            "module_calls" => stream.object(|stream, name| {
                module.module_calls.insert(name.to_owned(), self.call(stream)?);
                Ok(())
            }),
            "outputs" => items::json(stream).map(|outputs| module.outputs = outputs),
            _ => stream.skip(),
        })?;
        module.resources.sort_unstable_by(|a, b| a.address.cmp(&b.address));
        Ok(module)
    }

    fn call(&mut self, stream: &mut Stream) -> Result<(Block, Module)> {
        self.count(stream)?;
        let mut block = Block::default();
        let mut module = Module::default();
        stream.object(|stream, key| {
            match key {
                "module" => module = self.module(stream)?,
                _ => items::argument(stream, key, &mut block)?,
            }
            Ok(())
        })?;
        Ok((block, module))
    }

    fn count(&mut self, stream: &Stream) -> Result {
        self.kept += 1;
        if self.kept > MAX_KEPT {
            let cause = format!("the plan has too many resources: the limit is {MAX_KEPT}");
            return Err(stream.failure(Fault::Final, cause));
        }
        Ok(())
    }
}

/// Goes through a tree of modules, as the state and the planned values have it.
fn each_resource<'a>(
    stream: &mut Stream<'a>,
    visit: &mut dyn FnMut(&mut Stream<'a>) -> Result,
) -> Result {
    stream.object(|stream, key| match key {
        "root_module" => each_resource(stream, visit),
        "child_modules" => stream.list(|stream| each_resource(stream, visit)),
        "resources" => stream.list(&mut *visit),
        _ => stream.skip(),
    })
}
