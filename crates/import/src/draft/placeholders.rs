//! The platforms' `{{…}}`: their built-in names, their defaults, and as much of Liquid as has a counterpart.

use std::collections::HashSet;

use serde_json::Value;
use sidecall_core::template::is_built_in;

use crate::fields::as_text;
use crate::names;
use crate::text::{IfUnset, Piece, Text};

#[derive(Default)]
pub(crate) struct Placeholders<'a> {
    /// The source has no placeholders: its braces are text.
    pub(crate) is_literal: bool,
    /// `{{a | b}}` and `{% … %}` are Liquid.
    pub(crate) is_liquid: bool,
    /// The platform's built-in names, and sidecall's for them.
    pub(crate) built_in: &'static [(&'static str, &'static str)],
    /// How the names of the platform's other built-ins start.
    pub(crate) unmatched: &'static [&'static str],
    /// Maps of default values; the first that has a name wins.
    pub(crate) defaults: Vec<&'a Value>,
    /// Names that stand for the model's arguments.
    pub(crate) arguments: HashSet<String>,
}

/// A default is written out at each use.
const MAX_FALLBACK_BYTES: usize = 4096;

impl Placeholders<'_> {
    pub(crate) fn parse(&self, raw: &str, notes: &mut Vec<String>) -> Result<Text, String> {
        if self.is_literal {
            return Ok(Text::literal(raw));
        }
        if self.is_liquid && raw.contains("{%") {
            return Err("it uses a Liquid tag (`{% … %}`), which sidecall cannot run".into());
        }
        Text::parse(raw, ("{{", "}}"), |inner| Ok(self.resolve(inner, notes)?.map(Text::from)))
    }

    fn resolve(&self, inner: &str, notes: &mut Vec<String>) -> Result<Option<Piece>, String> {
        let (name, if_unset) = match inner.split_once('|') {
            Some((name, filter)) if self.is_liquid => (name.trim(), IfUnset::Use(liquid_default(name.trim(), filter)?)),
            Some((name, fallback)) => (name.trim(), IfUnset::Use(fallback.to_owned())),
            None => inner.strip_suffix('?').map_or((inner, IfUnset::Fail), |name| (name, IfUnset::Omit)),
        };
        if name.is_empty() || name.contains(['"', '\'', '{', '}', ':', '\n']) {
            return Ok(None);
        }
        if let Some(argument) = name.strip_prefix("args.").or(self.arguments.contains(name).then_some(name)) {
            if matches!(if_unset, IfUnset::Use(_)) {
                notes.push(format!("the default of the argument `{argument}` is not filled in"));
            }
            return Ok(Some(Piece::Argument(argument.to_owned())));
        }
        let ours = self.built_in.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
        if let Some(ours) = ours.or(is_built_in(name).then_some(name)) {
            return Ok(Some(Piece::Variable { name: ours.to_owned(), if_unset }));
        }
        if self.unmatched.iter().any(|start| name == *start || (start.ends_with(['.', '_']) && name.starts_with(start)))
        {
            notes.push(format!("sidecall has no built-in `{name}`: your pipeline must pass it as a variable"));
        }
        let default = self.defaults.iter().find_map(|defaults| defaults.get(name)).filter(|value| !value.is_null());
        let if_unset = match (if_unset, default) {
            (IfUnset::Fail | IfUnset::Omit, Some(default)) => IfUnset::Use(as_text(default).into_owned()),
            (if_unset, _) => if_unset,
        };
        let if_unset = match if_unset {
            IfUnset::Use(fallback) if fallback.len() > MAX_FALLBACK_BYTES || fallback.contains(['{', '}']) => {
                notes.push(format!("the default of the variable `{name}` was dropped: it is too long or holds braces"));
                IfUnset::Fail
            }
            if_unset => if_unset,
        };
        Ok(Some(Piece::Variable { name: variable_name(name, notes), if_unset }))
    }
}

/// The text of Liquid's `default: "text"`, the only filter with a counterpart.
fn liquid_default(name: &str, filter: &str) -> Result<String, String> {
    let (filter, argument) = filter.split_once(':').unwrap_or((filter, ""));
    let argument = argument.trim();
    let quoted = |quote| argument.strip_prefix(quote)?.strip_suffix(quote).filter(|text| !text.contains(quote));
    let constant = quoted('"').or(quoted('\'')).or(argument.parse::<f64>().is_ok().then_some(argument));
    let unsupported =
        || format!("it applies the Liquid filter `{}` to {name}, which sidecall cannot run", filter.trim());
    constant.filter(|_| filter.trim() == "default").map(str::to_owned).ok_or_else(unsupported)
}

pub(crate) fn variable_name(written: &str, notes: &mut Vec<String>) -> String {
    let name = names::identifier(written.trim(), "variable");
    if name != written {
        notes.push(format!("the variable `{written}` is called `{name}`"));
    }
    name
}
