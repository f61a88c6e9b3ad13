//! One tenant's connections, TLS sessions and tokens.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sidecall_core::request::{Blueprint, Identity, Origin};
use tokio::time::Instant;

use super::dial::{Dialer, Network};
use super::hop::host_header;
use super::route::Route;
use super::token::Tokens;

const MAX_WARM_ORIGINS: usize = 64;
/// Up to this many routes are remembered, with what is known of their origins, though nothing is using them.
const REMEMBERED_ROUTES: usize = 256;

/// Makes one tenant's requests. Clones share everything; dropping the last one closes the connections.
#[derive(Clone)]
pub(crate) struct Client(Arc<Shared>);

struct Shared {
    network: Arc<Network>,
    routes: Mutex<Routes>,
    /// The routes that may have holders.
    warm: Mutex<Vec<Arc<Route>>>,
    tokens: Tokens,
}

#[derive(Default)]
struct Routes {
    /// One for each client certificate.
    by_origin: HashMap<Origin, Vec<Arc<Route>>>,
    /// How many more may be added before the unused ones are dropped.
    room: usize,
}

impl Client {
    pub(super) fn new(network: Network) -> Self {
        let network = Arc::new(network);
        Self(Arc::new(Shared { network, routes: Mutex::default(), warm: Mutex::default(), tokens: Tokens::default() }))
    }

    /// Keeps a connection to the tool's origin open until `until`, or until `holder` (a call) is released. Calling it
    /// again moves `until`. No request is sent.
    pub(crate) fn keep_warm(&self, blueprint: &Arc<Blueprint>, until: Instant, holder: u64) {
        let route = self.route(blueprint.origin(), blueprint.client_certificate());
        if route.hold_if_warm(holder, until) {
            return;
        }
        let mut warm = self.0.warm.lock();
        if warm.len() >= MAX_WARM_ORIGINS {
            warm.retain(|route| route.is_held());
        }
        if !warm.iter().any(|listed| Arc::ptr_eq(listed, &route)) {
            if warm.len() >= MAX_WARM_ORIGINS {
                return;
            }
            warm.push(route.clone());
        }
        route.hold(holder, until);
    }

    pub(crate) fn release_warm(&self, holder: u64) {
        self.0.warm.lock().iter().for_each(|route| route.release(holder));
    }

    /// How many connections the address guard has refused.
    pub(crate) fn refusals(&self) -> u64 {
        self.0.network.refusals.load(std::sync::atomic::Ordering::Relaxed)
    }

    pub(super) fn tokens(&self) -> &Tokens {
        &self.0.tokens
    }

    pub(super) fn route(&self, origin: &Origin, identity: Option<&Identity>) -> Arc<Route> {
        let mut routes = self.0.routes.lock();
        let digest = identity.map(Identity::digest);
        let matches = |route: &&Arc<Route>| route.dialer.identity.as_ref().map(Identity::digest) == digest;
        if let Some(route) = routes.by_origin.get(origin).and_then(|known| known.iter().find(matches)) {
            return route.clone();
        }
        let dialer = Dialer::new(self.0.network.clone(), origin.clone(), identity.cloned());
        let route = Arc::new(Route::new(dialer, host_header(origin)));
        routes.add(route.clone());
        route
    }
}

impl Routes {
    fn add(&mut self, route: Arc<Route>) {
        if self.room == 0 {
            self.by_origin.retain(|_, routes| {
                routes.retain(|route| Arc::strong_count(route) > 1 || route.is_tended());
                !routes.is_empty()
            });
            self.room = self.by_origin.len().max(REMEMBERED_ROUTES);
        }
        self.room -= 1;
        self.by_origin.entry(route.dialer.origin.clone()).or_default().push(route);
    }
}
