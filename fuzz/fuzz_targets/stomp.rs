//! Any bytes give the same frames, and the same answers from the broker, however they are split.
//! All that the broker writes is well-formed STOMP.

#![no_main]

use std::time::Duration;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use refmq_server::{
    Limits,
    node::{Node, Notice},
};
use refmq_store::MemoryStore;
use refmq_terms::{ConnectionId, stored::Recovered};
use refmq_wire::stomp::{self, Decoder, Item, Version};

const ROUNDS_MAX: usize = 64;
/// So small that short inputs reach them.
const FRAME_LIMITS: stomp::Limits =
    stomp::Limits { frame_size_max_bytes: 400, header_count_max: 12, header_size_max_bytes: 80 };

/// The starts of frames that a broker takes, since random bytes would stop at CONNECT.
const STARTS: &[&str] = &[
    "CONNECT\naccept-version:1.2\n",
    "STOMP\naccept-version:1.1\nclient-id:a\n",
    "CONNECT\n",
    "SEND\ndestination:/queue/a\n",
    "SEND\ndestination:/topic/a\npersistent:true\n",
    "SEND\n",
    "SUBSCRIBE\nid:1\ndestination:/queue/a\n",
    "SUBSCRIBE\nid:2\ndestination:/topic/a\n",
    "SUBSCRIBE\n",
    "UNSUBSCRIBE\n",
    "ACK\n",
    "NACK\n",
    "BEGIN\ntransaction:1\n",
    "COMMIT\ntransaction:1\n",
    "ABORT\ntransaction:1\n",
    "DISCONNECT\n",
];

/// Headers that mean something. One that ends in its colon or a dash is followed by a digit.
const HEADERS: &[&str] = &[
    "receipt:",
    "id:",
    "id:1-",
    "id:2-",
    "message-id:refmq-000000000000-",
    "subscription:",
    "transaction:",
    "content-length:",
    "priority:",
    "expires:",
    "client-id:",
    "activemq.prefetchSize:",
    "activemq.subscriptionName:",
    "ack:client",
    "ack:client-individual",
    "persistent:true",
    "heart-beat:100,100",
    "destination:a",
    "destination:/queue/ActiveMQ.DLQ",
    "reply-to:/topic/a\\cb",
];

#[derive(Arbitrary, Debug)]
enum Header<'a> {
    Known(u8, u8),
    Raw(&'a str),
}

#[derive(Arbitrary, Debug)]
enum Piece<'a> {
    Frame { start: u8, headers: Vec<Header<'a>>, body: Option<&'a [u8]> },
    Raw(&'a [u8]),
}

#[derive(Arbitrary, Debug)]
enum Act<'a> {
    Write { pieces: Vec<Piece<'a>>, split_bytes: u8 },
    Finish,
    Reconnect,
    Wait { twentieths: u8 },
}

fn pick(digit: u8, choices: &[&'static str]) -> &'static str {
    choices[usize::from(digit) % choices.len()]
}

impl Piece<'_> {
    fn bytes(&self) -> Vec<u8> {
        let (start, headers, body) = match self {
            Self::Raw(bytes) => return bytes.to_vec(),
            Self::Frame { start, headers, body } => (pick(*start, STARTS), headers, body),
        };
        let line = |header: &Header| match *header {
            Header::Raw(text) => format!("{text}\n"),
            Header::Known(which, digit) => match pick(which, HEADERS) {
                text if text.ends_with([':', '-']) => format!("{text}{}\n", digit % 4),
                text => format!("{text}\n"),
            },
        };
        let headers: String = headers.iter().map(line).collect();
        [start.as_bytes(), headers.as_bytes(), b"\n", body.unwrap_or_default(), b"\0"].concat()
    }
}

/// What a decoder makes of a stream, up to its first error.
fn decode<'a>(chunks: impl Iterator<Item = &'a [u8]>, version: Version) -> Vec<String> {
    let (mut decoder, mut items) = (Decoder::new(FRAME_LIMITS), Vec::new());
    decoder.set_version(version);
    for chunk in chunks {
        decoder.feed(chunk);
        while let Some(item) = decoder.decode().transpose() {
            items.push(match item {
                Ok(Item::HeartBeat) => "beat".to_owned(),
                Ok(Item::Frame(frame)) => {
                    let headers = frame.headers().map(|it| (it.name(), it.value()));
                    format!("{:?}", (frame.command(), headers.collect::<Vec<_>>(), frame.body()))
                }
                Err(error) => return [items, vec![error.to_string()]].concat(),
            });
        }
    }
    items
}

