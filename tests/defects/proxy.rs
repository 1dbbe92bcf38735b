//! The reference broker behind a proxy that a fault controls, on a network with a fake clock.
//!
//! A fault only changes, adds or withholds frames, so the client sees nothing that a broker could
//! not have sent.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_conform::stomp::{Dialer, Network, Socket, SocketEvent, StompTarget};
use refmq_server::{
    Limits,
    node::{Node, Notice},
};
use refmq_store::MemoryStore;
use refmq_terms::ConnectionId;

use crate::frame::{DURABLE_NAME, END, Frame};

/// How many frames the broker reads between two polls, so that requests overlap its answers.
const FRAMES_PER_TURN: usize = 64;
/// The least that a poll takes.
const TICK: Duration = Duration::from_micros(100);

pub const PASSWORD: &str = "open-sesame";

/// Called with each frame, which goes on its way afterwards.
pub type Fault = fn(&mut Proxy, &mut Frame);

pub fn target(fault: Fault) -> StompTarget {
    let endpoint = format!("stomp://user:{PASSWORD}@planted").parse().unwrap();
    StompTarget::over(Box::new(Faulty(fault)), endpoint, None).unwrap()
}

struct Faulty(Fault);

impl Dialer for Faulty {
    fn network(&self, seed: u64) -> Box<dyn Network + '_> {
        let opened = MemoryStore::open(|| {});
        Box::new(Proxy {
            node: Node::new(Box::new(opened.store), opened.recovered, Limits::default()).unwrap(),
            fault: self.0,
            random: Pcg64Mcg::seed_from_u64(seed),
            now: Duration::ZERO,
            down: false,
            inbound: VecDeque::new(),
            outbound: VecDeque::new(),
            behind: Vec::new(),
            events: Vec::new(),
            clients: BTreeMap::new(),
            kept: Vec::new(),
        })
    }
}

pub struct Proxy {
    node: Node,
    fault: Fault,
    random: Pcg64Mcg,
    pub now: Duration,
    /// Whether new connections are refused.
    pub down: bool,
    inbound: VecDeque<Frame>,
    outbound: VecDeque<Frame>,
    /// What follows the frame in hand.
    behind: Vec<Frame>,
    events: Vec<SocketEvent>,
    clients: BTreeMap<usize, Client>,
    /// The fault's own memory.
    pub kept: Vec<Frame>,
}

#[derive(Default)]
struct Client {
    subscriptions: Vec<Frame>,
    /// The requests of its open transactions.
    staged: Vec<Frame>,
    /// Each MESSAGE by its `ack` header.
    delivered: BTreeMap<String, Frame>,
}

