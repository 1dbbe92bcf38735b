//! ActiveMQ's STOMP dialect: what destinations and headers mean.
//!
//! A form that means something to ActiveMQ and nothing to refmq is refused, wherever ignoring it
//! would give a client the wrong messages.

use std::{borrow::Cow, sync::Arc};

use refmq_core::{Address, BodyKind, Field, Head, Message, MessageBuilder, Value};
use refmq_terms::{AckMode, Destination};
use refmq_wire::stomp::{Frame, FrameWriter};
use smallvec::SmallVec;

use super::Fault;

const PREFETCH_DEFAULT: u32 = 1000;

/// The longest `id` or `transaction` that a session keeps.
const ID_SIZE_MAX_BYTES: usize = 1024;

pub(super) fn required<'a>(frame: &Frame<'a>, name: &'static str) -> Result<Cow<'a, str>, Fault> {
    frame.header(name).ok_or(Fault::MissingHeader(name))
}

/// A header whose value names a new subscription or transaction.
pub(super) fn new_id(frame: &Frame<'_>, name: &'static str) -> Result<Arc<str>, Fault> {
    match required(frame, name)? {
        id if id.len() > ID_SIZE_MAX_BYTES => Err(Fault::invalid(name, "1024 bytes at most", &id)),
        id => Ok(id.into()),
    }
}

pub(super) fn address<'a>(header: &'static str, text: &'a str) -> Result<Address<'a>, Fault> {
    let after = |prefixes: [&str; 2]| prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
    let unsupported = |feature| Err(Fault::unsupported(feature, text));
    let address = if let Some(name) = after(["/queue/", "queue://"]) {
        Address::Queue(name)
    } else if let Some(name) = after(["/topic/", "topic://"]) {
        Address::Topic(name)
    } else {
        let bare = text.trim_start_matches('/').trim_start_matches("remote-");
        let temporary = ["temp-queue/", "temp-topic/", "temp-queue://", "temp-topic://"];
        if temporary.iter().any(|prefix| bare.starts_with(prefix)) {
            return unsupported("temporary destinations");
        }
        Address::Queue(text)
    };
    let name = address.name();
    if name.is_empty() {
        return Err(Fault::invalid(header, "the name of a queue or a topic", text));
    }
    if name.bytes().any(|byte| matches!(byte, b',' | b'?' | b'*' | b'>')) {
        if name.contains(',') {
            return unsupported("lists of destinations");
        } else if name.contains('?') {
            return unsupported("destination options");
        } else if name.split('.').any(|segment| matches!(segment, "*" | ">")) {
            return unsupported("wildcards");
        }
    }
    Ok(address)
}

fn flag(name: &'static str, value: &str) -> Result<bool, Fault> {
    match value {
        _ if value.eq_ignore_ascii_case("true") => Ok(true),
        _ if value.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(Fault::invalid(name, "true or false", value)),
    }
}

fn milliseconds(name: &'static str, value: &str) -> Result<u64, Fault> {
    value.parse().map_err(|_| Fault::invalid(name, "milliseconds since 1970", value))
}

/// The message of a SEND frame.
pub(super) fn message(
    frame: &Frame<'_>,
    now_ms: u64,
    builder: &mut MessageBuilder,
) -> Result<Message, Fault> {
    let destination = required(frame, "destination")?;
    let mut head = Head::new(address("destination", &destination)?);
    (head.timestamp_ms, head.body_kind) = (now_ms, BodyKind::Text);
    builder.clear();
    let mut names = SmallVec::<[Cow<'_, str>; 16]>::new();
    for header in frame.headers() {
        let (name, value) = (header.name(), header.value());
        // Only the first of a repeated header counts.
        let order = |seen: &Cow<'_, str>| seen.len().cmp(&name.len()).then_with(|| seen.cmp(&name));
        let Err(place) = names.binary_search_by(order) else { continue };
        if let Some(field) = read_header(&name, &value, &mut head)? {
            builder.field(field);
        }
        names.insert(place, name);
    }
    Ok(builder.build(&head, frame.body()))
}

/// Reads one header of a SEND frame into the head, or as a field.
fn read_header<'a>(
    name: &'a str,
    value: &'a str,
    head: &mut Head<'_>,
) -> Result<Option<Field<'a>>, Fault> {
    match name {
        "destination" | "transaction" | "receipt" => {}
        // A MESSAGE has its own, which a client that forwards one may have copied.
        "message-id" | "subscription" | "ack" | "redelivered" => {}
        "content-length" => head.body_kind = BodyKind::Bytes,
        "persistent" => head.persistent = flag("persistent", value)?,
        "expires" => head.expires_ms = milliseconds("expires", value)?,
        "timestamp" => head.timestamp_ms = milliseconds("timestamp", value)?,
        "priority" => {
            let priority = value.parse().ok().filter(|&priority| priority <= 9);
            head.priority = priority.ok_or_else(|| Fault::invalid("priority", "0 to 9", value))?;
        }
        "correlation-id" => return Ok(Some(Field::CorrelationId(value))),
        "type" => return Ok(Some(Field::Type(value))),
        "reply-to" => return Ok(Some(Field::ReplyTo(address("reply-to", value)?))),
        "JMSXGroupID" => return Err(Fault::unsupported("message groups", name)),
        "transformation" => return Err(Fault::unsupported("transformations", name)),
        _ if name.starts_with("AMQ_SCHEDULED_") => {
            return Err(Fault::unsupported("scheduled delivery", name));
        }
        _ => return Ok(Some(Field::Property(name, Value::Text(value)))),
    }
    Ok(None)
}

