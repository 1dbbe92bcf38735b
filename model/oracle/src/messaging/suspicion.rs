//! Violations that a broken connection could still explain.
//!
//! A broker may drop a session, and hand its messages on, before that session's client notices. So
//! a second delivery proves nothing until the sessions involved are shown to have been alive: by an
//! answer to a later request, or by reaching the end of the history with no loss of connection.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::SessionId;

use super::{Ledger, session::Ending};
use crate::{Judgement, Line, Rule, judgement::Case};

/// How many suspicions wait at once for one rule. Further ones would only add to its count.
const WAITING_MAX: u32 = 10_000;

/// All would be well if the broker had dropped `session` before the line `before`.
#[derive(Clone, Copy)]
pub struct Excuse {
    pub session: SessionId,
    pub before: Line,
}

/// The excuses that hang on one session: each one's line, and its suspicion.
#[derive(Default)]
pub struct Doubts(BTreeSet<(Line, u64)>);

#[derive(Default)]
pub struct Suspicions {
    waiting: BTreeMap<u64, Suspicion>,
    counts: BTreeMap<Rule, u32>,
    next_id: u64,
}

struct Suspicion {
    rule: Rule,
    case: Case,
    excuses_left: usize,
}

impl Suspicions {
    fn remove(&mut self, id: u64) -> Option<Suspicion> {
        let suspicion = self.waiting.remove(&id)?;
        *self.counts.entry(suspicion.rule).or_default() -= 1;
        Some(suspicion)
    }
}

impl Ledger {
    /// Breaks the rule, unless one of the excuses turns out to be possible.
    pub(super) fn suspect(
        &mut self,
        rule: Rule,
        excuses: impl IntoIterator<Item = Excuse>,
        found: &mut Judgement,
        case: impl FnOnce(&Self) -> Case,
    ) {
        let mut open = Vec::new();
        for excuse in excuses {
            match self.sessions.get(excuse.session) {
                Some(session) if session.alive_after > excuse.before => {}
                Some(session) if !session.failed() => open.push(excuse),
                _ => return,
            }
        }
        if open.is_empty() {
            return found.violate(rule, || case(self));
        }
        let count = self.suspicions.counts.entry(rule).or_default();
        if *count == WAITING_MAX {
            return;
        }
        *count += 1;
        let id = self.suspicions.next_id;
        self.suspicions.next_id += 1;
        let excuses_left = (open.iter())
            .filter(|excuse| {
                let session = self.sessions.get_mut(excuse.session);
                session.is_some_and(|session| session.doubts.0.insert((excuse.before, id)))
            })
            .count();
        let suspicion = Suspicion { rule, case: case(self), excuses_left };
        self.suspicions.waiting.insert(id, suspicion);
    }

    /// Strikes out the excuses that the session has outlived.
    pub(super) fn dispel_doubts(&mut self, id: SessionId, found: &mut Judgement) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        while let Some(&(before, id)) = session.doubts.0.first()
            && before < session.alive_after
        {
            session.doubts.0.pop_first();
            let Some(suspicion) = self.suspicions.waiting.get_mut(&id) else { continue };
            suspicion.excuses_left -= 1;
            if suspicion.excuses_left == 0
                && let Some(Suspicion { rule, case, .. }) = self.suspicions.remove(id)
            {
                found.violate(rule, || case);
            }
        }
    }

    /// Drops the suspicions that this session's failure explains.
    pub(super) fn acquit(&mut self, id: SessionId) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        for (_, suspicion) in std::mem::take(&mut session.doubts.0) {
            self.suspicions.remove(suspicion);
        }
    }

    /// Decides what still waits at the end of the history.
    pub(super) fn close_suspicions(&mut self, found: &mut Judgement) {
        let unanswered: Vec<_> = (self.sessions.iter())
            .filter(|(_, session)| matches!(session.ending, Some((Ending::Closing, _))))
            .map(|(id, _)| id)
            .collect();
        unanswered.into_iter().for_each(|id| self.acquit(id));
        for Suspicion { rule, case, .. } in
            std::mem::take(&mut self.suspicions.waiting).into_values()
        {
            found.violate(rule, || case);
        }
    }
}
