//! What a request may know about its call.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// A call's variables, by name.
pub type Vars = BTreeMap<String, Value>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    #[default]
    Phone,
    Web,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[default]
    Inbound,
    Outbound,
}

impl Direction {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Inbound => "inbound",
            Self::Outbound => "outbound",
        }
    }
}

/// What the pipeline said about a call when it started it. It never changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallDetails {
    pub agent: Option<String>,
    pub channel: Channel,
    pub direction: Direction,
    pub from_number: Option<String>,
    pub to_number: Option<String>,
    pub origin_domain: Option<String>,
    pub jurisdiction: Option<String>,
    #[schema(value_type = Option<Object>)]
    pub metadata: Option<Map<String, Value>>,
}

impl CallDetails {
    pub fn customer_number(&self) -> Option<&str> {
        match self.direction {
            Direction::Inbound => self.from_number.as_deref(),
            Direction::Outbound => self.to_number.as_deref(),
        }
    }

    pub fn agent_number(&self) -> Option<&str> {
        match self.direction {
            Direction::Inbound => self.to_number.as_deref(),
            Direction::Outbound => self.from_number.as_deref(),
        }
    }
}

/// A call at one moment: all that placeholders and envelopes can draw on.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub tenant_id: &'a str,
    pub call_id: &'a str,
    pub details: &'a CallDetails,
    pub turn: u32,
    pub vars: &'a Vars,
}
