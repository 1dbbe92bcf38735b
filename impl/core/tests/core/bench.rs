//! The script language: one command a line, and under it in the transcript the core's effects.
//!
//! | Command | Meaning |
//! |---|---|
//! | `limit ...`, `set ...` | Restarts with other [`settings`] |
//! | `connect C [id=X] [strict] [window=N] [user=U] [password=P]` | Connects, and opens session 0 |
//! | `C: REQUEST [session=N] [tx=N]` | See [`Bench::request`] |
//! | `written C BYTES`, `lose C`, `wait MS`, `crash`, `fail`, `depose`, `usage` | |
//! | `slow`, `fast` | Whether the store waits for `sync [COUNT]` and `load [COUNT]` |
//!
//! A message is named by its body. It takes 1000 bytes of memory, or as many as `size=` says.
//! `m#1` is a redelivery. Only a request that ends in `?` asks for an answer. A selector
//! ends its line, after `where`.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use refmq_core::*;
use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, OpId, SessionId, TxId,
    stored::{Record, Sequence, StoreEvent},
};

use crate::{settings, store::Store};

pub fn transcript(script: &str) -> String {
    let (mut bench, mut transcript) = (Bench::new(), String::new());
    for line in script.lines() {
        writeln!(transcript, "{line}").unwrap();
        if line.starts_with("==") {
            bench = Bench::new();
        } else if !line.is_empty() && !line.starts_with('#') {
            bench.run(line).iter().for_each(|effect| writeln!(transcript, "    {effect}").unwrap());
        }
    }
    transcript
}

pub struct Words<'a>(pub Vec<&'a str>);

impl Words<'_> {
    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.text(key).map(|text| text.parse().unwrap())
    }
}

pub struct Bench {
    pub core: Core,
    pub store: Store,
    settings: Settings,
    now: Duration,
    is_slow: bool,
    /// The names of connections and consumers, by their ids.
    names: Vec<String>,
    /// The latest message of each name that was written or delivered.
    sequences: BTreeMap<String, Sequence>,
    labels: BTreeMap<Sequence, String>,
    effects: Vec<String>,
}

impl Bench {
    pub fn new() -> Self {
        let (mut store, settings) = (Store::default(), Settings::default());
        let core = Core::new(store.reopen(), settings.clone()).unwrap();
        let (now, is_slow, names, sequences, labels, effects) = Default::default();
        Self { core, store, settings, now, is_slow, names, sequences, labels, effects }
    }

    pub fn run(&mut self, line: &str) -> Vec<String> {
        let words = Words(line.trim_end_matches('?').split_whitespace().collect());
        let op = line.ends_with('?').then_some(OpId(0));
        let count = |rest: &[&str]| rest.first().map_or(usize::MAX, |text| text.parse().unwrap());
        match words.0[..] {
            ["limit", name, value] => {
                settings::limit(&mut self.settings, name, value.parse().unwrap());
                self.restart();
            }
            ["set", ..] => {
                settings::set(&mut self.settings, &words);
                self.restart();
            }
            ["usage"] => self.effects.push(format!("{:?}", self.core.usage())),
            ["connect", name, ..] => self.connect(name, op, &words),
            ["written", name, bytes] => {
                let connection = ConnectionId(self.id(name));
                self.tell(Input::Written { connection, unwritten_bytes: bytes.parse().unwrap() });
            }
            ["lose", name] => {
                let connection = ConnectionId(self.id(name));
                self.tell(Input::Lost(connection));
            }
            ["wait", ms] => self.wait(Duration::from_millis(ms.parse().unwrap())),
            ["crash"] => self.restart(),
            ["fail"] => self.tell(Input::Store(StoreEvent::Failed("no disk".into()))),
            ["depose"] => self.tell(Input::Store(StoreEvent::Deposed)),
            ["garble"] => {
                let (message, payload) = (self.store.loads[0], vec![2].into());
                self.tell(Input::Store(StoreEvent::Loaded { message, payload }));
            }
            ["slow" | "fast"] => self.is_slow = words.has("slow"),
            ["sync", ref rest @ ..] => self.step_store(count(rest), Store::sync),
            ["load", ref rest @ ..] => self.step_store(count(rest), Store::load),
            ["holder", name, label] => {
                let connection = ConnectionId(self.id(name));
                let holder = self.core.holder(connection, SessionId(0), self.sequences[label]);
                self.effects.push(holder.map_or("none", |id| self.name(id.0)).into());
            }
            [name, ..] => {
                let connection = ConnectionId(self.id(name.strip_suffix(':').expect(line)));
                let request = self.request(&words);
                self.tell(Input::Request { connection, op, request });
            }
            [] => {}
        }
        self.take_effects();
        while !self.is_slow
            && let Some(event) = self.store.sync().or_else(|| self.store.load())
        {
            self.tell(Input::Store(event));
        }
        std::mem::take(&mut self.effects)
    }

