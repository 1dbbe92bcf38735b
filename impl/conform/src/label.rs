//! How a message says which one it is. A broker's own ids need not be stable, so they are not used.
//!
//! The label travels twice, as a property and as the body's first line, and has a check value. So
//! damage to either place is seen as damage, and never as another message.

use refmq_terms::MessageId;

/// The name of the property that holds the label.
pub const PROPERTY: &str = "refmq_label";

pub fn write(space: &str, message: MessageId) -> String {
    format!("{message}-{:08x}", crc32c::crc32c(format!("{space}/{message}").as_bytes()))
}

/// The message of this scenario that a property or a body names.
pub fn read(space: &str, property: Option<&str>, body: &[u8]) -> Option<MessageId> {
    let first_line = body.split(|&byte| byte == b'\n').next().and_then(|l| str::from_utf8(l).ok());
    property.into_iter().chain(first_line).find_map(|label| {
        let message = MessageId(label.split_once('-')?.0.parse().ok()?);
        (write(space, message) == label).then_some(message)
    })
}

pub fn checksum(body: &[u8]) -> u64 {
    crc32c::crc32c(body).into()
}
