//! Turns an endpoint's answer into what the model reads, and into variables.
//!
//! The answer stays text throughout. That keeps its keys in order and its numbers as written, and costs a fraction of
//! parsing it.

mod cut;
mod lookup;
mod refusal;
mod select;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use http::header::CONTENT_TYPE;
use mime::Mime;
use serde_json::{Value, json};

use self::lookup::{field, find, holds_something, members};
use self::refusal::Refusals;
use crate::attempt::Answer;
use crate::context::Vars;
use crate::json::{self, Cursor, Kind, Minified};
use crate::outcome::{ErrorCode, Failure};
use crate::path::DotPath;

pub const DEFAULT_MAX_CHARS: usize = 15_000;

/// The least `max_chars` that leaves room for something besides the note that the answer was cut.
pub const MIN_MAX_CHARS: usize = 50;

/// A tool's `response` settings.
#[derive(Clone, Debug)]
pub struct Rules {
    pub vars: Vec<(String, DotPath)>,
    pub error: Option<DotPath>,
    pub require: Vec<DotPath>,
    pub select: Vec<DotPath>,
    pub max_chars: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self { vars: Vec::new(), error: None, require: Vec::new(), select: Vec::new(), max_chars: DEFAULT_MAX_CHARS }
    }
}

/// A successful answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Shaped {
    pub content: String,
    pub truncated: bool,
    /// The variables that were found; the others of `Rules::vars` are misses.
    pub vars: Vars,
}

/// Shapes an answer of any status. `vapi_id` is the tool-call id that the request carried, if it was in Vapi's format.
/// `mask` hides secrets in what a failure quotes from the endpoint.
pub fn shape(
    rules: &Rules,
    answer: &Answer,
    vapi_id: Option<&str>,
    mask: &dyn Fn(&str) -> String,
    warnings: &mut Vec<String>,
) -> Result<Shaped, Failure> {
    let refusals = Refusals { mask, max_chars: rules.max_chars };
    if !answer.status.is_success() {
        return Err(refusals.http_error(answer));
    }
    let text = decode(answer);
    let body = Minified::new(&text);
    let mut shaper = Shaper { rules, refusals, warnings };
    if let Some(id) = vapi_id {
        match body.as_ref().and_then(|body| vapi_reply(body.cursor(), id)) {
            Some(reply) => return shaper.vapi(reply),
            None => shaper.warnings.push(NO_VAPI_REPLY.to_owned()),
        }
    }
    shaper.judge(body.as_ref().map(Minified::cursor))?;
    Ok(shaper.present(body.unwrap_or_else(|| Minified::assembled(json!({"data": text}).to_string()))))
}

const NO_VAPI_REPLY: &str = "the answer is no Vapi envelope with a `result` or `error` for this `toolCallId`, so it \
                             was handled as a standard body";

/// A byte-order mark outranks the charset; with neither, the body is UTF-8.
fn decode(answer: &Answer) -> Cow<'_, str> {
    let charset = answer.headers.get(CONTENT_TYPE).and_then(|content_type| {
        // Only the parameters matter, and `mime` would refuse the space that may come before them.
        let (_, parameters) = content_type.to_str().ok()?.split_once(';')?;
        let media_type: Mime = format!("text/plain;{parameters}").parse().ok()?;
        Encoding::for_label_no_replacement(media_type.get_param(mime::CHARSET)?.as_str().as_bytes())
    });
    charset.unwrap_or(UTF_8).decode(&answer.body).0
}

enum VapiReply<'a> {
    Result(Cursor<'a>),
    Error(Cursor<'a>),
}

fn vapi_reply<'a>(envelope: Cursor<'a>, id: &str) -> Option<VapiReply<'a>> {
    let results = field(envelope, "results").filter(|results| results.kind() == Kind::Array)?;
    let is_ours = |entry| field(entry, "toolCallId").is_some_and(|it| it.kind() == Kind::String && it.string() == id);
    let (_, entry) = members(results).find(|(_, entry)| is_ours(*entry))?;
    let error = field(entry, "error");
    let result = || field(entry, "result").map(VapiReply::Result);
    // With no result beside it, even an empty error is one.
    let lone_error = || error.filter(|error| error.kind() != Kind::Null).map(VapiReply::Error);
    error.filter(holds_something).map(VapiReply::Error).or_else(result).or_else(lone_error)
}