    fn request(&mut self, words: &Words<'_>) -> Request {
        let session = SessionId(words.number("session").unwrap_or(0));
        let tx = words.number("tx").map(TxId);
        let transaction = tx.unwrap_or_default();
        let seen = if words.has("unknown") { Seen::Unknown } else { Seen::AsReported };
        let verdict = match words.0[1] {
            "nack" => Verdict::Reject,
            "expire" => Verdict::Expire,
            _ => Verdict::Consume,
        };
        let selector = words.0.split(|&word| word == "where").nth(1).map(|words| words.join(" "));
        let ack = |cover| Request::Ack(Ack { session, cover, verdict, transaction: tx });
        match words.0[1..] {
            ["open", ..] => Request::OpenSession(session),
            ["close-session", ..] => Request::CloseSession(session),
            ["disconnect", ..] => Request::Disconnect(seen),
            ["subscribe", name, from, mode, ..] => Request::Subscribe(Subscribe {
                session,
                consumer: self.consumer(name),
                from: address(from).into(),
                mode: parse_mode(mode),
                durable: words.text("durable").map(Into::into),
                prefetch: words.number("prefetch").map(|count| count as u32),
                selector: selector.map(|text| text.parse().unwrap()),
                no_local: words.has("no-local"),
                exclusive: words.has("exclusive"),
                priority: words.number("rank").unwrap_or(0) as u8,
                browser: words.has("browser"),
            }),
            ["close", name, ..] => Request::CloseConsumer { consumer: self.consumer(name), seen },
            ["unsubscribe", name] => Request::Unsubscribe(name.into()),
            ["create", name] => Request::CreateTemporary(address(name).into()),
            ["delete", name] => Request::DeleteTemporary(address(name).into()),
            ["send", to, label, ..] => {
                Request::Send { session, transaction: tx, message: message(to, label, words) }
            }
            ["pull", name, ..] => Request::Pull {
                consumer: self.consumer(name),
                timeout: words.number("ms").map(Duration::from_millis),
            },
            ["receive", name, label] => {
                Request::Receive { consumer: self.consumer(name), message: self.sequence(label) }
            }
            ["ack" | "nack", "session", ..] => ack(Cover::Session),
            ["ack" | "nack" | "expire", name, first, "to", last, ..] => {
                let (first, last) = (self.sequence(first), self.sequence(last));
                ack(Cover::Range { consumer: self.consumer(name), first, last })
            }
            ["ack" | "nack", name, label, ..] => {
                ack(Cover::Message { consumer: self.consumer(name), message: self.sequence(label) })
            }
            ["recover", ..] => Request::Recover(session),
            ["begin", ..] => Request::Begin { session, transaction },
            ["commit", ..] => Request::Commit { session, transaction },
            ["rollback", ..] => Request::Rollback { session, transaction },
            _ => panic!("{:?} is no request", words.0),
        }
    }

    fn connect(&mut self, name: &str, op: Option<OpId>, words: &Words<'_>) {
        let connection = ConnectionId(self.id(name));
        let options = ConnectOptions {
            client_id: words.text("id").map(Into::into),
            credentials: Credentials {
                user: words.text("user").map(Into::into),
                password: words.text("password").map(Into::into),
            },
            on_refusal: if words.has("strict") { OnRefusal::Close } else { OnRefusal::Continue },
            output_window_bytes: words.number("window").map(|bytes| bytes as usize),
        };
        self.tell(Input::Connect { connection, op, options });
        let request = Request::OpenSession(SessionId(0));
        self.tell(Input::Request { connection, op: None, request });
    }

    fn restart(&mut self) {
        self.core = Core::new(self.store.reopen(), self.settings.clone()).unwrap();
    }

    /// Passes time, with a tick at each deadline and at no other moment.
    fn wait(&mut self, time: Duration) {
        let until = self.now + time;
        while let Some(deadline) = self.core.next_deadline().filter(|&at| at <= until) {
            self.now = self.now.max(deadline);
            self.tell(Input::Tick);
            assert!(self.core.next_deadline().is_none_or(|next| next > self.now));
        }
        self.now = until;
    }

    fn step_store(&mut self, count: usize, step: fn(&mut Store) -> Option<StoreEvent>) {
        for _ in 0..count {
            let Some(event) = step(&mut self.store) else { break };
            self.tell(Input::Store(event));
        }
    }

