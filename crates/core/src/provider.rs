//! A list of tools in the shape that each model provider's API takes.

use std::str::FromStr;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    OpenAiChat,
    OpenAiResponses,
    OpenAiRealtime,
    Anthropic,
    Gemini,
}

impl Provider {
    pub const ALL: &[Self] =
        &[Self::OpenAiChat, Self::OpenAiResponses, Self::OpenAiRealtime, Self::Anthropic, Self::Gemini];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::OpenAiRealtime => "openai-realtime",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// Whether the provider takes this name, given that a tool file does.
    pub fn accepts_name(self, name: &str) -> bool {
        self != Self::Gemini || name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }

    fn entry(self, name: &str, description: &str, parameters: Value) -> Value {
        let schema_key = match self {
            Self::OpenAiChat | Self::OpenAiResponses | Self::OpenAiRealtime => "parameters",
            Self::Anthropic => "input_schema",
            Self::Gemini => "parametersJsonSchema",
        };
        let mut function = json!({"name": name, "description": description});
        function[schema_key] = parameters;
        match self {
            Self::OpenAiChat => return json!({"type": "function", "function": function}),
            Self::OpenAiRealtime => function["type"] = "function".into(),
            Self::OpenAiResponses => {
                function["type"] = "function".into();
                // Left out, this API attempts strict mode, which makes every optional argument required.
                function["strict"] = false.into();
            }
            Self::Anthropic | Self::Gemini => {}
        }
        function
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|provider| provider.as_str() == name).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|provider| provider.as_str()).collect();
            format!("no such provider; there are {}", known.join(", "))
        })
    }
}

/// The value to pass as the provider's `tools`, from each tool's name, description and parameters.
///
/// A name that the provider would refuse is an error: dropping or renaming the tool would go unnoticed.
pub fn tool_list<'a>(
    provider: Provider,
    tools: impl Iterator<Item = (&'a str, &'a str, Value)>,
) -> Result<Value, String> {
    let (mut entries, mut refused) = (Vec::new(), Vec::new());
    for (name, description, parameters) in tools {
        if provider.accepts_name(name) {
            entries.push(provider.entry(name, description, parameters));
        } else {
            refused.push(name);
        }
    }
    if !refused.is_empty() {
        let (provider, refused) = (provider.as_str(), refused.join(", "));
        return Err(format!("{provider} needs a tool's name to start with a letter or _; rename {refused}"));
    }
    Ok(match provider {
        Provider::Gemini if !entries.is_empty() => json!([{"functionDeclarations": entries}]),
        _ => entries.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(provider: &str, names: &[&str]) -> Result<Value, String> {
        tool_list(provider.parse()?, names.iter().map(|name| (*name, "d", json!({"type": "object"}))))
    }

    #[test]
    fn each_provider_gets_its_own_shape() {
        let schema = json!({"type": "object"});
        let shapes = json!({
            "openai-chat": {"type": "function", "function": {"name": "f", "description": "d", "parameters": schema}},
            "openai-responses":
                {"type": "function", "name": "f", "description": "d", "parameters": schema, "strict": false},
            "openai-realtime": {"type": "function", "name": "f", "description": "d", "parameters": schema},
            "anthropic": {"name": "f", "description": "d", "input_schema": schema},
            "gemini": {"functionDeclarations": [{"name": "f", "description": "d", "parametersJsonSchema": schema}]},
        });
        for name in Provider::ALL.iter().map(|provider| provider.as_str()) {
            assert_eq!(list(name, &["f"]), Ok(json!([shapes[name]])));
            assert_eq!(list(name, &[]), Ok(json!([])));
        }
        assert!(list("openai", &[]).unwrap_err().contains("openai-chat"));
    }

    #[test]
    fn names_that_gemini_refuses_are_reported() {
        let names = ["2fa", "_fine", "-x"];
        assert!(list("gemini", &names).unwrap_err().ends_with("rename 2fa, -x"));
        assert!(list("anthropic", &names).is_ok());
    }
}
