//! A frame that a fault can read and change, on its way in either direction.

use refmq_wire::stomp::{Decoder, FrameWriter, Item, Version};

/// Stands for the end of the client's stream.
pub const END: &str = "(end)";
/// Stands for a heart-beat from the broker.
pub const BEAT: &str = "(beat)";
/// A frame with this command goes nowhere.
const DROPPED: &str = "(dropped)";
pub const DURABLE_NAME: &str = "activemq.subscriptionName";

#[derive(Clone, Default)]
pub struct Frame {
    pub connection: usize,
    pub command: String,
    /// Each `name:value`, still escaped.
    pub headers: Vec<String>,
    pub body: Vec<u8>,
    pub crlf: bool,
}

impl Frame {
    pub fn new(connection: usize, command: &str) -> Self {
        Self { connection, command: command.to_owned(), ..Self::default() }
    }

    /// The whole frames in these bytes.
    pub fn parse(connection: usize, bytes: &[u8]) -> Vec<Self> {
        let read = |version| {
            let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
            decoder.set_version(version);
            decoder.feed(bytes);
            while let Some(item) = decoder.decode().ok()? {
                frames.push(match item {
                    Item::HeartBeat => Self::new(connection, BEAT),
                    Item::Frame(frame) => Self {
                        headers: frame.headers().map(|header| header.line().to_owned()).collect(),
                        body: frame.body().to_vec(),
                        crlf: frame.crlf(),
                        ..Self::new(connection, frame.command())
                    },
                });
            }
            Some(frames)
        };
        // STOMP 1.0 has no escapes, so none is undefined.
        read(Version::V1_2).or_else(|| read(Version::V1_0)).expect("both sides write whole frames")
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        match &*self.command {
            DROPPED => {}
            BEAT => out.push(b'\n'),
            command => {
                let frame = FrameWriter::new(out, Version::V1_2, command);
                self.headers.iter().fold(frame, |frame, line| frame.raw(&[line])).body(&self.body);
            }
        }
    }

    pub fn is(&self, command: &str) -> bool {
        self.command == command
    }

    pub fn is_from_broker(&self) -> bool {
        ["MESSAGE", "RECEIPT", "CONNECTED", "ERROR", BEAT].contains(&&*self.command)
    }

    /// The header's value, or nothing if there is no such header.
    pub fn get(&self, name: &str) -> &str {
        self.headers.iter().find_map(|line| value(line, name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    pub fn on_queue(&self, command: &str) -> bool {
        self.is(command) && self.get("destination").starts_with("/queue/")
    }

    pub fn on_topic(&self, command: &str) -> bool {
        self.is(command) && self.get("destination").starts_with("/topic/")
    }

    pub fn transacted(&self, command: &str) -> bool {
        self.is(command) && self.has("transaction")
    }

    pub fn plain(&self, command: &str) -> bool {
        self.is(command) && !self.has("transaction")
    }

    pub fn remove(&mut self, name: &str) {
        self.headers.retain(|line| value(line, name).is_none());
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.headers.push(format!("{name}:{value}"));
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.set(name, value);
        self
    }

    /// Rewrites the value of a header, if there is one.
    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&str) -> String) {
        if self.has(name) {
            self.set(name, &edit(self.get(name)));
        }
    }

    pub fn rewrite_headers(&mut self, rewrite: impl Fn(&str) -> String) {
        self.headers.iter_mut().for_each(|line| *line = rewrite(line));
    }

    /// The same request as the broker's own act: outside any transaction, and with no receipt.
    pub fn unasked(&self) -> Self {
        let mut copy = self.clone();
        copy.remove("receipt");
        copy.remove("transaction");
        copy
    }

    /// Makes the broker answer this request with an ERROR.
    pub fn refuse(&mut self) {
        "UNSUPPORTED".clone_into(&mut self.command);
    }

    /// Makes the broker confirm this request in its turn, and do nothing.
    pub fn ignore(&mut self) {
        "SEND".clone_into(&mut self.command);
        self.set("destination", "/topic/nobody-listens");
    }

    pub fn discard(&mut self) {
        DROPPED.clone_into(&mut self.command);
    }
}

fn value<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.strip_prefix(name)?.strip_prefix(':')
}
