//! Each test imports a small export, compiles the result, and looks at the request that its endpoint would get.

mod credentials;
mod openapi;
mod platforms;
mod properties;
mod schemas;

use serde_json::{Value, json};
use sidecall_core::context::{CallDetails, Context};
use sidecall_core::request::Stamp;
use sidecall_core::time::Millis;
use sidecall_core::tool::{self, Document, Inherited, Syntax, ToolSet};

use crate::{Imported, Options, import, to_yaml};

const CALLER: &str = "+15550100";

/// What an endpoint gets.
struct Sent {
    line: String,
    headers: Vec<(String, String)>,
    body: String,
}

impl Sent {
    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

fn imported(source: &Value) -> Imported {
    imported_with(source, &Options::default())
}

fn imported_with(source: &Value, options: &Options) -> Imported {
    let imported = import(source, options).unwrap_or_else(|error| panic!("{error}"));
    check(&imported);
    imported
}

/// What holds for every import: the YAML is the file, it compiles, and the listed secrets are the ones it needs.
fn check(imported: &Imported) -> ToolSet {
    let yaml = to_yaml(&imported.file);
    let read = Document::read(yaml.as_bytes(), Syntax::Yaml).unwrap_or_else(|mistake| panic!("{mistake}\n{yaml}"));
    assert_eq!(read.value(), &imported.file);
    let listed = imported.secrets.iter().map(|secret| secret.name.clone()).collect();
    assert_eq!(tool::secret_names(&imported.file), listed);
    let secret = |name: &str| Some(name.to_lowercase());
    tool::compile(&imported.file, &secret, &Inherited::default())
        .unwrap_or_else(|mistakes| panic!("{mistakes:?}\n{yaml}"))
}

/// Each `${NAME}` is set to its name in lower case.
fn send(imported: &Imported, name: &str, arguments: Value, vars: Value) -> Sent {
    let set = check(imported);
    let tool = &set.tools[name];
    let arguments = tool.schema.check(serde_json::from_value(arguments).unwrap(), &mut Vec::new()).unwrap();
    let details = CallDetails { from_number: Some(CALLER.into()), ..CallDetails::default() };
    let vars = serde_json::from_value(vars).unwrap();
    let context = Context { tenant_id: &set.tenant_id, call_id: "c-1", details: &details, turn: 1, vars: &vars };
    let request = tool.request.build(&arguments, &context, Stamp { nonce: 1, now: Millis(0) }).unwrap();
    let headers = request.headers(&request.method, &request.target, &request.body, Millis(0));
    Sent {
        line: format!("{} {}{}", request.method, tool.request.origin(), request.target),
        headers: headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect(),
        body: String::from_utf8(request.body.to_vec()).unwrap(),
    }
}

fn names(imported: &Imported) -> Vec<&str> {
    imported.file["tools"].as_array().unwrap().iter().filter_map(tool::name_of).collect()
}

#[track_caller]
fn assert_says(report: &impl ToString, words: &[&str]) {
    let report = report.to_string();
    for words in words {
        assert!(report.contains(words), "{words:?} is not in:\n{report}");
    }
}

/// A Retell tool with a flat body, and `more` on top.
fn retell(more: Value) -> Value {
    let mut tool =
        json!({"type": "custom", "name": "renew", "url": "https://api.example.com/renew", "args_at_root": true});
    tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    tool
}
