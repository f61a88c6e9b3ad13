//! Laying an imported tool file over a tenant's, so that the tools of both are called as they were meant to be.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sidecall_core::dialect::Dialect;
use sidecall_core::tool;

/// The file with its `defaults` and `signing_secret` written onto its tools. At the top they would change the tenant's
/// other tools, and a tool that left a setting open would take the tenant's default for it.
pub(super) fn self_contained(mut file: Value) -> Value {
    let Some(top) = file.as_object_mut() else { return file };
    let defaults = match top.shift_remove("defaults") {
        Some(Value::Object(defaults)) => defaults,
        None | Some(Value::Null) => Map::new(),
        Some(mistake) => {
            top.insert("defaults".to_owned(), mistake);
            return file;
        }
    };
    let secret = top.get("signing_secret").filter(|secret| !secret.is_null()).cloned();
    let tools = top.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten();
    let mut uses_webhook = false;
    for tool in tools.filter(|tool| tool.is_object()) {
        uses_webhook |= goes_to_webhook(tool);
        spell_out(tool, &defaults, secret.as_ref());
    }
    // What goes to `webhook_url` can be signed with nothing but the tenant's secret.
    if !uses_webhook || secret.is_none() {
        top.shift_remove("signing_secret");
    }
    file
}

fn is_audact(tool: &Value) -> bool {
    tool["function"].is_null()
}

fn goes_to_webhook(tool: &Value) -> bool {
    !is_audact(tool) && tool["endpoint"].is_null()
}

fn spell_out(tool: &mut Value, defaults: &Map<String, Value>, secret: Option<&Value>) {
    let has_own_timeout = tool["execution"]["timeout_ms"].as_u64().is_some_and(|millis| millis > 0);
    let (is_audact, goes_to_webhook) = (is_audact(tool), goes_to_webhook(tool));
    let mut fill = |key: &str, value: Value| {
        if tool[key].is_null() && !(key == "timeout" && has_own_timeout) {
            tool[key] = value;
        }
        tool.get(key).cloned().unwrap_or_default()
    };
    // The shape of a tool comes before `defaults`.
    if is_audact || goes_to_webhook {
        fill("dialect", json!(if is_audact { Dialect::Audact } else { Dialect::Thunderphone }));
    }
    defaults.iter().for_each(|(key, value)| _ = fill(key, value.clone()));
    // One that is no dialect is refused when the file is compiled.
    let named = Dialect::deserialize(fill("dialect", json!(Dialect::default()))).ok();
    let dialect = named.filter(|_| !goes_to_webhook).unwrap_or(Dialect::Thunderphone);
    fill("timeout", dialect.default_timeout().as_secs().into());
    fill("retry", json!(dialect.default_retry()));
    if let Some(secret) = secret.filter(|_| dialect.uses_tenant_secret() && !goes_to_webhook) {
        fill("signing_secret", secret.clone());
    }
}

/// The tenant's file with the imported one laid over it: tools and agents by name, and other settings whole.
pub(super) fn merged(mut file: Value, imported: &Value) -> Value {
    for (key, new) in imported.as_object().into_iter().flatten() {
        match (&mut file[key], new) {
            (Value::Array(tools), Value::Array(new)) if key == "tools" => {
                let all = std::mem::take(tools).into_iter().chain(new.iter().cloned());
                let by_name: IndexMap<_, _> = all.map(|tool| (tool::name_of(&tool).map(str::to_owned), tool)).collect();
                tools.extend(by_name.into_values());
            }
            (Value::Object(agents), Value::Object(new)) if key == "agents" => agents.extend(new.clone()),
            (old, _) => *old = new.clone(),
        }
    }
    file
}

#[cfg(test)]
mod tests {
    use sidecall_core::tool::Inherited;

    use super::*;

    #[test]
    fn an_import_replaces_only_what_has_the_same_name() {
        let tool = |name: &str, timeout: u32| json!({"function": {"name": name}, "timeout": timeout});
        let stored = json!({"record": "metadata", "agents": {"x": ["a"]}, "tools": [tool("a", 1), tool("b", 1)]});
        let imported = json!({"agents": {"y": ["c"]}, "tools": [tool("c", 2), tool("a", 2)]});
        let tools = [tool("a", 2), tool("b", 1), tool("c", 2)];
        let expected = json!({"record": "metadata", "agents": {"x": ["a"], "y": ["c"]}, "tools": tools});
        assert_eq!(merged(stored, &imported), expected);
    }

    #[test]
    fn every_tool_is_called_as_it_was_in_its_own_file() {
        let url = "https://a.example/";
        let file = |prefix: &str, defaults: &Value| {
            let name = |kind| format!("{prefix}_{kind}");
            let tools = json!([
                {"function": {"name": name("plain")}, "endpoint": {"url": url}},
                {"function": {"name": name("own")}, "endpoint": {"url": url}, "dialect": "retell", "timeout": 3},
                {"function": {"name": name("webhook")}},
                {"name": name("audact"), "url": url},
                {"name": name("timed"), "url": url, "execution": {"timeout_ms": 1500}},
            ]);
            json!({"webhook_url": url, "defaults": defaults, "tools": tools})
        };
        let settings = |file: &Value| {
            let set = tool::compile(file, &|_| None, &Inherited::default()).unwrap();
            Vec::from_iter(set.tools.values().map(|tool| (tool.name.clone(), tool.dialect, tool.timeout, tool.retry)))
        };
        let all = [
            json!(null),
            json!({"dialect": "unsigned"}),
            json!({"dialect": "audact"}),
            json!({"dialect": "vapi", "timeout": 8, "retry": "any_failure"}),
        ];
        for (ours, theirs) in all.iter().flat_map(|ours| all.iter().map(move |theirs| (ours, theirs))) {
            let (stored, imported) = (file("old", ours), file("new", theirs));
            let expected = [settings(&stored), settings(&imported)].concat();
            let both = merged(stored, &self_contained(imported));
            assert_eq!((settings(&both), &both["defaults"]), (expected, ours));
        }
    }

    #[test]
    fn the_files_secret_stays_at_the_top_only_for_the_webhook() {
        let signed = json!({"function": {"name": "a"}, "endpoint": {}});
        let unsigned = json!({"function": {"name": "b"}, "endpoint": {}, "dialect": "unsigned"});
        let secrets = |tools: Value| {
            let file = self_contained(json!({"signing_secret": "S", "tools": tools}));
            json!([&file, &file["tools"][0], &file["tools"][1]].map(|holder| &holder["signing_secret"]))
        };
        assert_eq!(secrets(json!([signed, unsigned])), json!([null, "S", null]));
        assert_eq!(secrets(json!([signed, {"function": {"name": "c"}}])), json!(["S", "S", null]));
    }
}
