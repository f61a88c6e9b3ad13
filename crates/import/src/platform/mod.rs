//! Exports of voice platforms. Each nests its tools differently, and people trim and wrap the exports, so tools are
//! known by their shape wherever they are.

mod audact;
mod elevenlabs;
mod retell;
mod search;
mod thunderphone;
mod vapi;

use std::collections::HashSet;

use serde_json::Value;

use crate::draft::Reading;
use crate::fields::Fields;
use crate::options::Scope;
use crate::report::Source;
use search::{Found, Shape};

/// `None` if nothing in `file` is a platform's.
pub(crate) fn read<'a>(file: &'a Value, scope: &Scope) -> Option<Reading<'a>> {
    let search = search::search(file);
    let has_functions = search.tools.iter().any(|found| found.shape == Shape::Function);
    let named_source = search.tools.iter().find_map(|found| found.shape.source()).or(search.hint);
    let mut reading = Reading::new(named_source.or(has_functions.then_some(Source::ThunderPhone))?);
    let flow = retell::Flow::new(&search.function_nodes);

    for found in search.tools.iter().filter(|found| scope.wants([found.name()])) {
        let draft = match found.shape {
            _ if found.around().any(|hook| hook.has_any(&["on"]) && hook["do"].is_array()) => {
                Err("a hook runs it, not the model".into())
            }
            Shape::Tool(Source::Vapi) => vapi::read(found, scope),
            Shape::Function if reading.source == Source::Vapi => vapi::read(found, scope),
            Shape::Tool(Source::Retell) => retell::read(found, &flow),
            Shape::Tool(Source::ElevenLabs) => elevenlabs::read(found),
            Shape::Tool(Source::Audact) => audact::read(found),
            Shape::Tool(_) | Shape::Function => thunderphone::read(found, named_source.is_some(), scope),
            Shape::NotHttp => Err(not_http(found)),
        };
        match draft {
            Ok(mut draft) => {
                draft.agent = found.agent();
                reading.drafts.push(draft);
            }
            Err(reason) => reading.left_out.about(found.name(), reason),
        }
    }
    let defined: HashSet<&str> = search.tools.iter().flat_map(Found::ids).collect();
    for id in search.references.iter().filter(|id| !defined.contains(*id) && scope.wants([**id])) {
        reading
            .left_out
            .about(id, "the file holds only the id (toolIds, tool_ids or tool_id); export that tool and import it too");
    }
    reading.tenant_id = audact::tenant_id(&search.tools, &mut reading.changed);
    Some(reading)
}

fn not_http(found: &Found<'_>) -> String {
    match found.tool.text("type") {
        Some("mcp") => "it is an MCP server, not an HTTP endpoint".into(),
        Some(kind) => {
            format!("a tool of type `{kind}` is run by the platform or the client, not by an endpoint of yours")
        }
        None => "it is not an HTTP tool of any platform that sidecall knows".into(),
    }
}
