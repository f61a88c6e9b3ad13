//! The operator's exceptions to the guard, and the verdict on one address.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use url::Host;

use super::ranges::{Reason, classify};
use crate::outcome::{ErrorCode, Failure};

/// What may be dialled although it is not public. The default allows nothing more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allow(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Rule {
    place: Place,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Range(IpNet),
    /// Whatever this name resolves to. Lower-case ASCII, with no final dot.
    Name(String),
}

impl Allow {
    /// Each rule is an address, a CIDR range or a host name, with an optional `:port`.
    pub fn parse(rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, String> {
        let parse = |text: &str| {
            Rule::parse(text.trim()).ok_or_else(|| {
                format!(
                    "{text:?} is not an address, a CIDR range or a host name with an optional port, such as \
                     10.0.0.7, 10.0.0.0/8, [::1]:8080 or crm.internal:443"
                )
            })
        };
        rules.into_iter().map(|rule| parse(rule.as_ref())).collect::<Result<_, _>>().map(Self)
    }

    /// Whether `address` may be dialled. `name` is the host name that resolved to it, if there was one.
    pub fn check(&self, name: Option<&str>, address: SocketAddr) -> Result<(), Refusal> {
        match classify(address.ip()) {
            Some(reason) if !self.0.iter().any(|rule| rule.covers(name, address)) => {
                Err(Refusal { name: name.map(str::to_owned), address, reason })
            }
            _ => Ok(()),
        }
    }
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        if let Some(place) = Place::parse(text) {
            return Some(Self { place, port: None });
        }
        let (place, port) = text.rsplit_once(':')?;
        Some(Self { place: Place::parse(place)?, port: Some(port.parse().ok().filter(|port| *port != 0)?) })
    }

    fn covers(&self, name: Option<&str>, address: SocketAddr) -> bool {
        self.port.is_none_or(|port| port == address.port())
            && match &self.place {
                Place::Range(range) => range.contains(&address.ip().to_canonical()),
                Place::Name(allowed) => name.is_some_and(|name| without_root(name).eq_ignore_ascii_case(allowed)),
            }
    }
}

impl Place {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Range(address.to_canonical().into()));
        }
        if let Ok(range) = bare.parse::<IpNet>() {
            return Some(Self::Range(range.trunc()));
        }
        // A URL would take `8080` or `10.1` for an address. In a rule that is a slip, not a spelling.
        let Ok(Host::Domain(name)) = Host::parse(text) else { return None };
        let name = without_root(&name);
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        name.split('.').all(is_label).then(|| Self::Name(name.to_owned()))
    }
}

fn without_root(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

/// An address that the guard does not let through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    name: Option<String>,
    address: SocketAddr,
    pub reason: Reason,
}

impl From<Refusal> for Failure {
    fn from(Refusal { name, address, reason }: Refusal) -> Self {
        let (subject, rule) = match name {
            Some(name) => (format!("{name} resolves to {}, which", address.ip()), format!("{name}:{}", address.port())),
            None => (address.ip().to_string(), address.to_string()),
        };
        let message = format!(
            "{subject} is {reason}, and only public addresses are called. The operator can allow it with \
             `--allow {rule}`, or for a tenant other than the default one by adding \"{rule}\" to its `allow`."
        );
        Self::new(ErrorCode::BlockedAddress, message)
    }
}
