//! Which messages a consumer has asked for: selectors and `noLocal`.

use std::cell::Cell;

use refmq_selector::{Selector, Value};
use refmq_terms::{
    ConnectionId,
    options::{ConsumerOptions, Property},
};

use super::message::Message;
use crate::Rule;

#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    /// Its selector, or the text of one that is not in the JMS grammar.
    selector: Option<Result<Selector, String>>,
    no_local: bool,
    /// The connection of its newest consumer.
    pub connection: ConnectionId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection {
    Wanted,
    /// Delivering it breaks this rule.
    Unwanted(Rule),
    /// The history does not hold all that the answer depends on.
    Unsure,
}

impl Filter {
    pub fn new(options: &ConsumerOptions, topic: bool, connection: ConnectionId) -> Self {
        let parse = |text: &String| Selector::parse(text).map_err(|_| text.clone());
        let selector = options.selector.as_ref().filter(|text| !text.trim().is_empty()).map(parse);
        Self { selector, no_local: options.no_local && topic, connection }
    }

    /// Whether a durable subscription with this filter is resumed by a consumer with the other.
    pub fn resumes(&self, other: &Self) -> bool {
        (&self.selector, self.no_local) == (&other.selector, other.no_local)
    }

    pub fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    pub fn invalid_selector(&self) -> Option<&str> {
        self.selector.as_ref()?.as_ref().err().map(String::as_str)
    }

    /// `durable` widens `noLocal` to every connection with the same client id, which a history
    /// does not name.
    pub fn select(&self, message: &Message, durable: bool) -> Selection {
        if self.no_local && message.connection == self.connection {
            return Selection::Unwanted(Rule::TopicNoLocal);
        }
        let unrecorded = Cell::new(false);
        let truth = match &self.selector {
            None => Some(true),
            Some(Err(_)) => return Selection::Unsure,
            Some(Ok(selector)) => selector.evaluate(|name| {
                let value = look_up(message, name);
                unrecorded.set(unrecorded.get() || (value.is_none() && name.starts_with("JMS")));
                value
            }),
        };
        match truth {
            _ if unrecorded.get() => Selection::Unsure,
            Some(true) if self.no_local && durable => Selection::Unsure,
            Some(true) => Selection::Wanted,
            Some(false) => Selection::Unwanted(Rule::SelectorOnlyMatching),
            None => Selection::Unwanted(Rule::SelectorNullLogic),
        }
    }
}

fn look_up<'a>(message: &'a Message, name: &str) -> Option<Value<'a>> {
    match name {
        "JMSPriority" => Some(Value::Int(message.priority().into())),
        "JMSDeliveryMode" if message.persistent => Some(Value::Text("PERSISTENT")),
        "JMSDeliveryMode" => Some(Value::Text("NON_PERSISTENT")),
        "JMSXGroupID" => message.headers.as_ref()?.group.as_deref().map(Value::Text),
        _ => Some(match message.headers.as_ref()?.properties.get(name)? {
            Property::Boolean(value) => Value::Boolean(*value),
            Property::Number(value) => Value::Long(*value),
            Property::Text(value) => Value::Text(value),
        }),
    }
}
