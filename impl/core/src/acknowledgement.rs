//! Acknowledgement: which messages an ack covers, and what becomes of them.
//!
//! | Mode | [`Request::Receive`](crate::Request::Receive) | [`Cover::Message`] |
//! |---|---|---|
//! | Auto, DupsOk | Consumes | Refused |
//! | Client | Marks as seen | All that the session has seen |
//! | Individual | Marks as seen | That message |
//! | Cumulative | Marks as seen | That message, and the consumer's earlier ones |
//! | Transacted | Marks as seen, for the commit | Refused |
//! | Presettled | Nothing | Refused |

use refmq_terms::{AckMode, ConnectionId, ConsumerId, stored::Sequence};
use smallvec::SmallVec;

use crate::{
    Ack, Core, Cover, Refusal, Verdict,
    bodies::Waiter,
    connection::SessionKey,
    consumer::{Consumer, Held},
    dead_letter::Cause,
    entry::Entry,
    limits::within,
};

/// One delivery: a consumer, and the turn of a message that it held.
pub(crate) type Place = (ConsumerId, u64);
pub(crate) type Places = SmallVec<[Place; 2]>;

impl Core {
    pub(crate) fn receive(
        &mut self,
        connection: ConnectionId,
        id: ConsumerId,
        message: Sequence,
    ) -> Result<(), Refusal> {
        let consumer = self.open_consumer(connection, id)?;
        if consumer.mode == AckMode::Presettled {
            return Ok(());
        }
        let index = consumer.index_of(message)?;
        if consumer.mode.is_automatic() {
            let turn = consumer.held[index].turn;
            self.settle((id, turn), Verdict::Consume);
        } else {
            consumer.see(index);
            self.wake(id);
        }
        Ok(())
    }

    pub(crate) fn ack(&mut self, connection: ConnectionId, ack: &Ack) -> Result<(), Refusal> {
        let session = SessionKey(connection, ack.session);
        let places = self.covered(session, ack)?;
        match ack.transaction {
            Some(transaction) => return self.claim(session, transaction, &places, ack.verdict),
            None => places.into_iter().for_each(|place| self.settle(place, ack.verdict)),
        }
        Ok(())
    }

    /// Pages in the messages that a rejection will copy, and says whether they are all here.
    pub(crate) fn fetch_rejected(&mut self, id: ConnectionId, ack: &Ack) -> Result<bool, Refusal> {
        let places = self.covered(SessionKey(id, ack.session), ack)?;
        within!(self.settings.limits, transaction_size_max_bytes, self.footprint_of(&places))?;
        let mut missing = None;
        for (id, turn) in places {
            let consumer = self.consumers.get_mut(&id).expect("a covered message is held");
            let index = consumer.index_of_turn(turn).expect("a covered message is held");
            let entry = &mut consumer.held[index].entry;
            self.bodies.page_in(entry);
            if !entry.is_browsed() && self.bodies.get(entry.message).is_none() {
                missing = Some(entry.message);
            }
        }
        if let Some(last) = missing {
            self.bodies.wake_when_loaded(last, Waiter::Request);
        }
        Ok(missing.is_none())
    }

    pub(crate) fn footprint_of(&self, places: &[Place]) -> usize {
        let entry = |&(id, turn): &Place| {
            let consumer = &self.consumers[&id];
            Some(&consumer.held[consumer.index_of_turn(turn)?].entry)
        };
        places.iter().filter_map(entry).map(Entry::footprint).sum::<u64>() as usize
    }

    /// The deliveries that an ack covers, but for those that its own transaction already has.
    fn covered(&self, session: SessionKey, ack: &Ack) -> Result<Places, Refusal> {
        let transaction = ack.transaction.map(|id| self.transaction(session, id)).transpose()?;
        let is_new = |place: &Place| transaction.is_none_or(|open| !open.has_claimed(place));
        let consumer = |id| {
            let found = self.consumers.get(&id).filter(|consumer| consumer.session == session);
            found.ok_or(Refusal::UnknownConsumer)
        };
        let mut places = match ack.cover {
            Cover::Session => self.seen_in(session, AckMode::Client)?,
            Cover::Range { consumer: id, first, last } => {
                let consumer = consumer(id)?;
                let run = consumer.index_of(first)?..=consumer.index_of(last)?;
                if run.is_empty() {
                    return Err(Refusal::NotHeld);
                }
                consumer.held.range(run).map(|held| (id, held.turn)).collect()
            }
            Cover::Message { consumer: id, message } => match consumer(id)? {
                Consumer { mode: AckMode::Client, .. } => self.seen_in(session, AckMode::Client)?,
                consumer => return run_ending_with(id, consumer, message, is_new),
            },
        };
        places.retain(|place| is_new(place));
        Ok(places)
    }

    /// All that the session's consumers in this mode have seen.
    pub(crate) fn seen_in(&self, session: SessionKey, mode: AckMode) -> Result<Places, Refusal> {
        let mut places = Places::new();
        for id in self.consumers_in(session, &[mode])? {
            let seen = self.consumers[&id].held.iter().filter(|held| held.seen);
            places.extend(seen.map(|held| (id, held.turn)));
        }
        Ok(places)
    }

    /// Ends a delivery, unless another ack has already ended it.
    pub(crate) fn settle(&mut self, (id, turn): Place, verdict: Verdict) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let Some(index) = consumer.index_of_turn(turn) else { return };
        consumer.see(index);
        let Held { entry, backlog: key, .. } =
            consumer.held.remove(index).expect("it was just found");
        if !entry.is_browsed() {
            self.backlogs[key].held_count -= 1;
            let message =
                |core: &Self| core.bodies.get(entry.message).expect("the ack fetched it").clone();
            match verdict {
                Verdict::Consume => self.consume(key, &entry),
                Verdict::Reject => self.reject(key, entry, &message(self)),
                Verdict::Expire => self.bury(key, &entry, &message(self), Cause::Expired),
            }
            self.note_progress(key);
            self.touch(key);
        }
        self.after_letting_go(id);
    }
}

/// What an ack of this message covers in individual or cumulative mode.
fn run_ending_with(
    id: ConsumerId,
    consumer: &Consumer,
    message: Sequence,
    is_new: impl Fn(&Place) -> bool,
) -> Result<Places, Refusal> {
    let length_max = match consumer.mode {
        AckMode::Individual => 1,
        AckMode::Cumulative => usize::MAX,
        _ => return Err(Refusal::TakesNoAcks),
    };
    // Going backwards stops at the transaction's previous ack, which covered all before it.
    let backwards = consumer.held.range(..=consumer.index_of(message)?).rev().take(length_max);
    let mut places: Places = backwards.map(|held| (id, held.turn)).take_while(is_new).collect();
    places.reverse();
    if places.is_empty() { Err(Refusal::NotHeld) } else { Ok(places) }
}
