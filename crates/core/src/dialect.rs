//! The platform by which an endpoint expects to be called: a signature and a row of defaults.

use std::time::Duration;

use http::HeaderName;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::retry::Retry;
use crate::signature::Scheme;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    #[default]
    Thunderphone,
    Audact,
    Retell,
    Vapi,
    StandardWebhooks,
    Unsigned,
}

/// The shape of a request's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RequestFormat {
    Standard,
    Vapi,
    Retell,
    Audact,
    Form,
    /// What `webhook_url` receives for a tool with no endpoint. A file cannot ask for it.
    #[serde(skip_deserializing)]
    Webhook,
}

struct Row {
    name: &'static str,
    tool_scheme: Option<Scheme>,
    notification_scheme: Option<Scheme>,
    uses_tenant_secret: bool,
    call_id_header: Option<&'static str>,
    format: RequestFormat,
    default_seconds: u64,
    max_seconds: u64,
    retry: Retry,
}

const UNSIGNED: Row = Row {
    name: "unsigned",
    tool_scheme: None,
    notification_scheme: None,
    uses_tenant_secret: false,
    call_id_header: None,
    format: RequestFormat::Standard,
    default_seconds: 20,
    max_seconds: 600,
    retry: Retry::Safe,
};

const THUNDERPHONE: Row = Row {
    name: "thunderphone",
    tool_scheme: Some(Scheme::ThunderPhone),
    notification_scheme: Some(Scheme::ThunderPhone),
    uses_tenant_secret: true,
    call_id_header: Some("x-thunderphone-call-id"),
    max_seconds: 180,
    ..UNSIGNED
};

const AUDACT: Row = Row {
    name: "audact",
    tool_scheme: Some(Scheme::AudactTool),
    notification_scheme: Some(Scheme::AudactNotification),
    format: RequestFormat::Audact,
    default_seconds: 120,
    max_seconds: 300,
    retry: Retry::AnyFailure,
    ..UNSIGNED
};

const RETELL: Row = Row {
    name: "retell",
    tool_scheme: Some(Scheme::Retell),
    notification_scheme: Some(Scheme::Retell),
    format: RequestFormat::Retell,
    default_seconds: 120,
    ..UNSIGNED
};

const VAPI: Row = Row {
    name: "vapi",
    tool_scheme: Some(Scheme::Vapi),
    notification_scheme: Some(Scheme::Vapi),
    format: RequestFormat::Vapi,
    max_seconds: 300,
    ..UNSIGNED
};

const STANDARD_WEBHOOKS: Row = Row {
    name: "standard-webhooks",
    tool_scheme: Some(Scheme::StandardWebhooks),
    notification_scheme: Some(Scheme::StandardWebhooks),
    uses_tenant_secret: true,
    ..UNSIGNED
};

impl Dialect {
    pub const ALL: &[Self] =
        &[Self::Thunderphone, Self::Audact, Self::Retell, Self::Vapi, Self::StandardWebhooks, Self::Unsigned];

    fn row(self) -> &'static Row {
        match self {
            Self::Thunderphone => &THUNDERPHONE,
            Self::Audact => &AUDACT,
            Self::Retell => &RETELL,
            Self::Vapi => &VAPI,
            Self::StandardWebhooks => &STANDARD_WEBHOOKS,
            Self::Unsigned => &UNSIGNED,
        }
    }

    pub fn as_str(self) -> &'static str {
        self.row().name
    }

    pub fn default_format(self) -> RequestFormat {
        self.row().format
    }

    pub fn default_timeout(self) -> Duration {
        Duration::from_secs(self.row().default_seconds)
    }

    pub fn max_timeout(self) -> Duration {
        Duration::from_secs(self.row().max_seconds)
    }

    pub fn default_retry(self) -> Retry {
        self.row().retry
    }

    /// Whether a tool that has no secret of its own is signed with the tenant's.
    pub fn uses_tenant_secret(self) -> bool {
        self.row().uses_tenant_secret
    }

    /// Whether sidecall sets this header for the dialect's tools, so that a tool may not.
    pub(crate) fn owns_header(self, name: &HeaderName) -> bool {
        self.call_id_header().as_ref() == Some(name)
            || self.tool_scheme().is_some_and(|scheme| scheme.headers().contains(name))
    }

    pub(crate) fn tool_scheme(self) -> Option<Scheme> {
        self.row().tool_scheme
    }

    pub(crate) fn notification_scheme(self) -> Option<Scheme> {
        self.row().notification_scheme
    }

    pub(crate) fn call_id_header(self) -> Option<HeaderName> {
        self.row().call_id_header.map(HeaderName::from_static)
    }
}

impl RequestFormat {
    /// The formats that a tool file can name.
    pub const ALL: &[Self] = &[Self::Standard, Self::Vapi, Self::Retell, Self::Audact, Self::Form];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Vapi => "vapi",
            Self::Retell => "retell",
            Self::Audact => "audact",
            Self::Form => "form",
            Self::Webhook => "webhook",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn names_match_those_in_files() {
        for dialect in Dialect::ALL {
            assert_eq!(from_value::<Dialect>(json!(dialect.as_str())).unwrap(), *dialect);
        }
        for format in RequestFormat::ALL {
            assert_eq!(from_value::<RequestFormat>(json!(format.as_str())).unwrap(), *format);
        }
        assert!(from_value::<RequestFormat>(json!("webhook")).is_err());
    }

    #[test]
    fn the_manual_lists_each_row() {
        let manual = include_str!("../../../docs/requests.md");
        for dialect in Dialect::ALL {
            let row = format!(
                "| `{}` | `{}` | {} | {} | `{}` | {} |",
                dialect.as_str(),
                dialect.default_format().as_str(),
                dialect.default_timeout().as_secs(),
                dialect.max_timeout().as_secs(),
                json!(dialect.default_retry()).as_str().unwrap(),
                if dialect.uses_tenant_secret() { "yes" } else { "no" },
            );
            assert!(manual.contains(&row), "{row}");
        }
    }
}
