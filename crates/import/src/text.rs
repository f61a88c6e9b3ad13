//! A configured string as pieces, so that literal text, placeholders and credentials can never be taken for each other.

use sidecall_core::percent;

use crate::credential;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Literal(String),
    /// A call's variable, or a built-in such as `call.id`.
    Variable {
        name: String,
        if_unset: IfUnset,
    },
    Argument(String),
    Hidden(Hidden),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum IfUnset {
    Fail,
    Omit,
    Use(String),
    /// A default that is a credential.
    UseHidden(Hidden),
}

/// Something that the file will only name: a credential, or a value that the source lacks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Hidden {
    /// What its name is made from.
    pub(crate) hint: String,
    pub(crate) purpose: String,
    /// Two with the same identity get one name. It is the value itself if `is_in_source`.
    pub(crate) identity: String,
    pub(crate) is_in_source: bool,
    /// It belongs to the account, not to the service that a tool calls.
    pub(crate) is_shared: bool,
}

/// Where in a request a named value goes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Path,
    Header,
    Query,
    Field,
}

impl Hidden {
    pub(crate) fn missing(hint: &str, purpose: impl Into<String>) -> Self {
        let (identity, purpose) = (format!("missing {hint}"), purpose.into());
        Self { hint: hint.to_owned(), purpose, identity, is_in_source: false, is_shared: false }
    }

    /// A credential whose value the source may hold.
    pub(crate) fn found(hint: &str, purpose: impl Into<String>, value: &str) -> Self {
        let missing = Self::missing(hint, purpose);
        if value.is_empty() { missing } else { Self { identity: value.to_owned(), is_in_source: true, ..missing } }
    }

    /// A credential that the platform keeps under `id`.
    pub(crate) fn stored(hint: &str, purpose: impl Into<String>, id: &str) -> Self {
        Self { identity: format!("stored {id}"), ..Self::missing(hint, purpose) }
    }

    pub(crate) fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }
}

impl From<Piece> for Text {
    fn from(piece: Piece) -> Self {
        Self::from_iter([piece])
    }
}

impl From<Hidden> for Text {
    fn from(hidden: Hidden) -> Self {
        Piece::Hidden(hidden).into()
    }
}

impl FromIterator<Piece> for Text {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut text = Self::default();
        text.extend(pieces);
        text
    }
}

/// Literals that meet become one, and an empty one is none.
impl Extend<Piece> for Text {
    fn extend<I: IntoIterator<Item = Piece>>(&mut self, pieces: I) {
        for piece in pieces {
            match (self.0.last_mut(), piece) {
                (Some(Piece::Literal(last)), Piece::Literal(more)) => last.push_str(&more),
                (_, Piece::Literal(empty)) if empty.is_empty() => {}
                (_, piece) => self.0.push(piece),
            }
        }
    }
}

impl IntoIterator for Text {
    type Item = Piece;
    type IntoIter = std::vec::IntoIter<Piece>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Text {
    pub(crate) fn literal(text: &str) -> Self {
        Piece::Literal(text.to_owned()).into()
    }

    pub(crate) fn then(mut self, more: impl Into<Text>) -> Self {
        self.extend(more.into());
        self
    }

    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.0
    }

    /// The whole text, if none of it is filled in later.
    pub(crate) fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// The parts between each literal `separator`.
    pub(crate) fn split(self, separator: char) -> Vec<Text> {
        let (mut parts, mut current) = (Vec::new(), Text::default());
        for piece in self {
            let Piece::Literal(text) = piece else {
                current.extend([piece]);
                continue;
            };
            for (index, part) in text.split(separator).enumerate() {
                if index > 0 {
                    parts.push(std::mem::take(&mut current));
                }
                current.extend(Text::literal(part));
            }
        }
        parts.push(current);
        parts
    }

    pub(crate) fn split_once(self, separator: char) -> (Text, Option<Text>) {
        let mut parts = self.split(separator);
        let first = parts.remove(0);
        (first, (!parts.is_empty()).then(|| Text::join(parts, separator)))
    }

