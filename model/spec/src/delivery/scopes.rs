//! The scopes of delivery. In each, consumers open in any order, and any may lose its connection.

use refmq_terms::options::DEFAULT_PRIORITY;

use super::{Consumer, DEAD, MAIN, Message, Scope};

const PLAIN: Message = Message {
    colour: 0,
    priority: DEFAULT_PRIORITY,
    group: None,
    expires: false,
    persistent: true,
};
const MORTAL: Message = Message { expires: true, ..PLAIN };

pub(super) const READER: Consumer =
    Consumer { queue: MAIN, selector: None, exclusive: false, prefetch: 1 };
pub(super) const UNDERTAKER: Consumer = Consumer { queue: DEAD, ..READER };
const EAGER: Consumer = Consumer { prefetch: 2, ..READER };

fn scope(name: &'static str, messages: &[Message], consumers: &[Consumer]) -> Scope {
    Scope { name, messages: messages.to_vec(), consumers: consumers.to_vec(), ..Scope::default() }
}

/// Two consumers that select a colour each compete with one that takes any.
pub fn selectors() -> Scope {
    let only = |colour| Consumer { selector: Some(colour), ..READER };
    let messages = [0, 1, 0, 2].map(|colour| Message { colour, ..PLAIN });
    scope("selectors", &messages, &[only(0), only(1), READER])
}

/// Two exclusive consumers and a plain one succeed each other, and override a group.
pub fn exclusive() -> Scope {
    let (sole, grouped) =
        (Consumer { exclusive: true, ..READER }, Message { group: Some(0), ..PLAIN });
    scope("exclusive", &[grouped, PLAIN, grouped], &[sole, sole, READER])
}

/// Two groups move between three consumers.
pub fn groups() -> Scope {
    let messages = [0, 1, 0, 0].map(|group| Message { group: Some(group), ..PLAIN });
    scope("groups", &messages, &[EAGER, EAGER, READER])
}

/// Three priorities, across returns and a crash.
pub fn priority() -> Scope {
    let messages = [4, 9, 4, 1].map(|priority| Message { priority, ..PLAIN });
    Scope { prioritized: true, crashes: true, ..scope("priority", &messages, &[EAGER, READER]) }
}

/// Expiry races with dispatch, acks, final rejections and a crash, in both delivery modes.
pub fn expiry() -> Scope {
    let messages = [MORTAL, Message { persistent: false, ..MORTAL }];
    Scope { rejects: true, crashes: true, ..scope("expiry", &messages, &[READER, READER]) }
}

/// One redelivery, after a delay, races with expiry and a crash.
pub fn redelivery() -> Scope {
    let cast = scope("redelivery", &[MORTAL, PLAIN], &[READER, READER]);
    Scope { redeliveries: Some(1), rejects: true, crashes: true, ..cast }
}

/// Dead letters are themselves consumed or rejected, around a crash.
pub fn dead_letters() -> Scope {
    let cast = scope("dead-letters", &[MORTAL, PLAIN], &[READER, UNDERTAKER]);
    Scope { rejects: true, crashes: true, ..cast }
}
