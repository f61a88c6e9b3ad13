use serde_json::json;

use super::*;
use crate::{ImportError, Source};

#[test]
fn a_vapi_function_falls_back_to_its_assistants_server() {
    let imported = imported(&json!({
        "server": {"url": "https://example.com/vapi", "timeoutSeconds": 900, "headers": {"X-Vapi-Secret": "s1"},
                   "backoffPlan": {"maxRetries": 2}},
        "model": {"toolIds": ["t-9"], "tools": [{"type": "endCall"}, {
            "type": "function", "async": true,
            "function": {"name": "reserve", "parameters": {"type": "object", "properties": {
                "shelf": {"type": "string", "enum": ["a", "b"], "default": ""}, "copies": {"type": "number", "default": "1"}}}},
            "parameters": [{"key": "line", "value": "{{ customer.number }}"}],
            "messages": [{"type": "request-start", "content": "Shelf {{shelf}}."}, {"type": "request-start", "content": "Or this."},
                         {"type": "request-response-delayed", "content": "Nearly.", "timingMilliseconds": 1500},
                         {"type": "request-response-delayed", "content": "Soon."}, {"type": "request-complete", "content": "Done."}],
        }]},
    }));
    assert_eq!(
        imported.file,
        json!({"tools": [{
            "type": "function",
            "function": {"name": "reserve", "parameters": {"type": "object", "properties": {
                "shelf": {"type": "string", "enum": ["a", "b"]}, "copies": {"type": "number", "default": 1},
                "line": {"const": "{{call.customer_number}}"}}}},
            "endpoint": {"url": "https://example.com/vapi"},
            "dialect": "vapi", "signing_secret": "${VAPI_SECRET}", "timeout": 300, "background": true,
            "speech": [{"after": 0, "text": "Shelf {{args.shelf}}."}, {"after": 1.5, "text": "Nearly."},
                       {"after": 3, "text": "Soon."}],
        }]})
    );
    assert_says(
        &imported,
        &["endCall", "t-9", "request-complete", "900 s", "`retry: safe`", "only the first is spoken"],
    );
}

#[test]
fn a_vapi_api_request_has_no_envelope() {
    let imported = imported(&json!({"nodes": [{"type": "tool", "tool": {
        "type": "apiRequest", "name": "Extend loan", "function": {"name": "api_request_tool", "description": "Extends."},
        "url": "https://example.com/loans/{{loan}}", "method": "put",
        "headers": {"type": "object", "properties": {"X-Desk": {"value": "{{desk | default: 'front'}}"}}},
        "body": {"properties": {"loan": {"type": "string"}, "days": {"type": "integer", "value": "14"},
                                "why": {"type": "string", "value": ""}, "card": {"type": "string", "value": "{{card}}"}}},
        "variableExtractionPlan": {"schema": {"properties": {"due": {"type": "string"}}},
                                   "aliases": [{"key": "fee", "value": "{{ $.fees[0].sum }}"}, {"key": "hi", "value": "Hi {{due}}"}]},
    }}]}));
    let sent = send(&imported, "Extend_loan", json!({"loan": "L 1", "why": "ill"}), json!({"card": 7}));
    assert_eq!((sent.line.as_str(), sent.header("x-desk")), ("PUT https://example.com/loans/L%201", Some("front")));
    assert_eq!(sent.json(), json!({"days": 14, "why": "ill", "card": "7"}));
    assert_eq!(imported.file["tools"][0]["response"]["vars"], json!({"due": "due", "fee": "fees.0.sum"}));
    assert_eq!(imported.variables, ["card"]);
    assert_says(&imported, &["`hi` is not set", "`loan` goes into the URL"]);
}

#[test]
fn liquid_that_shapes_a_request_leaves_the_tool_out() {
    for (value, reason) in [("{{ now | date: '%Y' }}", "filter `date`"), ("{% if a %}b{% endif %}", "Liquid tag")] {
        let tool = json!({"type": "apiRequest", "name": "t", "url": "https://example.com", "parameters": [{"key": "k", "value": value}]});
        assert_says(&import(&tool, &Options::default()).unwrap_err(), &[reason]);
    }
}

