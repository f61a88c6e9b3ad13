//! The one definition that both shapes of tool are read into. Each part keeps its place in the file, so that a mistake
//! in an Audact `ToolConfig` is shown on its own line, under its own key.

use std::time::Duration;

use super::keys;
use super::mistake::Mistakes;
use super::node::Node;
use crate::dialect::{Dialect, RequestFormat};

pub(super) struct Definition<'a> {
    /// Holds the keys that both shapes have at their top, such as `effect`.
    pub(super) tool: Node<'a>,
    /// Holds `name`, `description` and `parameters`.
    pub(super) function: Option<Node<'a>>,
    /// Holds `url`, `method`, `request_format`, `auth` and `client_certificate`.
    pub(super) endpoint: Option<Node<'a>>,
    pub(super) headers: Vec<Entry<'a>>,
    pub(super) query: Vec<Entry<'a>>,
    /// Query parameters that the model fills in, each with its description.
    pub(super) query_arguments: Vec<Entry<'a>>,
    pub(super) vars: Vec<Entry<'a>>,
    pub(super) speech: Vec<Speech<'a>>,
    pub(super) timeout: Option<Timeout<'a>>,
    /// What the shape itself says. It comes before `defaults`.
    pub(super) implied_dialect: Option<Dialect>,
    pub(super) implied_format: Option<RequestFormat>,
}

/// One entry of a map, or of one of Audact's lists that stand for a map.
pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    pub(super) value: Node<'a>,
}

pub(super) struct Speech<'a> {
    pub(super) after: Option<Node<'a>>,
    pub(super) text: Node<'a>,
}

#[derive(Clone)]
pub(super) struct Timeout<'a> {
    pub(super) seconds: f64,
    pub(super) node: Node<'a>,
}

impl<'a> Timeout<'a> {
    pub(super) fn of(map: &Node<'a>) -> Option<Self> {
        let node = map.get("timeout")?;
        Some(Self { seconds: node.value.as_f64()?, node })
    }
}

impl<'a> Definition<'a> {
    pub(super) fn read(tool: Node<'a>, mistakes: &mut Mistakes) -> Self {
        let is_audact = keys::is_audact(tool.value);
        let part = |key| if is_audact { Some(tool.clone()) } else { tool.get(key) };
        let (function, endpoint) = (part("function"), part("endpoint"));
        let speech =
            tool.list("speech").filter_map(|line| Some(Speech { after: line.get("after"), text: line.get("text")? }));
        let mut definition = Self {
            headers: entries(endpoint.as_ref(), "headers"),
            query: entries(endpoint.as_ref(), "query"),
            query_arguments: Vec::new(),
            vars: entries(tool.get("response").as_ref(), "vars"),
            speech: speech.collect(),
            timeout: Timeout::of(&tool),
            implied_dialect: None,
            implied_format: None,
            function,
            endpoint,
            tool,
        };
        if is_audact {
            definition.add_audact_keys(mistakes);
        }
        definition
    }

    fn add_audact_keys(&mut self, mistakes: &mut Mistakes) {
        let tool = &self.tool;
        self.implied_dialect = Some(Dialect::Audact);
        self.headers.extend(tool.list("headers").filter_map(|item| pair(&item, "key", "value")));
        self.vars.extend(tool.list("response_vars").filter_map(|item| pair(&item, "name", "json_path")));
        for item in tool.list("query_params") {
            let list = if item.value["mode"] == "description" { &mut self.query_arguments } else { &mut self.query };
            list.extend(pair(&item, "key", "value"));
        }
        if tool.flag("args_only").is_some() {
            self.implied_format = Some(RequestFormat::Standard);
            if let Some(format) =
                tool.get("request_format").filter(|format| format.value != "standard" && format.value != "form")
            {
                mistakes
                    .add(format.mistake("`args_only` asks for a body with no envelope").fix("remove one of the two"));
            }
        }

        let Some(execution) = tool.get("execution") else { return };
        if let Some(node) = execution.get("timeout_ms")
            && let Some(millis @ 1..) = node.whole()
        {
            if self.timeout.is_some() {
                mistakes.add(node.key_mistake("the tool has a `timeout` too").fix("remove one of the two"));
            }
            self.timeout = Some(Timeout { seconds: Duration::from_millis(millis).as_secs_f64(), node });
        }
        let spoken = execution.get("speak_during").filter(|speech| speech.flag("enabled").is_some());
        let text = spoken.and_then(|speech| speech.get("text")).filter(|text| text.value != "");
        self.speech.extend(text.map(|text| Speech { after: None, text }));
    }
}

fn entries<'a>(map: Option<&Node<'a>>, key: &str) -> Vec<Entry<'a>> {
    map.into_iter().flat_map(|map| map.named(key)).map(|(name, value)| Entry { name, value }).collect()
}

fn pair<'a>(item: &Node<'a>, name: &str, value: &str) -> Option<Entry<'a>> {
    Some(Entry { name: item.get(name)?.value.as_str()?, value: item.get(value)? })
}
