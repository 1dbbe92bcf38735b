//! The stored forms of messages and definitions.

use refmq_core::*;
use refmq_terms::{Destination, stored::*};

const FIELDS: [Field<'static>; 16] = [
    Field::Property("t", Value::Text("é")),
    Field::Property("z", Value::Boolean(true)),
    Field::Property("b", Value::Byte(-1)),
    Field::Property("s", Value::Short(-2)),
    Field::Property("i", Value::Int(-3)),
    Field::Property("l", Value::Long(-4)),
    Field::Property("f", Value::Float(0.5)),
    Field::Property("d", Value::Double(1.5)),
    Field::CorrelationId("c"),
    Field::Type("y"),
    Field::ReplyTo(Address::Queue("r")),
    Field::OriginalDestination(Address::Topic("o")),
    Field::Broker(7),
    Field::Broker(8),
    Field::Group("g", -1),
    Field::DeadLetter,
];

const HEAD: Head<'static> = Head {
    destination: Address::Topic("x"),
    persistent: true,
    priority: 9,
    timestamp_ms: 1,
    expires_ms: 2,
    body_kind: BodyKind::Text,
};

fn sample() -> Message {
    let mut builder = MessageBuilder::default();
    builder.field(Field::Type("of an earlier message")).build(&HEAD, b"");
    FIELDS.into_iter().fold(&mut builder, MessageBuilder::field).build(&HEAD, b"\0body")
}

#[test]
fn a_payload_keeps_every_part_and_its_bytes() {
    let message = Message::decode(sample().payload().clone()).unwrap();
    assert_eq!((message.head(), message.body()), (HEAD, &b"\0body"[..]));
    assert_eq!(message.fields().collect::<Vec<_>>(), FIELDS);
    assert_eq!(Destination::from(HEAD.destination), Destination::topic("x"));
    insta::assert_snapshot!("payload", format!("{:?}", message.payload()));
}

#[test]
fn properties_read_as_text() {
    let text = |field| match field {
        Field::Property(_, value) => Some(value.to_string()),
        _ => None,
    };
    let texts: Vec<_> = FIELDS.into_iter().filter_map(text).collect();
    assert_eq!(texts, ["é", "true", "-1", "-2", "-3", "-4", "0.5", "1.5"]);
}

#[test]
fn a_damaged_payload_is_an_error() {
    let payload = sample().payload().clone();
    for length in 0..payload.len() - b"\0body".len() {
        assert_eq!(Message::decode(payload.slice(..length)), Err(FormatError::Malformed));
    }
    let changed = |at: usize| {
        let mut bytes = payload.to_vec();
        bytes[at] = 99;
        Message::decode(bytes.into())
    };
    assert_eq!(changed(0), Err(FormatError::Version(99)));
    assert_eq!(changed(10), Err(FormatError::Malformed), "the tag of the first field");
}

#[test]
fn definitions_of_version_2_are_read_and_no_others() {
    let recover = |definition: &'static [u8]| {
        let (id, definition) = (BacklogId(0), definition.into());
        let backlogs = vec![RecoveredBacklog { id, definition, entries: Vec::new() }];
        Core::new(Recovered { backlogs, ..Recovered::default() }, Limits::default()).err()
    };
    assert_eq!(recover(b"\x02\x00\x01q"), None);
    assert_eq!(recover(b"\x02\x01\x01t\x01c\x01n\x01\x03a=1\x01\x00"), None);
    assert_eq!(recover(b"\x03\x00\x01q"), Some(FormatError::Version(3).into()));
}
