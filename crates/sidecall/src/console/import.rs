//! Import by upload, in two steps: the report and the secrets to fill in, then one save of tools and secrets together.

use std::collections::{BTreeMap, HashSet};

use askama::Template;
use http::StatusCode;
use serde_json::Value;
use sidecall_core::tool::{self, Document, Syntax};
use sidecall_import::{Imported, Options, import, to_yaml};

use super::form::{Fields, Posted, Upload};
use super::merge::{merged, self_contained};
use super::page::{Answer, Section, go_to, with_status};
use super::session::Session;
use crate::directory::DirectoryError;
use crate::heavy;

#[derive(Template)]
#[template(path = "import.html")]
struct Start<'a> {
    session: &'a Session,
    fields: &'a Fields,
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "import_review.html")]
struct Review<'a> {
    session: &'a Session,
    /// None when the form comes back with problems.
    imported: Option<&'a Imported>,
    text: &'a str,
    /// Each tool's name, and whether it replaces one.
    tools: Vec<(&'a str, bool)>,
    /// The file's top-level keys, which hold for all of the tenant's tools.
    settings: Vec<&'a str>,
    secrets: Vec<Needed>,
    problems: Vec<String>,
}

struct Needed {
    name: String,
    purpose: String,
    is_set: bool,
}

impl<'a> Review<'a> {
    fn of(
        session: &'a Session,
        file: &'a Value,
        text: &'a str,
        imported: Option<&'a Imported>,
    ) -> Result<Self, DirectoryError> {
        let set: HashSet<_> =
            session.app.directory.secrets(&session.tenant)?.into_iter().map(|each| each.name).collect();
        let purposes: BTreeMap<_, _> =
            imported.iter().flat_map(|all| &all.secrets).map(|each| (&each.name, &each.purpose)).collect();
        let needed = |name: String| Needed {
            purpose: purposes.get(&name).map(|purpose| String::clone(purpose)).unwrap_or_default(),
            is_set: set.contains(&name),
            name,
        };
        let names = file["tools"].as_array().into_iter().flatten().filter_map(tool::name_of);
        let keys = file.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        Ok(Self {
            session,
            imported,
            text,
            tools: names.map(|name| (name, session.tenant.tools.tools.contains_key(name))).collect(),
            settings: keys.filter(|key| *key != "tools").collect(),
            secrets: tool::secret_names(file).into_iter().map(needed).collect(),
            problems: Vec::new(),
        })
    }

    fn respond(&self) -> Answer {
        self.session.page(Section::Tools, "Import", self)
    }
}

pub(super) async fn show(session: Session) -> Answer {
    session.page(Section::Tools, "Import", &Start { session: &session, fields: &Fields::default(), problem: None })
}

fn read_upload(fields: &Fields) -> Result<Imported, String> {
    let Upload { file_name, bytes } = fields.upload.as_ref().ok_or("choose a file")?;
    let source =
        Document::read_foreign(bytes, Syntax::of_file_name(file_name)).map_err(|mistake| mistake.to_string())?;
    let options = Options {
        base_url: fields.given("base_url").map(str::to_owned),
        only: fields.get("only").split(',').map(str::trim).filter(|each| !each.is_empty()).map(str::to_owned).collect(),
    };
    import(source.value(), &options).map_err(|error| error.to_string())
}

pub(super) async fn review(Posted { session, fields }: Posted) -> Answer {
    let _turn = session.app.directory.turn_for_file(&session.tenant).await?;
    heavy::always(|| match read_upload(&fields) {
        Ok(mut imported) => {
            let file = self_contained(imported.file.take());
            Review::of(&session, &file, &to_yaml(&file), Some(&imported))?.respond()
        }
        Err(problem) => {
            let page = Start { session: &session, fields: &fields, problem: Some(format!("Not imported: {problem}")) };
            with_status(StatusCode::BAD_REQUEST, session.page(Section::Tools, "Import", &page))
        }
    })
}

pub(super) async fn save(Posted { session, fields }: Posted) -> Answer {
    let (Session { app, tenant, .. }, text) = (&session, fields.get("text"));
    let _turn = app.directory.turn_for_file(tenant).await?;
    let (document, mut mistakes) = heavy::always(|| Document::survey(text.as_bytes(), Syntax::Yaml));
    let file = heavy::always(|| self_contained(tool::normalize(document.into_value())));
    if mistakes.is_empty() {
        let given = |name: String| fields.given(&format!("secret.{name}")).map(|value| (name, value.to_owned()));
        let secrets = tool::secret_names(&file).into_iter().filter_map(given).collect();
        match app.directory.edit_config(tenant, secrets, |stored, _| Ok(merged(stored, &file))).await {
            Ok(()) => return go_to("/console/tools"),
            Err(DirectoryError::Mistakes(found)) => mistakes = found,
            Err(other) => return Err(other.into()),
        }
    }
    let problems = mistakes.iter().map(ToString::to_string).collect();
    with_status(StatusCode::BAD_REQUEST, Review { problems, ..Review::of(&session, &file, text, None)? }.respond())
}
