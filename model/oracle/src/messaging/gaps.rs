//! Loss that needs no drain: a subscriber leaves, and had seen a later message of the same sender.

use refmq_terms::SessionId;
use rustc_hash::FxHashMap;

use super::{Ledger, backlog::BacklogId, message::Stage, session::Arrival};
use crate::judgement::Case;

impl Ledger {
    /// The messages that a subscription passed over, given the `newest` that its consumer saw.
    pub(super) fn gaps(
        &self,
        id: BacklogId,
        newest: &FxHashMap<(SessionId, bool), Arrival>,
    ) -> Vec<Case> {
        // Messages that went back to the broker may return behind later ones.
        let backlog = self.backlogs.get(id).filter(|backlog| !backlog.departures.unbounded);
        let unsettled = backlog.into_iter().flat_map(|backlog| &backlog.unsettled);
        let mut skipped: Vec<_> = (unsettled.filter_map(|&message| self.messages.get(message)))
            .filter(|message| message.accepted && matches!(message.stage, Stage::Plain))
            .filter(|message| message.copy(id).is_some_and(|it| it.promised && it.last.is_none()))
            .filter_map(|message| {
                let later = newest.get(&(message.session, message.persistent))?;
                (later.sent > message.sent).then_some((message, later))
            })
            .collect();
        skipped.sort_by_key(|(message, _)| message.sent);
        (skipped.into_iter())
            .map(|(message, later)| {
                Case::new(format!("Message {} never arrived, though a later one did.", message.id))
                    .citing(message.story())
                    .at(later.line, format!("the same sender's message {} arrives", later.message))
                    .at(self.now, format!("the subscription made on line {} ends", id.0))
            })
            .collect()
    }
}