/// Finishes a MESSAGE frame. A subscription to a bare name hears that name back.
pub(super) fn write_message(frame: FrameWriter<'_>, message: &Message, is_bare: bool) {
    let (head, fields, body) = message.parts();
    let mut frame = if is_bare {
        frame.header("destination", head.destination.name())
    } else {
        write_address(frame, "destination", head.destination)
    };
    frame = frame
        .number("expires", head.expires_ms)
        .number("priority", head.priority.into())
        .number("timestamp", head.timestamp_ms);
    if head.persistent {
        frame = frame.raw(&["persistent:true"]);
    }
    for field in fields {
        frame = match field {
            Field::Property(name, Value::Text(text)) => frame.header(name, text),
            Field::Property(name, value) => frame.header(name, &value.to_string()),
            Field::CorrelationId(id) => frame.header("correlation-id", id),
            Field::Type(name) => frame.header("type", name),
            Field::ReplyTo(to) => write_address(frame, "reply-to", to),
            Field::OriginalDestination(to) => write_address(frame, "original-destination", to),
            Field::Broker(_) => frame,
        };
    }
    match head.body_kind {
        BodyKind::Text if !body.contains(&0) => frame.body(body),
        _ => frame.sized_body(body),
    }
}

fn write_address<'a>(frame: FrameWriter<'a>, header: &str, to: Address<'_>) -> FrameWriter<'a> {
    match to {
        Address::Queue(name) => frame.joined(header, &["/queue/", name]),
        Address::Topic(name) => frame.joined(header, &["/topic/", name]),
    }
}

/// What a SUBSCRIBE frame asks for.
pub(super) struct Wanted {
    pub(super) from: Destination,
    pub(super) is_bare: bool,
    pub(super) mode: AckMode,
    pub(super) prefetch: u32,
}

pub(super) fn wanted(frame: &Frame<'_>) -> Result<Wanted, Fault> {
    for header in frame.headers() {
        let (name, value) = (header.name(), header.value());
        let is_on = !value.eq_ignore_ascii_case("false");
        let feature = match &*name {
            "selector" | "activemq.selector" if !value.trim().is_empty() => "selectors",
            "browser" | "activemq.browser" if is_on => "browsing",
            "activemq.exclusive" if is_on => "exclusive consumers",
            "activemq.noLocal" | "no-local" if is_on => "noLocal",
            "activemq.retroactive" if is_on => "retroactive consumers",
            "activemq.priority" if value != "0" => "consumer priority",
            "transformation" => "transformations",
            _ => continue,
        };
        return Err(Fault::unsupported(feature, &name));
    }
    let text = required(frame, "destination")?;
    let from = address("destination", &text)?;
    match from {
        Address::Topic(name) if name.starts_with("ActiveMQ.Advisory.") => {
            return Err(Fault::unsupported("advisory topics", &text));
        }
        Address::Queue(name)
            if name.starts_with("Consumer.") && name.contains(".VirtualTopic.") =>
        {
            return Err(Fault::unsupported("virtual topics", &text));
        }
        _ => {}
    }
    let mode = match frame.header("ack").as_deref() {
        None | Some("auto") => AckMode::Presettled,
        Some("client") => AckMode::Cumulative,
        Some("client-individual") => AckMode::Individual,
        Some(other) => {
            return Err(Fault::invalid("ack", "auto, client or client-individual", other));
        }
    };
    let prefetch = match frame.header("activemq.prefetchSize") {
        None => PREFETCH_DEFAULT,
        Some(text) => (text.parse().ok().filter(|&count| count > 0))
            .ok_or_else(|| Fault::invalid("activemq.prefetchSize", "a number above 0", &text))?,
    };
    Ok(Wanted { from: from.into(), is_bare: from.name() == text, mode, prefetch })
}

/// The durable subscription that a frame names. ActiveMQ also takes its own old misspelling.
pub(super) fn durable_name(frame: &Frame<'_>) -> Option<Arc<str>> {
    let names = ["activemq.subscriptionName", "activemq.subcriptionName"];
    names.iter().find_map(|name| frame.header(name)).map(Arc::from)
}
