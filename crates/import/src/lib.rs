//! Turns other platforms' tool definitions into a sidecall tool file.
//!
//! A reader for each source (`platform`, `openapi`) says what a tool does, as a `Draft`. What all sources share
//! happens once, after that: credentials become `${NAME}`, schemas are tidied, and the tool must compile.

mod assemble;
mod credential;
mod draft;
mod fields;
mod gate;
mod names;
mod openapi;
mod options;
mod platform;
mod report;
mod schema;
mod secrets;
#[cfg(test)]
mod tests;
mod text;
mod yaml;

use serde_json::Value;

pub use options::Options;
pub use report::{ImportError, Imported, Note, Report, Secret, Source};
pub use yaml::to_yaml;

/// Recognises `source` and makes a tool file that compiles once the secrets it names are set.
///
/// ```
/// let export = serde_json::json!({"general_tools": [{
///     "type": "custom", "name": "opening_hours", "url": "https://api.example.com/hours",
///     "headers": {"X-Api-Key": "k-123"},
/// }]});
/// let imported = sidecall_import::import(&export, &Default::default())?;
/// assert_eq!(imported.file["tools"][0]["endpoint"]["headers"]["X-Api-Key"], "${EXAMPLE_API_KEY}");
/// # Ok::<(), sidecall_import::ImportError>(())
/// ```
pub fn import(source: &Value, options: &Options) -> Result<Imported, ImportError> {
    let scope = options::Scope::new(options)?;
    let reading = match openapi::read(source, &scope)? {
        Some(reading) => reading,
        None => platform::read(source, &scope).ok_or(ImportError::Unrecognised)?,
    };
    assemble::assemble(reading, &scope)
}
