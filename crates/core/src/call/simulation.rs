//! Random calls, on two nodes that share nothing but what is stored, judged by an observer who sees what the endpoint
//! did and what the model was told: every answer is true, and no action is repeated by accident.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::retry::Effect;
use crate::testing::seeded;

const FIVE_MINUTES: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Write,
    Once,
    Idempotent,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Ask {
        kind: Kind,
        hour: u8,
        with_id: bool,
    },
    /// The pipeline sends an earlier request again.
    Retry(usize),
    Cancel(usize),
    CancelAll,
    TimeOut(usize),
    /// A waiting dispatch looks at the call again. It may be late in doing so.
    Wake(usize),
    Answer(usize, Fate),
    Crash,
    Pass(Duration),
}

fn steps() -> impl Strategy<Value = Vec<(Step, bool)>> {
    let kind = prop_oneof![4 => Just(Kind::Write), 1 => Just(Kind::Once), 1 => Just(Kind::Idempotent)];
    let fate = prop::sample::select(vec![Fate::Succeeded, Fate::Succeeded, Fate::Failed, Fate::NotSent, Fate::Unknown]);
    let step = prop_oneof![
        8 => (kind, 0..2_u8, prop::bool::weighted(0.85)).prop_map(|(kind, hour, with_id)| Step::Ask { kind, hour, with_id }),
        3 => any::<usize>().prop_map(Step::Retry),
        3 => any::<usize>().prop_map(Step::Cancel),
        1 => Just(Step::CancelAll),
        2 => any::<usize>().prop_map(Step::TimeOut),
        6 => any::<usize>().prop_map(Step::Wake),
        6 => (any::<usize>(), fate).prop_map(|(at, fate)| Step::Answer(at, fate)),
        1 => Just(Step::Crash),
        1 => (1..400_u64).prop_map(|seconds| Step::Pass(Duration::from_secs(seconds))),
    ];
    prop::collection::vec((step, any::<bool>()), 1..60)
}

/// A tool call by the model. The pipeline may send it more than once.
#[derive(Clone, Debug)]
struct Ask {
    kind: Kind,
    hour: u8,
    tool_call_id: Option<String>,
    /// The step since which it has been waiting for another, even if the pipeline left and came back.
    waiting_since: Option<usize>,
    /// The request that its answer told the model about.
    told_of: Option<usize>,
}

/// A request that was cleared for the endpoint.
#[derive(Debug)]
struct Sent {
    id: Id,
    ask: usize,
    key: u128,
    fate: Fate,
    /// The steps at which the model was told that it succeeded, or to check first.
    told: Vec<usize>,
    /// When it last finished, or the model last missed its result.
    stirred: Millis,
}

#[derive(Clone, Copy, Debug)]
struct Waiter {
    id: Id,
    ask: usize,
    since: Option<Tick>,
    /// Its own request, or the one that it waits for.
    on: Option<Id>,
}

struct World {
    stored: (Head, BTreeMap<Id, Write>),
    nodes: [Call; 2],
    node: usize,
    step: usize,
    now: Millis,
    last_id: i64,
    asks: Vec<Ask>,
    sent: Vec<Sent>,
    waiters: Vec<Waiter>,
}

impl World {
    fn new() -> Self {
        let head = Call::start(CallDetails::default(), None, false, Millis(0)).head;
        let nodes = [Call::stored(head.clone()), Call::stored(head.clone())];
        let (asks, sent, waiters) = Default::default();
        Self {
            stored: (head, BTreeMap::new()),
            nodes,
            node: 0,
            step: 0,
            now: Millis(0),
            last_id: 0,
            asks,
            sent,
            waiters,
        }
    }

    /// Only what `take_changes` names is stored, so a change that it forgets is lost to the other node.
    fn update<R>(&mut self, change: impl FnOnce(&mut Call, Millis) -> R) -> R {
        let call = &mut self.nodes[self.node];
        call.catch_up(self.stored.0.clone(), self.stored.1.values().cloned());
        let value = change(call, self.now);
        let changes = call.take_changes();
        if changes.head {
            self.stored.0 = call.head.clone();
        }
        self.stored.1.extend(changes.writes.iter().map(|id| (*id, call.write(*id).unwrap().clone())));
        value
    }

