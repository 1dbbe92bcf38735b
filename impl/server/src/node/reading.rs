//! From a connection's bytes to the core's inputs, one frame at a time.

use std::time::Duration;

use refmq_core::Input;
use refmq_terms::ConnectionId;
use refmq_wire::stomp::{Decoder, Item};

use super::{Node, Notice};
use crate::stomp::Fault;

impl Node {
    /// Whether to read from a connection. After a no, [`Notice::Read`] says when to ask again.
    pub fn wants_input(&self, id: ConnectionId) -> bool {
        self.links.get(&id).is_some_and(|link| !link.input_ended && !link.is_blocked(&self.limits))
    }

    /// Takes a connection's next bytes.
    pub fn receive(&mut self, id: ConnectionId, bytes: &[u8], now: Duration) {
        self.now = now;
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.session.is_ending()) else {
            return;
        };
        link.heard_at = now;
        link.decoder.feed(bytes);
        self.read_frames(id);
        self.read_unblocked();
    }

    /// Notes that a client has closed its end or is gone, even if its input is not being read.
    pub fn hung_up(&mut self, id: ConnectionId, now: Duration) {
        self.now = now;
        self.tell(Input::HungUp(id));
    }

    /// Notes that a client has closed its end. Its whole frames still take effect, and are answered.
    pub fn receive_end(&mut self, id: ConnectionId, now: Duration) {
        self.hung_up(id, now);
        let Some(link) = self.links.get_mut(&id) else { return };
        link.input_ended = true;
        self.read_frames(id);
        self.wind_down(id);
        self.read_unblocked();
    }

    pub(super) fn read_unblocked(&mut self) {
        while let Some(id) = self.unblocked.pop_front() {
            // Its heart-beats have not been read, so its silence counts from now.
            self.links.entry(id).and_modify(|link| link.heard_at = self.now);
            self.read_frames(id);
            if self.wants_input(id) {
                self.notices.push_back(Notice::Read(id));
            }
        }
    }

    fn read_frames(&mut self, id: ConnectionId) {
        while self.read_frame(id) {}
        let Some(link) = self.links.get_mut(&id) else { return };
        let held_bytes = link.decoder.buffered_bytes();
        self.input_bytes -= std::mem::replace(&mut link.counted_input_bytes, held_bytes);
        self.input_bytes += held_bytes;
        let max_bytes = self.limits.input_max_bytes;
        if self.input_bytes > max_bytes && held_bytes > max_bytes / self.links.len() {
            self.end(id, Some(Fault::InputFull(max_bytes)), None);
        }
        self.arm(id);
    }

    /// Handles a connection's next frame, and says whether to look for another.
    fn read_frame(&mut self, id: ConnectionId) -> bool {
        let Some(link) = self.links.get_mut(&id) else { return false };
        if link.session.is_ending() || link.is_blocked(&self.limits) {
            return false;
        }
        let (fault, receipt) = match link.decoder.decode() {
            Ok(Some(Item::HeartBeat)) => return true,
            Ok(Some(Item::Frame(frame))) => {
                match link.session.read(&frame, &mut self.context, &self.core, self.now) {
                    Err(fault) => (Some(fault), frame.header("receipt").map(String::from)),
                    Ok(()) => {
                        link.decoder.set_version(link.session.version);
                        while let Some(input) = self.context.inputs.pop_front() {
                            self.tell(input);
                        }
                        return true;
                    }
                }
            }
            Ok(None) if link.input_ended => (None, None),
            Ok(None) => return false,
            Err(error) => (Some(error.into()), link.decoder.failed_receipt()),
        };
        self.end(id, fault, receipt);
        false
    }

    /// Frees the input of a connection that will decode no more.
    pub(super) fn drop_input(&mut self, id: ConnectionId) {
        if let Some(link) = self.links.get_mut(&id) {
            self.input_bytes -= std::mem::take(&mut link.counted_input_bytes);
            link.decoder = Decoder::default();
        }
    }
}