#[test]
fn a_squad_becomes_agents_and_a_name_in_use_is_numbered() {
    let member = |name, url| {
        let tools = json!([{"type": "function", "function": {"name": "find"}, "server": {"url": url}}]);
        json!({"assistant": {"name": name, "model": {"tools": tools}}})
    };
    let (one, other) = ("https://example.com/a", "https://example.com/b");
    let imported =
        imported(&json!({"members": [member("Front desk", one), member("Loans", one), member("Fees", other)]}));
    assert_eq!(imported.file["agents"], json!({"Front_desk": ["find"], "Loans": ["find"], "Fees": ["find_2"]}));
    assert_says(&imported, &["the endpoint will be sent the new one"]);
}

#[test]
fn retell_keeps_its_envelope_signature_and_defaults() {
    let tool = retell(json!({
        "args_at_root": false, "timeout_ms": 120_000, "max_retry": 1, "enable_typing_sound": true,
        "query_params": {"from": "{{user_number}}", "town": "{{town}}"}, "description": "For {{reader}}.",
        "parameters": {"properties": {"card": {"type": "string", "const": "{{card}}"}}, "required": ["card"]},
        "response_variables": {"card": "$['cards'][0].no", "any": "$..no"},
    }));
    let imported = imported(&json!({"conversationFlow": null, "retellLlmData": {
        "default_dynamic_variables": {"town": "Ely"}, "general_tools": [tool], "states": [{"tools": [tool]}]}}));
    assert_eq!((names(&imported), imported.source), (vec!["renew"], Source::Retell));
    let sent = send(&imported, "renew", json!({}), json!({"card": "9"}));
    assert_eq!(sent.line, "POST https://api.example.com/renew?from=%2B15550100&town=Ely");
    assert_eq!(sent.json()["args"], json!({"card": "9"}));
    assert!(sent.header("x-retell-signature").is_some());
    assert_eq!(imported.file["tools"][0].get("timeout"), None);
    assert_eq!(imported.file["tools"][0]["response"], json!({"vars": {"card": "cards.0.no"}}));
    assert_says(&imported, &["RETELL_API_KEY", "`max_retry`", "enable_typing_sound", "{{reader}}", "`any` is not set"]);
}

#[test]
fn a_retell_flow_has_speech_and_waiting_on_its_nodes() {
    let node = |id| {
        json!({"type": "function", "name": "Step", "tool_id": id, "wait_for_result": false, "speak_during_execution": true,
               "instruction": {"type": "static_text", "text": "That is ${{fee}}."}})
    };
    let tool = retell(json!({"tool_id": "t1", "parameters": {"type": "object", "properties": []}}));
    let imported = imported(&json!({"nodes": [node("t1"), node("shared-2")], "tools": [tool]}));
    let tool = &imported.file["tools"][0];
    assert_eq!(
        (&tool["background"], &tool["speech"]),
        (&json!(true), &json!([{"after": 0, "text": "That is ${{fee}}."}]))
    );
    assert_eq!(imported.report.left_out[0].tools, ["shared-2"]);
}

#[test]
fn both_elevenlabs_shapes_give_the_same_tool() {
    let tool = |path, query, body, headers| {
        json!({"type": "webhook", "name": "lend", "execution_mode": "async", "force_pre_tool_speech": "auto",
               "assignments": [{"dynamic_variable": "due", "value_path": "loans.0.due"}],
               "api_schema": {"url": "https://example.com/{site}/books/{isbn}", "method": "POST", "path_params_schema": path,
                              "query_params_schema": query, "request_body_schema": body, "request_headers": headers,
                              "response_filter": {"mode": "allow", "filters": ["loans[*].due"]}}})
    };
    let api = imported(&json!({"id": "t", "tool_config": tool(
        json!({"site": {"type": "string", "constant_value": "old town"}, "isbn": {"type": "string", "enum": null}}),
        json!({"properties": {"isbn": {"type": "boolean", "dynamic_variable": ""}}}),
        json!({"type": "object", "required": ["line"], "properties": {
            "line": {"type": "string", "description": "Ignored.", "dynamic_variable": "system__caller_id"},
            "note": {"type": "string", "dynamic_variable": "note"}, "gone": {"type": "string", "is_omitted": true}}}),
        json!({"X-Pass": {"secret_id": "ref-1"}, "X-Reader": {"variable_name": "reader"}}),
    )}));
    let dashboard = imported(&json!([tool(
        json!([{"id": "site", "type": "string", "value_type": "constant", "constant_value": "old town"}, {"id": "isbn", "type": "string"}]),
        json!([{"id": "isbn", "type": "boolean", "value_type": "llm_prompt", "required": false}]),
        json!({"id": "body", "type": "object", "required": false, "properties": [
            {"id": "line", "type": "string", "dynamic_variable": "system__caller_id", "required": true},
            {"id": "note", "type": "string", "dynamic_variable": "note", "required": false}]}),
        json!([{"type": "secret", "name": "X-Pass", "secret_id": "ref-1"}, {"type": "dynamic_variable", "name": "X-Reader", "variable_name": "reader"}]),
    )]));
    assert_eq!(api.file, dashboard.file);
    let sent = send(&api, "lend", json!({"isbn": "12", "query_isbn": true}), json!({"reader": "R"}));
    assert_eq!(sent.line, "POST https://example.com/old%20town/books/12?isbn=true");
    assert_eq!((sent.header("x-pass"), sent.header("x-reader")), (Some("example_pass"), Some("R")));
    assert_eq!(sent.json(), json!({"line": CALLER}));
    assert_eq!(api.file["tools"][0]["response"], json!({"vars": {"due": "loans.0.due"}, "select": ["loans.*.due"]}));
}

