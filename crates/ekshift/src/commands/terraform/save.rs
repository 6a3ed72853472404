//! Writes a stage. Half of one could be unsafe to apply, such as a module's new version without the
//! `removed` block that goes with it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ekshift_terraform::rewrite::Change;
use tempfile::NamedTempFile;

/// Puts every new text beside its file first, so that a full disk stops it before any file changes.
pub(super) fn all_or_none(changes: &[Change]) -> Result<()> {
    let cannot_write = |change: &Change| format!("cannot write {}", change.path.display());
    let mut prepared = Vec::new();
    for change in changes {
        let now = std::fs::read_to_string(&change.path).ok();
        ensure!(
            now == change.before,
            "{} changed while ekshift ran; nothing was written",
            change.path.display()
        );
        let file = Replacement::prepare(&change.path, change.after.as_deref());
        prepared.push((
            change,
            file.with_context(|| format!("{}; nothing was written", cannot_write(change)))?,
        ));
    }
    // If the process dies in between, new files alone make Terraform fail or do no harm.
    prepared.sort_by_key(|(change, _)| (change.before.is_some(), change.after.is_none()));
    let mut done: Vec<&Change> = Vec::new();
    for (change, file) in prepared {
        if let Err(error) = file.commit() {
            let undo = |change: &&Change| {
                Replacement::prepare(&change.path, change.before.as_deref())?.commit()
            };
            let outcome = match done.iter().try_for_each(undo) {
                Ok(()) => "the other files were put back",
                Err(_) => "the stage is only partly written, so do not apply it",
            };
            return Err(error).with_context(|| format!("{}; {outcome}", cannot_write(change)));
        }
        done.push(change);
    }
    Ok(())
}

struct Replacement {
    path: PathBuf,
    /// `None` deletes the file.
    new: Option<NamedTempFile>,
}

impl Replacement {
    fn prepare(path: &Path, text: Option<&str>) -> io::Result<Self> {
        let Some(text) = text else { return Ok(Self { path: path.to_owned(), new: None }) };
        // A link stays a link.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let permissions = path.metadata().ok().map(|file| file.permissions());
        if permissions.as_ref().is_some_and(std::fs::Permissions::readonly) {
            return Err(io::Error::other("the file is read-only"));
        }
        // Unlike a temporary file, this gets the mode that the umask gives.
        let create = |path: &Path| std::fs::File::create_new(path);
        let mut new = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
        if let Some(permissions) = permissions {
            new.as_file().set_permissions(permissions)?;
        }
        new.write_all(text.as_bytes())?;
        new.as_file().sync_all()?;
        Ok(Self { path, new: Some(new) })
    }

    fn commit(self) -> io::Result<()> {
        match self.new {
            Some(new) => new.persist(&self.path).map(drop).map_err(|failure| failure.error),
            None => std::fs::remove_file(&self.path),
        }
    }
}
