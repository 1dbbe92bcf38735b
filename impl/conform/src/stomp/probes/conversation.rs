//! Sends frames exactly as written, and records every frame in both directions.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use refmq_terms::{
    ConnectionId, Destination,
    history::Event,
    wire::{Frame, Wire},
};
use refmq_wire::stomp::{self, Decoder, HeartBeat, Item};

use crate::{
    Run,
    history::Recorder,
    runner::{HOPE, PATIENCE},
    stomp::{Network, Socket, SocketEvent, StompTarget},
};

const CONNECT_ATTEMPTS: u32 = 3;
/// A conversation takes some hundreds of events. Past this many, the broker is flooding it.
const EVENTS_MAX: usize = 10_000;

/// The conversation cannot go on, for this reason.
pub struct Stalled(String);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Accepted,
    /// By an ERROR, or by closing the connection.
    Refused,
}

pub struct Conversation<'a> {
    target: &'a StompTarget,
    space: &'a str,
    network: Box<dyn Network + 'a>,
    recorder: Recorder,
    connections: BTreeMap<ConnectionId, Connection>,
    frames_sent: u64,
}

#[derive(Default)]
struct Connection {
    decoder: Decoder,
    connected: Option<Frame>,
    awaited: BTreeSet<String>,
    messages: VecDeque<Frame>,
    heart_beats: u32,
    /// The gist of its first ERROR.
    error: Option<String>,
    closed: bool,
}

pub fn frame(connection: ConnectionId, command: &str, headers: &[&str]) -> Frame {
    let headers = headers.iter().map(|&header| header.to_owned()).collect();
    Frame { connection, command: command.to_owned(), headers, ..Frame::default() }
}

fn socket(connection: ConnectionId) -> Socket {
    Socket(connection.0 as usize)
}

impl<'a> Conversation<'a> {
    pub fn new(target: &'a StompTarget, space: &'a str, seed: u64) -> Self {
        let (network, recorder) = (target.dialer.network(seed), Recorder::default());
        Self { target, space, network, recorder, connections: BTreeMap::new(), frames_sent: 0 }
    }

    pub fn finish(mut self, outcome: Result<(), Stalled>) -> Run {
        let flood = || Stalled("the broker sent a flood of frames".to_owned());
        let outcome = if self.is_flooded() { Err(flood()) } else { outcome };
        let gave_up = outcome.is_err();
        if let Err(Stalled(reason)) = outcome {
            self.recorder.record(self.network.now(), Event::GaveUp(reason));
        }
        Run { events: self.recorder.events, gave_up, ..Run::default() }
    }

    fn is_flooded(&self) -> bool {
        self.recorder.events.len() > EVENTS_MAX
    }

    fn record(&mut self, wire: Wire) {
        self.recorder.record(self.network.now(), Event::Wire(Box::new(wire)));
    }

    /// Opens a connection with this command and these versions.
    pub fn greet(
        &mut self,
        command: &str,
        versions: &str,
        headers: &[&str],
    ) -> Result<(ConnectionId, Answer), Stalled> {
        let opened = self.network.connect();
        let opened = opened.map_err(|error| Stalled(format!("cannot connect: {error}")))?;
        let id = ConnectionId(opened.0 as u64);
        self.connections.insert(id, Connection::default());
        let mut greeting = frame(id, command, headers);
        greeting.headers.push(format!("accept-version:{versions}"));
        // The login goes on the wire, and not in the history.
        self.record(Wire::Sent(greeting.clone()));
        greeting
            .headers
            .extend(self.target.identity().map(|(name, value)| format!("{name}:{value}")));
        self.write(&greeting);
        Ok((id, self.await_answer(id)?))
    }

    pub fn connect(&mut self, headers: &[&str]) -> Result<ConnectionId, Stalled> {
        for _ in 0..CONNECT_ATTEMPTS {
            match self.greet("CONNECT", "1.2", headers)? {
                (id, Answer::Accepted) => return Ok(id),
                (id, Answer::Refused) => self.leave(id),
            }
        }
        Err(Stalled("the broker refused a connection".to_owned()))
    }

