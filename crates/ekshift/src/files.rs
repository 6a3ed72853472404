//! Reads and writes the files that the user names.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ekshift_core::Target;
use ekshift_core::syntax::MAX_FILE_BYTES;
use ekshift_core::text::one_line;

const HEAD_BYTES: u64 = 1024;

pub fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// How messages name the file.
pub fn name(path: &Path) -> String {
    if is_standard_input(path) {
        "standard input".to_owned()
    } else {
        one_line(path.display().to_string())
    }
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    Opened::at(path)?.read_whole()
}

/// A file whose beginning can be looked at first. A pipe could not be opened a second time.
pub struct Opened {
    name: String,
    head: Vec<u8>,
    rest: Box<dyn Read>,
    /// 0 for a pipe.
    size: u64,
}

impl Opened {
    pub fn at(path: &Path) -> Result<Self> {
        let name = name(path);
        let cannot_read = || format!("cannot read {name}");
        let (mut rest, size): (Box<dyn Read>, u64) = if is_standard_input(path) {
            (Box::new(io::stdin().lock()), 0)
        } else {
            let file = File::open(path).with_context(cannot_read)?;
            let size = file.metadata().with_context(cannot_read)?.len();
            (Box::new(file), size)
        };
        let mut head = Vec::new();
        (&mut rest).take(HEAD_BYTES).read_to_end(&mut head).with_context(cannot_read)?;
        Ok(Self { name, head, rest, size })
    }

    pub fn head(&self) -> &[u8] {
        &self.head
    }

    pub fn into_stream(self) -> impl Read {
        io::Cursor::new(self.head).chain(self.rest)
    }

    /// Spares reading a file that would be refused. A pipe's size shows only in reading it.
    pub fn within_the_limit(self) -> Result<Self> {
        ensure!(self.size <= MAX_FILE_BYTES, too_large(&self.name));
        Ok(self)
    }

    pub fn read_whole(self) -> Result<Vec<u8>> {
        let file = self.within_the_limit()?;
        let name = file.name.clone();
        let mut bytes = Vec::with_capacity(usize::try_from(file.size)?);
        if file.size == 0 {
            // A pipe's length is unknown, and growing by doubling would take several times the limit.
            // Memory that is reserved and not written to costs nothing, and failing to get it is no loss.
            _ = bytes.try_reserve_exact(MAX_FILE_BYTES as usize + 2);
        }
        let read = file.into_stream().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
        read.with_context(|| format!("cannot read {name}"))?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, too_large(&name));
        Ok(bytes)
    }
}

fn too_large(name: &str) -> String {
    format!("{name} is larger than {} MiB; check that it is the right file", MAX_FILE_BYTES >> 20)
}

/// Without a file, the default target.
pub fn read_target(path: Option<&Path>) -> Result<Target> {
    let Some(path) = path else { return Ok(Target::default()) };
    Ok(Target::read(&name(path), &read(path)?)?)
}

/// Replaces the file whole or not at all. Only its owner can read it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || -> io::Result<()> {
        // A pipe or a device is written to, not replaced.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return std::fs::write(path, bytes);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        // A missing folder is then reported without the temporary file's name.
        let folder = folder.unwrap_or(Path::new(".")).canonicalize()?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|failure| failure.error)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.push(b'\n');
    write(path, &bytes)
}
