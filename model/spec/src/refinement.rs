//! Decides whether the model allows a history, by tracking every state that could explain it.
//!
//! A request takes effect at some moment between its event and its answer, in the order of its
//! session. One that is never answered may also take none. A fault takes effect at its event.

mod belief;
mod script;

use refmq_terms::history::Event;
use rustc_hash::FxHashSet;

use self::{
    belief::Belief,
    script::{Cue, Fate, Script},
};
use crate::{Action, Fault};

/// How many states may explain a history at once.
const STATES_MAX: usize = 100_000;

/// Why a history was not shown to be one that the model allows.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RefinementError {
    /// The model allows the events before this one, and not this one.
    #[error("the model does not allow event {index}: {event:?}")]
    NotAllowed {
        /// Its place in the history, from 0.
        index: usize,
        /// The event.
        event: Event,
    },
    /// The history is malformed, or too much for the model, so nothing is decided.
    #[error("event {index} is outside the model: {reason}")]
    Outside {
        /// Its place in the history, from 0.
        index: usize,
        /// What is wrong with it.
        reason: &'static str,
    },
}

/// Checks a history of one broker. Each of its scenarios may use one queue, one topic and one
/// durable subscription, under any names, and up to 64 messages.
///
/// # Errors
/// Names the first event that the model does not allow, or cannot express. A request's answer
/// counts from the start, so the delivery of a send that fails later is blamed on the delivery.
pub fn refines(history: &[Event]) -> Result<(), RefinementError> {
    let mut start = 0;
    for part in history.split(|event| matches!(event, Event::Scenario(_))) {
        let outside = |index, reason| RefinementError::Outside { index: start + index, reason };
        let script = Script::read(part).map_err(|(index, reason)| outside(index, reason))?;
        let mut tracker = Tracker::new(&script);
        for (index, cue) in script.cues.iter().enumerate() {
            tracker.follow(cue);
            if tracker.beliefs.len() > STATES_MAX {
                return Err(outside(index, "too many requests are unanswered at once"));
            }
            if tracker.beliefs.is_empty() {
                let event = part[index].clone();
                return Err(RefinementError::NotAllowed { index: start + index, event });
            }
        }
        start += part.len() + 1;
    }
    Ok(())
}

struct Tracker<'a> {
    script: &'a Script,
    /// For each session, how many of its requests have been made.
    asked: Vec<usize>,
    beliefs: FxHashSet<Belief>,
}

impl<'a> Tracker<'a> {
    fn new(script: &'a Script) -> Self {
        let beliefs = [Belief::new(&script.scope)].into_iter().collect();
        Self { script, asked: vec![0; script.scope.sessions], beliefs }
    }

    fn follow(&mut self, cue: &Cue) {
        let scope = &self.script.scope;
        match *cue {
            Cue::Nothing => {}
            Cue::Impossible => self.beliefs.clear(),
            Cue::Asked(session) => {
                let place = self.asked[session];
                self.asked[session] += 1;
                let is_next = self.beliefs.iter().all(|it| it.decided[session] == place);
                self.catch_up();
                // Nobody can see it before the commit, so its moment need not be left open.
                if is_next && self.script.requests[session][place].1 == Fate::Staged {
                    self.beliefs.retain(|it| it.decided[session] > place);
                }
            }
            Cue::Answered { session, place } => {
                self.beliefs.retain(|it| it.decided[session] > place);
            }
            Cue::Happened(action) => {
                let asked = &self.asked;
                match action {
                    Action::Fail(Fault::Crash) => self.beliefs.retain(|it| it.decided == *asked),
                    Action::Fail(Fault::Lose(session)) => {
                        self.beliefs.retain(|it| it.decided[session] == asked[session]);
                    }
                    _ => {}
                }
                self.advance(|belief| belief.after(scope, action));
            }
            Cue::Drained(ref consumers) => self.advance(|belief| belief.drained(scope, consumers)),
        }
    }

    fn advance(&mut self, next: impl Fn(&Belief) -> Option<Belief>) {
        self.beliefs = self.beliefs.iter().filter_map(next).collect();
        self.catch_up();
    }

    /// Adds the states in which more of the requests made so far have been decided.
    fn catch_up(&mut self) {
        let is_behind = |belief: &&Belief| belief.decided != self.asked;
        let mut open: Vec<_> = self.beliefs.iter().filter(is_behind).cloned().collect();
        while let Some(belief) = open.pop().filter(|_| self.beliefs.len() <= STATES_MAX) {
            for (session, requests) in self.script.requests.iter().enumerate() {
                let made = &requests[..self.asked[session]];
                let Some(&(request, fate)) = made.get(belief.decided[session]) else { continue };
                let applied = belief.after(&self.script.scope, Action::Ask(request));
                let skipped = (fate == Fate::InDoubt || fate == Fate::Staged && applied.is_none())
                    .then(|| belief.clone());
                let applied = applied.map(|it| it.with_reclaims(&self.script.scope));
                for mut next in applied.into_iter().flatten().chain(skipped) {
                    next.decided[session] += 1;
                    if self.beliefs.insert(next.clone()) && next.decided != self.asked {
                        open.push(next);
                    }
                }
            }
        }
    }
}
