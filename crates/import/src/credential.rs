//! Telling a credential from an ordinary setting. Exports do not mark them, so names and values are judged by looks.

use heck::ToSnakeCase;

/// Where a name ends like this, with or without a separator before it, its value is a credential.
const ENDINGS: &[&str] = &[
    "apikey",
    "appkey",
    "accesskey",
    "authkey",
    "secretkey",
    "privatekey",
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "authorization",
    "authorisation",
    "authentication",
    "credential",
    "credentials",
    "signature",
    "cookie",
];
const WORDS: &[&str] = &["key", "auth", "pass", "pwd", "pin", "sig", "jwt", "bearer", "hmac", "hapikey"];
/// Words that make "key" or "token" mean something else.
const HARMLESS: &[&str] =
    &["idempotency", "sort", "page", "next", "cursor", "continuation", "sync", "project", "issue"];
const PREFIXES: &[&str] = &[
    "sk-",
    "sk_",
    "rk_",
    "pk_live",
    "whsec_",
    "xoxb-",
    "xoxp-",
    "ghp_",
    "github_pat_",
    "glpat-",
    "pat-",
    "AKIA",
    "AIza",
    "eyJ",
    "SG.",
    "cal_live",
];
const SCHEMES: &[&str] = &["bearer ", "basic ", "token ", "apikey ", "api-key ", "key ", "bot "];

/// Services whose webhook URL is itself the password, and how many leading path segments are not part of it.
const SECRET_PATHS: &[(&str, usize)] = &[
    ("hooks.slack.com", 1),
    ("hooks.zapier.com", 2),
    ("discord.com", 2),
    ("discordapp.com", 2),
    ("make.com", 0),
    ("integromat.com", 0),
    ("webhook.office.com", 1),
    ("maker.ifttt.com", 1),
];

pub(crate) fn is_secret_name(name: &str) -> bool {
    let snake = name.to_snake_case();
    let mut words: Vec<&str> = snake.split('_').collect();
    // `X-Api-Key-V2` and `token_value` are named by the word before.
    while words.len() > 1 && words.last().is_some_and(|word| is_suffix(word)) {
        words.pop();
    }
    let last = words.last().copied().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit());
    let named = WORDS.contains(&last) || ENDINGS.iter().any(|ending| last.ends_with(ending)) || words[0] == "secret";
    named && !words.iter().any(|word| HARMLESS.contains(word))
}

fn is_suffix(word: &str) -> bool {
    matches!(word, "value" | "header") || word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit())
}

/// Whether a parameter of an API is surely the caller's own key, which the model must not be asked for.
pub(crate) fn is_api_key_name(name: &str) -> bool {
    let joined = name.to_snake_case().replace('_', "");
    ["apikey", "apitoken", "apisecret", "clientsecret"].iter().any(|ending| joined.ends_with(ending))
}

/// Splits off an authentication scheme such as `Bearer `, which is no secret.
pub(crate) fn split_scheme(value: &str) -> (&str, &str) {
    let starts = |scheme: &&&str| value.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    value.split_at(SCHEMES.iter().find(starts).map_or(0, |scheme| scheme.len()))
}

/// Whether a value is a credential whatever it is called: it holds a well-known kind of key, or a URL with one.
pub(crate) fn is_secret_value(value: &str) -> bool {
    let (scheme, rest) = split_scheme(value);
    (!scheme.is_empty() && rest.len() >= 8 && !rest.contains(' ') && !rest.chars().all(char::is_alphabetic))
        || value.contains("PRIVATE KEY-----")
        || has_known_key(value)
        || url::Url::parse(value).is_ok_and(|url| {
            url.password().is_some()
                || url.query_pairs().any(|(name, _)| is_secret_name(&name))
                || url.host_str().and_then(public_segments).is_some()
        })
}

/// Whether a value is one word such as `my-shared-secret-2026`.
pub(crate) fn calls_itself_secret(value: &str) -> bool {
    // `reset-password` is more likely the name of an action.
    let is_elaborate = value.matches(['-', '_']).count() > 1 || value.contains(|c: char| c.is_ascii_digit());
    !value.contains(' ') && ((is_elaborate && is_secret_name(value)) || value.to_ascii_lowercase().contains("secret"))
}

fn ends_word(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"-_.".contains(c)
}

fn is_known_key(word: &str) -> bool {
    word.len() >= 16 && PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// Whether some word of `text` has the form of a well-known service's keys.
pub(crate) fn has_known_key(text: &str) -> bool {
    text.split(ends_word).any(is_known_key)
}

pub(crate) fn without_known_keys(text: &str, instead: &str) -> String {
    let stretches = text.split_inclusive(ends_word).flat_map(|stretch| {
        let (word, end) = stretch.split_at(stretch.trim_end_matches(ends_word).len());
        [if is_known_key(word) { instead } else { word }, end]
    });
    stretches.collect()
}

/// Whether a value looks generated: one long word that keeps switching between letters and digits, or between cases.
pub(crate) fn looks_random(value: &str) -> bool {
    let is_token = value.len() >= 16 && value.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.=+/:%".contains(&b));
    let class = |b: &u8| (b.is_ascii_digit(), b.is_ascii_uppercase());
    let switches = |pair: &&[u8]| pair.iter().all(u8::is_ascii_alphanumeric) && class(&pair[0]) != class(&pair[1]);
    is_token && value.bytes().any(|b| b.is_ascii_digit()) && value.as_bytes().windows(2).filter(switches).count() >= 6
}

/// Whether a random-looking value under this name is more likely an identifier than a key.
pub(crate) fn is_identifier_name(name: &str) -> bool {
    let snake = name.to_snake_case();
    matches!(snake.rsplit('_').next(), Some("id" | "ids" | "uuid" | "sid" | "version" | "url" | "uri"))
}

/// For a service whose webhook paths are secret: how many leading segments are not.
pub(crate) fn public_segments(host: &str) -> Option<usize> {
    let is_under = |domain: &str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    SECRET_PATHS.iter().find(|(domain, _)| is_under(domain)).map(|(_, public)| *public)
}
