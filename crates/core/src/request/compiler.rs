//! What is gathered while the parts of a [`Spec`](super::Spec) are compiled.

use std::collections::BTreeSet;

use super::{Place, SpecMistake};
use crate::json::excerpt;
use crate::template::Template;

pub(super) struct Compiler<'a> {
    declares: &'a dyn Fn(&str) -> bool,
    pub mistakes: Vec<SpecMistake>,
    pub variables: BTreeSet<String>,
    /// The templates that take arguments, which are then not sent a second time.
    pub placing: Vec<Template>,
    /// All that an endpoint might echo and that must not be shown.
    pub secrets: Vec<String>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(declares: &'a dyn Fn(&str) -> bool) -> Self {
        Self { declares, mistakes: Vec::new(), variables: BTreeSet::new(), placing: Vec::new(), secrets: Vec::new() }
    }

    pub(super) fn mistake(&mut self, place: Place, problem: impl Into<String>, fix: impl Into<String>) {
        self.mistakes.push(SpecMistake::new(place, problem, fix));
    }

    /// Notes what a template uses. One that did not parse stands in as empty, so that other mistakes are still found.
    pub(super) fn admit(&mut self, place: Place, parsed: Result<Template, String>) -> Template {
        let template = parsed.unwrap_or_else(|problem| {
            self.mistakes.push(SpecMistake { place, problem, fix: None });
            Template::default()
        });
        for name in template.arguments().collect::<BTreeSet<_>>() {
            if !(self.declares)(name) {
                let name = excerpt(name, 64);
                let fix = format!("declare `{name}` in `parameters`, or write `{{{{{name}}}}}` for a call's variable");
                self.mistake(place, format!("`{{{{args.{name}}}}}` is not a parameter of this tool"), fix);
            }
        }
        self.placing.extend(template.arguments().next().map(|_| template.clone()));
        self.variables.extend(template.variables().map(str::to_owned));
        self.secrets.extend(template.secrets().map(str::to_owned));
        template
    }
}
