//! The whole broker but for sockets and the clock: STOMP sessions, the core and a store.
//!
//! A driver tells a [`Node`] what its connections did, calls [`Node::turn`], and then acts on each
//! [`Notice`]. Given the same calls and a deterministic store, a node gives the same bytes.
//!
//! `now` never goes back, and counts from 1970, since it stamps messages. A call about a connection
//! that has closed is ignored.

mod link;
mod output;
mod reading;
mod spool;
mod timers;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    time::Duration,
};

use refmq_core::{Core, Effect, Event, Halt, Input, Settings, StartError, Usage};
use refmq_store::Store;
use refmq_terms::{
    ConnectionId,
    stored::{Recovered, StoreEvent},
};

pub use self::spool::Spool;
use self::{
    link::{Link, Stage},
    output::Spares,
};
use crate::{
    Limits,
    stomp::{Context, Fault},
};

/// Something for the driver to do with a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Its [`Node::output`] was empty and is not. Write until it is empty again.
    Write(ConnectionId),
    /// [`Node::wants_input`] may be true again.
    Read(ConnectionId),
    /// All its output is written. Shut the sending side, and go on reading.
    Finish(ConnectionId),
    /// Close it. The node has forgotten it.
    Close(ConnectionId),
}

/// A broker with no I/O of its own. See the [module's documentation](self).
pub struct Node {
    limits: Limits,
    now: Duration,
    core: Core,
    store: Box<dyn Store>,
    spool: Option<Spool>,
    /// What the spool has answered.
    unspooled: VecDeque<StoreEvent>,
    halt: Option<Halt>,
    context: Context,
    links: BTreeMap<ConnectionId, Box<Link>>,
    accepted: u64,
    /// Links that were blocked, and may have frames to decode now.
    unblocked: VecDeque<ConnectionId>,
    /// What all links together have yet to decode.
    input_bytes: usize,
    spares: Spares,
    timers: BTreeSet<(Duration, ConnectionId)>,
    notices: VecDeque<Notice>,
}

impl Node {
    /// A node with no configuration, over a store that has just been opened and what it recovered.
    ///
    /// # Errors
    /// If the definition of a stored queue or subscription cannot be read.
    pub fn new(
        store: Box<dyn Store>,
        recovered: Recovered,
        limits: Limits,
    ) -> Result<Self, StartError> {
        Self::configured(store, None, recovered, limits, Settings::default())
    }

    /// A node with these settings, whose own limits give way to `limits.core`. With no spool,
    /// nothing spills.
    ///
    /// # Errors
    /// If the definition of a stored queue or subscription, or a selector in the settings, cannot
    /// be read.
    pub fn configured(
        store: Box<dyn Store>,
        spool: Option<Spool>,
        recovered: Recovered,
        limits: Limits,
        mut settings: Settings,
    ) -> Result<Self, StartError> {
        settings.limits = limits.core;
        if spool.is_none() {
            settings.config.usage.temp_bytes = Some(0);
        }
        let incarnation = recovered.incarnation;
        let core = Core::new(recovered, settings)?;
        let mut node = Self {
            limits,
            now: Duration::ZERO,
            context: Context::new(core.id_prefix(), incarnation, limits.output_window_bytes),
            core,
            store,
            spool,
            unspooled: VecDeque::new(),
            halt: None,
            links: BTreeMap::new(),
            accepted: 0,
            unblocked: VecDeque::new(),
            input_bytes: 0,
            spares: Spares::default(),
            timers: BTreeSet::new(),
            notices: VecDeque::new(),
        };
        node.take_effects();
        Ok(node)
    }

    /// Takes a new STOMP connection. No id is given twice.
    pub fn accept(&mut self, now: Duration) -> ConnectionId {
        self.accept_with(None, now)
    }

    /// Takes a new STOMP connection, whose connector may have a frame size of its own.
    pub fn accept_with(
        &mut self,
        frame_size_max_bytes: Option<usize>,
        now: Duration,
    ) -> ConnectionId {
        let mut limits = self.limits;
        limits.frames.frame_size_max_bytes =
            frame_size_max_bytes.unwrap_or(limits.frames.frame_size_max_bytes);
        self.now = now;
        self.accepted += 1;
        let id = ConnectionId(self.accepted);
        self.links.insert(id, Box::new(Link::new(id, &limits, now)));
        self.arm(id);
        id
    }

    /// The bytes that await writing to a connection.
    pub fn output(&self, id: ConnectionId) -> &[u8] {
        self.links.get(&id).map_or(&[], |link| link.output.unwritten())
    }

    /// Notes that the first `bytes` of a connection's output were written.
    ///
    /// # Panics
    /// If that is more than there are.
    pub fn written(&mut self, id: ConnectionId, bytes: usize, now: Duration) {
        self.now = now;
        let Some(link) = self.links.get_mut(&id).filter(|_| bytes > 0) else { return };
        let was_blocked = link.is_blocked(&self.limits);
        link.output.advance(bytes, &mut self.spares);
        link.wrote_at = now;
        let unwritten_bytes = link.output.unwritten().len();
        link.unwritten_receipt_bytes = link.unwritten_receipt_bytes.min(unwritten_bytes);
        if was_blocked {
            self.unblocked.push_back(id);
        }
        self.tell(Input::Written { connection: id, unwritten_bytes });
        self.wind_down(id);
        self.read_unblocked();
    }

    /// Notes that a connection broke, and forgets it.
    pub fn lost(&mut self, id: ConnectionId, now: Duration) {
        self.now = now;
        self.forget(id);
        self.tell(Input::Lost(id));
        self.read_unblocked();
    }

