use serde_json::json;

use super::*;
use crate::retry::Effect;

const NOW: Millis = Millis(1_800_000_000_000);

struct Script {
    call: Call,
    now: Millis,
    last: i64,
}

#[derive(Clone, Copy)]
struct Tool {
    name: &'static str,
    effect: Effect,
    uses: &'static [&'static str],
    carries_all: bool,
    sets: &'static [&'static str],
}

const BOOK: Tool = Tool {
    name: "book",
    effect: Effect::Write,
    uses: &["customer", "booking"],
    carries_all: false,
    sets: &["booking"],
};
const FIND: Tool = Tool { name: "find", effect: Effect::Read, uses: &[], sets: &["customer"], ..BOOK };
const ENVELOPE: Tool = Tool { uses: &[], carries_all: true, ..BOOK };
const GUESS: Tool = Tool { name: "guess", ..FIND };

impl Script {
    fn new() -> Self {
        Self { call: Call::start(CallDetails::default(), None, false, NOW), now: NOW, last: 0 }
    }

    /// The dispatch's id is one more than the last one's.
    fn ask(&mut self, tool: Tool, tool_call_id: &str, hour: u8) -> Admission<()> {
        self.last += 1;
        self.again(self.last, None, tool, tool_call_id, hour)
    }

    fn again(&mut self, id: i64, since: Option<Tick>, tool: Tool, tool_call_id: &str, hour: u8) -> Admission<()> {
        let names = |names: &[&str]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
        let arguments = Fingerprint::of([tool.name.as_bytes(), &[hour]]);
        let wish = Wish {
            tool: tool.name,
            effect: tool.effect,
            once: false,
            background: false,
            arguments,
            uses: &names(tool.uses),
            carries_all: tool.carries_all,
            sets: &names(tool.sets),
            idempotency_key: id as u128,
            over_by: self.now + Duration::from_secs(20),
        };
        let arrival =
            Arrival { id: Id(id), tool_call_id: Some(tool_call_id), turn: None, asked: Some(arguments), since };
        self.call.admit(&arrival, Ok(&wish), |_| Ok(()), || Ok(()), self.now)
    }

    fn finish(&mut self, id: i64, vars: serde_json::Value) {
        let vars = serde_json::from_value(vars).unwrap();
        self.call.finish(Finish { id: Id(id), fate: Fate::Succeeded, vars: &vars }, &mut Vec::new(), self.now);
    }

    fn vars(&self) -> serde_json::Value {
        json!(self.call.head().vars())
    }

    fn interrupted_booking() -> Self {
        let mut script = Self::new();
        script.ask(BOOK, "a", 14);
        script.call.cancel(Some("a"), NOW);
        script.finish(1, json!({"booking": "B-1"}));
        script
    }
}

fn is_sent(admission: &Admission<()>) -> bool {
    matches!(admission, Admission::Send { .. })
}

#[test]
fn a_variable_that_the_tool_itself_sets_does_not_hide_a_repeat() {
    assert_eq!(Script::interrupted_booking().ask(BOOK, "b", 14), Admission::Echo(Echo::AlreadyDone(Id(1))));
}

#[test]
fn the_same_arguments_for_another_customer_are_no_repeat() {
    let mut script = Script::interrupted_booking();
    script.call.merge_vars(&Vars::from([("customer".to_owned(), json!(7))])).unwrap();
    assert!(is_sent(&script.ask(BOOK, "b", 14)));
}

#[test]
fn an_envelope_is_held_if_a_variable_in_it_has_changed_and_a_repeat_if_one_is_only_new() {
    let cases = [("customer", Admission::Held(Id(1))), ("weather", Admission::Echo(Echo::AlreadyDone(Id(1))))];
    for (name, wanted) in cases {
        let mut script = Script::new();
        script.call.merge_vars(&Vars::from([("customer".to_owned(), json!(1))])).unwrap();
        script.ask(ENVELOPE, "a", 14);
        script.call.cancel(Some("a"), NOW);
        script.call.merge_vars(&Vars::from([(name.to_owned(), json!(2))])).unwrap();
        let Admission::Wait { since, on: Some(Id(1)) } = script.ask(ENVELOPE, "b", 14) else { panic!("it must wait") };
        script.finish(1, json!({"booking": "B-1"}));
        assert_eq!(script.again(2, Some(since), ENVELOPE, "b", 14), wanted);
        assert!(is_sent(&script.ask(ENVELOPE, "c", 14)));
    }
}

#[test]
fn an_envelope_waits_for_the_variables_of_other_tools_but_not_for_its_own() {
    let mut script = Script::new();
    assert!(is_sent(&script.ask(ENVELOPE, "a", 14)) && is_sent(&script.ask(ENVELOPE, "b", 15)));
    script.ask(FIND, "c", 0);
    assert!(matches!(script.ask(ENVELOPE, "d", 16), Admission::Wait { on: None, .. }));
}

#[test]
fn a_setting_that_was_overwritten_is_not_already_done() {
    const SET: Tool = Tool { effect: Effect::Idempotent, ..BOOK };
    let mut script = Script::new();
    script.ask(SET, "a", 14);
    script.finish(1, json!({}));
    script.call.cancel(Some("a"), NOW);
    script.ask(SET, "b", 15);
    script.finish(2, json!({}));
    assert!(is_sent(&script.ask(SET, "c", 14)));
}

#[test]
fn a_dispatch_is_unheard_for_five_minutes() {
    let mut script = Script::interrupted_booking();
    script.now = NOW + Duration::from_secs(300);
    assert!(is_sent(&script.ask(BOOK, "b", 14)));
}

