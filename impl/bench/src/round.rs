//! One round of one workload on one broker, with all its connections on the calling thread.

use std::time::Duration;

use refmq_conform::stomp::{Network, Socket, SocketEvent, StompTarget};
use refmq_terms::Destination;
use refmq_wire::stomp::{Decoder, HEART_BEAT, Item};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

use crate::{
    Void, Workload,
    account::{Account, Bodies},
    client::{Headers, Outbox, Producer},
    workload::Delivery,
};

/// How long a broker has for connecting, for draining after the producers stop, and for closing.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL_MAX: Duration = Duration::from_millis(100);
const PREFETCH: u32 = 1000;

/// What one round measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sample {
    /// How many messages reached consumers.
    pub deliveries: u64,
    /// From the first send to the last delivery or receipt.
    pub seconds: f64,
    /// The processor time that the load generator took meanwhile.
    pub generator_seconds: f64,
}

impl Sample {
    /// Deliveries a second.
    #[must_use]
    pub fn rate(&self) -> f64 {
        self.deliveries as f64 / self.seconds
    }
}

/// Runs the load, and then one message more, behind which the queue must be empty.
/// That second pass also consumes whatever a failed first one left.
pub(crate) fn measure(
    target: &StompTarget,
    space: &str,
    workload: &Workload,
    round: u32,
    duration: Duration,
) -> Result<Sample, Void> {
    let pass = 2 * u64::from(round);
    let sample = Pass::new(target, space, workload, pass).run(duration);
    if workload.is_topic() {
        return sample;
    }
    let delivery =
        if workload.is_persistent() { Delivery::Receipted(1) } else { workload.delivery };
    let sweep = Workload { producers: 1, delivery, ..*workload };
    let swept = Pass { acknowledges: true, ..Pass::new(target, space, &sweep, pass + 1) };
    let swept = swept.run(Duration::ZERO);
    sample.and_then(|sample| swept.map(|_| sample))
}

enum Role {
    Producer(Producer),
    Consumer(Account),
}

struct Connection {
    socket: Socket,
    decoder: Decoder,
    outbox: Outbox,
    is_greeted: bool,
    /// Whether something has arrived since the last chance to write.
    has_read: bool,
    role: Role,
}

struct Pass<'a> {
    target: &'a StompTarget,
    workload: &'a Workload,
    number: u64,
    acknowledges: bool,
    destination: Headers<'a>,
    bodies: Bodies,
    network: Box<dyn Network + 'a>,
    connections: Vec<Connection>,
    events: Vec<SocketEvent>,
    is_closing: bool,
}

impl<'a> Pass<'a> {
    fn new(target: &'a StompTarget, space: &str, workload: &'a Workload, number: u64) -> Self {
        let destination = if workload.is_topic() {
            Destination::topic(workload.name)
        } else {
            Destination::queue(workload.name)
        };
        Self {
            target,
            workload,
            number,
            acknowledges: workload.is_persistent(),
            destination: target.destination_headers(space, &destination),
            bodies: Bodies::new(workload.body_bytes),
            network: target.network(),
            connections: Vec::new(),
            events: Vec::new(),
            is_closing: false,
        }
    }

    fn run(mut self, duration: Duration) -> Result<Sample, Void> {
        let outcome = self.open().and_then(|()| self.load(duration));
        let outcome = outcome.and_then(|sample| self.close().map(|()| sample));
        match self.accounts().find_map(|account| account.fault.clone()) {
            Some(fault) => Err(Void::Miscounted(fault)),
            None => outcome.map_err(Void::Unfinished),
        }
    }

    fn open(&mut self) -> Result<(), String> {
        let (&Workload { producers, consumers, .. }, pass) = (self.workload, self.number);
        let roles = (0..producers).map(|at| Role::Producer(Producer::new(pass, at as u8)));
        for role in
            roles.chain((0..consumers).map(|_| Role::Consumer(Account::new(pass, producers))))
        {
            let socket = self.network.connect().map_err(|it| format!("cannot connect: {it}"))?;
            let (mut decoder, mut outbox) =
                (Decoder::default(), Outbox::new(self.target.version()));
            decoder.set_version(self.target.version());
            self.target.write_connect(std::iter::empty(), &mut outbox.bytes);
            self.connections.push(Connection {
                socket,
                decoder,
                outbox,
                is_greeted: false,
                has_read: false,
                role,
            });
        }
        self.wait_for("CONNECTED", |it| it.is_greeted)?;

        let mut headers = self.destination.clone();
        let mode = if self.acknowledges { "client-individual" } else { "auto" };
        headers.push(("ack", mode.to_owned()));
        let prefetch = self.target.prefetch_header().filter(|_| self.acknowledges);
        headers.extend(prefetch.map(|name| (name, PREFETCH.to_string())));
        self.connections[producers..].iter_mut().for_each(|it| it.outbox.subscribe(&headers));
        self.wait_for("the receipt of a SUBSCRIBE", |it| it.outbox.is_answered())
    }

