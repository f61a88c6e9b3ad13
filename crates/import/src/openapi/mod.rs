//! OpenAPI 3.0 and 3.1 and Swagger 2.0: one unsigned tool for each operation.

mod body;
mod inline;
mod parameters;
mod references;
mod security;
mod server;

use serde_json::Value;
use sidecall_core::dialect::Dialect;

use crate::draft::{Draft, Placeholders, Reading};
use crate::fields::{Fields, as_text};
use crate::names;
use crate::options::Scope;
use crate::report::{ImportError, Source};
use inline::Inliner;
use references::Document;

const METHODS: &[&str] = &["get", "post", "put", "patch", "delete"];
const OTHER_METHODS: &[&str] = &["head", "options", "trace", "query"];
/// OpenAI refuses longer descriptions for some models, and every character is read on each turn of a call.
const MAX_DESCRIPTION_CHARS: usize = 1024;
/// About how many bytes of schema one tool gets, and all tools together, before nested objects are left undescribed.
const TOOL_BUDGET: usize = 16 << 10;
const FILE_BUDGET: usize = 4 << 20;
/// Past this the tool file might not be readable again.
const FILE_LIMIT: usize = 10 << 20;

struct Operation<'a> {
    method: &'a str,
    path: &'a str,
    /// What the operations of one path share.
    item: &'a Value,
    definition: &'a Value,
}

/// `None` if `file` is not an OpenAPI document.
pub(crate) fn read<'a>(file: &'a Value, scope: &Scope) -> Result<Option<Reading<'a>>, ImportError> {
    let version = file.set("openapi").or(file.set("swagger")).or(file.set("swaggerVersion"));
    let Some(version) = version.filter(|version| version.is_string() || version.is_number()) else { return Ok(None) };
    if !as_text(version).trim().starts_with(['2', '3']) {
        return Err(ImportError::OpenApiVersion);
    }
    let document = Document::new(file);
    let mut reading = Reading::new(Source::OpenApi);
    let operations = operations(&document, scope, &mut reading);
    for (name, _) in file.entries("webhooks").filter(|(name, _)| scope.wants([name.as_str()])) {
        reading.left_out.about(name, "a webhook is a request that the API sends, not one that it takes");
    }
    let budget = TOOL_BUDGET.min(FILE_BUDGET / operations.len().max(1));
    let mut spent = 0;
    for operation in operations {
        let mut inliner = Inliner::new(&document, budget);
        let draft = match spent {
            ..FILE_LIMIT => operation.draft(&document, &mut inliner, scope),
            _ => Err("the tool file would grow too large; choose operations with --only".into()),
        };
        spent += inliner.spent();
        match draft {
            Ok(mut draft) => {
                draft.notes.extend(inliner.into_notes());
                reading.drafts.push(draft);
            }
            Err(reason) => reading.left_out.about(&operation.label(), reason),
        }
    }
    Ok(Some(reading))
}

fn operations<'a>(document: &Document<'a>, scope: &Scope, reading: &mut Reading<'_>) -> Vec<Operation<'a>> {
    let mut operations = Vec::new();
    for (path, item) in document.root.entries("paths").filter(|(path, _)| !path.starts_with("x-")) {
        let item = match document.follow(item) {
            Ok(item) => item,
            Err(reason) => {
                if scope.wants([path.as_str()]) {
                    reading.left_out.about(path, reason);
                }
                continue;
            }
        };
        for (method, definition) in item.as_object().into_iter().flatten() {
            let operation = Operation { method, path, item, definition };
            let is_among = |methods: &[&str]| methods.iter().any(|known| known.eq_ignore_ascii_case(method));
            if is_among(METHODS) && operation.is_wanted(scope) {
                operations.push(operation);
            } else if is_among(OTHER_METHODS) && operation.is_wanted(scope) {
                reading.left_out.about(&operation.label(), "sidecall sends GET, POST, PUT, PATCH and DELETE only");
            }
        }
    }
    operations
}

impl<'a> Operation<'a> {
    fn route(&self) -> String {
        format!("{} {}", self.method.to_ascii_uppercase(), self.path)
    }

    fn label(&self) -> String {
        self.definition.text("operationId").map_or_else(|| self.route(), |id| format!("{id} ({})", self.route()))
    }

    fn name(&self) -> String {
        let made = || names::plain(&format!("{} {}", self.method, self.path), self.method);
        self.definition.text("operationId").map_or_else(made, str::to_owned)
    }

    fn is_wanted(&self, scope: &Scope) -> bool {
        let (name, route) = (self.name(), self.route());
        let tags = self.definition.list("tags").iter().filter_map(Value::as_str);
        scope.wants([&name, &names::identifier(&name, "tool"), &route, self.path].into_iter().chain(tags))
    }

    fn description(&self, notes: &mut Vec<String>) -> String {
        let text = |key| self.definition.text(key).or(self.item.text(key)).map(str::trim);
        let whole = match (text("summary"), text("description")) {
            (Some(summary), Some(more)) if !more.starts_with(summary) => format!("{summary}\n\n{more}"),
            (summary, more) => more.or(summary).map_or_else(|| self.route(), str::to_owned),
        };
        if whole.chars().count() <= MAX_DESCRIPTION_CHARS {
            return whole;
        }
        notes.push(format!("its description was cut to {MAX_DESCRIPTION_CHARS} characters"));
        whole.chars().take(MAX_DESCRIPTION_CHARS - 1).chain(['…']).collect()
    }

    fn draft(
        &self,
        document: &Document<'a>,
        inliner: &mut Inliner<'_, 'a>,
        scope: &Scope,
    ) -> Result<Draft<'a>, String> {
        let placeholders = Placeholders { is_literal: true, ..Default::default() };
        let mut draft = Draft { name: self.name(), dialect: Dialect::Unsigned, placeholders, ..Draft::default() };
        draft.description = self.description(&mut draft.notes);
        draft.set_method(Some(self.method));
        draft.is_idempotent = matches!(draft.method.as_str(), "PUT" | "DELETE");
        if self.definition.is_on("deprecated") {
            draft.note("the document marks it as deprecated");
        }
        let server = server::url(document.root, self, scope.base.as_ref(), &mut draft.notes);
        let parameters = parameters::collect(document, self)?;
        body::read(&mut draft, document, self, &parameters, inliner)?;
        security::read(&mut draft, document, self, &server, scope.base.as_ref());
        let path = parameters::read(&mut draft, self.path, &parameters, inliner)?;
        draft.url = server.then(path);
        Ok(draft)
    }
}
