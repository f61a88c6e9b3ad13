//! `sidecall apply`: makes a tenant on a running server equal to a tool file. The server works out the difference,
//! since only it can compare secrets, and it answers with names alone.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use console::style;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use sidecall_core::tool::{self, Inherited, Mistake, printable};

use super::connection;
use crate::remote::RemoteError;
use crate::terminal;
use crate::tool_file::{self, LoadError};
use crate::wording::counted;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The tool file, JSON or YAML. Each ${NAME} in it is read from the environment and stored as a secret
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the difference as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: connection::Args,
}

#[derive(Deserialize)]
struct Difference {
    tools: Names,
    settings: Names,
    secrets: Names,
    /// For each changed tool, the places that differ.
    fields: BTreeMap<String, Vec<String>>,
    reordered: bool,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Names {
    added: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
}

#[derive(Deserialize)]
struct Note {
    message: String,
    tools: Vec<String>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = tool_file::load(&args.file, &Inherited::default())?.file;
    let with_value = |name: String| std::env::var(&name).ok().map(|value| (name, value));
    let secrets: BTreeMap<_, _> = tool::secret_names(&file).into_iter().filter_map(with_value).collect();

    let (path, body) = (format!("/v1/config?dry_run={}", args.dry_run), json!({"config": file, "secrets": secrets}));
    let answer = args.connection.remote()?.ask::<Value>(Method::PUT, &path, Some(&body)).await;
    let difference = answer.map_err(|error| explain(error, &args.file))?.into_body();

    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", terminal::json_line(&difference))?;
    } else {
        Difference::deserialize(difference)?.write(&mut out, args.dry_run)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Mistakes that only the server could find are shown on their lines too.
fn explain(error: RemoteError, path: &Path) -> anyhow::Error {
    let RemoteError::Refused { body, .. } = &error else { return error.into() };
    let mistakes = body["error"]["mistakes"].as_array().into_iter().flatten().filter_map(|mistake| {
        let found = Mistake::new(mistake["pointer"].as_str()?, mistake["problem"].as_str()?);
        Some(found.maybe_fix(mistake["fix"].as_str()))
    });
    let mistakes: Vec<_> = mistakes.collect();
    match tool_file::read(path) {
        Ok(document) if !mistakes.is_empty() => LoadError::new(path, &document, mistakes).into(),
        _ => error.into(),
    }
}

impl Difference {
    fn write(&self, out: &mut impl Write, dry_run: bool) -> io::Result<()> {
        let changes = self.lines();
        for change in &changes {
            writeln!(out, "{change}")?;
        }
        if !changes.is_empty() {
            writeln!(out)?;
        }
        for Note { message, tools } in &self.notes {
            super::check::write_note(out, message, tools)?;
        }
        let count = counted(changes.len(), "change");
        match (changes.is_empty(), dry_run) {
            (true, _) => writeln!(out, "Nothing changes: the server already has this file."),
            (false, true) => writeln!(out, "Dry run: {count} would be applied."),
            (false, false) => writeln!(out, "Applied {count}."),
        }
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (kind, names) in [("tool", &self.tools), ("setting", &self.settings), ("secret", &self.secrets)] {
            let signs = [style('+').green(), style('~').yellow(), style('-').red()];
            for (sign, names) in signs.iter().zip([&names.added, &names.changed, &names.removed]) {
                lines.extend(names.iter().map(|name| {
                    let fields = self.fields.get(name).filter(|fields| kind == "tool" && !fields.is_empty());
                    let fields = fields.map(|fields| format!(": {}", fields.join(", "))).unwrap_or_default();
                    format!("{sign} {kind} {}{}", printable(name), style(printable(&fields)).dim())
                }));
            }
        }
        lines.extend(self.reordered.then(|| format!("{} the order of the tools", style('~').yellow())));
        lines
    }
}
