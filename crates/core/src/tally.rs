//! The outcome of a dispatch, as a fold over its attempts.

use crate::attempt::Ending;
use crate::call::Fate;
use crate::outcome::{ErrorCode, Failure};
use crate::record::DispatchResult;
use crate::response::Shaped;
use crate::retry::Effect;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub attempts: u32,
    pub status: Option<u16>,
    sent: bool,
    /// Some attempt may have acted without saying so.
    in_doubt: bool,
}

impl Tally {
    pub fn count(&mut self, ending: &Ending) {
        match ending {
            // A refusal by sidecall itself is no attempt.
            Ending::NotSent(failure) if failure.code == ErrorCode::BlockedAddress => return,
            Ending::NotSent(_) => {}
            Ending::MaybeSent(_) => (self.sent, self.in_doubt) = (true, true),
            Ending::Answered(answer) => {
                (self.sent, self.status) = (true, Some(answer.status.as_u16()));
                self.in_doubt |= answer.status.is_server_error();
            }
        }
        self.attempts += 1;
    }

    /// Writes the last attempt's meaning into the result, and says what the repeat rules are to know.
    pub fn conclude(self, effect: Effect, last: Result<Shaped, Failure>, result: &mut DispatchResult) -> Fate {
        (result.attempts, result.status) = (self.attempts, self.status);
        match last {
            Ok(shaped) => {
                result.outcome = crate::outcome::Outcome::Ok;
                (result.content, result.truncated, result.vars) = (shaped.content, shaped.truncated, shaped.vars);
                Fate::Succeeded
            }
            Err(failure) => {
                let unknown = effect != Effect::Read && (self.in_doubt || failure.code == ErrorCode::BadResponse);
                result.fail(failure, unknown);
                match (unknown, self.sent) {
                    (true, _) => Fate::Unknown,
                    (false, true) => Fate::Failed,
                    (false, false) => Fate::NotSent,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::attempt::Answer;
    use crate::id::Id;
    use crate::outcome::Outcome;

    fn answered(status: u16) -> Ending {
        Ending::Answered(Answer {
            status: status.try_into().unwrap(),
            headers: Default::default(),
            body: Default::default(),
        })
    }

    fn failure(code: ErrorCode) -> Failure {
        Failure::new(code, "")
    }

    #[test]
    fn one_doubtful_attempt_makes_a_write_unknown() {
        let refused = || Ending::NotSent(failure(ErrorCode::Unreachable));
        let lost = || Ending::MaybeSent(failure(ErrorCode::ConnectionLost));
        let blocked = Ending::NotSent(failure(ErrorCode::BlockedAddress));
        let cases = [
            (vec![blocked], ErrorCode::BlockedAddress, (Fate::NotSent, Outcome::Failed, 0)),
            (vec![refused(), refused()], ErrorCode::Unreachable, (Fate::NotSent, Outcome::Failed, 2)),
            (vec![answered(429), refused()], ErrorCode::Unreachable, (Fate::Failed, Outcome::Failed, 2)),
            (vec![answered(409)], ErrorCode::HttpError, (Fate::Failed, Outcome::Failed, 1)),
            (vec![answered(500), answered(409)], ErrorCode::HttpError, (Fate::Unknown, Outcome::Unknown, 2)),
            (vec![lost(), refused()], ErrorCode::Unreachable, (Fate::Unknown, Outcome::Unknown, 2)),
            (vec![answered(200)], ErrorCode::BadResponse, (Fate::Unknown, Outcome::Unknown, 1)),
            (vec![answered(200)], ErrorCode::ToolError, (Fate::Failed, Outcome::Failed, 1)),
        ];
        for (endings, code, wanted) in cases {
            let mut tally = Tally::default();
            endings.iter().for_each(|ending| tally.count(ending));
            let mut result = DispatchResult::pending(Id(1), "c".into(), "t".into(), None);
            let fate = tally.conclude(Effect::Write, Err(failure(code)), &mut result);
            assert_eq!((fate, result.outcome, result.attempts), wanted, "{endings:?}");
            tally.conclude(Effect::Read, Err(failure(code)), &mut result);
            assert_eq!(result.outcome, Outcome::Failed);
        }
    }
}