#[test]
fn a_variable_inside_a_list_is_never_asked_of_the_model() {
    let items = json!({"type": "object", "properties": {"card": {"const": "{{card}}"}}});
    let tool = retell(json!({"parameters": {"properties": {"loans": {"type": "array", "items": items}}}}));
    assert_says(&import(&tool, &Options::default()).unwrap_err(), &["`card` takes a variable"]);
}

#[test]
fn thunderphones_shapes_share_the_tenants_secret() {
    let imported = imported(&json!({
        "integrations": [{"display_name": "Who", "spec": {"type": "function", "function": {"name": "who"}}, "trigger": "call_start",
                          "endpoint_url": "https://example.com/", "endpoint_method": "GET", "headers": [{"key": "X-Site"}]}],
        "tools": [{"name": "flat", "url": "https://example.com/flat", "headers": {"X-Site": "north"}, "request_format": "retell"},
                  {"type": "function", "function": {"name": "hooked"}}],
    }));
    assert_eq!(imported.file["signing_secret"], "${THUNDERPHONE_SIGNING_SECRET}");
    assert_eq!(imported.file["tools"][0]["on_call_start"], true);
    assert_eq!(send(&imported, "who", json!({}), json!({})).header("x-site"), Some("example_site"));
    assert_eq!(send(&imported, "flat", json!({}), json!({})).json()["name"], "flat");
    assert_eq!(send(&imported, "hooked", json!({}), json!({})).json()["type"], "telephony.tool");
    assert_says(&imported, &["the URL's path"]);
}

#[test]
fn an_audact_list_keeps_its_tenant_and_retries_safely() {
    let tool = json!({
        "tool_id": "1", "tenant_id": "7d1c", "name": "fees", "method": "POST", "url": "https://example.com/{{card}}",
        "query_params": [{"key": "v", "mode": "const", "value": "2"}, {"key": "since", "mode": "description", "value": "A day"}],
        "response_vars": [{"name": "sum", "json_path": "fees.sum"}], "deleted_at": null,
        "execution": {"timeout_ms": 2500, "speak_during": {"enabled": true, "text": "A moment."}},
    });
    let imported = imported(&json!({"items": [tool], "has_more": true, "next_cursor": "x"}));
    let sent = send(&imported, "fees", json!({"since": "May"}), json!({"card": "9"}));
    assert_eq!(sent.line, "POST https://example.com/9?v=2&since=May");
    assert_eq!((&sent.json()["call"]["tenant_id"], &sent.json()["args"]), (&json!("7d1c"), &json!({})));
    assert!(sent.header("x-signature").is_some());
    assert_eq!(
        (&imported.file["tools"][0]["retry"], &imported.file["tools"][0]["timeout"]),
        (&json!("safe"), &json!(2.5))
    );
    assert_says(&imported, &["`retry: safe`", "has_more"]);
}

#[test]
fn a_host_that_is_not_fixed_is_named_or_replaced() {
    for url in ["${BASE_URL}/renew", "https://<your-host>/renew", "{{base}}/renew", "/renew"] {
        let tool = retell(json!({"url": url}));
        assert_eq!(imported(&tool).file["tools"][0]["endpoint"]["url"], "https://${API_HOST}/renew");
        let options = Options { base_url: Some("http://127.0.0.1:9/v1/".into()), only: Vec::new() };
        assert_eq!(imported_with(&tool, &options).file["tools"][0]["endpoint"]["url"], "http://127.0.0.1:9/v1/renew");
    }
    let export = json!({"default_dynamic_variables": {"base": "https://example.com/v1"}, "tools": [retell(json!({"url": "{{base}}/renew"}))]});
    assert_eq!(imported(&export).file["tools"][0]["endpoint"]["url"], "https://example.com/v1/renew");
}