impl Proxy {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.random_ratio(1, count)
    }

    /// Sends a frame on its way, ahead of the one in hand.
    pub fn pass(&mut self, frame: &Frame) {
        let (id, mut bytes) = (ConnectionId(frame.connection as u64), Vec::new());
        frame.encode(&mut bytes);
        if frame.is(END) {
            self.node.receive_end(id, self.now);
        } else if !frame.is_from_broker() {
            self.node.receive(id, &bytes, self.now);
        } else if self.clients.contains_key(&frame.connection) {
            match self.events.last_mut() {
                Some(SocketEvent::Data(to, data)) if to.0 == frame.connection => data.extend(bytes),
                _ => self.events.push(SocketEvent::Data(Socket(frame.connection), bytes)),
            }
        }
    }

    /// Sends a frame on its way, behind the one in hand.
    pub fn then(&mut self, frame: Frame) {
        self.behind.push(frame);
    }

    /// Answers the request at once, ahead of all that the broker has yet to write.
    pub fn answer(&mut self, request: &Frame, command: &str) {
        let answer = Frame::new(request.connection, command);
        self.pass(&answer.with("receipt-id", request.get("receipt")));
    }

    /// Lets the next frame overtake this one, if it is there already and of the same kind.
    pub fn swap(&mut self, frame: &Frame) {
        let queue = if frame.is_from_broker() { &mut self.outbound } else { &mut self.inbound };
        let alike =
            |next: &mut Frame| next.connection == frame.connection && next.is(&frame.command);
        if let Some(next) = queue.pop_front_if(alike) {
            self.note(&next);
            self.pass(&next);
        }
    }

    /// Whether the client has already ended its stream behind this frame.
    pub fn is_last(&self, frame: &Frame) -> bool {
        let next = self.inbound.iter().find(|next| next.connection == frame.connection);
        next.is_some_and(|next| next.is(END))
    }

    pub fn hang_up(&mut self, connection: usize) {
        self.node.lost(ConnectionId(connection as u64), self.now);
        if self.clients.remove(&connection).is_some() {
            self.events.push(SocketEvent::Closed(Socket(connection)));
        }
    }

    pub fn die(&mut self) {
        self.down = true;
        while let Some(&connection) = self.clients.keys().next() {
            self.hang_up(connection);
        }
    }

    /// The requests with this command in the frame's transaction or, if it names none, in any.
    pub fn staged(&self, frame: &Frame, command: &str) -> Vec<Frame> {
        let name = frame.get("transaction");
        let wanted =
            |it: &&Frame| it.is(command) && (name.is_empty() || it.get("transaction") == name);
        self.clients[&frame.connection].staged.iter().filter(wanted).cloned().collect()
    }

    /// The messages that were delivered on the frame's connection, with an `ack` header.
    pub fn delivered(&self, frame: &Frame) -> impl Iterator<Item = &Frame> {
        self.clients[&frame.connection].delivered.values()
    }

    /// The MESSAGE that an ACK or NACK names.
    pub fn named(&self, ack: &Frame) -> Option<&Frame> {
        self.clients[&ack.connection].delivered.get(ack.get("id"))
    }

    /// The SUBSCRIBE behind a MESSAGE, ACK or NACK.
    fn subscription(&self, frame: &Frame) -> Option<&Frame> {
        let message = if frame.is("MESSAGE") { frame } else { self.named(frame)? };
        let subscriptions = &self.clients[&frame.connection].subscriptions;
        subscriptions.iter().find(|it| it.get("id") == message.get("subscription"))
    }

    /// The ack mode behind a MESSAGE, ACK or NACK.
    pub fn mode(&self, frame: &Frame) -> &str {
        self.subscription(frame).map_or("", |it| it.get("ack"))
    }

    /// Where a MESSAGE, or the one that an ACK names, comes from.
    pub fn source(&self, frame: &Frame) -> Option<Source> {
        self.subscription(frame).map(|it| match it.on_queue("SUBSCRIBE") {
            true => Source::Queue,
            false if it.has(DURABLE_NAME) => Source::Durable,
            false => Source::Topic,
        })
    }

    /// The subscriptions of open connections to the frame's destination.
    pub fn subscribers(&self, frame: &Frame) -> impl Iterator<Item = &Frame> {
        let all = self.clients.values().flat_map(|client| &client.subscriptions);
        all.filter(|it| it.get("destination") == frame.get("destination"))
    }

    /// The connection that has the durable subscription of a CONNECT's client id.
    pub fn holder(&self, connect: &Frame) -> Option<usize> {
        let mut all = self.clients.values().flat_map(|client| &client.subscriptions);
        let holds =
            |it: &&Frame| it.has(DURABLE_NAME) && it.get(DURABLE_NAME) == connect.get("client-id");
        all.find(holds).map(|it| it.connection)
    }

    /// Whether this MESSAGE shows a message to a browser.
    pub fn is_browsed(&self, frame: &Frame) -> bool {
        let browser =
            frame.is("MESSAGE") && self.subscription(frame).is_some_and(|it| it.has("browser"));
        browser && frame.get("browser") != "end"
    }

    /// Keeps what faults may ask about later.
    fn note(&mut self, frame: &Frame) {
        let Some(client) = self.clients.get_mut(&frame.connection) else { return };
        match &*frame.command {
            "SUBSCRIBE" => client.subscriptions.push(frame.clone()),
            "MESSAGE" if frame.has("ack") => {
                client.delivered.insert(frame.get("ack").to_owned(), frame.clone());
            }
            "COMMIT" | "ABORT" => {
                client.staged.retain(|it| it.get("transaction") != frame.get("transaction"));
            }
            _ if frame.has("transaction") => client.staged.push(frame.clone()),
            _ => {}
        }
    }

    fn relay(&mut self, mut frame: Frame) {
        if self.clients.contains_key(&frame.connection) {
            (self.fault)(self, &mut frame);
            self.note(&frame);
            self.pass(&frame);
            std::mem::take(&mut self.behind).iter().for_each(|frame| self.pass(frame));
        }
    }

    fn turn(&mut self) {
        for _ in 0..FRAMES_PER_TURN {
            let Some(frame) = self.inbound.pop_front() else { break };
            self.relay(frame);
        }
        self.node.turn(self.now).unwrap();
        while let Some(notice) = self.node.poll_notice() {
            match notice {
                Notice::Write(id) => {
                    let output = self.node.output(id);
                    self.outbound.extend(Frame::parse(id.0 as usize, output));
                    self.node.written(id, output.len(), self.now);
                    while let Some(frame) = self.outbound.pop_front() {
                        self.relay(frame);
                    }
                }
                Notice::Finish(id) | Notice::Close(id) => self.hang_up(id.0 as usize),
                Notice::Read(_) => {}
            }
            self.node.turn(self.now).unwrap();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Queue,
    Topic,
    Durable,
}

impl Network for Proxy {
    fn connect(&mut self) -> io::Result<Socket> {
        if self.down {
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        let connection = self.node.accept(self.now).0 as usize;
        self.clients.insert(connection, Client::default());
        Ok(Socket(connection))
    }

    fn write(&mut self, socket: Socket, bytes: &[u8]) {
        self.inbound.extend(Frame::parse(socket.0, bytes));
    }

    fn finish(&mut self, socket: Socket) {
        self.inbound.push_back(Frame::new(socket.0, END));
    }

    fn close(&mut self, socket: Socket) {
        self.clients.remove(&socket.0);
        self.hang_up(socket.0);
    }

    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        self.turn();
        let idle = self.events.is_empty() && self.inbound.is_empty();
        let timer = self.node.next_deadline().map(|at| at.saturating_sub(self.now));
        self.now += if idle { timer.unwrap_or(wait).min(wait).max(TICK) } else { TICK };
        out.append(&mut self.events);
    }

    fn now(&self) -> Duration {
        self.now
    }
}
