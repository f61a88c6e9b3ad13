//! One tenant's way to one origin: it lends connections, takes them back, and keeps one warm while calls are live.
//!
//! A task looks after a route only while it has idle connections or holders, so a quiet tenant costs nothing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use http::HeaderValue;
use parking_lot::Mutex;
use sidecall_core::attempt::{Exchange, Timings};
use sidecall_core::outcome::Failure;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::connection::Connection;
use super::dial::Dialer;
use super::idle::Idle;
use super::lifetime::Wait;
use super::trace::{Phase, Trace};
use super::warm::{MIN_GAP, Warmth};

const TICK: Duration = Duration::from_millis(100);
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
/// An opening that has taken longer than this may be stuck, and a dispatch does better to start its own.
const WORTH_JOINING: Duration = Duration::from_secs(1);

pub(super) struct Route {
    pub(super) dialer: Dialer,
    /// The `Host` header.
    pub(super) host: HeaderValue,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    idle: Idle,
    warmth: Warmth,
    opening: Option<Opening>,
    last_opening_took: Duration,
    tended: bool,
}

/// A warm connection that is not open yet.
struct Opening {
    began: Instant,
    /// The dispatch that is waiting for it.
    heir: Option<oneshot::Sender<(Box<Connection>, Timings)>>,
}

impl Route {
    pub(super) fn new(dialer: Dialer, host: HeaderValue) -> Self {
        Self { dialer, host, state: Mutex::default() }
    }

    pub(super) fn take_idle(&self) -> Option<Box<Connection>> {
        let (now, mut state) = (Instant::now(), self.state.lock());
        state.warmth.taken(now);
        state.idle.take(now)
    }

    /// A new connection: the warm one that is on its way, if there is one.
    pub(super) async fn open(&self, trace: &Trace) -> Result<Box<Connection>, Failure> {
        if let Some(promise) = self.join_opening() {
            trace.enter(Phase::Connect);
            if let Ok((connection, timings)) = promise.await {
                trace.joined(timings);
                return Ok(connection);
            }
        }
        self.dialer.dial(trace).await
    }

    fn join_opening(&self) -> Option<oneshot::Receiver<(Box<Connection>, Timings)>> {
        let mut state = self.state.lock();
        let opening = state.opening.as_mut().filter(|it| it.heir.is_none() && it.began.elapsed() < WORTH_JOINING)?;
        let (heir, promise) = oneshot::channel();
        opening.heir = Some(heir);
        Some(promise)
    }

    /// Takes back a connection whose answer was read to the end. `hint` is that answer's `Keep-Alive` timeout.
    pub(super) fn put_back(self: &Arc<Self>, connection: Box<Connection>, hint: Option<Duration>) {
        let mut state = self.state.lock();
        if let Some(hint) = hint {
            state.idle.lifetimes.hinted(hint);
        }
        if hint != Some(Duration::ZERO) {
            self.park(&mut state, connection);
        }
    }

    /// False if the node has no room for another idle connection.
    fn park(self: &Arc<Self>, state: &mut State, connection: Box<Connection>) -> bool {
        let Ok(room) = self.dialer.network.node.idle_room.clone().try_acquire_owned() else { return false };
        state.idle.put(connection, room, Instant::now());
        self.have_tended(state);
        true
    }

    /// Adds or renews a holder, but only if the route is being kept warm already.
    pub(super) fn hold_if_warm(&self, holder: u64, until: Instant) -> bool {
        let warmth = &mut self.state.lock().warmth;
        if warmth.is_held() {
            warmth.hold(holder, until);
        }
        warmth.is_held()
    }

    pub(super) fn hold(self: &Arc<Self>, holder: u64, until: Instant) {
        let mut state = self.state.lock();
        state.warmth.hold(holder, until);
        self.warm_up(&mut state, Instant::now());
        self.have_tended(&mut state);
    }

    pub(super) fn release(&self, holder: u64) {
        self.state.lock().warmth.release(holder);
    }

    pub(super) fn is_held(&self) -> bool {
        self.state.lock().warmth.is_held()
    }

    pub(super) fn is_tended(&self) -> bool {
        self.state.lock().tended
    }

    fn have_tended(self: &Arc<Self>, state: &mut State) {
        if !std::mem::replace(&mut state.tended, true) {
            tokio::spawn(Self::tend(Arc::downgrade(self)));
        }
    }

    async fn tend(route: Weak<Self>) {
        sleep(TICK).await;
        while route.upgrade().is_some_and(|route| route.tick()) {
            sleep(TICK).await;
        }
    }

    /// False once there is nothing left to look after.
    fn tick(self: &Arc<Self>) -> bool {
        let (now, mut state) = (Instant::now(), self.state.lock());
        state.idle.sweep(now);
        self.warm_up(&mut state, now);
        if !state.warmth.is_held() {
            state.idle.cool();
        }
        state.tended = state.warmth.is_held() || !state.idle.is_empty();
        state.tended
    }

    /// Starts opening a connection if there would otherwise be a moment without a usable one.
    fn warm_up(self: &Arc<Self>, state: &mut State, now: Instant) {
        state.warmth.expire(now);
        let horizon = now + (TICK + state.last_opening_took) * 2;
        if state.opening.is_none() && state.warmth.may_open(now) && !state.idle.has_usable_at(horizon) {
            state.warmth.opening(now);
            state.opening = Some(Opening { began: now, heir: None });
            tokio::spawn(self.clone().open_warm(horizon));
        }
    }

    async fn open_warm(self: Arc<Self>, horizon: Instant) {
        let trace = Trace::default();
        trace.begin(Exchange::default());
        let opened = timeout(OPENING_TIMEOUT, self.dialer.dial(&trace)).await;
        let mut state = self.state.lock();
        let (Some(opening), Ok(Ok(mut connection))) = (state.opening.take(), opened) else {
            return state.warmth.failed();
        };
        state.last_opening_took = opening.began.elapsed().min(WORTH_JOINING);
        if let Some(heir) = opening.heir {
            let timings = trace.take_exchanges().pop().unwrap_or_default().timings;
            let Err((unclaimed, _)) = heir.send((connection, timings)) else { return state.warmth.succeeded() };
            connection = unclaimed;
        }
        state.idle.retire(horizon);
        // An origin that drops new connections at once is not worth dialling over and over.
        if self.park(&mut state, connection) && state.idle.lifetimes.limit(Wait::FirstRequest) >= MIN_GAP {
            state.warmth.succeeded();
        } else {
            state.warmth.failed();
        }
    }
}