    /// Hears the store, runs the timers that are due, and lets the store start on its new work.
    /// Call it after each round of other calls, when the store wakes, and at the next deadline.
    ///
    /// # Errors
    /// If the store has failed. Nothing more is confirmed, and the node must be discarded.
    pub fn turn(&mut self, now: Duration) -> Result<(), Halt> {
        self.now = now;
        self.hear_store();
        self.run_timers();
        loop {
            self.read_unblocked();
            self.store.flush();
            if !self.hear_store() {
                return self.halt.clone().map_or(Ok(()), Err);
            }
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// When the node next needs a turn, if nothing else happens.
    pub fn next_deadline(&self) -> Option<Duration> {
        let timer = self.timers.first().map(|&(at, _)| at);
        timer.into_iter().chain(self.core.next_deadline()).min()
    }

    /// The space that messages take now.
    pub fn usage(&self) -> Usage {
        self.core.usage()
    }

    /// Ends every connection with an ERROR, behind the answers that it is still owed.
    pub fn shut_down(&mut self, now: Duration) {
        self.now = now;
        // A closing connection's messages must not pass to one that is about to close, where
        // `ack:auto` would consume them. So first every output window is shut.
        let ids: Vec<_> = self.links.keys().copied().collect();
        for &connection in &ids {
            self.tell(Input::Written { connection, unwritten_bytes: usize::MAX });
        }
        for id in ids {
            self.end(id, Some(Fault::ShuttingDown), None);
        }
    }

    /// Whether no connection is owed any more output.
    pub fn is_flushed(&self) -> bool {
        self.links.values().all(|link| link.stage == Stage::Lingering)
    }

    /// Makes all writes durable, and releases the store.
    ///
    /// # Errors
    /// If the store cannot do that. What was confirmed is durable in any case.
    pub fn close(self) -> io::Result<()> {
        self.store.close()?;
        self.spool.map_or(Ok(()), |mut spool| spool.clear())
    }

    fn hear_store(&mut self) -> bool {
        let mut heard = false;
        while self.halt.is_none()
            && let Some(event) = self.unspooled.pop_front().or_else(|| self.store.poll())
        {
            self.tell(Input::Store(event));
            heard = true;
        }
        heard
    }

    fn tell(&mut self, input: Input) {
        self.core.handle(input, self.now);
        self.take_effects();
    }

    fn take_effects(&mut self) {
        while let Some(effect) = self.core.poll_effect() {
            match effect {
                Effect::Client(id, event) => self.pass_on(id, event),
                Effect::Write(batch) => self.store.append(batch),
                Effect::Load(message) => self.store.load(message),
                Effect::Spill(spill) => {
                    let spool = self.spool.as_mut().expect("with no spool, tempUsage is 0");
                    self.unspooled.extend(spool.work(spill));
                }
                Effect::Warn(warning) => log::warn!("{warning}"),
                Effect::Pause(id) => self.set_paused(id, true),
                Effect::Resume(id) => self.set_paused(id, false),
                Effect::Halt(halt) => self.halt = Some(halt),
            }
        }
    }

    fn set_paused(&mut self, id: ConnectionId, paused: bool) {
        let Some(link) = self.links.get_mut(&id) else { return };
        link.paused = paused;
        if !paused {
            self.unblocked.push_back(id);
        }
    }

    /// Puts an event's frame in a connection's output.
    fn pass_on(&mut self, id: ConnectionId, event: Event) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let (is_answer, is_last) =
            (matches!(event, Event::Done(_)), matches!(event, Event::Closed(_)));
        let was_blocked = link.is_blocked(&self.limits);
        let before_bytes = link.output.unwritten().len();
        link.session.write(event, &self.context, link.output.tail(&mut self.spares));
        let added_bytes = link.output.unwritten().len() - before_bytes;
        if before_bytes == 0 && added_bytes > 0 {
            self.notices.push_back(Notice::Write(id));
        }
        if is_answer {
            link.unwritten_receipt_bytes += added_bytes;
        }
        if was_blocked && !link.is_blocked(&self.limits) {
            self.unblocked.push_back(id);
        }
        if is_last {
            (link.stage, link.wrote_at) = (Stage::Flushing, self.now);
            self.drop_input(id);
            self.arm(id);
            self.wind_down(id);
        }
    }

    /// Stops reading a connection, and closes it behind the frames that it is owed.
    fn end(&mut self, id: ConnectionId, fault: Option<Fault>, receipt: Option<String>) {
        let Some(link) = self.links.get_mut(&id).filter(|link| !link.session.is_ending()) else {
            return;
        };
        if link.is_blocked(&self.limits) {
            self.unblocked.push_back(id);
        }
        let disconnect = link.session.end(fault, receipt);
        self.drop_input(id);
        match disconnect {
            Some(input) => self.tell(input),
            None => self.pass_on(id, Event::Closed(None)),
        }
    }

    /// Takes a closing connection as far towards its close as it can go.
    fn wind_down(&mut self, id: ConnectionId) {
        let Some(link) = self.links.get_mut(&id) else { return };
        if link.stage == Stage::Talking || !link.output.unwritten().is_empty() {
            return;
        }
        if link.input_ended {
            self.close_link(id);
        } else if link.stage == Stage::Flushing {
            link.stage = Stage::Lingering;
            self.notices.push_back(Notice::Finish(id));
            self.arm(id);
        }
    }

    fn close_link(&mut self, id: ConnectionId) {
        self.forget(id);
        self.notices.push_back(Notice::Close(id));
    }

    fn forget(&mut self, id: ConnectionId) {
        self.drop_input(id);
        if let Some(timer) = self.links.remove(&id).and_then(|link| link.timer) {
            self.timers.remove(&(timer, id));
        }
    }
}
