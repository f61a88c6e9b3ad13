//! The last check: a tool goes into the file only if the file's own reader accepts it.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use sidecall_core::json::{MAX_DEPTH, depth};
use sidecall_core::tool::{self, Inherited, Mistake};

/// Serves as a key and as a host.
const STAND_IN: &str = "example.com";
const MAX_ROUNDS: usize = 16;

/// Drops the optional settings that sidecall refuses and says which; fails if more than those is wrong.
pub(crate) fn admit(tool: &mut Value, file_keys: &Map<String, Value>) -> Result<Vec<String>, String> {
    // The file and its list of tools are two more levels.
    if depth(tool) + 2 > MAX_DEPTH {
        return Err(format!("it nests deeper than the {MAX_DEPTH} levels that a tool file may"));
    }
    let mut file = Value::Object(file_keys.clone());
    file["tools"] = json!([]);
    file["tools"].as_array_mut().expect("it was just made a list").push(tool.take());
    let outcome = repair(&mut file);
    *tool = file["tools"][0].take();
    outcome
}

fn repair(file: &mut Value) -> Result<Vec<String>, String> {
    let tenant = Inherited::default();
    let mut notes = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let Err(mistakes) = tool::compile(file, &|_| Some(STAND_IN.to_owned()), &tenant) else { return Ok(notes) };
        let mut removed = HashSet::new();
        // From the back, so that removing from a list moves nothing that is still to be removed.
        for mistake in mistakes.iter().rev() {
            let setting =
                optional_setting(&mistake.pointer).ok_or_else(|| format!("sidecall refuses {}", describe(mistake)))?;
            if removed.insert(setting) {
                remove(file, setting);
            }
            notes.push(format!("dropped, because sidecall refuses it: {}", describe(mistake)));
        }
    }
    Err("sidecall refuses too many of its settings".into())
}

fn describe(mistake: &Mistake) -> String {
    let place = mistake.pointer.trim_start_matches("/tools/0").trim_start_matches('/').replace('/', ".");
    format!("{}: {}", if place.is_empty() { "the tool" } else { &place }, mistake.problem)
}

/// The setting that holds `pointer`, if the endpoint gets the same requests without it.
fn optional_setting(pointer: &str) -> Option<&str> {
    let steps: Vec<&str> = pointer.strip_prefix("/tools/0/")?.split('/').collect();
    let is_check = |keyword: &str| matches!(keyword, "pattern" | "format") || crate::schema::NUMBERS.contains(&keyword);
    let kept = match steps.as_slice() {
        ["speech", _, ..] => 2,
        ["response", "vars", _] | ["timeout" | "on_call_start"] => steps.len(),
        ["function", "parameters", .., parent, keyword] if is_check(keyword) && *parent != "properties" => steps.len(),
        _ => return None,
    };
    let cut: usize = steps[kept..].iter().map(|step| step.len() + 1).sum();
    Some(&pointer[..pointer.len() - cut])
}

fn remove(file: &mut Value, pointer: &str) {
    let Some((parent, last)) = pointer.rsplit_once('/') else { return };
    match file.pointer_mut(parent) {
        Some(Value::Object(map)) => drop(map.shift_remove(last)),
        Some(Value::Array(items)) => {
            drop(last.parse().ok().filter(|index| *index < items.len()).map(|index| items.remove(index)));
        }
        _ => {}
    }
}
