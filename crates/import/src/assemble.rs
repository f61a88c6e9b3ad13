//! From drafts to one file: each tool once, under a name of its own, checked, and with no credential left anywhere.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use sidecall_core::dialect::{Dialect, RequestFormat};
use sidecall_core::{json, tool};

use crate::draft::{Draft, Reading, Writer, Written};
use crate::fields::{Fields, each_string};
use crate::names::{self, Unique};
use crate::options::Scope;
use crate::report::{ImportError, Imported, Remarks, Report, Secret};
use crate::secrets::{REMOVED, Tracer};
use crate::{credential, gate};

/// Some APIs have a slash in each of a thousand ids.
const MAX_LISTED_RENAMES: usize = 50;
/// Compact JSON; as YAML it must still fit a tool file's limit.
const MAX_TOTAL_BYTES: usize = tool::MAX_FILE_BYTES / 3;

pub(crate) fn assemble(reading: Reading<'_>, scope: &Scope) -> Result<Imported, ImportError> {
    let Reading { source, drafts, tenant_id, left_out, changed } = reading;
    if drafts.is_empty() && left_out.is_empty() && scope.is_narrowed() {
        return Err(ImportError::NoMatch(source));
    }
    let mut file = File { left_out, changed, ..File::default() };

    // All credentials must be known before any tool is searched for copies of them.
    let mut writer = Writer { secrets: Default::default(), base: scope.base.as_ref() };
    let written: Vec<_> = drafts.into_iter().map(|draft| (Label::of(&draft), writer.write(draft))).collect();
    let tracer = writer.secrets.tracer();
    file.keys.extend(tenant_id.map(|id| ("tenant_id".to_owned(), tracer.refer(id).into())));
    for (label, written) in written {
        if let Err(reason) = written.and_then(|written| file.add(&label, written, &tracer)) {
            file.left_out.about(&label.name, reason);
        }
    }

    let clean = |text: &str| tool::printable(&credential::without_known_keys(&tracer.remove(text), REMOVED));
    let variables = file.variables_to_pass();
    let is_empty = file.tools.is_empty();
    let (value, left_out, changed) = file.finish();
    let report = Report { left_out: left_out.into_notes(clean), changed: changed.into_notes(clean) };
    if is_empty {
        return Err(ImportError::NoTools { kind: source, report });
    }
    let used = tool::secret_names(&value);
    let secrets =
        writer.secrets.among(&used).map(|secret| Secret { purpose: clean(&secret.purpose), ..secret }).collect();
    Ok(Imported { source, file: value, secrets, variables, report })
}

/// What is still needed of a draft once it is written.
struct Label<'a> {
    name: String,
    agent: Option<&'a str>,
    /// The body tells the endpoint the tool's name.
    name_is_sent: bool,
}

impl<'a> Label<'a> {
    fn of(draft: &Draft<'a>) -> Self {
        let format = draft.format.unwrap_or(draft.dialect.default_format());
        let has_envelope = draft.sends_body() && !matches!(format, RequestFormat::Standard | RequestFormat::Form);
        Self { name: draft.name.clone(), agent: draft.agent, name_is_sent: has_envelope || draft.via_webhook }
    }
}

#[derive(Default)]
struct File<'a> {
    keys: Map<String, Value>,
    tools: Vec<Value>,
    bytes: usize,
    unique: Unique,
    /// The name that each definition got, by its canonical text.
    known: HashMap<String, String>,
    agents: IndexMap<&'a str, IndexSet<String>>,
    variables: BTreeSet<String>,
    left_out: Remarks,
    changed: Remarks,
}

impl<'a> File<'a> {
    fn add(&mut self, label: &Label<'a>, mut written: Written, tracer: &Tracer) -> Result<(), String> {
        let definition = json::canonical(&written.tool);
        let name = match self.known.get(&definition) {
            Some(name) => name.clone(),
            None if self.bytes + definition.len() > MAX_TOTAL_BYTES => {
                return Err("the tool file would grow too large; choose tools with --only".into());
            }
            None => {
                replace_copies(&mut written, tracer);
                let name = self.add_new(label, &mut written)?;
                self.bytes += definition.len();
                self.known.insert(definition, name.clone());
                name
            }
        };
        written.notes.into_iter().for_each(|note| self.changed.about(&name, note));
        if let Some(agent) = label.agent {
            self.agents.entry(agent).or_default().insert(name);
        }
        Ok(())
    }

