//! What a valid tool file allows that its author may not have meant.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use utoipa::ToSchema;

use super::set::Tool;
use crate::fingerprint::Fingerprint;
use crate::request::Origin;
use crate::retry::{Effect, Retry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Unsigned,
    SharedSecret,
    MayRepeat,
    IgnoredSetting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Note {
    pub kind: NoteKind,
    pub message: String,
    /// The names of the tools that it is about.
    pub tools: Vec<String>,
}

/// What the notes need to know of how a tool is signed.
pub(super) struct Signing {
    secrets: Vec<Fingerprint>,
    ignores_own_settings: bool,
}

impl Signing {
    pub(super) fn of(secrets: &[String], ignores_own_settings: bool) -> Self {
        Self { secrets: secrets.iter().map(|secret| Fingerprint::of([secret])).collect(), ignores_own_settings }
    }
}

#[derive(Default)]
pub(super) struct Notes {
    unsigned: Vec<String>,
    may_repeat: Vec<String>,
    ignored: Vec<String>,
    by_secret: IndexMap<Fingerprint, (IndexSet<String>, HashSet<Origin>)>,
}

impl Notes {
    pub(super) fn about<'a>(tools: impl Iterator<Item = &'a Arc<Tool>>) -> Vec<Note> {
        let mut notes = Self::default();
        tools.for_each(|tool| notes.observe(tool));
        notes.into_list()
    }

    fn observe(&mut self, tool: &Tool) {
        let name = || tool.name.clone();
        self.unsigned.extend((!tool.request.is_signed()).then(name));
        self.may_repeat.extend((tool.effect == Effect::Write && tool.retry == Retry::AnyFailure).then(name));
        self.ignored.extend(tool.signing.ignores_own_settings.then(name));
        for secret in &tool.signing.secrets {
            let (tools, origins) = self.by_secret.entry(*secret).or_default();
            tools.insert(name());
            origins.insert(tool.request.origin().clone());
        }
    }

    fn into_list(self) -> Vec<Note> {
        let note = |kind, message: &str, tools| Note { kind, message: message.to_owned(), tools };
        let mut notes = vec![note(
            NoteKind::Unsigned,
            "These tools are unsigned, so their endpoints cannot verify who calls. Signing takes a `signing_secret` and a dialect that uses it.",
            self.unsigned,
        )];
        for (tools, origins) in self.by_secret.into_values().filter(|(_, origins)| origins.len() > 1) {
            let message = format!(
                "One signing secret is used for {} origins, so each could forge requests to the others. Give tools their own `signing_secret`.",
                origins.len()
            );
            notes.push(note(NoteKind::SharedSecret, &message, tools.into_iter().collect()));
        }
        notes.push(note(
            NoteKind::MayRepeat,
            "These writes may repeat: `retry: any_failure` sends them again after an error, even if they took effect. Set `retry: safe` to prevent it.",
            self.may_repeat,
        ));
        notes.push(note(
            NoteKind::IgnoredSetting,
            "The `dialect` or `signing_secret` of these tools is ignored: `unsigned` uses no secret, and a tool with no endpoint is signed as `thunderphone` with the tenant's.",
            self.ignored,
        ));
        notes.retain(|note| !note.tools.is_empty());
        // The two secrets of a rotation give the same note.
        notes.dedup();
        notes
    }
}
