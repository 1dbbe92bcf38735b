//! A node with a fake clock, network and disk, and the script language that drives it.
//!
//! | Command | Meaning |
//! |---|---|
//! | `C> FRAME` | Connection `C` sends. `\|` is a line feed and `^` a NUL. With no `^`, `\|\|^` is added |
//! | `open C [VERSION [HEADERS]]` | Connects, with no transcript |
//! | `eof C`, `lose C`, `wait MS`, `crash`, `fail`, `stop` | |
//! | `slow`, `sync` | The disk waits until it is told to sync |
//! | `each FRAME...` | Sends each of the frames, split at ` ; `, on a new connection |

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use refmq_core::Settings;
use refmq_server::{
    Limits,
    node::{Node, Notice, Spool},
};
use refmq_store::{Opened, Options, SimDisk, SteppedJournal, Store};
use refmq_terms::{
    ConnectionId,
    stored::{Batch, Sequence, StoreEvent},
};

/// A journal that the test steps while the node owns it.
struct Shared(Arc<Mutex<SteppedJournal>>);

impl Store for Shared {
    fn append(&mut self, batch: Batch) {
        self.0.lock().unwrap().append(batch);
    }

    fn load(&mut self, message: Sequence) {
        self.0.lock().unwrap().load(message);
    }

    fn flush(&mut self) {
        self.0.lock().unwrap().flush();
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        self.0.lock().unwrap().poll()
    }

    fn close(self: Box<Self>) -> std::io::Result<()> {
        Ok(())
    }
}

pub struct Harness {
    pub node: Node,
    disk: SimDisk,
    pub temp: SimDisk,
    journal: Arc<Mutex<SteppedJournal>>,
    /// How message ids begin, which transcripts show as `ID-`.
    id_prefix: String,
    now: Duration,
    is_slow: bool,
    names: BTreeMap<String, ConnectionId>,
    /// The connections that do not read.
    pub deaf: Vec<ConnectionId>,
    heard: Vec<String>,
}

impl Harness {
    pub fn new(limits: Limits) -> Self {
        Self::configured(limits, Settings::default())
    }

    pub fn configured(limits: Limits, settings: Settings) -> Self {
        Self::on(SimDisk::new(1), limits, settings)
    }

    fn on(disk: SimDisk, limits: Limits, settings: Settings) -> Self {
        // Short segments roll often, but a large store must not have thousands.
        let store_bytes = settings.config.usage.store_bytes.filter(|&bytes| bytes <= 1 << 30);
        let segment_bytes = store_bytes.map_or(1 << 16, |bytes| (bytes / 64) as u32);
        let options = Options { segment_bytes, ..Options::default() };
        let Opened { store, recovered, .. } = SteppedJournal::open(disk.clone(), options).unwrap();
        let id_prefix = format!("refmq-{:012x}-", recovered.store.0 % (1 << 48));
        let journal = Arc::new(Mutex::new(store));
        let (store, temp) = (Box::new(Shared(journal.clone())), SimDisk::new(2));
        let spool = Spool::open(temp.clone()).unwrap();
        let node = Node::configured(store, Some(spool), recovered, limits, settings).unwrap();
        let (now, is_slow, names, deaf, heard) = Default::default();
        Self { node, disk, temp, journal, id_prefix, now, is_slow, names, deaf, heard }
    }

    pub fn id(&mut self, name: &str) -> ConnectionId {
        *self.names.entry(name.into()).or_insert_with(|| self.node.accept(self.now))
    }