    fn take(&mut self, step: Step) {
        self.step += 1;
        let pick = |at: usize, count: usize| at.checked_rem(count);
        match step {
            Step::Ask { kind, hour, with_id } => {
                let tool_call_id = with_id.then(|| format!("call_{}", self.step));
                self.asks.push(Ask { kind, hour, tool_call_id, waiting_since: None, told_of: None });
                self.arrive(self.asks.len() - 1);
            }
            Step::Retry(at) => {
                if let Some(ask) = pick(at, self.asks.len()).filter(|ask| self.asks[*ask].tool_call_id.is_some()) {
                    self.arrive(ask);
                }
            }
            Step::Cancel(at) => {
                let Some(ask) = pick(at, self.asks.len()) else { return };
                let Some(tool_call_id) = self.asks[ask].tool_call_id.clone() else { return };
                self.update(|call, now| call.cancel(Some(&tool_call_id), now));
                // The interruption kept that answer from the model.
                if let Some(sent) = self.asks[ask].told_of.take() {
                    let others = self.asks.iter().any(|other| other.told_of == Some(sent));
                    self.sent[sent].told.retain(|_| others);
                    self.sent[sent].stirred = self.now;
                }
                self.stop_waiters(|waiter| waiter.ask == ask, true);
            }
            Step::CancelAll => {
                self.update(|call, now| call.cancel(None, now));
                self.stop_waiters(|_| true, true);
            }
            Step::TimeOut(at) => {
                let id = pick(at, self.waiters.len()).map(|at| self.waiters[at].id);
                self.stop_waiters(|waiter| Some(waiter.id) == id, false);
            }
            Step::Wake(at) => {
                if let Some(at) =
                    pick(at, self.waiters.len()).filter(|at| self.waiters[*at].on != Some(self.waiters[*at].id))
                {
                    let waiter = self.waiters.remove(at);
                    self.admit(waiter);
                }
            }
            Step::Answer(at, fate) => {
                let running = self.running();
                if let Some(at) = pick(at, running.len()) {
                    self.finish(running[at], fate);
                }
            }
            Step::Crash => {
                self.waiters.clear();
                self.nodes = [Call::stored(self.stored.0.clone()), Call::stored(self.stored.0.clone())];
                self.running().into_iter().for_each(|sent| self.finish(sent, Fate::Unknown));
            }
            Step::Pass(time) => {
                // Nothing waits longer than its timeout.
                self.stop_waiters(|_| true, false);
                self.now = self.now + time;
                self.update(|call, now| call.touch(None, now));
            }
        }
    }

    fn running(&self) -> Vec<usize> {
        (0..self.sent.len()).filter(|at| self.sent[*at].fate == Fate::Running).collect()
    }

    fn position(&self, id: Id) -> usize {
        self.sent.iter().position(|sent| sent.id == id).expect("an answer is about a request that was sent")
    }

    fn arrive(&mut self, ask: usize) {
        self.last_id += 1;
        self.admit(Waiter { id: Id(self.last_id), ask, since: None, on: None });
    }

    fn admit(&mut self, waiter: Waiter) {
        let Ask { kind, hour, tool_call_id, .. } = self.asks[waiter.ask].clone();
        let (tool, arguments) = (format!("{kind:?}"), Fingerprint::of([[kind as u8, hour]]));
        let wish = Wish {
            tool: &tool,
            effect: if kind == Kind::Idempotent { Effect::Idempotent } else { Effect::Write },
            once: kind == Kind::Once,
            background: false,
            arguments,
            uses: &[],
            carries_all: false,
            sets: &[],
            idempotency_key: waiter.id.0 as u128,
            over_by: self.now,
        };
        let arrival = Arrival {
            id: waiter.id,
            tool_call_id: tool_call_id.as_deref(),
            turn: None,
            asked: Some(arguments),
            since: waiter.since,
        };
        match self.update(|call, now| call.admit(&arrival, Ok(&wish), |_| Ok(()), || Ok(()), now)) {
            Admission::Send { idempotency_key: key, .. } => {
                self.judge_sending(waiter.ask, key);
                self.asks[waiter.ask].waiting_since = None;
                let (id, ask, fate) = (waiter.id, waiter.ask, Fate::Running);
                self.sent.push(Sent { id, ask, key, fate, told: Vec::new(), stirred: self.now });
                self.waiters.push(Waiter { on: Some(id), ..waiter });
            }
            Admission::Wait { since, on } => {
                assert_eq!(self.sent[self.position(on.unwrap())].fate, Fate::Running, "it would wait for ever");
                if self.sent[self.position(on.unwrap())].ask != waiter.ask {
                    self.asks[waiter.ask].waiting_since.get_or_insert(self.step);
                }
                self.waiters.push(Waiter { since: Some(since), on, ..waiter });
            }
            Admission::Echo(echo) => self.judge_echo(waiter.ask, echo),
            Admission::Held(earlier) => {
                let earlier = self.position(earlier);
                let ask = &self.asks[self.sent[earlier].ask];
                assert!(
                    ask.kind == kind && ask.hour != hour && kind != Kind::Idempotent,
                    "held by an unrelated request"
                );
                if self.sent[earlier].fate == Fate::Succeeded {
                    self.tell(waiter.ask, earlier);
                }
            }
            Admission::Refused(_) => {}
            Admission::Ended | Admission::Interrupted => {
                unreachable!("the call is live, and cancelled waiters are gone")
            }
        }
    }

