//! Writes files so that a kill or a power cut leaves the old one or the new one.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

/// Has `write` fill a file beside `path`, which then takes its place.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let partial = path.with_extension("partial");
    let finish = || Ok(File::open(&partial)?.sync_all().and_then(|()| std::fs::rename(&partial, path))?);
    write(&partial).and_then(|()| finish()).with_context(|| format!("cannot write {}", path.display()))
}
