//! Loads a tool file from disk, with `${NAME}` from the environment.

mod error;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;
use sidecall_core::tool::{self, Document, Inherited, MAX_FILE_BYTES, Mistake, Syntax, ToolSet};

pub(crate) use self::error::LoadError;
use crate::egress;

pub(crate) struct Loaded {
    /// As it was written: in any of the top-level shapes, and with `${NAME}` not expanded.
    pub(crate) file: Value,
    pub(crate) tools: ToolSet,
}

/// Reads and compiles a tool file, or gives all its mistakes.
pub(crate) fn load(path: &Path, inherited: &Inherited) -> Result<Loaded, LoadError> {
    load_with(path, |file| compile(file, inherited))
}

/// Like [`load`], for a caller that changes the file's value on its way to [`compile`].
pub(crate) fn load_with(
    path: &Path,
    compile: impl FnOnce(&Value) -> Result<ToolSet, Vec<Mistake>>,
) -> Result<Loaded, LoadError> {
    let (document, mut mistakes) = survey(path)?;
    if mistakes.is_empty() || !document.value().is_null() {
        match compile(document.value()) {
            Ok(tools) if mistakes.is_empty() => return Ok(Loaded { file: document.into_value(), tools }),
            Ok(_) => {}
            Err(more) => {
                // A value that could not be read would be reported a second time, for its type.
                let unread: HashSet<_> = mistakes.iter().map(|mistake| mistake.pointer.clone()).collect();
                mistakes.extend(more.into_iter().filter(|mistake| !unread.contains(&mistake.pointer)));
            }
        }
    }
    Err(LoadError::new(path, &document, mistakes))
}

/// Reads a file's JSON or YAML, and does not look at what it says.
pub(crate) fn read(path: &Path) -> Result<Document, LoadError> {
    let (document, mistakes) = survey(path)?;
    if mistakes.is_empty() { Ok(document) } else { Err(LoadError::new(path, &document, mistakes)) }
}

/// A file's bytes, up to just over the limit, so that a larger one is refused without being read whole.
pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn survey(path: &Path) -> Result<(Document, Vec<Mistake>), LoadError> {
    let bytes = read_bytes(path).map_err(|error| LoadError::unreadable(path, &error))?;
    Ok(Document::survey(&bytes, Syntax::of_file_name(&path.to_string_lossy())))
}

pub(crate) fn compile(file: &Value, inherited: &Inherited) -> Result<ToolSet, Vec<Mistake>> {
    let tools = tool::compile(file, &|name| std::env::var(name).ok(), inherited)?;
    tools.check_certificates(egress::check_identity).map(|()| tools)
}
