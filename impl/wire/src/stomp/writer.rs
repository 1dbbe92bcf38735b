//! Encoding: frames are appended to the caller's buffer.

use super::{
    Version,
    escaping::{Escaping, Part},
};

/// A heart-beat, in every version that has them.
pub const HEART_BEAT: &[u8] = b"\n";

/// Appends one frame to a buffer.
///
/// No header text can break the framing. A NUL becomes U+FFFD, and where there are no escapes
/// (STOMP 1.0, CONNECT and CONNECTED) a line feed, or a colon in a name, is still written as one.
#[derive(Debug)]
#[must_use = "a frame is unfinished until `end`, `body` or `sized_body`"]
pub struct FrameWriter<'a> {
    out: &'a mut Vec<u8>,
    escaping: Escaping,
}

impl<'a> FrameWriter<'a> {
    /// Starts a frame.
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, version: Version, command: &str) -> Self {
        out.extend_from_slice(command.as_bytes());
        out.push(b'\n');
        Self { out, escaping: Escaping::of(version, command) }
    }

    /// Adds a header.
    #[inline]
    pub fn header(self, name: &str, value: &str) -> Self {
        self.joined(name, &[value])
    }

    /// Adds a header whose value is made of these parts.
    #[inline]
    pub fn joined(self, name: &str, parts: &[&str]) -> Self {
        self.escaping.escape(name, Part::Name, self.out);
        self.out.push(b':');
        for part in parts {
            self.escaping.escape(part, Part::Value, self.out);
        }
        self.out.push(b'\n');
        self
    }

    /// Adds a header if it has a value.
    #[inline]
    pub fn optional(self, name: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    /// Adds a header whose value is a number.
    #[inline]
    pub fn number(self, name: &str, value: u64) -> Self {
        self.raw(&[name, ":", itoa::Buffer::new().format(value)])
    }

    /// Adds a header line made of these parts, exactly as they are.
    #[inline]
    pub fn raw(self, parts: &[&str]) -> Self {
        for part in parts {
            self.out.extend_from_slice(part.as_bytes());
        }
        self.out.push(b'\n');
        self
    }

    /// Ends the frame with no body.
    #[inline]
    pub fn end(self) {
        self.body(&[]);
    }

    /// Ends the frame with a body and no `content-length`, so the body must hold no NUL.
    #[inline]
    pub fn body(self, body: &[u8]) {
        self.out.reserve(body.len() + 2);
        self.out.push(b'\n');
        self.out.extend_from_slice(body);
        self.out.push(0);
    }

    /// Ends the frame with `content-length` and a body.
    #[inline]
    pub fn sized_body(self, body: &[u8]) {
        self.number("content-length", body.len() as u64).body(body);
    }
}
