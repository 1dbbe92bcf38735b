//! Browsers: they must show a quiet queue whole, and take nothing from it.

use refmq_terms::{ConsumerId, MessageId};

use super::{
    Ledger,
    message::{CopyRef, Stage, State},
    selection::Selection,
};
use crate::{Judgement, Rule, judgement::Case};

impl Ledger {
    pub(super) fn browsed(&mut self, browser: ConsumerId, at: CopyRef) {
        if let Some(copy) = self.messages.copy_mut(at) {
            copy.browsed = true;
        }
        if let Some(browser) = self.consumers.get_mut(browser) {
            browser.hand.insert(self.now, at.message);
        }
    }

    /// Judges a browse that has ended. JMS promises no snapshot of a queue that is being consumed.
    pub(super) fn end_browse(&self, id: ConsumerId, found: &mut Judgement) {
        let Some(browser) = self.consumers.get(id).filter(|it| it.options.browser) else { return };
        let Some(backlog) = self.backlogs.get(browser.backlog) else { return };
        if !backlog.consumers.is_empty() {
            return;
        }
        let mut waiting: Vec<MessageId> = backlog.unsettled.iter().copied().collect();
        waiting.sort_unstable();
        for message in waiting.into_iter().filter_map(|message| self.messages.get(message)) {
            let unseen = |state| matches!(state, State::Waiting);
            if message.copy(browser.backlog).is_some_and(|it| it.promised && unseen(it.state))
                && message.accepted
                && !self.is_dead_letter(message, &backlog.destination)
                && matches!(message.stage, Stage::Plain | Stage::Committed(_))
                && message.confirmed.is_some_and(|line| line < browser.subscribed)
                && (message.persistent || message.epoch == self.epoch)
                && !message.may_have_expired(self.now_ms)
                && !backlog.departures.may_have_taken(message.sent)
                && browser.filter.select(message, false) == Selection::Wanted
            {
                found.check(
                    Rule::BrowseComplete,
                    browser.hand.line_of(message.id).is_some(),
                    || {
                        Case::new(format!("A browse did not show message {}.", message.id))
                            .citing(message.story())
                            .at(browser.subscribed, format!("consumer {id} begins to browse"))
                            .at(self.now, "the browse ends")
                    },
                );
            }
        }
    }
}
