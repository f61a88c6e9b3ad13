//! `sidecall check`: lists a file's tools or its mistakes, and touches no network.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use console::style;
use serde_json::{Map, Value, json};
use sidecall_core::json::excerpt;
use sidecall_core::tool::{Inherited, Note, Tool, ToolSet, printable};

use crate::terminal::Table;
use crate::tool_file;
use crate::wording::{counted, word};

const HEADINGS: [&str; 7] = ["TOOL", "EFFECT", "DIALECT", "TIMEOUT", "RETRY", "METHOD", "URL"];
const MAX_URL_CHARS: usize = 200;
const MAX_NAMES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The tool file, JSON or YAML
    file: PathBuf,
    /// Print the tools or the mistakes as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let loaded = tool_file::load(&args.file, &Inherited::default());
    let mut out = io::BufWriter::new(io::stdout().lock());
    let written = match (&loaded, args.json) {
        (Ok(loaded), false) => write_report(&mut out, &args.file, &loaded.tools),
        (Ok(loaded), true) => writeln!(out, "{:#}", to_json(&args.file, &loaded.tools)),
        (Err(error), false) => error.print(),
        (Err(error), true) => writeln!(out, "{:#}", error.to_json()),
    };
    let written = written.and_then(|()| out.flush());
    // The verdict stands even if nobody reads the mistakes.
    if loaded.is_err() {
        return Ok(ExitCode::from(super::WRONG_INPUT));
    }
    written?;
    Ok(ExitCode::SUCCESS)
}

fn to_json(path: &Path, set: &ToolSet) -> Value {
    let tools = set.tools.values().map(|tool| {
        json!({
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.schema.visible(),
            "method": tool.request.method().as_str(),
            "url": tool.request.masked_url(),
            "effect": tool.effect,
            "dialect": tool.dialect,
            "signed": tool.request.is_signed(),
            "timeout": tool.timeout.as_secs_f64(),
            "retry": tool.retry,
            "once": tool.once,
            "background": tool.background,
            "on_call_start": tool.on_call_start,
        })
    });
    let agents = set.agents.iter().map(|(name, tools)| (name.clone(), Value::from_iter(tools.names())));
    json!({
        "ok": true,
        "file": path.display().to_string(),
        "tools": Value::from_iter(tools),
        "agents": Map::from_iter(agents),
        "notes": set.notes(),
    })
}

fn write_report(out: &mut impl Write, path: &Path, set: &ToolSet) -> io::Result<()> {
    if !set.tools.is_empty() {
        Table::new(HEADINGS).write(out, &set.tools.values().map(|tool| row(tool)).collect::<Vec<_>>())?;
        writeln!(out)?;
    }
    for (name, tools) in &set.agents {
        writeln!(out, "{} {}: {}", style("agent").bold(), printable(name), some_names(tools.names()))?;
    }
    if !set.agents.is_empty() {
        writeln!(out)?;
    }
    for Note { message, tools, .. } in set.notes() {
        write_note(out, message, tools)?;
    }
    let tools = counted(set.tools.len(), "tool");
    let path = printable(&path.display().to_string());
    writeln!(out, "{}: {path} has {tools}.", style("ok").green().bold())
}

fn row(tool: &Tool) -> [String; HEADINGS.len()] {
    let flags = [(tool.once, ", once"), (tool.background, ", background"), (tool.on_call_start, ", at call start")];
    [
        tool.name.clone(),
        flags.iter().filter(|(is_set, _)| *is_set).fold(word(&tool.effect), |effect, (_, flag)| effect + flag),
        tool.dialect.as_str().to_owned(),
        format!("{} s", tool.timeout.as_secs_f64()),
        word(&tool.retry),
        tool.request.method().to_string(),
        printable(&excerpt(&tool.request.masked_url(), MAX_URL_CHARS)),
    ]
}

pub(super) fn write_note(out: &mut impl Write, message: &str, tools: &[String]) -> io::Result<()> {
    let names = printable(&some_names(tools.iter().map(String::as_str)));
    writeln!(out, "{}: {}\n      {names}\n", style("note").yellow().bold(), printable(message))
}

fn some_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let shown = names.by_ref().take(MAX_NAMES_SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => "no tools".to_owned(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_reports_show_the_tools_and_notes_but_no_secret() {
        let file = json!({"agents": {"desk": ["book"]}, "tools": [{"name": "book", "url": "https://a.example/${TOKEN}", "once": true}]});
        let set = sidecall_core::tool::compile(&file, &|_| Some("hunter2".to_owned()), &Inherited::default()).unwrap();
        let mut text = Vec::new();
        write_report(&mut text, Path::new("t.yaml"), &set).unwrap();
        let text = console::strip_ansi_codes(std::str::from_utf8(&text).unwrap());
        let row = "book  write, once  audact   120 s    any_failure  POST    https://a.example/********\n";
        for wanted in [row, "agent desk: book\n", "unsigned", "may repeat", "ok: t.yaml has 1 tool.\n"] {
            assert!(text.contains(wanted), "{wanted} is not in {text}");
        }
        let json = to_json(Path::new("t.yaml"), &set);
        assert_eq!([&json["tools"][0]["url"], &json["notes"][1]["kind"]], ["https://a.example/********", "may_repeat"]);
    }
}
