//! The store's format, as numbered steps. A released step never changes: add another.

use super::StoreError;

const STEPS: &[&str] = &[include_str!("schema/0001.sql")];

pub(super) const FORMAT: i64 = STEPS.len() as i64;

/// Makes the table that holds the format's number, in a new store.
pub(super) const PREPARE: &str = "CREATE TABLE IF NOT EXISTS counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL)";
pub(super) const READ_FORMAT: &str = "SELECT COALESCE(MAX(value), 0) FROM counters WHERE name = 'format'";

/// The SQL that brings a store from this format to the current one; empty if it is current.
pub(super) fn script_from(format: i64) -> Result<String, StoreError> {
    let steps = usize::try_from(format).ok().and_then(|done| STEPS.get(done..));
    Ok(match steps.ok_or(StoreError::Newer { found: format })? {
        [] => String::new(),
        steps => format!(
            "{}\nINSERT INTO counters (name, value) VALUES ('format', {FORMAT})
             ON CONFLICT (name) DO UPDATE SET value = excluded.value;",
            steps.join("\n")
        ),
    })
}

/// The tables that the steps make.
pub(super) fn tables() -> impl Iterator<Item = &'static str> {
    STEPS.iter().flat_map(|step| step.lines()).filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next())
}

pub(super) fn for_postgres(script: &str) -> String {
    script.replace(" INTEGER", " BIGINT").replace(" BLOB", " BYTEA").replace("-- PostgreSQL only: ", "")
}