    fn id(&mut self, name: &str) -> u64 {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.names.len() - 1
        }) as u64
    }

    fn consumer(&mut self, name: &str) -> ConsumerId {
        ConsumerId(self.id(name))
    }

    fn sequence(&self, label: &str) -> Sequence {
        self.sequences.get(label).copied().unwrap_or_default()
    }

    fn name(&self, id: u64) -> &str {
        &self.names[id as usize]
    }

    fn tell(&mut self, input: Input) {
        self.core.handle(input, self.now);
        self.take_effects();
    }

    fn take_effects(&mut self) {
        while let Some(effect) = self.core.poll_effect() {
            let text = match effect {
                Effect::Client(id, event) => {
                    let text = self.describe_event(event);
                    format!("{} <- {text}", self.name(id.0))
                }
                Effect::Pause(id) => format!("pause {}", self.name(id.0)),
                Effect::Resume(id) => format!("resume {}", self.name(id.0)),
                Effect::Write(batch) => {
                    let records: Vec<_> = batch.records.iter().map(|r| self.describe(r)).collect();
                    let text = format!("write {}: {}", batch.id, records.join(", "));
                    self.store.unsynced.push_back(batch);
                    text
                }
                Effect::Load(message) => {
                    self.store.request(message);
                    format!("load {}", self.labels[&message])
                }
                Effect::Spill(spill) => {
                    let text = match &spill {
                        Spill::Write(message, payload) => format!(
                            "spill {}",
                            self.learn(*message, &Message::decode(payload.clone()).unwrap())
                        ),
                        Spill::Load(message) => format!("reload {}", self.labels[message]),
                        Spill::Free(message) => format!("free {}", self.labels[message]),
                    };
                    self.store.spill(spill);
                    text
                }
                Effect::Warn(warning) => format!("warn: {warning}"),
                Effect::Halt(halt) => format!("halt: {halt}"),
            };
            self.effects.push(text);
        }
    }

    fn learn(&mut self, sequence: Sequence, message: &Message) -> String {
        let label = String::from_utf8_lossy(message.body().trim_ascii()).into_owned();
        let earlier = self.labels.insert(sequence, label.clone());
        assert!(earlier.is_none_or(|earlier| earlier == label), "two messages share a sequence");
        self.sequences.insert(label.clone(), sequence);
        label
    }

    fn describe_event(&mut self, event: Event) -> String {
        match event {
            Event::Done(_) => "done".into(),
            Event::Refused(_, refusal) => format!("refused: {refusal}"),
            Event::Deliver(Delivery {
                consumer,
                sequence,
                redeliveries,
                first_of_group,
                message,
            }) => {
                let label = self.learn(sequence, &message);
                let mut text = format!("{} gets {label}", self.name(consumer.0));
                if redeliveries > 0 {
                    write!(text, "#{redeliveries}").unwrap();
                }
                if first_of_group {
                    text.push_str(" first");
                }
                let (head, fields, _) = message.parts();
                if head.expires_ms > 0 {
                    write!(text, " expires={}", head.expires_ms).unwrap();
                }
                fields.for_each(|field| write!(text, " {field:?}").unwrap());
                text
            }
            Event::Recall(consumer) => format!("recall {}", self.name(consumer.0)),
            Event::NoMessage(consumer) => format!("nothing for {}", self.name(consumer.0)),
            Event::Browsed(consumer) => format!("{} has seen all", self.name(consumer.0)),
            Event::Closed(None) => "closed".into(),
            Event::Closed(Some(reason)) => format!("closed: {reason}"),
        }
    }

    fn describe(&mut self, record: &Record) -> String {
        match record {
            Record::Declare { backlog, .. } => format!("declare {backlog}"),
            Record::Drop { backlog } => format!("drop {backlog}"),
            Record::Add { message, backlogs, payload } => {
                let label = self.learn(*message, &Message::decode(payload.clone()).unwrap());
                let backlogs: Vec<_> = backlogs.iter().map(ToString::to_string).collect();
                format!("add {label}@{}", backlogs.join("+"))
            }
            Record::Mark { backlog, message } => format!("mark {}@{backlog}", self.labels[message]),
            Record::Remove { backlog, message } => {
                format!("remove {}@{backlog}", self.labels[message])
            }
        }
    }
}

fn parse_mode(name: &str) -> AckMode {
    use AckMode::*;
    let modes = [Auto, DupsOk, Client, Individual, Transacted, Cumulative, Presettled];
    modes.into_iter().find(|mode| format!("{mode:?}").eq_ignore_ascii_case(name)).expect(name)
}

fn address(text: &str) -> Address<'_> {
    Address::parse(text).expect(text)
}

fn message(to: &str, label: &str, words: &Words<'_>) -> Message {
    const OVERHEAD_BYTES: usize = 128;
    let priority = words.number("priority").unwrap_or(4) as u8;
    let expires_ms = words.number("expires").unwrap_or(0);
    let head =
        Head { persistent: !words.has("volatile"), expires_ms, priority, ..Head::new(address(to)) };
    let build = |body: &str| {
        let mut builder = MessageBuilder::default();
        if let Some(name) = words.text("type") {
            builder.field(Field::Type(name));
        }
        if let Some(name) = words.text("group") {
            builder.field(Field::Group(name, -i32::from(words.has("last"))));
        }
        if let Some(number) = words.number("n") {
            builder.field(Field::Property("n", Value::Int(number as i32)));
        }
        if let Some(text) = words.text("s") {
            builder.field(Field::Property("n", Value::Text(text)));
        }
        builder.build(&head, body.as_bytes())
    };
    let size_bytes = words.number("size").unwrap_or(1000) as usize;
    let width = size_bytes - OVERHEAD_BYTES - build("").payload().len();
    build(&format!("{label:width$}"))
}