/// A broker with two clients.
struct Bench {
    node: Node,
    now: Duration,
    clients: [(ConnectionId, Decoder); 2],
}

impl Bench {
    fn new() -> Self {
        let store = Box::new(MemoryStore::open(|| {}).store);
        let limits = Limits { frames: FRAME_LIMITS, ..Limits::default() };
        let mut node = Node::new(store, Recovered::default(), limits).unwrap();
        let clients = [(); 2].map(|()| (node.accept(Duration::ZERO), Decoder::default()));
        Self { node, now: Duration::ZERO, clients }
    }

    /// Takes one act, and returns all that the broker does about it.
    fn play(&mut self, client: usize, act: &Act, chunks: &[&[u8]]) -> Vec<(Notice, Vec<u8>)> {
        let (id, mut until) = (self.clients[client].0, self.now);
        match act {
            Act::Write { .. } => chunks.iter().for_each(|it| self.node.receive(id, it, self.now)),
            Act::Finish => self.node.receive_end(id, self.now),
            Act::Reconnect => {
                self.node.lost(id, self.now);
                self.clients[client] = (self.node.accept(self.now), Decoder::default());
            }
            Act::Wait { twentieths } => until += Duration::from_secs((*twentieths).into()) / 20,
        }
        let mut done = Vec::new();
        loop {
            self.node.turn(self.now).unwrap();
            match self.node.poll_notice() {
                None if self.now == until => return done,
                None => self.now = self.node.next_deadline().map_or(until, |at| at.min(until)),
                Some(Notice::Read(_)) => {}
                Some(notice @ Notice::Write(id)) => done.push((notice, self.read(id))),
                Some(notice) => done.push((notice, Vec::new())),
            }
        }
    }

    fn read(&mut self, id: ConnectionId) -> Vec<u8> {
        let mut all = Vec::new();
        while let output @ [_, ..] = self.node.output(id) {
            all.extend_from_slice(output);
            self.node.written(id, output.len(), self.now);
        }
        for (_, decoder) in self.clients.iter_mut().filter(|(known, _)| *known == id) {
            decoder.feed(&all);
            while let Some(item) = decoder.decode().expect("the broker writes frames") {
                let Item::Frame(frame) = item else { continue };
                let command = frame.command();
                assert!(["CONNECTED", "MESSAGE", "RECEIPT", "ERROR"].contains(&command));
                if command == "CONNECTED" {
                    let version = frame.header("version").and_then(|it| Version::parse(&it));
                    decoder.set_version(version.unwrap_or(Version::V1_0));
                }
            }
            assert_eq!(decoder.buffered_bytes(), 0, "the broker writes whole frames");
        }
        all
    }
}

fuzz_target!(|rounds: Vec<(bool, Act<'_>)>| {
    let (mut whole, mut split) = (Bench::new(), Bench::new());
    for (client, act) in rounds.iter().take(ROUNDS_MAX) {
        let (bytes, size): (Vec<u8>, _) = match act {
            Act::Write { pieces, split_bytes } => {
                (pieces.iter().flat_map(Piece::bytes).collect(), usize::from(*split_bytes) + 1)
            }
            _ => (Vec::new(), 1),
        };
        for version in [Version::V1_0, Version::V1_1, Version::V1_2] {
            assert_eq!(decode([&*bytes].into_iter(), version), decode(bytes.chunks(size), version));
        }
        let (client, chunks) = (usize::from(*client), bytes.chunks(size).collect::<Vec<_>>());
        // A read of no bytes is the end of a stream, and no sign of life.
        let at_once: Vec<_> = bytes.chunks(usize::MAX).collect();
        assert_eq!(whole.play(client, act, &at_once), split.play(client, act, &chunks));
    }
});
