//! ActiveMQ's STOMP dialect: what headers mean.
//!
//! A form that means something to ActiveMQ and nothing to refmq is refused, wherever ignoring it
//! would give a client the wrong messages.

use std::{borrow::Cow, str::FromStr, sync::Arc};

use refmq_core::{
    Address, BodyKind, Delivery, Field, Head, Message, MessageBuilder, Subscribe, Value,
};
use refmq_selector::{Mode, Selector};
use refmq_terms::{AckMode, ConsumerId, SessionId};
use refmq_wire::stomp::{Frame, FrameWriter};
use smallvec::SmallVec;

use super::{Fault, addresses::Addresses};

const GROUP: &str = "JMSXGroupID";
const GROUP_SEQUENCE: &str = "JMSXGroupSeq";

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

fn flag(name: &'static str, value: &str) -> Result<bool, Fault> {
    match value {
        _ if value.eq_ignore_ascii_case("true") => Ok(true),
        _ if value.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(Fault::invalid(name, "true or false", value)),
    }
}

fn number<T: FromStr>(name: &'static str, expected: &'static str, value: &str) -> Result<T, Fault> {
    value.parse().map_err(|_| Fault::invalid(name, expected, value))
}

fn milliseconds(name: &'static str, value: &str) -> Result<u64, Fault> {
    number(name, "milliseconds since 1970", value)
}

/// The message of a SEND frame.
pub(super) fn message(
    frame: &Frame<'_>,
    now_ms: u64,
    addresses: &mut Addresses,
    builder: &mut MessageBuilder,
) -> Result<Message, Fault> {
    let destination = required(frame, "destination")?;
    let destination = addresses.read("destination", &destination)?;
    let mut head = Head::new(destination.get());
    (head.timestamp_ms, head.body_kind) = (now_ms, BodyKind::Text);
    builder.clear();
    let mut names = SmallVec::<[Cow<'_, str>; 16]>::new();
    for header in frame.headers() {
        let (name, value) = in_stomp_terms(header.name(), header.value());
        // Only the first of a repeated header counts.
        let order = |seen: &Cow<'_, str>| seen.len().cmp(&name.len()).then_with(|| seen.cmp(&name));
        let Err(place) = names.binary_search_by(order) else { continue };
        if name == "reply-to" {
            if !value.is_empty() {
                builder.field(Field::ReplyTo(addresses.read("reply-to", &value)?.get()));
            }
        } else if name == GROUP {
            let sequence =
                frame.header(GROUP_SEQUENCE).map(|text| number(GROUP_SEQUENCE, "a number", &text));
            builder.field(Field::Group(&value, sequence.transpose()?.unwrap_or(0)));
        } else if let Some(field) = read_header(&name, &value, &mut head)? {
            builder.field(field);
        }
        names.insert(place, name);
    }
    Ok(builder.build(&head, frame.body()))
}

/// ActiveMQ also takes a message's own headers under their JMS names.
fn in_stomp_terms<'a>(name: Cow<'a, str>, value: Cow<'a, str>) -> (Cow<'a, str>, Cow<'a, str>) {
    let (name, value) = match (&*name, &*value) {
        ("JMSCorrelationID", _) => ("correlation-id", value),
        ("JMSDeliveryMode", "PERSISTENT" | "2") => ("persistent", "true".into()),
        ("JMSDeliveryMode", "NON_PERSISTENT" | "1") => ("persistent", "false".into()),
        ("JMSDeliveryMode", _) => ("persistent", value),
        ("JMSExpiration", _) => ("expires", value),
        ("JMSPriority", _) => ("priority", value),
        ("JMSReplyTo", _) => ("reply-to", value),
        ("JMSTimestamp", _) => ("timestamp", value),
        ("JMSType", _) => ("type", value),
        _ => return (name, value),
    };
    (name.into(), value)
}