#[test]
fn a_hold_is_given_again_to_a_retry_and_again_if_it_was_interrupted() {
    let mut script = Script::interrupted_booking();
    assert_eq!(script.ask(BOOK, "b", 15), Admission::Held(Id(1)));
    assert_eq!(script.ask(BOOK, "b", 15), Admission::Echo(Echo::Same(Id(2))));
    script.call.cancel(Some("b"), NOW);
    assert_eq!(script.ask(BOOK, "c", 15), Admission::Held(Id(1)));
    assert!(is_sent(&script.ask(BOOK, "d", 15)));
}

#[test]
fn a_read_takes_over_a_tool_call_id() {
    let mut script = Script::new();
    script.ask(BOOK, "call_0", 14);
    script.finish(1, json!({}));
    script.ask(FIND, "call_0", 0);
    script.finish(2, json!({}));
    assert!(is_sent(&script.ask(BOOK, "call_0", 14)));
}

#[test]
fn an_early_cancel_stops_one_dispatch_and_a_late_one_none() {
    let mut script = Script::new();
    script.call.cancel(Some("a"), NOW);
    assert!(matches!(script.ask(FIND, "a", 0), Admission::Refused(_)));
    assert!(is_sent(&script.ask(FIND, "a", 0)));
    script.finish(2, json!({}));
    script.call.cancel(Some("a"), NOW);
    assert!(is_sent(&script.ask(FIND, "a", 1)));
}

#[test]
fn the_dispatch_that_started_later_wins_also_with_a_miss() {
    for (later, wanted) in [(json!({"customer": "B"}), json!({"customer": "B"})), (json!({}), json!({}))] {
        for order in [[1, 2], [2, 1]] {
            let mut script = Script::new();
            script.ask(FIND, "a", 0);
            script.ask(FIND, "b", 1);
            for id in order {
                script.finish(id, if id == 1 { json!({"customer": "A"}) } else { later.clone() });
            }
            assert_eq!(script.vars(), wanted);
        }
    }
}

#[test]
fn a_miss_leaves_what_another_tool_set() {
    let mut script = Script::new();
    script.ask(GUESS, "a", 0);
    script.finish(1, json!({"customer": "A"}));
    script.ask(FIND, "b", 0);
    script.finish(2, json!({}));
    assert_eq!(script.vars(), json!({"customer": "A"}));
}

#[test]
fn a_dispatch_waits_for_earlier_setters_and_not_for_later_ones() {
    let mut script = Script::new();
    script.ask(FIND, "a", 0);
    let Admission::Wait { since, on: None } = script.ask(BOOK, "b", 14) else { panic!("it did not wait") };
    script.ask(GUESS, "c", 0);
    script.finish(1, json!({"customer": "A"}));
    assert!(is_sent(&script.again(2, Some(since), BOOK, "b", 14)));
}

#[test]
fn variables_over_the_limit_change_nothing() {
    let mut call = Script::new().call;
    let many = |count| (0..count).map(|n| (format!("v{n}"), json!(n))).collect::<Vars>();
    call.merge_vars(&many(MAX_VARIABLES)).unwrap();
    assert_eq!(call.merge_vars(&many(MAX_VARIABLES + 1)), Err(TooManyVariables));
    assert_eq!(
        call.merge_vars(&Vars::from([("v0".to_owned(), json!("x".repeat(MAX_VARIABLE_BYTES)))])),
        Err(TooManyVariables)
    );
    assert_eq!(**call.head().vars(), many(MAX_VARIABLES));
}

#[test]
fn a_long_call_stays_bounded_and_an_idle_one_ends() {
    let mut script = Script::new();
    for n in 1..=20_000 {
        assert!(is_sent(&script.ask(BOOK, &n.to_string(), 14)));
        script.finish(n, json!({}));
        script.call.take_changes();
    }
    assert!(script.call.writes().len() < 10_000);
    assert_eq!(script.ask(BOOK, "19000", 14), Admission::Echo(Echo::Same(Id(19_000))));
    script.now = NOW + IDLE_LIMIT;
    assert_eq!(script.ask(BOOK, "new", 14), Admission::Ended);
}

#[test]
fn a_change_that_lost_to_another_node_is_undone_whole() {
    let mut script = Script::interrupted_booking();
    script.call.take_changes();
    let (head, writes, clock) = (script.call.head().clone(), script.call.writes().to_vec(), script.call.clock);

    assert_eq!(script.ask(BOOK, "a", 15), Admission::Held(Id(1)));
    assert!(is_sent(&script.ask(BOOK, "b", 15)));
    script.finish(3, json!({}));
    let changes = script.call.take_changes();
    script.call.undo(changes);
    script.call.catch_up(head, []);

    assert_eq!((script.call.writes(), script.call.clock), (&*writes, clock));
    assert_eq!(script.ask(BOOK, "a", 14), Admission::Echo(Echo::Same(Id(1))));
}

#[test]
fn a_call_weighs_at_least_the_nodes_of_its_variables_and_metadata() {
    let (zeros, least) = (json!({"list": vec![0; 10_000]}), 10_000 * size_of::<serde_json::Value>());
    let details = CallDetails { metadata: zeros.as_object().cloned(), ..CallDetails::default() };
    let mut call = Call::start(details, None, true, NOW);
    let with_metadata = call.weight();
    call.merge_vars(&Vars::from([("nested".to_owned(), zeros)])).unwrap();
    assert!(with_metadata > least && call.weight() > with_metadata + least);

    let stored = serde_json::to_string(call.head()).unwrap();
    assert_eq!(Call::stored(serde_json::from_str(&stored).unwrap()).weight(), call.weight());
    call.merge_vars(&Vars::from([("nested".to_owned(), json!(null))])).unwrap();
    assert_eq!(call.weight(), with_metadata);
    call.end(true, NOW);
    assert!(call.weight() < least / 10);
}