    /// A new connection, subscribed to its own queue.
    pub fn consumer(&mut self, ack: &str) -> Result<ConnectionId, Stalled> {
        let id = self.connect(&[])?;
        self.request(self.subscription(id, ack))?;
        Ok(id)
    }

    pub fn subscription(&self, id: ConnectionId, ack: &str) -> Frame {
        self.on_queue(frame(id, "SUBSCRIBE", &["id:only", &format!("ack:{ack}")]))
    }

    /// A SEND to the connection's own queue, with a body like no other.
    pub fn message(&self, id: ConnectionId) -> Frame {
        let body = format!("probe {}\n", self.frames_sent);
        Frame { body, ..self.on_queue(frame(id, "SEND", &[])) }
    }

    fn on_queue(&self, mut frame: Frame) -> Frame {
        let queue = Destination::queue(&format!("c{}", frame.connection));
        let headers = self.target.profile.destination(self.space, &queue).into_iter();
        let escape = |value: String| value.replace('\\', r"\\").replace(':', r"\c");
        frame.headers.extend(headers.map(|(name, value)| format!("{name}:{}", escape(value))));
        frame
    }

    /// Sends a frame, and returns the id of its receipt.
    pub fn send(&mut self, mut frame: Frame, with_receipt: bool) -> String {
        self.frames_sent += 1;
        let receipt = format!("r{}", self.frames_sent);
        let Some(connection) = self.connections.get_mut(&frame.connection).filter(|it| !it.closed)
        else {
            return receipt;
        };
        if with_receipt {
            connection.awaited.insert(receipt.clone());
            frame.headers.insert(0, format!("receipt:{receipt}"));
        }
        if frame.body.contains('\0') {
            frame.headers.push(format!("content-length:{}", frame.body.len()));
        }
        self.write(&frame);
        self.record(Wire::Sent(frame));
        receipt
    }

    fn write(&mut self, frame: &Frame) {
        let lines = [&frame.command].into_iter().chain(&frame.headers).map(String::as_str);
        let head =
            lines.chain(["", ""]).collect::<Vec<_>>().join(if frame.crlf { "\r\n" } else { "\n" });
        self.network.write(socket(frame.connection), format!("{head}{}\0", frame.body).as_bytes());
    }

    pub fn request(&mut self, frame: Frame) -> Result<Answer, Stalled> {
        let id = frame.connection;
        self.send(frame, true);
        self.await_answer(id)
    }

    /// Sends a message and, if it is accepted, waits for it to come back.
    pub fn round_trip(&mut self, send: Frame) -> Result<Answer, Stalled> {
        let id = send.connection;
        let answer = self.request(send)?;
        self.next_message(id);
        Ok(answer)
    }

    pub fn next_message(&mut self, id: ConnectionId) -> Option<Frame> {
        self.wait(HOPE, |talk| talk.is_refused(id) || talk.holds(id, |it| !it.messages.is_empty()));
        self.connections.get_mut(&id)?.messages.pop_front()
    }

    pub fn disconnect(&mut self, id: ConnectionId) {
        if self.is_answered(id) {
            self.send(frame(id, "DISCONNECT", &[]), true);
            self.wait(HOPE, |talk| talk.is_answered(id));
        }
        self.leave(id);
    }

    pub fn leave(&mut self, id: ConnectionId) {
        if self.connections.remove(&id).is_some_and(|connection| !connection.closed) {
            self.network.close(socket(id));
            self.record(Wire::Left(id));
        }
    }

    fn holds(&self, id: ConnectionId, test: impl Fn(&Connection) -> bool) -> bool {
        self.connections.get(&id).is_some_and(test)
    }

    pub fn is_closed(&self, id: ConnectionId) -> bool {
        self.holds(id, |it| it.closed)
    }

    fn is_refused(&self, id: ConnectionId) -> bool {
        self.holds(id, |it| it.closed || it.error.is_some())
    }

    pub fn is_answered(&self, id: ConnectionId) -> bool {
        self.is_refused(id) || self.holds(id, |it| it.connected.is_some() && it.awaited.is_empty())
    }

    pub fn error(&self, id: ConnectionId) -> Option<String> {
        self.connections.get(&id)?.error.clone()
    }

    pub fn has_receipt(&self, id: ConnectionId, receipt: &str) -> bool {
        self.holds(id, |it| !it.awaited.contains(receipt))
    }