/// Reads one header of a SEND frame into the head, or as a field.
fn read_header<'a>(
    name: &'a str,
    value: &'a str,
    head: &mut Head<'_>,
) -> Result<Option<Field<'a>>, Fault> {
    match name {
        "destination" | "transaction" | "receipt" | GROUP_SEQUENCE => {}
        // Consumers take these for the broker's word.
        "JMSXUserID" | "JMSXGroupFirstForConsumer" | "original-destination" | "browser" => {}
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
        "transformation" => return Err(Fault::unsupported("transformations", name)),
        _ if name.starts_with("AMQ_SCHEDULED_") => {
            return Err(Fault::unsupported("scheduled delivery", name));
        }
        _ => return Ok(Some(Field::Property(name, Value::Text(value)))),
    }
    Ok(None)
}

/// Finishes a MESSAGE frame. A subscription to a bare name hears that name back.
pub(super) fn write_message(
    frame: FrameWriter<'_>,
    delivery: &Delivery,
    addresses: &Addresses,
    is_bare: bool,
) {
    let (head, fields, body) = delivery.message.parts();
    let mut frame = if is_bare {
        frame.header("destination", head.destination.name())
    } else {
        addresses.write(frame, "destination", head.destination)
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
            Field::ReplyTo(to) => addresses.write(frame, "reply-to", to),
            Field::OriginalDestination(to) => addresses.write(frame, "original-destination", to),
            Field::Group(name, 0) => frame.header(GROUP, name),
            Field::Group(name, sequence) => {
                frame.header(GROUP, name).header(GROUP_SEQUENCE, &sequence.to_string())
            }
            Field::Broker(_) | Field::DeadLetter => frame,
        };
    }
    if delivery.first_of_group {
        frame = frame.raw(&["JMSXGroupFirstForConsumer:true"]);
    }
    match head.body_kind {
        BodyKind::Text if !body.contains(&0) => frame.body(body),
        _ => frame.sized_body(body),
    }
}

/// What a SUBSCRIBE frame asks for.
pub(super) fn subscription(
    frame: &Frame<'_>,
    session: SessionId,
    consumer: ConsumerId,
    addresses: &mut Addresses,
) -> Result<Subscribe, Fault> {
    let is_on = |names: &[&'static str]| {
        let found = names.iter().find_map(|&name| Some((name, frame.header(name)?)));
        found.map_or(Ok(false), |(name, value)| flag(name, &value))
    };
    if is_on(&["activemq.retroactive"])? {
        return Err(Fault::unsupported("retroactive consumers", "activemq.retroactive"));
    } else if frame.header("transformation").is_some() {
        return Err(Fault::unsupported("transformations", "transformation"));
    }
    let text = required(frame, "destination")?;
    let from = addresses.read("destination", &text)?;
    let is_advisory =
        |member| matches!(member, Address::Topic(name) if name.starts_with("ActiveMQ.Advisory."));
    if from.get().members().any(is_advisory) {
        return Err(Fault::unsupported("advisory topics", &text));
    }
    let mode = match frame.header("ack").as_deref() {
        None | Some("auto") => AckMode::Presettled,
        Some("client") => AckMode::Cumulative,
        Some("client-individual") => AckMode::Individual,
        Some(other) => {
            return Err(Fault::invalid("ack", "auto, client or client-individual", other));
        }
    };
    let (prefetch, priority) = ("activemq.prefetchSize", "activemq.priority");
    let prefetch = frame.header(prefetch).map(|text| number(prefetch, "a number", &text));
    let priority = frame.header(priority).map(|text| number(priority, "0 to 255", &text));
    let selector = frame.header("selector").or_else(|| frame.header("activemq.selector"));
    Ok(Subscribe {
        durable: durable_name(frame),
        prefetch: prefetch.transpose()?,
        selector: selector.map(|text| Selector::parse_in(Mode::ConvertText, &text)).transpose()?,
        no_local: is_on(&["activemq.noLocal", "no-local"])?,
        exclusive: is_on(&["activemq.exclusive"])?,
        priority: priority.transpose()?.unwrap_or(0),
        browser: is_on(&["browser", "activemq.browser"])?,
        ..Subscribe::new(session, consumer, from.get(), mode)
    })
}

/// The durable subscription that a frame names. ActiveMQ also takes its own old misspelling.
pub(super) fn durable_name(frame: &Frame<'_>) -> Option<Arc<str>> {
    let names = ["activemq.subscriptionName", "activemq.subcriptionName"];
    names.iter().find_map(|name| frame.header(name)).map(Arc::from)
}
