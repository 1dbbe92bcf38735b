//! What each body says, and the account that a consumer keeps of them.

use serde::Serialize;

/// Why a broker has no figure for a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Void {
    /// A message was lost, duplicated, damaged or out of order.
    #[error("{0}")]
    Miscounted(String),
    /// The broker refused something, closed a connection or stopped answering.
    #[error("{0}")]
    Unfinished(String),
}

/// The start of a body. A fixed pattern follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Tells apart the passes that use one destination.
    pub pass: u64,
    pub producer: u8,
    /// Counts one producer's messages, from 0.
    pub number: u64,
    /// Whether its producer sends no more. Nothing is missing that this has not overtaken.
    pub is_last: bool,
}

const STAMP_BYTES: usize = 18;

/// Writes and reads bodies of one length.
pub(crate) struct Bodies(Vec<u8>);

impl Bodies {
    pub fn new(body_bytes: usize) -> Self {
        Self((b'a'..=b'z').cycle().take(body_bytes).collect())
    }

    pub fn write(&mut self, stamp: Stamp) -> &[u8] {
        self.0[..8].copy_from_slice(&stamp.pass.to_le_bytes());
        self.0[8..16].copy_from_slice(&stamp.number.to_le_bytes());
        self.0[16..STAMP_BYTES].copy_from_slice(&[stamp.producer, stamp.is_last.into()]);
        &self.0
    }

    /// `None` if the body is damaged.
    pub fn read(&self, body: &[u8]) -> Option<Stamp> {
        let (pass, rest) = body.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (&[producer, last], pattern) = rest.split_first_chunk()?;
        let (pass, number) = (u64::from_le_bytes(*pass), u64::from_le_bytes(*number));
        let stamp = Stamp { pass, producer, number, is_last: last == 1 };
        (pattern == &self.0[STAMP_BYTES..]).then_some(stamp)
    }
}

/// What one consumer has been given in one pass.
pub(crate) struct Account {
    pass: u64,
    /// The next number of each producer.
    due: Vec<u64>,
    ended: Vec<bool>,
    /// The sum of `due`. Lost messages count, so that a loss does not hold the producers up.
    pub passed: u64,
    /// The first thing that was wrong.
    pub fault: Option<String>,
}

impl Account {
    pub fn new(pass: u64, producers: usize) -> Self {
        let (due, ended) = (vec![0; producers], vec![false; producers]);
        Self { pass, due, ended, passed: 0, fault: None }
    }

    pub fn enter(&mut self, stamp: Option<Stamp>) {
        if let Err(fault) = self.check(stamp) {
            self.fault.get_or_insert(fault);
        }
    }

    fn check(&mut self, stamp: Option<Stamp>) -> Result<(), String> {
        let Stamp { pass, producer, number, is_last } = stamp.ok_or("a body arrived damaged")?;
        if pass != self.pass {
            return Err(format!("message {number} was still in the queue after it was consumed"));
        }
        let at = usize::from(producer);
        let due = *self.due.get(at).ok_or("a message came from no producer")?;
        if number >= due {
            self.passed = self.passed.saturating_add(number - due).saturating_add(1);
            self.due[at] = number.saturating_add(1);
        }
        self.ended[at] |= is_last;
        if number == due {
            return Ok(());
        }
        let fault = if number < due { "a duplicate" } else { "a loss, or a change of order" };
        Err(format!("message {number} of producer {producer} came when {due} was due: {fault}"))
    }

    /// Whether the last message of every producer has come.
    pub fn is_complete(&self) -> bool {
        self.ended.iter().all(|&ended| ended)
    }
}