    fn load(&mut self, duration: Duration) -> Result<Sample, String> {
        let mut headers = self.destination.clone();
        headers.extend(self.target.persistence_headers().filter(|_| self.workload.is_persistent()));
        let (start, busy, mut sent) = (self.network.now(), thread_time(), 0_u64);
        let mut elapsed = Duration::ZERO;
        while !(self.accounts().all(Account::is_complete)
            && self.connections.iter().all(|it| it.outbox.is_answered()))
        {
            let passed = self.accounts().map(|account| account.passed).min().unwrap_or(0);
            let lag = sent.saturating_sub(passed);
            if elapsed > duration.saturating_add(PATIENCE) {
                return Err(format!(
                    "it did not finish, with {lag} of {sent} messages undelivered"
                ));
            }
            // In parts, so that the broker works on one while the next is written.
            let lag_max = self.workload.lag_max;
            let room = lag_max.saturating_sub(lag).min(lag_max / 4) as usize;
            let before = sent;
            for Connection { outbox, role, .. } in &mut self.connections {
                if let Role::Producer(producer) = role {
                    let load = (self.workload, &headers, &mut self.bodies);
                    sent += producer.produce(outbox, load, room, elapsed >= duration);
                }
            }
            let has_more = sent > before && !self.workload.is_persistent();
            self.exchange(if has_more { Duration::ZERO } else { POLL_MAX })?;
            elapsed = self.network.now() - start;
        }
        Ok(Sample {
            deliveries: sent * self.workload.consumers as u64,
            seconds: elapsed.as_secs_f64(),
            generator_seconds: (thread_time() - busy).as_secs_f64(),
        })
    }

    fn close(&mut self) -> Result<(), String> {
        self.is_closing = true;
        for connection in &mut self.connections {
            connection.outbox.frame("DISCONNECT", &Headers::new(), true).end();
        }
        self.wait_for("the receipt of a DISCONNECT", |it| it.outbox.is_answered())
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.connections.iter().filter_map(|connection| match &connection.role {
            Role::Consumer(account) => Some(account),
            Role::Producer(_) => None,
        })
    }

    fn wait_for(&mut self, what: &str, done: impl Fn(&Connection) -> bool) -> Result<(), String> {
        let deadline = self.network.now() + PATIENCE;
        while !self.connections.iter().all(&done) {
            if self.network.now() > deadline {
                return Err(format!("{what} did not come"));
            }
            self.exchange(POLL_MAX)?;
        }
        Ok(())
    }

    /// Writes what is queued, and reads what has come.
    fn exchange(&mut self, wait: Duration) -> Result<(), String> {
        for Connection { socket, outbox, has_read, .. } in &mut self.connections {
            // A broker that leaves Nagle's algorithm on holds its further receipts until TCP has
            // acknowledged the first, which takes 40 ms unless some byte is going that way.
            if std::mem::take(has_read) && outbox.bytes.is_empty() && !outbox.is_answered() {
                outbox.bytes.extend(HEART_BEAT);
            }
            if !outbox.bytes.is_empty() {
                self.network.write(*socket, &outbox.bytes);
                outbox.bytes.clear();
            }
        }
        self.network.poll(wait, &mut self.events);
        while !self.events.is_empty() {
            match self.events.remove(0) {
                SocketEvent::Data(socket, bytes) => self.read(socket, &bytes)?,
                SocketEvent::Closed(socket) if self.is_closing => {
                    self.connections.iter_mut().filter(|it| it.socket == socket).for_each(|it| {
                        it.outbox = Outbox::new(self.target.version());
                    });
                }
                SocketEvent::Closed(_) => return Err("it closed a connection".to_owned()),
            }
        }
        Ok(())
    }

    fn read(&mut self, socket: Socket, bytes: &[u8]) -> Result<(), String> {
        let Some(connection) = self.connections.iter_mut().find(|it| it.socket == socket) else {
            return Ok(());
        };
        connection.has_read = true;
        let Connection { decoder, outbox, is_greeted, role, .. } = connection;
        decoder.feed(bytes);
        while let Some(item) = decoder.decode().map_err(|it| format!("a frame is garbled: {it}"))? {
            let Item::Frame(frame) = item else { continue };
            match (frame.command(), &mut *role) {
                ("MESSAGE", Role::Consumer(account)) => {
                    account.enter(self.bodies.read(frame.body()));
                    if self.acknowledges && !self.is_closing {
                        outbox.acknowledge(&frame, account.is_complete());
                    }
                }
                ("RECEIPT", _) => outbox.take_receipt(&frame),
                ("CONNECTED", _) => *is_greeted = true,
                ("ERROR", _) => return Err(format!("ERROR: {}", self.target.complaint(&frame))),
                _ => return Err("it sent a frame that nothing called for".to_owned()),
            }
        }
        Ok(())
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
