//! Editing one tool, or the whole tool file, as text. The directory judges it, and its mistakes are shown in place.

use std::collections::BTreeMap;

use askama::Template;
use http::StatusCode;
use serde_json::Value;
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::secret::MASK;
use sidecall_core::tool::{self, Document, Mistake, Syntax};
use sidecall_import::to_yaml;

use super::form::Posted;
use super::marks::Marked;
use super::page::{Answer, Path, Section, go_to, sentence, with_status};
use super::session::Session;
use crate::directory::DirectoryError;
use crate::heavy;

const STARTER: &str = "\
type: function
function:
  name: book_table
  description: Reserve a table for the caller.
  parameters:
    type: object
    properties:
      guests: {type: integer, minimum: 1}
    required: [guests]
endpoint:
  url: https://api.example.com/bookings
  method: POST
";

enum Subject {
    NewTool,
    Tool(String),
    File,
}

impl Subject {
    /// As it is stored now, masked.
    fn text(&self, Session { app, tenant, .. }: &Session) -> Result<String, DirectoryError> {
        let stored = match self {
            Self::NewTool => return Ok(STARTER.to_owned()),
            Self::Tool(name) => app.directory.tool(tenant, name)?,
            Self::File => app.directory.config(tenant)?,
        };
        Ok(heavy::always(|| to_yaml(&stored)))
    }

    /// Gives the address of what was saved. `opened` is the [`basis`] of the text that the edit began with.
    async fn save(
        &self,
        session: &Session,
        value: Value,
        opened: &str,
        dry_run: bool,
    ) -> Result<String, DirectoryError> {
        let Session { app, tenant, .. } = session;
        let refusal = |problem, fix| DirectoryError::from(vec![Mistake::new("/function/name", problem).fix(fix)]);
        let unchanged =
            |stored: Value| (basis(&to_yaml(&stored)) == opened).then_some(()).ok_or(DirectoryError::ChangedMeanwhile);
        let name = match (self, tool::name_of(&value)) {
            (Self::File, _) => {
                if dry_run {
                    app.directory.put_config(tenant, value, BTreeMap::new(), true).await?;
                } else {
                    let replace = |stored, _: &_| unchanged(stored).map(|()| value.clone());
                    app.directory.edit_config(tenant, BTreeMap::new(), replace).await?;
                }
                return Ok("/console/tools".to_owned());
            }
            (_, None) => return Err(refusal("this is not one tool with a name", "give it a `function` with a `name`")),
            (Self::Tool(old), Some(name)) if old != name => {
                return Err(refusal("a tool cannot be renamed here", "add a new tool, or edit the whole tool file"));
            }
            (_, Some(name)) => name.to_owned(),
        };
        let may_replace = |stored: Option<Value>| match (self, stored) {
            (Self::NewTool, Some(_)) => {
                Err(refusal("there is a tool with this name already", "choose another, or edit that one"))
            }
            (Self::Tool(_), stored) if !dry_run => unchanged(stored.unwrap_or_default()),
            _ => Ok(()),
        };
        if dry_run {
            may_replace(app.directory.tool(tenant, &name).ok())?;
            app.directory.check_tool(tenant, &name, &value)?;
        } else {
            app.directory.put_tool_if(tenant, &name, value, may_replace).await?;
        }
        Ok(format!("/console/tools/{name}"))
    }
}

#[derive(Template)]
#[template(path = "editor.html")]
struct Editor<'a> {
    session: &'a Session,
    subject: &'a Subject,
    text: &'a str,
    /// Stands for the stored text that the edit began with.
    basis: &'a str,
    marked: Marked<'a>,
    checked: bool,
    problem: Option<String>,
}

impl Editor<'_> {
    fn respond(&self) -> Answer {
        let title = match self.subject {
            Subject::NewTool => "New tool",
            Subject::Tool(name) => name,
            Subject::File => "Tool file",
        };
        heavy::if_large(self.text.len(), || self.session.page(Section::Tools, title, self))
    }
}

fn basis(text: &str) -> String {
    Fingerprint::of([text]).0.to_string()
}

/// YAML takes JSON too.
fn survey(text: &str) -> (Document, Vec<Mistake>) {
    heavy::if_large(text.len(), || Document::survey(text.as_bytes(), Syntax::Yaml))
}

async fn show(session: Session, subject: Subject) -> Answer {
    let _turn = session.app.directory.turn_for_file(&session.tenant).await?;
    let text = subject.text(&session)?;
    let stored = if let Subject::File = subject { session.app.directory.mistakes(&session.tenant) } else { Vec::new() };
    let (document, _) = survey(&text);
    let (marked, basis) = (Marked::of(&document, stored), &basis(&text));
    Editor { session: &session, subject: &subject, text: &text, basis, marked, checked: false, problem: None }.respond()
}

async fn submit(Posted { session, fields }: Posted, subject: Subject) -> Answer {
    let _turn = session.app.directory.turn_for_file(&session.tenant).await?;
    let (text, dry_run) = (fields.get("text"), fields.get("intent") == "check");
    let (document, mut mistakes) = survey(text);
    let (mut opened, mut problem) = (fields.get("basis").to_owned(), None);
    if mistakes.is_empty() {
        match subject.save(&session, document.value().clone(), &opened, dry_run).await {
            Ok(address) if !dry_run => return go_to(&address),
            Ok(_) => {}
            Err(DirectoryError::Mistakes(found)) => mistakes = found,
            Err(other) => {
                if let DirectoryError::ChangedMeanwhile = other {
                    opened = basis(&subject.text(&session)?);
                }
                problem = Some(sentence(&other.into()));
            }
        }
    }
    let marked = heavy::if_large(text.len(), || Marked::of(&document, mistakes));
    let editor = Editor { session: &session, subject: &subject, text, basis: &opened, marked, checked: true, problem };
    with_status(if dry_run { StatusCode::OK } else { StatusCode::BAD_REQUEST }, editor.respond())
}

pub(super) async fn show_new(session: Session) -> Answer {
    show(session, Subject::NewTool).await
}

pub(super) async fn save_new(posted: Posted) -> Answer {
    submit(posted, Subject::NewTool).await
}

pub(super) async fn show_tool(session: Session, Path(name): Path) -> Answer {
    show(session, Subject::Tool(name)).await
}

pub(super) async fn save_tool(Path(name): Path, posted: Posted) -> Answer {
    submit(posted, Subject::Tool(name)).await
}

pub(super) async fn show_file(session: Session) -> Answer {
    show(session, Subject::File).await
}

pub(super) async fn save_file(posted: Posted) -> Answer {
    submit(posted, Subject::File).await
}