    /// Runs one command, and returns what the clients heard.
    pub fn run(&mut self, line: &str) -> Vec<String> {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        match command {
            "open" => {
                let mut words = rest.split(' ');
                let (name, version) = (words.next().unwrap(), words.next().unwrap_or("1.2"));
                let headers: String = words.map(|header| format!("|{header}")).collect();
                self.names.remove(name);
                let heard = self.run(&format!("{name}> CONNECT|accept-version:{version}{headers}"));
                assert!(heard[0].contains("CONNECTED"), "{heard:?}");
            }
            "each" => return rest.split(" ; ").flat_map(|frame| self.run_alone(frame)).collect(),
            "eof" => {
                let id = self.id(rest);
                self.node.receive_end(id, self.now);
            }
            "lose" => {
                let id = self.id(rest);
                self.node.lost(id, self.now);
            }
            "wait" => self.wait(Duration::from_millis(rest.parse().unwrap())),
            "crash" => {
                self.disk.crash(1);
                *self = Self::on(self.disk.clone(), Limits::default(), Settings::default());
            }
            "fail" => self.disk.fail_next_sync(),
            "stop" => self.node.shut_down(self.now),
            "slow" | "sync" => self.is_slow = command == "slow",
            _ => self.send(command.strip_suffix('>').expect(line), rest),
        }
        self.settle();
        std::mem::take(&mut self.heard)
    }

    fn run_alone(&mut self, frame: &str) -> Vec<String> {
        self.run("open x");
        let mut heard = self.run(&format!("x> {frame}"));
        assert_eq!(heard.pop().as_deref(), Some("x finished"), "{frame}");
        self.run("lose x");
        heard
    }

    fn send(&mut self, name: &str, frame: &str) {
        let end = if frame.contains('^') || frame.ends_with('|') { "" } else { "||^" };
        let text = format!("{frame}{end}").replace("ID-", &self.id_prefix);
        let id = self.id(name);
        self.node.receive(id, text.replace('|', "\n").replace('^', "\0").as_bytes(), self.now);
    }

    fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        while let Some(deadline) = self.node.next_deadline().filter(|&at| at <= until) {
            self.now = self.now.max(deadline);
            self.settle();
        }
        self.now = until;
    }

    /// Runs the node and the disk until neither has work.
    fn settle(&mut self) {
        loop {
            if let Err(halt) = self.node.turn(self.now) {
                return self
                    .heard
                    .push(format!("halt: {}", halt.to_string().split(": ").next().unwrap()));
            }
            match self.node.poll_notice() {
                Some(Notice::Write(id)) if !self.deaf.contains(&id) => self.read(id),
                Some(Notice::Finish(id)) => self.hear(id, "finished"),
                Some(Notice::Close(id)) => self.hear(id, "closed"),
                Some(_) => {}
                None if !self.is_slow && self.journal.lock().unwrap().step() => {}
                None => return,
            }
        }
    }

    /// Takes all of a connection's output.
    pub fn read(&mut self, id: ConnectionId) {
        while let output @ [_, ..] = self.node.output(id) {
            let (text, bytes) = (String::from_utf8_lossy(output).into_owned(), output.len());
            for frame in text.split_inclusive('\0') {
                // An ERROR's body repeats its message.
                let frame = frame.split("\ncontent-type:text/plain").next().unwrap();
                let frame =
                    frame.replace(&self.id_prefix, "ID-").replace(env!("CARGO_PKG_VERSION"), "V");
                self.hear(id, &format!("<- {}", frame.replace('\n', "|").replace('\0', "^")));
            }
            self.node.written(id, bytes, self.now);
        }
    }

    fn hear(&mut self, id: ConnectionId, what: &str) {
        let name = self.names.iter().find(|(_, known)| **known == id).map_or("?", |(name, _)| name);
        self.heard.push(format!("{name} {what}"));
    }
}

pub fn transcript(script: &str) -> String {
    let (mut harness, mut lines) = (Harness::new(Limits::default()), Vec::new());
    for line in script.lines() {
        lines.push(line.to_owned());
        if line.starts_with("==") {
            harness = Harness::new(Limits::default());
        } else if !line.is_empty() {
            lines.extend(harness.run(line).iter().map(|heard| format!("    {heard}")));
        }
    }
    lines.join("\n")
}
