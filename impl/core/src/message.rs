//! A message: one immutable buffer, which is also its stored payload.
//!
//! The buffer holds a [`Head`], any number of [`Field`]s and the body, and nothing of any other
//! message. These types are a stored format: see `format`.

use std::{fmt, iter};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Address, FormatError, format};

/// The headers that every message has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head<'a> {
    /// `JMSDestination`.
    #[serde(borrow)]
    pub destination: Address<'a>,
    /// `JMSDeliveryMode`.
    pub persistent: bool,
    /// `JMSPriority`, from 0 to 9. It orders dispatch only under `prioritizedMessages`.
    pub priority: u8,
    /// `JMSTimestamp`.
    pub timestamp_ms: u64,
    /// `JMSExpiration`, by the clock that the core is given, or 0 for never.
    pub expires_ms: u64,
    /// How to read the body.
    pub body_kind: BodyKind,
}

impl<'a> Head<'a> {
    /// The head of a non-persistent bytes message of normal priority.
    pub fn new(destination: impl Into<Address<'a>>) -> Self {
        Self {
            destination: destination.into(),
            persistent: false,
            priority: 4,
            timestamp_ms: 0,
            expires_ms: 0,
            body_kind: BodyKind::Bytes,
        }
    }
}

/// The JMS type of a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BodyKind {
    /// `BytesMessage`.
    Bytes,
    /// `TextMessage`.
    Text,
}

/// A header that a message may have.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Field<'a> {
    /// An application property, by name.
    Property(&'a str, Value<'a>),
    /// `JMSCorrelationID`.
    CorrelationId(&'a str),
    /// `JMSType`.
    Type(&'a str),
    /// `JMSReplyTo`.
    ReplyTo(Address<'a>),
    /// Where a dead letter failed, or where a forwarded message was sent.
    OriginalDestination(Address<'a>),
    /// The store id of a broker that the message passed through. In order, these are its path.
    Broker(u128),
    /// `JMSXGroupID` and `JMSXGroupSeq`, which closes the group if it is negative.
    Group(&'a str, i32),
    /// The broker's mark on a dead letter. A protocol neither shows it nor takes it from a client.
    DeadLetter,
}

/// The value of a property, in its JMS type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value<'a> {
    /// `String`.
    Text(&'a str),
    /// `boolean`.
    Boolean(bool),
    /// `byte`.
    Byte(i8),
    /// `short`.
    Short(i16),
    /// `int`.
    Int(i32),
    /// `long`.
    Long(i64),
    /// `float`.
    Float(f32),
    /// `double`.
    Double(f64),
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(value) => value.fmt(f),
            Self::Boolean(value) => value.fmt(f),
            Self::Byte(value) => value.fmt(f),
            Self::Short(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Double(value) => value.fmt(f),
        }
    }
}

/// A message. Cloning shares its buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message(Bytes);

impl Message {
    /// Reads a stored payload.
    ///
    /// # Errors
    /// If it is malformed, or of another version.
    pub fn decode(payload: Bytes) -> Result<Self, FormatError> {
        let (_, mut fields, _) = split(&payload)?;
        while !fields.is_empty() {
            (_, fields) = format::take::<Field<'_>>(fields)?;
        }
        Ok(Self(payload))
    }

    /// The encoded message.
    pub fn payload(&self) -> &Bytes {
        &self.0
    }

    /// The head, the fields in order, and the body.
    pub fn parts(&self) -> (Head<'_>, impl Iterator<Item = Field<'_>>, &[u8]) {
        let (head, mut fields, body) = split(&self.0).expect("a message is well formed");
        let fields = iter::from_fn(move || {
            let field;
            (field, fields) = format::take(fields).ok()?;
            Some(field)
        });
        (head, fields, body)
    }

    /// The head.
    pub fn head(&self) -> Head<'_> {
        self.parts().0
    }

    /// The fields, in order.
    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.parts().1
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        self.parts().2
    }
}

fn split(payload: &[u8]) -> Result<(Head<'_>, &[u8], &[u8]), FormatError> {
    let ((head, fields_bytes), rest) = format::take_versioned::<(Head<'_>, usize)>(payload)?;
    let (fields, body) = rest.split_at_checked(fields_bytes).ok_or(FormatError::Malformed)?;
    Ok((head, fields, body))
}

/// Builds messages. One that is used again allocates once for each message.
#[derive(Debug, Default)]
pub struct MessageBuilder {
    scratch: Vec<u8>,
}

impl MessageBuilder {
    /// Adds a field to the next message.
    pub fn field(&mut self, field: Field<'_>) -> &mut Self {
        format::append(&field, &mut self.scratch);
        self
    }

    /// Forgets the fields added so far.
    pub fn clear(&mut self) {
        self.scratch.clear();
    }

    /// Makes a message with the fields added so far, and starts afresh.
    pub fn build(&mut self, head: &Head<'_>, body: &[u8]) -> Message {
        let fields_bytes = self.scratch.len();
        format::append_versioned(&(head, fields_bytes), &mut self.scratch);
        let (fields, head) = self.scratch.split_at(fields_bytes);
        let payload = [head, fields, body].concat();
        self.clear();
        Message(payload.into())
    }
}