    fn add_new(&mut self, label: &Label<'_>, written: &mut Written) -> Result<String, String> {
        if self.tools.len() == tool::MAX_TOOLS {
            return Err(format!("a tool file holds {} tools at most; choose with --only", tool::MAX_TOOLS));
        }
        if written.file_keys.iter().any(|(key, value)| self.keys.get(key).is_some_and(|earlier| earlier != value)) {
            return Err("it needs another `webhook_url` or `signing_secret` than the tools before it".into());
        }
        // Providers' finer rules are not worth an endpoint that no longer knows the tool.
        let wanted = if label.name_is_sent { names::plain } else { names::identifier }(&label.name, "tool");
        written.tool["function"]["name"] = wanted.as_str().into();
        written.notes.extend(gate::admit(&mut written.tool, &written.file_keys)?);

        let name = self.unique.take(&wanted);
        let is_cosmetic = name == wanted && !label.name_is_sent;
        if name != label.name && is_cosmetic && self.tools.len() >= MAX_LISTED_RENAMES {
            self.changed.general("more names were changed so that providers accept them");
        } else if name != label.name {
            let why = if name == wanted { "providers refuse that name" } else { "another tool has that name" };
            let effect = if label.name_is_sent { "; the endpoint will be sent the new one" } else { "" };
            written.notes.push(format!("it was `{}`, but {why}{effect}", label.name));
        }
        written.tool["function"]["name"] = name.as_str().into();
        self.keys.append(&mut written.file_keys);
        self.variables.append(&mut written.variables);
        self.tools.push(written.tool.take());
        Ok(name)
    }

    fn variables_to_pass(&self) -> Vec<String> {
        let set: BTreeSet<_> =
            self.tools.iter().flat_map(|tool| tool["response"].entries("vars")).map(|(name, _)| name).collect();
        self.variables.iter().filter(|name| !set.contains(name)).cloned().collect()
    }

    fn finish(mut self) -> (Value, Remarks, Remarks) {
        let first = self.tools.first().map(|tool| tool["dialect"].clone());
        let shared =
            first.filter(|first| self.tools.len() > 1 && self.tools.iter().all(|tool| tool["dialect"] == *first));
        let implied = shared.unwrap_or(Dialect::default().as_str().into());
        if implied != Dialect::default().as_str() {
            self.keys.insert("defaults".into(), json!({"dialect": implied}));
        }
        for tool in self.tools.iter_mut().filter_map(Value::as_object_mut) {
            tool.retain(|key, value| key != "dialect" || *value != implied);
        }
        if self.agents.len() > 1 {
            let mut unique = Unique::default();
            let agent = |(name, tools): (&str, IndexSet<String>)| {
                (unique.take(&names::plain(name, "agent")), Value::from_iter(tools))
            };
            self.keys.insert("agents".into(), self.agents.into_iter().map(agent).collect());
        }
        self.keys.insert("tools".into(), self.tools.into());
        (self.keys.into(), self.left_out, self.changed)
    }
}

/// A credential may also stand where nothing marks it as one.
fn replace_copies(written: &mut Written, tracer: &Tracer) {
    let refer = |sent: &mut Value| each_string(sent, "", &mut |_, text| *text = tracer.refer(text));
    written.file_keys.values_mut().for_each(refer);
    let constants = written.constants.iter().map(|pointer| format!("/function/parameters{pointer}"));
    for pointer in constants.chain(["/endpoint".to_owned()]) {
        written.tool.pointer_mut(&pointer).into_iter().for_each(refer);
    }
    let name = written.tool["function"]["name"].take();
    let mut was_removed = false;
    each_string(&mut written.tool, "", &mut |_, text| {
        if tracer.is_in(text) {
            was_removed = true;
            *text = tracer.remove(text);
        }
    });
    written.tool["function"]["name"] = name;
    if was_removed {
        written.notes.push("a copy of a credential was removed from text that the model reads".into());
    }
}
