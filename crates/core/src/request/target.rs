//! The path and query of a request.

use std::collections::BTreeSet;
use std::fmt;

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::Place;
use super::compiler::Compiler;
use super::query::Pairs;
use crate::outcome::Failure;
use crate::percent;
use crate::secret::Text;
use crate::template::{Escape, Scope, Template};

#[derive(Clone)]
pub(super) struct Target {
    /// What follows each `/`. Never empty.
    segments: Vec<Template>,
    /// The URL's own pairs, then those of `query`.
    pairs: Vec<Pair>,
    /// Decoded. An argument cannot use one of these, even when its pair is left out.
    keys: BTreeSet<String>,
}

#[derive(Clone)]
struct Pair {
    key: Template,
    /// `None` if there is no `=`.
    value: Option<Template>,
}

impl Target {
    /// `url` is the encoded part of the URL after its origin.
    pub(super) fn compile(url: Template, query: &[(String, Text)], compiler: &mut Compiler) -> Self {
        let (path, own_query) = url.split_once('?');
        let mut segments = path.split('/', usize::MAX);
        // The piece before the first slash is empty. With no slash, it makes the path `/`.
        if segments.len() > 1 {
            segments.remove(0);
        }
        let mut target = Self { segments, pairs: Vec::new(), keys: BTreeSet::new() };
        for pair in
            own_query.filter(|query| !query.is_empty()).into_iter().flat_map(|query| query.split('&', usize::MAX))
        {
            let (key, value) = pair.split_once('=');
            // When one `${NAME}` gave the whole URL, a token in its query may be echoed on its own.
            compiler.secrets.extend(value.iter().flat_map(Template::secrets).map(decoded));
            target.keys.extend(key.fixed().as_deref().map(decoded));
            target.pairs.push(Pair { key, value });
        }
        let encode = |text: &str| percent::value(text).to_string();
        for (index, (key, value)) in query.iter().enumerate() {
            if key.is_empty() || key.contains("{{") {
                let problem = "a query key must not be empty, and cannot hold a placeholder";
                compiler.mistake(Place::Query(index), problem, "write the key out; placeholders work in its value");
            }
            let value = compiler.admit(Place::Query(index), Template::parse(value)).encoded(encode);
            target.keys.insert(key.clone());
            target.pairs.push(Pair { key: Template::verbatim(encode(key)), value: Some(value) });
        }
        target
    }

    /// The target as it is sent. `arguments` follow the configured query.
    pub(super) fn fill(&self, scope: &Scope, arguments: Option<&Map<String, Value>>) -> Result<String, Failure> {
        let mut target = String::with_capacity(64);
        for segment in &self.segments {
            target.push('/');
            fill_segment(segment, scope, &mut target)?;
        }
        let mut query = Pairs::new(&mut target, "?");
        let mut scratch = String::new();
        for pair in &self.pairs {
            scratch.clear();
            pair.fill(scope, &mut scratch, &mut query)?;
        }
        if let Some(arguments) = arguments {
            query.add_arguments(arguments, |name| !self.keys.contains(name));
        }
        Ok(target)
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.segments.iter().chain(self.pairs.iter().flat_map(|pair| [&pair.key].into_iter().chain(&pair.value)))
    }
}

/// As it was configured, with its secrets masked.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.segments.iter().try_for_each(|segment| write!(f, "/{segment}"))?;
        for (index, Pair { key, value }) in self.pairs.iter().enumerate() {
            write!(f, "{}{key}", if index == 0 { '?' } else { '&' })?;
            value.iter().try_for_each(|value| write!(f, "={value}"))?;
        }
        Ok(())
    }
}

impl Pair {
    fn fill(&self, scope: &Scope, text: &mut String, query: &mut Pairs) -> Result<(), Failure> {
        let mut complete = self.key.fill(scope, Escape::Url, text)?;
        if let Some(placeholder) = self.value.as_ref().and_then(Template::sole_placeholder) {
            if let Some(value) = placeholder.resolve(scope)?.filter(|_| complete) {
                query.add(text, &value);
            }
            return Ok(());
        }
        if let Some(value) = &self.value {
            text.push('=');
            complete &= value.fill(scope, Escape::Url, text)?;
        }
        if complete {
            query.push(text);
        }
        Ok(())
    }
}

/// Refuses values that would make the path name something else than the author meant.
fn fill_segment(segment: &Template, scope: &Scope, target: &mut String) -> Result<(), Failure> {
    let start = target.len();
    if !segment.fill(scope, Escape::Url, target)? {
        for placeholder in segment.placeholders() {
            if placeholder.resolve(scope)?.is_none_or(|value| value.is_null()) {
                return Err(placeholder.refusal(scope, "is missing, and the request needs it"));
            }
        }
    }
    let argument = || segment.placeholders().find(|placeholder| placeholder.argument().is_some());
    match segment.placeholders().next() {
        Some(first) if is_empty_or_dots(&target[start..]) => {
            Err(argument().unwrap_or(first).refusal(scope, "must not be empty, `.` or `..`"))
        }
        _ => Ok(()),
    }
}

/// Servers read `%2e` as a dot, and some ignore all that follows a `;`.
fn is_empty_or_dots(segment: &str) -> bool {
    let name = segment.split(';').next().unwrap_or(segment);
    segment.is_empty() || [".", ".."].iter().any(|dots| percent_decode_str(name).eq(dots.bytes()))
}

fn decoded(encoded: &str) -> String {
    form_urlencoded::parse(format!("={encoded}").as_bytes()).map(|(_, text)| text).collect()
}
