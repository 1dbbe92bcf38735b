//! Which messages a consumer or a subscription wants, and what its selector sees of them.

use std::cell::OnceCell;

use refmq_selector::{Mode, ParseError, Selector, Value as Seen};

use crate::{Field, Message, Value, entry::Entry};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Filter {
    pub(crate) selector: Option<Selector>,
    pub(crate) no_local: bool,
}

impl Filter {
    /// From a selector's text, and whether it converts text.
    pub(crate) fn parse(
        selector: Option<(&str, bool)>,
        no_local: bool,
    ) -> Result<Self, ParseError> {
        let mode = |converts| if converts { Mode::ConvertText } else { Mode::Typed };
        let selector = selector.map(|(text, converts)| Selector::parse_in(mode(converts), text));
        Ok(Self { selector: selector.transpose()?, no_local })
    }

    pub(crate) fn source(&self) -> Option<(&str, bool)> {
        self.selector.as_ref().map(|it| (it.text(), it.mode() == Mode::ConvertText))
    }

    /// Whether it selects a message that is being sent.
    pub(crate) fn selects(&self, message: &Message) -> bool {
        self.selects_as(message, None)
    }

    /// Whether it selects a queued message, which has a delivery count and an id.
    pub(crate) fn selects_entry(&self, message: &Message, entry: &Entry, id_prefix: &str) -> bool {
        self.selects_as(message, Some((entry, id_prefix)))
    }

    fn selects_as(&self, message: &Message, queued: Option<(&Entry, &str)>) -> bool {
        let Some(selector) = &self.selector else { return true };
        let [id, destination, reply_to]: [OnceCell<String>; 3] = Default::default();
        selector.matches(|name| {
            Some(Seen::Text(match name {
                "JMSMessageID" => {
                    let (entry, id_prefix) = queued?;
                    id.get_or_init(|| format!("{id_prefix}{}", entry.message))
                }
                "JMSDestination" => destination.get_or_init(|| {
                    let original = message.fields().find_map(|field| match field {
                        Field::OriginalDestination(to) => Some(to),
                        _ => None,
                    });
                    original.unwrap_or(message.head().destination).to_string()
                }),
                "JMSReplyTo" => message.fields().find_map(|field| match field {
                    Field::ReplyTo(to) => Some(reply_to.get_or_init(|| to.to_string())),
                    _ => None,
                })?,
                _ => return look_up(message, queued.map_or(0, |it| it.0.redeliveries), name),
            }))
        })
    }
}

fn look_up<'a>(message: &'a Message, redeliveries: u16, name: &str) -> Option<Seen<'a>> {
    let (head, mut fields, _) = message.parts();
    let long = |ms: u64| Seen::Long(ms.try_into().unwrap_or(i64::MAX));
    Some(match name {
        "JMSDeliveryMode" => {
            Seen::Text(if head.persistent { "PERSISTENT" } else { "NON_PERSISTENT" })
        }
        "JMSPriority" => Seen::Int(head.priority.into()),
        "JMSTimestamp" => long(head.timestamp_ms),
        "JMSExpiration" => long(head.expires_ms),
        "JMSRedelivered" => Seen::Boolean(redeliveries > 0),
        "JMSXDeliveryCount" => Seen::Int(i32::from(redeliveries) + 1),
        _ => fields.find_map(|field| match (field, name) {
            (Field::CorrelationId(text), "JMSCorrelationID")
            | (Field::Type(text), "JMSType")
            | (Field::Group(text, _), "JMSXGroupID") => Some(Seen::Text(text)),
            (Field::Group(_, sequence), "JMSXGroupSeq") => Some(Seen::Int(sequence)),
            (Field::Property(key, value), _) if key == name => Some(value.into()),
            _ => None,
        })?,
    })
}

impl<'a> From<Value<'a>> for Seen<'a> {
    fn from(value: Value<'a>) -> Self {
        match value {
            Value::Text(value) => Self::Text(value),
            Value::Boolean(value) => Self::Boolean(value),
            Value::Byte(value) => Self::Int(value.into()),
            Value::Short(value) => Self::Int(value.into()),
            Value::Int(value) => Self::Int(value),
            Value::Long(value) => Self::Long(value),
            Value::Float(value) => Self::Float(value),
            Value::Double(value) => Self::Double(value),
        }
    }
}