#[test]
fn what_the_tool_file_refuses_is_dropped_or_left_out_with_the_reason() {
    let bad_pattern = retell(json!({"parameters": {"properties": {"code": {"type": "string", "pattern": "(["}}}}));
    let imported = imported(&json!([bad_pattern, retell(json!({"name": "odd", "method": "BREW"}))]));
    assert_eq!(imported.file["tools"][0]["function"]["parameters"]["properties"]["code"], json!({"type": "string"}));
    assert_eq!(imported.report.left_out[0].tools, ["odd"]);
    assert_says(&imported, &["code.pattern", "endpoint.method"]);
}

#[test]
fn a_file_with_nothing_to_import_says_why() {
    let error = |source, only: &[&str]| {
        import(&source, &Options { base_url: None, only: only.iter().map(|it| (*it).into()).collect() }).unwrap_err()
    };
    for other in
        [json!(null), json!([]), json!("text"), json!({"name": "pkg", "url": "https://example.com", "type": "module"})]
    {
        assert!(matches!(error(other, &[]), ImportError::Unrecognised));
    }
    assert!(matches!(error(retell(json!({})), &["find*"]), ImportError::NoMatch(Source::Retell)));
    assert_says(&error(json!({"model": {"toolIds": ["t-1"]}}), &[]), &["Vapi", "t-1"]);
    assert_says(&error(json!([{"type": "client", "name": "map\u{1b}[2J"}]), &[]), &["ElevenLabs", "map\\u{1b}[2J"]);
    assert_says(&error(json!([{"type": "function", "function": {"name": "bare"}}]), &[]), &["names no endpoint"]);
}

#[test]
fn a_tool_too_deep_for_a_tool_file_is_left_out() {
    let deep = (0..40).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    assert_says(&import(&retell(json!({"parameters": deep})), &Options::default()).unwrap_err(), &["64 levels"]);
}

#[test]
fn wrapped_tools_are_found_and_the_rest_is_named() {
    let hook = json!({"on": "call.ending", "do": [{"tool": {"type": "apiRequest", "name": "wrap_up", "url": "https://example.com"}}]});
    let tool = retell(json!({"parameters": {"properties": {"day": {"type": "date"}}}}));
    let imported = imported(&json!({
        "tools": {"first": {"name": "wrapper", "config": tool}, "second": {"name": "home_made", "path": "/x"}},
        "hooks": [hook], "mcps": [{"name": "catalogue", "url": "https://example.com/mcp", "headers": {}}],
    }));
    assert_eq!(names(&imported), ["renew"]);
    assert_says(&imported, &["home_made, catalogue: it is not", "wrap_up: a hook", "`date` is not a JSON Schema type"]);
}

#[test]
fn a_timeout_is_read_from_text_or_reported() {
    assert_eq!(imported(&retell(json!({"timeout_ms": "1500"}))).file["tools"][0]["timeout"], 1.5);
    assert_says(&imported(&retell(json!({"timeout_ms": "n/a"}))), &["`timeout_ms` is not a number"]);
}

#[test]
fn a_spoken_line_with_two_mistakes_takes_no_other_line_with_it() {
    let messages = json!([
        {"type": "request-start", "content": "{{args.one}} and {{args.two}}"},
        {"type": "request-response-delayed", "content": "Still here.", "timingMilliseconds": 2000},
    ]);
    let tool = json!({"type": "apiRequest", "name": "renew", "url": "https://api.example.com", "messages": messages});
    assert_eq!(imported(&tool).file["tools"][0]["speech"], json!([{"after": 2, "text": "Still here."}]));
}

#[test]
fn only_the_headers_that_sidecall_owns_are_dropped() {
    let headers = json!({"Upgrade": "h2c", "Host": "a", "X-Retell-Signature": "a", "Connection": "close"});
    let imported = imported(&retell(json!({"headers": headers})));
    assert_eq!(imported.file["tools"][0]["endpoint"]["headers"], json!({"Connection": "close"}));
    assert_says(&imported, &["the header Upgrade was dropped"]);
}
