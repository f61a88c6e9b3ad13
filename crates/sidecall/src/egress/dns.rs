//! Host names to addresses. Answers are cached for as long as their records allow.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use futures_util::future::{Either, select};
use hickory_resolver::config::ResolveHosts;
use hickory_resolver::lookup::Lookup;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::{Hosts, TokioResolver};
use tokio::time::timeout;

/// How long IPv4 addresses wait for the IPv6 ones. Some name servers never answer that question.
const WAIT_FOR_V6: Duration = Duration::from_millis(50);
/// The other way round the wait is longer, since many machines have no IPv6 route.
const WAIT_FOR_V4: Duration = Duration::from_secs(2);
/// A name that does not exist yet is about to, while someone sets up an endpoint.
const REMEMBER_MISSING: Duration = Duration::from_secs(5);

type Found = Result<Vec<IpAddr>, String>;

#[derive(Default)]
pub(super) struct Dns {
    hosts: OnceLock<Hosts>,
    resolver: OnceLock<Result<TokioResolver, String>>,
}

impl Dns {
    /// At least one address, in the order in which to try them.
    pub(super) async fn resolve(&self, host: &str) -> Found {
        let name = Name::from_str_relaxed(host).map_err(|error| error.to_string())?;
        if name.is_localhost() {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        // A name in the hosts file is settled there, even if it has addresses of only one family.
        let hosts = self.hosts.get_or_init(|| Hosts::from_system().unwrap_or_default());
        let listed = |kind| hosts.lookup_static_host(&Query::query(name.clone(), kind)).map(addresses);
        match (listed(RecordType::A), listed(RecordType::AAAA)) {
            (None, None) => both_families(self.ask(&name, RecordType::A), self.ask(&name, RecordType::AAAA)).await,
            (v4, v6) => Ok(interleave(v4.unwrap_or_default(), v6.unwrap_or_default())),
        }
    }

    async fn ask(&self, name: &Name, kind: RecordType) -> Found {
        let resolver = self.resolver.get_or_init(system_resolver).as_ref()?;
        match resolver.lookup(name.clone(), kind).await.map(addresses) {
            Ok(found) if !found.is_empty() => Ok(found),
            Err(error) if !error.is_no_records_found() => Err(error.to_string()),
            _ => Err("the name has no address".to_owned()),
        }
    }
}

fn system_resolver() -> Result<TokioResolver, String> {
    let resolver = TokioResolver::builder_tokio().and_then(|mut builder| {
        builder.options_mut().use_hosts_file = ResolveHosts::Never;
        builder.options_mut().negative_max_ttl = Some(REMEMBER_MISSING);
        builder.build()
    });
    resolver.map_err(|error| format!("the system's DNS settings cannot be used: {error}"))
}

fn addresses(lookup: Lookup) -> Vec<IpAddr> {
    lookup.answers().iter().filter_map(|record| record.data.ip_addr()).collect()
}

async fn both_families(v4: impl Future<Output = Found>, v6: impl Future<Output = Found>) -> Found {
    async fn briefly(wait: Duration, other: impl Future<Output = Found>) -> Vec<IpAddr> {
        timeout(wait, other).await.ok().and_then(Result::ok).unwrap_or_default()
    }
    match select(pin!(v4), pin!(v6)).await {
        Either::Left((Ok(v4), v6)) => Ok(interleave(v4, briefly(WAIT_FOR_V6, v6).await)),
        Either::Right((Ok(v6), v4)) => Ok(interleave(briefly(WAIT_FOR_V4, v4).await, v6)),
        Either::Left((Err(error), v6)) => v6.await.map_err(|_| error),
        Either::Right((Err(_), v4)) => v4.await,
    }
}

/// Alternates the families, so that a dead one costs only one try before the other gets its turn.
fn interleave(v4: Vec<IpAddr>, v6: Vec<IpAddr>) -> Vec<IpAddr> {
    (0..v4.len().max(v6.len())).flat_map(|index| [v4.get(index), v6.get(index)]).flatten().copied().collect()
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    fn found(addresses: &[&str]) -> Found {
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    #[tokio::test]
    async fn one_family_is_enough() {
        let (v4, v6, missing) = (found(&["192.0.2.1"]), found(&["2001:db8::1"]), || ready(Err("none".to_owned())));
        assert_eq!(both_families(ready(v4.clone()), pending()).await, v4);
        assert_eq!(both_families(missing(), ready(v6.clone())).await, v6);
        assert_eq!(both_families(missing(), missing()).await, missing().await);
    }

    #[tokio::test]
    async fn late_ipv4_addresses_still_lead_and_the_families_alternate() {
        let v4 = async {
            tokio::time::sleep(WAIT_FOR_V6 * 2).await;
            found(&["192.0.2.1", "192.0.2.2", "192.0.2.3"])
        };
        let order = both_families(v4, ready(found(&["2001:db8::1"]))).await;
        assert_eq!(order, found(&["192.0.2.1", "2001:db8::1", "192.0.2.2", "192.0.2.3"]));
    }

    #[tokio::test]
    async fn localhost_needs_no_name_server() {
        let dns = Dns::default();
        for name in ["localhost", "localhost.", "crm.localhost"] {
            assert_eq!(dns.resolve(name).await, found(&["127.0.0.1", "::1"]));
        }
        assert!(dns.resolver.get().is_none());
    }

    #[tokio::test]
    async fn the_hosts_file_settles_a_name() {
        let mut hosts = Hosts::default();
        hosts.read_hosts_conf(&b"127.0.0.9 crm_1.test"[..]).unwrap();
        let dns = Dns { hosts: hosts.into(), resolver: Err("no name server".to_owned()).into() };
        assert_eq!(dns.resolve("crm_1.test").await, found(&["127.0.0.9"]));
        assert_eq!(dns.resolve("other.test").await, Err("no name server".to_owned()));
    }
}
