//! A backlog's timers: messages expire on time with no consumer, and delayed ones come back.
//!
//! The store does not know when a message expires. So after a restart each message that has an
//! expiry is loaded once, in the background, to learn it.

use std::time::Duration;

use crate::{
    Core,
    backlog::BacklogKey,
    dead_letter::Cause,
    paging::{READ_AHEAD_COUNT, Run},
};

impl Core {
    pub(crate) fn now_ms(&self) -> u64 {
        self.now.as_millis().try_into().unwrap_or(u64::MAX)
    }

    pub(crate) fn has_expired(&self, expires_ms: u64) -> bool {
        expires_ms > 0 && expires_ms <= self.now_ms()
    }

    /// Touches the backlogs whose time has come.
    pub(crate) fn ring_alarms(&mut self) {
        while let Some(&(_, key)) = self.alarms.first().filter(|(at, _)| *at <= self.now) {
            self.alarms.pop_first();
            self.backlogs[key].alarm = None;
            self.touch(key);
        }
    }

    pub(crate) fn run_timers(&mut self, key: BacklogKey) {
        let backlog = &mut self.backlogs[key];
        while let Some(first) = backlog.delayed.first_entry().filter(|e| e.key().0 <= self.now) {
            let (entry, expires_ms) = first.remove();
            backlog.insert(entry, expires_ms);
        }
        self.survey(key);
        self.expire(key);
    }

    /// An expiry that is already due waits for a load or a sync, which will touch the backlog.
    pub(crate) fn set_alarm(&mut self, key: BacklogKey) {
        let backlog = &mut self.backlogs[key];
        if !backlog.has_timers() && backlog.alarm.is_none() {
            return;
        }
        let expiry = backlog.expiries.first().map(|&(at_ms, _)| Duration::from_millis(at_ms));
        let delay = backlog.delayed.first_key_value().map(|(&(until, _), _)| until);
        let alarm = expiry.filter(|&at| at > self.now).into_iter().chain(delay).min();
        if alarm != backlog.alarm {
            if let Some(at) = std::mem::replace(&mut backlog.alarm, alarm) {
                self.alarms.remove(&(at, key));
            }
            self.alarms.extend(alarm.map(|at| (at, key)));
        }
    }

    fn survey(&mut self, key: BacklogKey) {
        while let backlog = &mut self.backlogs[key]
            && let Some(from) = backlog.unsurveyed
        {
            let next = backlog.entries.from(from).find(|entry| entry.expires()).copied();
            backlog.unsurveyed = next.map(|entry| backlog.entries.rank(entry.message));
            let Some((entry, rank)) = next.zip(backlog.unsurveyed) else { return };
            if entry.is_out() {
                let mut run = Run::new(&self.bodies);
                (backlog.entries.from(rank).take(READ_AHEAD_COUNT).filter(|entry| entry.expires()))
                    .all(|entry| run.add(&mut self.bodies, entry));
            }
            let Some(message) = self.body_for(key, entry.message) else { return };
            let backlog = &mut self.backlogs[key];
            backlog.expiries.insert((message.head().expires_ms, entry.message));
            backlog.unsurveyed = Some(rank.next());
            backlog.fresh.push(rank);
        }
    }

    fn expire(&mut self, key: BacklogKey) {
        while let Some(&(at_ms, sequence)) = self.backlogs[key].expiries.first()
            && self.has_expired(at_ms)
        {
            if self.is_store_behind() {
                self.awaiting_sync.insert(key);
                return;
            }
            let (now_ms, backlog) = (self.now_ms(), &mut self.backlogs[key]);
            let rank = backlog.entries.rank(sequence);
            let Some(entry) = backlog.entries.get_mut(rank) else {
                backlog.expiries.pop_first();
                continue;
            };
            if entry.is_out() {
                let (mut run, entries) = (Run::new(&self.bodies), &mut backlog.entries);
                let due = backlog.expiries.iter().take_while(|(at_ms, _)| *at_ms <= now_ms);
                due.take(READ_AHEAD_COUNT).all(|&(_, message)| {
                    (entries.get_mut(entries.rank(message)))
                        .is_none_or(|entry| run.add(&mut self.bodies, entry))
                });
            }
            let Some(message) = self.body_for(key, sequence) else { return };
            self.bury_waiting(key, rank, &message, Cause::Expired);
        }
    }
}
