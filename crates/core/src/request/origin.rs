//! Where a request goes. It is fixed when the tool is loaded, so no value from a call can change it.

use std::fmt;

use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub https: bool,
    pub host: Host,
    pub port: u16,
}

impl Origin {
    /// `None` unless the URL is HTTP or HTTPS.
    pub fn of(url: &Url) -> Option<Self> {
        let https = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        Some(Self { https, host: url.host()?.to_owned(), port: url.port_or_known_default()? })
    }

    /// The value of the `Host` header: the port is left out if it is the scheme's own.
    pub fn authority(&self) -> String {
        let usual_port = if self.https { 443 } else { 80 };
        if self.port == usual_port { self.host.to_string() } else { format!("{}:{}", self.host, self.port) }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.https { "https" } else { "http" }, self.authority())
    }
}
