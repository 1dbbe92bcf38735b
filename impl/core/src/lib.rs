//! The core of the refmq broker: inputs and the time go in, effects come out.
//!
//! It makes every delivery decision, on one thread, and touches no socket, file or clock. The same
//! inputs always give the same effects.
//!
//! # Driving it
//!
//! After [`Core::new`] and each [`Core::handle`], take the effects with [`Core::poll_effect`].
//! Give [`Effect::Write`] and [`Effect::Load`] to a store, [`Effect::Spill`] to temporary space,
//! and their answers back as [`Input::Store`], and send [`Input::Tick`] at [`Core::next_deadline`].
//! A crash is a new core, built from what the store recovers. The caller chooses all ids.
//!
//! A connection's requests take effect in order, and its [`Event`]s come in order. An event that
//! depends on a batch is held until that batch is durable, with all the connection's later ones.
//! [`Event::Done`] means that this request and the connection's earlier ones are on disk. There is
//! one exception: acks and other sessions' requests pass a send that waits for room, and so do their
//! answers if that send gets an answer of its own.
//!
//! # JMS calls
//!
//! A client keeps one buffer for each consumer: [`Event::Deliver`] appends to it, and
//! [`Event::Recall`] empties it. It makes no other decision, but to report a message that has
//! expired there with [`Verdict::Expire`]. Each call waits for its answer.
//!
//! | Call | Input |
//! |---|---|
//! | `createConnection`, `setClientID` | [`Input::Connect`] |
//! | `createSession` | [`Request::OpenSession`]; if transacted, then [`Request::Begin`] |
//! | `createConsumer`, `createDurableSubscriber` | [`Request::Subscribe`], with the session's mode |
//! | `send` | [`Request::Send`], naming the open transaction if there is one |
//! | `receive` | Hand over the buffer's first message, and report it with [`Request::Receive`]. In AUTO mode, wait for that answer before the session hands over another; other modes need none |
//! | `receive`, with prefetch 0 | [`Request::Pull`] first |
//! | `acknowledge` | [`Request::Ack`] with [`Cover::Session`], or in individual mode [`Cover::Message`] |
//! | `commit`, `rollback` | [`Request::Commit`] or [`Request::Rollback`], then [`Request::Begin`] |
//! | `recover` | [`Request::Recover`] |
//! | `MessageConsumer.close` | [`Request::CloseConsumer`] with [`Seen::AsReported`]; drop the buffer |
//! | `createBrowser` | [`Request::Subscribe`] with `browser`, until [`Event::Browsed`] |
//! | `createTemporaryQueue`, `delete` | [`Request::CreateTemporary`], [`Request::DeleteTemporary`] |
//! | `unsubscribe` | [`Request::Unsubscribe`] |
//! | `Session.close` | [`Request::CloseSession`] |
//! | `Connection.close` | [`Request::Disconnect`] with [`Seen::AsReported`] |
//! | The client closes its end | [`Input::HungUp`] |
//! | The connection breaks | [`Input::Lost`] |
//!
//! A transacted session sends a message, receives it, rolls back, and gets it again:
//!
//! ```
//! use std::time::Duration;
//!
//! use refmq_core::*;
//! use refmq_terms::{stored::*, *};
//!
//! /// Makes one input, over a store that syncs at once. Returns what the client hears.
//! fn run(core: &mut Core, input: Input) -> Vec<Event> {
//!     core.handle(input, Duration::ZERO);
//!     let mut events = Vec::new();
//!     while let Some(effect) = core.poll_effect() {
//!         match effect {
//!             Effect::Client(_, event) => events.push(event),
//!             Effect::Write(batch) => {
//!                 core.handle(Input::Store(StoreEvent::Durable(batch.id)), Duration::ZERO);
//!             }
//!             other => panic!("too little is sent for {other:?}"),
//!         }
//!     }
//!     events
//! }
//!
//! let (connection, session, consumer, transaction) = Default::default();
//! let queue = Destination::queue("orders");
//! let mut core = Core::new(Recovered::default(), Settings::default())?;
//! run(&mut core, Input::Connect { connection, op: None, options: ConnectOptions::default() });
//! let mut call = |request| run(&mut core, Input::Request { connection, op: None, request });
//!
//! call(Request::OpenSession(session));
//! call(Request::Begin { session, transaction });
//! call(Request::Subscribe(Subscribe::new(session, consumer, queue.clone(), AckMode::Transacted)));
//!
//! let head = Head { persistent: true, ..Head::new(&queue) };
//! let message = MessageBuilder::default().build(&head, b"one coffee");
//! assert!(call(Request::Send { session, transaction: Some(transaction), message }).is_empty());
//! let events = call(Request::Commit { session, transaction });
//! let [Event::Deliver(first)] = &events[..] else { panic!("{events:?}") };
//!
//! call(Request::Begin { session, transaction });
//! call(Request::Receive { consumer, message: first.sequence });
//! let events = call(Request::Rollback { session, transaction });
//! let [Event::Recall(_), Event::Deliver(again)] = &events[..] else { panic!("{events:?}") };
//! assert_eq!((again.message.body(), again.redeliveries), (&b"one coffee"[..], 1));
//! # Ok::<(), StartError>(())
//! ```

mod acknowledgement;
mod address;
mod admission;
mod backlog;
mod bodies;
mod broker;
mod browse;
mod connection;
mod consumer;
mod dead_letter;
mod destinations;
mod dispatch;
mod effect;
mod entries;
mod entry;
mod expiry;
mod flow;
mod format;
mod groups;
mod input;
mod ledger;
mod limits;
mod line;
mod message;
mod name_index;
mod outbox;
mod paging;
mod publish;
mod pull;
mod recovery;
mod registry;
mod routing;
mod security;
mod selection;
mod settings;
mod stuck;
mod subscribe;
mod temporary;
mod transaction;

pub use address::{Address, AddressBuf};
pub use broker::{Core, Usage};
pub use dead_letter::DEAD_LETTER_QUEUE;
pub use effect::{Delivery, Effect, Event, Halt, Refusal, Spill, StartError, Warning};
pub use format::{FormatError, describe_backlog};
pub use input::{
    Ack, ConnectOptions, Cover, Credentials, Input, OnRefusal, Request, Seen, Subscribe, Verdict,
};
pub use limits::Limits;
pub use message::{BodyKind, Field, Head, Message, MessageBuilder, Value};
pub use settings::Settings;