    pub(crate) fn join(parts: impl IntoIterator<Item = Text>, separator: char) -> Text {
        let lead = |index| (index > 0).then(|| Piece::Literal(separator.into()));
        parts.into_iter().enumerate().flat_map(|(index, part)| lead(index).into_iter().chain(part)).collect()
    }

    /// Cuts `raw` at each `open`…`close` for which `resolve` has a meaning. The rest is literal.
    pub(crate) fn parse(
        raw: &str,
        (open, close): (&str, &str),
        mut resolve: impl FnMut(&str) -> Result<Option<Text>, String>,
    ) -> Result<Text, String> {
        let mut text = Text::default();
        for stretch in raw.split_inclusive(close) {
            let parts = stretch.strip_suffix(close).and_then(|closed| closed.rsplit_once(open));
            let resolved = match parts {
                Some((before, inner)) => resolve(inner.trim())?.map(|filled| Text::literal(before).then(filled)),
                None => None,
            };
            text.extend(resolved.unwrap_or_else(|| Text::literal(stretch)));
        }
        Ok(text)
    }

    /// The same value as one part of a URL.
    pub(crate) fn in_url(self) -> Text {
        self.map_literals(|text| percent::value(text).to_string())
    }

    pub(crate) fn map_literals(self, change: impl Fn(&str) -> String) -> Text {
        self.into_iter()
            .map(|piece| if let Piece::Literal(text) = piece { Piece::Literal(change(&text)) } else { piece })
            .collect()
    }

    /// Hides what is a credential in the value of the header, query key or field called `name`.
    pub(crate) fn protect(self, place: Place, name: &str) -> Text {
        let is_secret_place = credential::is_secret_name(name);
        let is_secret = |value: &str| {
            credential::is_secret_value(value)
                || (place != Place::Path && credential::looks_random(value) && !credential::is_identifier_name(name))
                || (place == Place::Header && credential::calls_itself_secret(value))
        };
        let place = match place {
            Place::Path => "part of the path",
            Place::Header => "header",
            Place::Query => "query key",
            Place::Field => "field",
        };
        let hide = |hint: &str, scheme: &str, value: &str| {
            let after = if scheme.is_empty() { String::new() } else { format!(", after \"{scheme}\"") };
            let hint = if hint.is_empty() || hint.eq_ignore_ascii_case("authorization") { "token" } else { hint };
            Text::literal(scheme).then(Hidden::found(hint, format!("the {place} {name}{after}"), value))
        };
        let is_whole = self.as_literal().is_some();
        if is_secret_place && self.0.is_empty() {
            return hide(name, "", "");
        }
        let protect = |piece: Piece| match &piece {
            Piece::Literal(literal) => {
                let (scheme, value) = credential::split_scheme(literal);
                // Beside a placeholder, a separator or a label such as `id=` is not the credential.
                let is_substance = is_whole || (value.contains(char::is_alphanumeric) && !value.ends_with('='));
                if (is_secret_place && is_substance) || is_secret(literal) {
                    hide(name, scheme, value)
                } else {
                    piece.into()
                }
            }
            Piece::Variable { name: variable, if_unset: IfUnset::Use(default) }
                if !default.is_empty()
                    && (is_secret_place || credential::is_secret_name(variable) || is_secret(default)) =>
            {
                let hidden = Hidden::found(variable, format!("the default of the variable {variable}"), default);
                Piece::Variable { name: variable.clone(), if_unset: IfUnset::UseHidden(hidden) }.into()
            }
            _ => piece.into(),
        };
        self.into_iter().flat_map(protect).collect()
    }
}

/// Text in which `${` stays what it is.
pub(crate) fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// [`escape`] for where placeholders work. They have no escape, but the fallback of a variable that nobody sets is
/// taken as it is.
pub(crate) fn escape_template(text: &str) -> String {
    escape(text).replace("{{", "{{open_braces|{{}}")
}