    pub fn heart_beats(&self, id: ConnectionId) -> u32 {
        self.connections.get(&id).map_or(0, |connection| connection.heart_beats)
    }

    pub fn offered_heart_beat_ms(&self, id: ConnectionId) -> Option<u64> {
        let header = self.connections.get(&id)?.connected.as_ref()?.header("heart-beat")?;
        header.parse().ok().map(|HeartBeat { send_ms, .. }| send_ms)
    }

    fn await_answer(&mut self, id: ConnectionId) -> Result<Answer, Stalled> {
        if !self.wait(PATIENCE, |talk| talk.is_answered(id)) {
            return Err(Stalled("gave up waiting for the answer to a frame".to_owned()));
        }
        let accepted = self.holds(id, |it| it.connected.is_some() && it.awaited.is_empty());
        Ok(if accepted { Answer::Accepted } else { Answer::Refused })
    }

    /// Reads until `done` or for this long. Returns whether it is done.
    pub fn wait(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> bool {
        let deadline = self.network.now() + limit;
        let mut events = Vec::new();
        while !done(self) && self.network.now() < deadline && !self.is_flooded() {
            self.network.poll(deadline.saturating_sub(self.network.now()), &mut events);
            for event in events.drain(..) {
                self.read(event).into_iter().for_each(|wire| self.record(wire));
            }
        }
        done(self)
    }

    fn read(&mut self, event: SocketEvent) -> Vec<Wire> {
        let (SocketEvent::Data(from, _) | SocketEvent::Closed(from)) = event;
        let id = ConnectionId(from.0 as u64);
        let Some(connection) = self.connections.get_mut(&id).filter(|it| !it.closed) else {
            return Vec::new();
        };
        let SocketEvent::Data(_, bytes) = event else {
            connection.closed = true;
            return vec![Wire::Closed(id)];
        };
        connection.decoder.feed(&bytes);
        let mut heard = Vec::new();
        loop {
            match connection.decoder.decode() {
                Ok(None) => return heard,
                // Many brokers end each frame with a line feed, which is no beat.
                Ok(Some(Item::HeartBeat)) if !heard.is_empty() => {}
                Ok(Some(Item::HeartBeat)) => {
                    connection.heart_beats += 1;
                    heard.push(Wire::HeartBeat(id));
                }
                Ok(Some(Item::Frame(frame))) => {
                    let frame = transcribe(self.target, id, &frame);
                    match frame.command.as_str() {
                        "CONNECTED" => connection.connected = Some(frame.clone()),
                        "MESSAGE" => connection.messages.push_back(frame.clone()),
                        "RECEIPT" => connection
                            .awaited
                            .retain(|it| Some(&**it) != frame.header("receipt-id")),
                        _ => {
                            let gist = frame.header("message").unwrap_or_default();
                            connection.error.get_or_insert_with(|| gist.to_owned());
                        }
                    }
                    heard.push(Wire::Received(frame));
                }
                Err(error) => {
                    connection.closed = true;
                    heard.push(Wire::Garbled { connection: id, reason: error.to_string() });
                    return heard;
                }
            }
        }
    }
}

/// A frame for the history. Of one that may echo the login, only what the rules need is kept.
fn transcribe(target: &StompTarget, connection: ConnectionId, frame: &stomp::Frame) -> Frame {
    let routine = matches!(frame.command(), "MESSAGE" | "RECEIPT");
    let command = match frame.command() {
        known @ ("MESSAGE" | "RECEIPT" | "CONNECTED" | "ERROR") => known.to_owned(),
        unknown => target.endpoint.redact(unknown),
    };
    let needed = |name: &str| match routine {
        true => name != "passcode",
        false => ["version", "heart-beat", "receipt-id"].contains(&name),
    };
    let headers = frame.headers().filter(|header| needed(&header.name()));
    let mut headers: Vec<_> = headers.map(|header| header.line().to_owned()).collect();
    headers.extend((command == "ERROR").then(|| format!("message:{}", target.complaint(frame))));
    let body =
        if routine { String::from_utf8_lossy(frame.body()).into_owned() } else { String::new() };
    Frame { connection, command, headers, body, crlf: frame.crlf() }
}
