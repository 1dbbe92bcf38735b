//! Heart-beats and deadlines.
//!
//! Traffic only ever puts a link's alarm later, so it leaves the timers alone. A timer that comes
//! too early is set again.

use refmq_core::Input;
use refmq_terms::ConnectionId;
use refmq_wire::stomp::HEART_BEAT;

use super::{Node, Notice, link::Alarm};
use crate::stomp::Fault;

impl Node {
    /// Makes sure that a link has a timer no later than its next alarm.
    pub(super) fn arm(&mut self, id: ConnectionId) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let Some((at, _)) = link.next_alarm(&self.limits) else { return };
        if link.timer.is_none_or(|timer| at < timer) {
            if let Some(timer) = link.timer.replace(at) {
                self.timers.remove(&(timer, id));
            }
            self.timers.insert((at, id));
        }
    }

    pub(super) fn run_timers(&mut self) {
        if self.core.next_deadline().is_some_and(|deadline| deadline <= self.now) {
            self.tell(Input::Tick);
        }
        while let Some(&(_, id)) = self.timers.first().filter(|(at, _)| *at <= self.now) {
            self.timers.pop_first();
            self.ring(id);
            self.arm(id);
        }
    }

    fn ring(&mut self, id: ConnectionId) {
        let link = self.links.get_mut(&id).expect("a closed link has no timer");
        link.timer = None;
        let Some((_, alarm)) = link.next_alarm(&self.limits).filter(|(at, _)| *at <= self.now)
        else {
            return;
        };
        match alarm {
            Alarm::ConnectOverdue => self.end(id, Some(Fault::ConnectOverdue), None),
            // It is the node that does not listen.
            Alarm::Silent if link.is_blocked(&self.limits) => link.heard_at = self.now,
            Alarm::Silent => self.end(id, Some(Fault::HeartBeatOverdue), None),
            Alarm::Beat => {
                link.wrote_at = self.now;
                if link.output.unwritten().is_empty() {
                    link.output.tail(&mut self.spares).extend_from_slice(HEART_BEAT);
                    self.notices.push_back(Notice::Write(id));
                }
            }
            Alarm::Close => self.close_link(id),
        }
    }
}
