//! What the user may choose, and those choices once checked.

use url::{Position, Url};
use wildmatch::WildMatch;

use crate::report::ImportError;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces each tool's origin. With a path, it replaces an OpenAPI server's path too, and goes before any other.
    pub base_url: Option<String>,
    /// Patterns with `*` and `?` for the tools to keep: names, or OpenAPI paths and tags. Empty keeps all.
    pub only: Vec<String>,
}

pub(crate) struct Scope {
    pub(crate) base: Option<Base>,
    only: Vec<WildMatch>,
}

pub(crate) struct Base {
    pub(crate) origin: String,
    /// Empty, or without a trailing slash.
    pub(crate) path: String,
}

impl Scope {
    pub(crate) fn new(options: &Options) -> Result<Self, ImportError> {
        let base = options.base_url.as_deref().map(Base::parse).transpose().map_err(ImportError::BaseUrl)?;
        let only = options.only.iter().map(|pattern| WildMatch::new_case_insensitive(pattern.trim())).collect();
        Ok(Self { base, only })
    }

    pub(crate) fn is_narrowed(&self) -> bool {
        !self.only.is_empty()
    }

    /// Whether a tool known by any of these names is wanted.
    pub(crate) fn wants<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        self.only.is_empty() || names.into_iter().any(|name| self.only.iter().any(|pattern| pattern.matches(name)))
    }
}

impl Base {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("it must be a whole URL, such as https://api.example.com")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("it may hold no user, password or query");
        }
        Ok(Self { origin: url[..Position::BeforePath].to_owned(), path: url.path().trim_end_matches('/').to_owned() })
    }
}
