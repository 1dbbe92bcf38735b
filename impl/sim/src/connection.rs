//! A simulated TCP connection: two byte streams, each in order.

use std::collections::VecDeque;

use refmq_terms::ConnectionId;

#[derive(Default)]
pub(crate) struct Connection {
    /// The broker's name for it, from its first packet on.
    pub id: Option<ConnectionId>,
    pub inbound: Pipe,
    pub outbound: Pipe,
}

/// How a stream ends, behind its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Finished,
    Reset,
}

pub(crate) enum Packet {
    Data(Vec<u8>),
    End(End),
}

/// What is on its way in one direction.
#[derive(Default)]
pub(crate) struct Pipe {
    bytes: VecDeque<u8>,
    end: Option<End>,
    has_ended: bool,
    is_on_agenda: bool,
}

impl Pipe {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Takes bytes, or drops them if its end is decided.
    pub fn write(&mut self, bytes: &[u8]) {
        if self.end.is_none() {
            self.bytes.extend(bytes);
        }
    }

    pub fn finish(&mut self) {
        self.end.get_or_insert(End::Finished);
    }

    /// Loses all but the first bytes. Even a reader that has seen the stream finish hears of it.
    pub fn reset(&mut self, kept_bytes: usize) {
        self.bytes.truncate(kept_bytes);
        self.has_ended &= self.is_reset();
        self.end = Some(End::Reset);
    }

    pub fn is_reset(&self) -> bool {
        self.end == Some(End::Reset)
    }

    /// Whether its reader has heard the last of it.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Ends it with nothing more for its reader, who has gone.
    pub fn abandon(&mut self) {
        self.reset(0);
        self.has_ended = true;
    }

    /// Whether a packet must be put on the agenda. It says so once for each packet.
    pub fn claim_turn(&mut self) -> bool {
        let has_packet = !self.bytes.is_empty() || (self.end.is_some() && !self.has_ended);
        has_packet && !std::mem::replace(&mut self.is_on_agenda, true)
    }

    /// Lets its turn pass, because its reader is not reading.
    pub fn skip_turn(&mut self) {
        self.is_on_agenda = false;
    }

    /// The packet whose turn has come.
    pub fn take(&mut self, max_bytes: usize) -> Option<Packet> {
        self.is_on_agenda = false;
        if self.bytes.is_empty() {
            let end = self.end.filter(|_| !self.has_ended)?;
            self.has_ended = true;
            return Some(Packet::End(end));
        }
        let first = self.bytes.as_slices().0;
        let bytes = first[..max_bytes.min(first.len())].to_vec();
        self.bytes.drain(..bytes.len());
        Some(Packet::Data(bytes))
    }
}