struct Shaper<'a> {
    rules: &'a Rules,
    refusals: Refusals<'a>,
    warnings: &'a mut Vec<String>,
}

impl Shaper<'_> {
    fn vapi(&mut self, reply: VapiReply<'_>) -> Result<Shaped, Failure> {
        match reply {
            VapiReply::Error(error) => {
                Err(self.refusals.tool_error("the endpoint's Vapi answer has an `error`".to_owned(), error, error))
            }
            VapiReply::Result(result) if result.kind() == Kind::String => self.vapi_string(&result.string()),
            VapiReply::Result(result) => {
                self.judge(Some(result))?;
                Ok(self.present(Minified::assembled(result.json())))
            }
        }
    }

    /// The model gets the string as it is, unless it holds JSON that has to be reduced.
    fn vapi_string(&mut self, text: &str) -> Result<Shaped, Failure> {
        let json = Minified::new(text);
        self.judge(json.as_ref().map(Minified::cursor))?;
        let fits = cut::fits(text, self.rules.max_chars);
        match json {
            Some(json) if !fits || !self.rules.select.is_empty() => Ok(self.present(json)),
            json => Ok(Shaped {
                content: if fits { text.to_owned() } else { cut::cut_text(text, self.rules.max_chars) },
                truncated: !fits,
                vars: self.vars(json.as_ref().map(Minified::cursor)),
            }),
        }
    }

    /// Applies `error` and `require`. Text that is not JSON has no paths here, so a login page cannot pass for `data`.
    fn judge(&self, json: Option<Cursor<'_>>) -> Result<(), Failure> {
        if let (Some(path), Some(json)) = (&self.rules.error, json)
            && let Some(error) = find(json, path.steps(), &|found| found.filter(holds_something))
        {
            return Err(self.refusals.tool_error(format!("the answer reports an error at `{path}`"), error, json));
        }
        let absent = |found: Option<Cursor<'_>>| found.is_none_or(|it| it.kind() == Kind::Null).then_some(());
        let lacking =
            self.rules.require.iter().filter(|path| json.is_none_or(|it| find(it, path.steps(), &absent).is_some()));
        let lacking = Vec::from_iter(lacking.map(|path| format!("`{path}`")));
        if lacking.is_empty() {
            return Ok(());
        }
        let answer = if json.is_some() { "the answer has" } else { "the answer is not JSON, so it has" };
        let message = format!("{answer} no value at {}, which `response.require` lists", lacking.join(", "));
        Err(Failure::new(ErrorCode::BadResponse, message))
    }

    fn present(&mut self, mut json: Minified<'_>) -> Shaped {
        let vars = self.vars(Some(json.cursor()));
        if !self.rules.select.is_empty() {
            json = select::select(json.cursor(), &self.rules.select, self.warnings);
        }
        let truncated = !cut::fits(json.as_str(), self.rules.max_chars);
        let content = if truncated { cut::cut_json(json.cursor(), self.rules.max_chars) } else { json.into_string() };
        Shaped { content, truncated, vars }
    }

    fn vars(&mut self, json: Option<Cursor<'_>>) -> Vars {
        let mut vars = Vars::new();
        for (name, path) in &self.rules.vars {
            let mut warn = |what: &str| self.warnings.push(format!("the variable `{name}` {what} at `{path}`"));
            let found = json.and_then(|json| find(json, path.steps(), &|found| found));
            let value = match found.map(|found| (found.kind(), found)) {
                Some((Kind::String, found)) => found.string().into(),
                Some((Kind::Number | Kind::Boolean, found)) => json::parse(found.json()).unwrap_or_else(|_| {
                    warn("is a string of digits, because no number can carry exactly what is");
                    Value::from(found.json())
                }),
                _ => {
                    warn("was not set: the answer has no string, number or boolean");
                    continue;
                }
            };
            vars.insert(name.clone(), value);
        }
        vars
    }
}