    /// An action is never repeated by accident.
    fn judge_sending(&self, ask: usize, key: u128) {
        let new = &self.asks[ask];
        let same = |sent: &&Sent| (self.asks[sent.ask].kind, self.asks[sent.ask].hour) == (new.kind, new.hour);
        let mut earlier = self.sent.iter().filter(same);
        assert!(earlier.clone().all(|sent| sent.ask != ask || sent.fate == Fate::NotSent), "a retry was sent twice");
        let Some(last) = earlier.rfind(|sent| !matches!(sent.fate, Fate::Failed | Fate::NotSent)) else { return };
        assert!(new.kind != Kind::Once && last.fate != Fate::Running, "sent beside {last:?}");
        if self.now >= last.stirred + FIVE_MINUTES {
            return;
        }
        let informed = last.told.iter().any(|told| *told < new.waiting_since.unwrap_or(self.step));
        let is_other_setting = |sent: &Sent| self.asks[sent.ask].kind == Kind::Idempotent && !same(&sent);
        let may_have_acted = |sent: &&Sent| sent.id > last.id && !matches!(sent.fate, Fate::Failed | Fate::NotSent);
        let overwritten = new.kind == Kind::Idempotent && self.sent.iter().filter(may_have_acted).any(is_other_setting);
        match last.fate {
            Fate::Unknown => assert!((informed || new.kind == Kind::Idempotent) && key == last.key, "repeats {last:?}"),
            _ => assert!(informed || overwritten, "repeats {last:?}, which the model has not heard of"),
        }
    }

    /// The answer is true.
    fn judge_echo(&mut self, ask: usize, echo: Echo) {
        let Some(at) = self.sent.iter().position(|sent| sent.id == echo.record()) else {
            return assert!(matches!(echo, Echo::Same(_)), "only a `held` answer has a record and no request");
        };
        let (sent, new) = (&self.sent[at], &self.asks[ask]);
        assert_eq!((self.asks[sent.ask].kind, self.asks[sent.ask].hour), (new.kind, new.hour));
        match echo {
            Echo::Same(_) => assert!(sent.ask == ask && !matches!(sent.fate, Fate::Running | Fate::NotSent)),
            Echo::AlreadyDone(_) => assert_eq!(sent.fate, Fate::Succeeded),
            Echo::CheckFirst(_) => assert_eq!(sent.fate, Fate::Unknown),
        }
        if sent.fate == Fate::Succeeded || matches!(echo, Echo::CheckFirst(_)) {
            self.tell(ask, at);
        }
    }

    fn tell(&mut self, ask: usize, sent: usize) {
        self.asks[ask].told_of = Some(sent);
        self.sent[sent].told.push(self.step);
    }

    fn finish(&mut self, at: usize, fate: Fate) {
        let id = self.sent[at].id;
        self.update(|call, now| call.finish(Finish { id, fate, vars: &Vars::new() }, &mut Vec::new(), now));
        (self.sent[at].fate, self.sent[at].stirred) = (fate, self.now);
        let own = self.waiters.iter().position(|waiter| waiter.id == id).map(|own| self.waiters.remove(own));
        if let Some(waiter) = own.filter(|_| fate == Fate::Succeeded) {
            self.tell(waiter.ask, at);
        }
    }

    fn stop_waiters(&mut self, which: impl Fn(&Waiter) -> bool, cancelled: bool) {
        for waiter in self.waiters.extract_if(.., |waiter| which(waiter)).collect::<Vec<_>>() {
            let tool_call_id = self.asks[waiter.ask].tool_call_id.clone();
            let arrival =
                Arrival { id: waiter.id, tool_call_id: tool_call_id.as_deref(), turn: None, asked: None, since: None };
            self.update(|call, now| call.abandon(&arrival, waiter.on, cancelled, now));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..seeded() })]

    #[test]
    fn answers_are_true_and_nothing_is_repeated_by_accident(steps in steps()) {
        let mut world = World::new();
        for (step, other_node) in steps {
            world.node = usize::from(other_node);
            world.take(step);
        }
    }
}
