//! Compiles one tool: its own settings come first, then the file's `defaults`, then its dialect's.

use std::time::Duration;

use http::Method;
use serde_json::Map;

use super::reader::Reader;
use super::request::{self, Settings};
use super::{Gathered, Shared, parameters, response};
use crate::arguments::Schema;
use crate::dialect::Dialect;
use crate::retry::Effect;
use crate::template::Template;
use crate::tool::definition::{Definition, Speech, Timeout};
use crate::tool::mistake::quoted;
use crate::tool::node::Node;
use crate::tool::notes::Signing;
use crate::tool::set::{Line, Tool};

pub const MAX_NAME_CHARS: usize = 64;
const MIN_TIMEOUT_SECONDS: f64 = 0.001;

/// `None` only after a mistake.
pub(super) fn compile(
    definition: &Definition,
    shared: &Shared,
    gathered: &mut Gathered,
    reader: &mut Reader,
) -> Option<Tool> {
    let Definition { tool: node, function, endpoint, .. } = definition;
    let name = function.as_ref().and_then(|function| checked_name(&function.get("name")?, reader)).unwrap_or_default();

    let own_dialect = reader.choice(node, "dialect");
    let dialect = match endpoint {
        Some(_) => own_dialect.or(definition.implied_dialect).or(shared.dialect).unwrap_or_default(),
        None => Dialect::Thunderphone,
    };
    let own_secrets = reader.secrets(node.get("signing_secret"));
    let ignores_own_secrets = endpoint.is_none() || dialect == Dialect::Unsigned;
    let ignores_own_signing =
        own_dialect.is_some_and(|own| own != dialect) || own_secrets.is_some() && ignores_own_secrets;
    let secrets = own_secrets
        .filter(|_| !ignores_own_secrets)
        .or_else(|| dialect.uses_tenant_secret().then(|| shared.secrets.clone()))
        .unwrap_or_default();

    let method =
        endpoint.as_ref().and_then(|endpoint| reader.string_at(endpoint, "method")?.to_uppercase().parse().ok());
    let method = method.unwrap_or(Method::POST);
    let effect =
        reader.choice(node, "effect").unwrap_or(if method == Method::GET { Effect::Read } else { Effect::Write });
    let timeout = definition.timeout.as_ref().or(shared.timeout.as_ref());
    let timeout =
        timeout.and_then(|timeout| checked_timeout(timeout, dialect, reader)).unwrap_or(dialect.default_timeout());

    let schema = parameters::compile(definition, &mut gathered.schemas, reader);
    check_flags(node, effect, schema.as_deref(), reader);
    let mut speech: Vec<_> =
        definition.speech.iter().filter_map(|speech| line(speech, schema.as_deref(), reader)).collect();
    speech.sort_by_key(|line| line.after);
    let response = response::compile(definition, reader);
    let settings = Settings { name: &name, method, dialect, effect, secrets: &secrets, schema: schema.as_deref() };
    let request = request::compile(definition, settings, shared, gathered, reader);

    Some(Tool {
        description: function
            .as_ref()
            .and_then(|function| reader.string_at(function, "description"))
            .unwrap_or_default(),
        retry: reader.choice(node, "retry").or(shared.retry).unwrap_or(dialect.default_retry()),
        once: node.flag("once").is_some(),
        background: node.flag("background").is_some(),
        on_call_start: node.flag("on_call_start").is_some(),
        schema: schema?,
        request: request?,
        name,
        effect,
        dialect,
        timeout,
        speech,
        response,
        signing: Signing::of(&secrets.values, ignores_own_signing),
    })
}

/// Whether a tool may be called so.
pub fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.len()) && name.chars().all(is_name_char)
}

pub fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn checked_name(node: &Node, reader: &mut Reader) -> Option<String> {
    let name = node.value.as_str()?;
    if !is_name(name) {
        let mended: String = name.chars().take(MAX_NAME_CHARS).map(|c| if is_name_char(c) { c } else { '_' }).collect();
        let problem = format!("the name {} is not 1 to {MAX_NAME_CHARS} letters, digits, `_` and `-`", quoted(name));
        reader.report(node.mistake(problem).maybe_fix((!mended.is_empty()).then(|| format!("call it `{mended}`"))));
    }
    Some(name.to_owned())
}

pub(super) fn checked_timeout(
    Timeout { seconds, node }: &Timeout,
    dialect: Dialect,
    reader: &mut Reader,
) -> Option<Duration> {
    let max = dialect.max_timeout().as_secs_f64();
    if (MIN_TIMEOUT_SECONDS..=max).contains(seconds) {
        return Some(Duration::from_secs_f64(*seconds));
    }
    let longest = Dialect::ALL.iter().map(|dialect| dialect.max_timeout().as_secs_f64()).fold(0.0, f64::max);
    let mistake = if (max..=longest).contains(seconds) {
        let problem = format!("a timeout of {seconds} s is over the {} dialect's limit", dialect.as_str());
        node.mistake(problem).fix(format!("use {max} s or less"))
    } else {
        let fix = (*seconds >= 1000.0).then(|| format!("it is in seconds; did you mean {}?", seconds / 1000.0));
        node.mistake(format!("the timeout {} is out of range", node.value))
            .fix(fix.unwrap_or("use a number of seconds above 0 and within the dialect's limit".to_owned()))
    };
    reader.report(mistake);
    None
}

fn check_flags(tool: &Node, effect: Effect, schema: Option<&Schema>, reader: &mut Reader) {
    if let Some(once) = tool.flag("once").filter(|_| effect == Effect::Read) {
        let mistake = once.key_mistake("`once` does nothing for a `read`, which may always be repeated");
        reader.report(mistake.fix("remove it, or set `effect: write` if the request changes something"));
    }
    if let Some(flag) = tool.flag("on_call_start")
        && schema.is_some_and(|schema| schema.check(Map::new(), &mut Vec::new()).is_err())
    {
        let mistake =
            flag.key_mistake("an `on_call_start` tool runs with no arguments, but this one has required ones");
        reader.report(mistake.fix("make them optional, or constants such as `{const: \"{{call.from_number}}\"}`"));
    }
}

fn line(Speech { after, text: node }: &Speech, schema: Option<&Schema>, reader: &mut Reader) -> Option<Line> {
    let after = after.as_ref().and_then(|after| {
        let wait = Duration::try_from_secs_f64(after.value.as_f64()?);
        wait.map_err(|_| reader.report(after.mistake("`after` is out of range").fix("use 0 or more seconds"))).ok()
    });
    let text = reader.text(node)?;
    if text.as_str().trim().is_empty() {
        reader.report(node.mistake("there is nothing to say").fix("write the words, or remove this line"));
    }
    let text = Template::parse(&text).map_err(|problem| reader.report(node.mistake(problem))).ok()?;
    for name in text.arguments().filter(|name| schema.is_some_and(|schema| !schema.declares(name))) {
        let mistake = node.mistake(format!("the speech uses the argument {}, which is no parameter", quoted(name)));
        reader.report(mistake.fix("declare it in `parameters`, or leave out `args.` for a call's variable"));
    }
    Some(Line { after: after.unwrap_or_default(), text })
}
