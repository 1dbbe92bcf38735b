//! How header text is spelled on the wire ("Value Encoding" in STOMP 1.1 and 1.2).

use std::borrow::Cow;

use super::Version;

/// The spelling of one frame's headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escaping {
    /// STOMP 1.0: no escapes, and spaces around a value mean nothing.
    Padded,
    /// The frames that open a connection: no escapes.
    Literal,
    /// STOMP 1.1.
    WithoutReturn,
    /// STOMP 1.2.
    Full,
}

impl Escaping {
    pub(super) fn of(version: Version, command: &str) -> Self {
        match (version, command) {
            (_, "CONNECT" | "STOMP" | "CONNECTED") => Self::Literal,
            (Version::V1_0, _) => Self::Padded,
            (Version::V1_1, _) => Self::WithoutReturn,
            (Version::V1_2, _) => Self::Full,
        }
    }

    pub(super) fn has_escapes(self) -> bool {
        matches!(self, Self::WithoutReturn | Self::Full)
    }

    fn meaning(self, escape: char) -> Option<char> {
        match escape {
            'n' => Some('\n'),
            'c' => Some(':'),
            '\\' => Some('\\'),
            'r' if self == Self::Full => Some('\r'),
            _ => None,
        }
    }

    /// The text that `raw` spells, or nothing if it holds an undefined escape.
    pub(super) fn unescape(self, raw: &str) -> Option<Cow<'_, str>> {
        if !self.has_escapes() || !raw.contains('\\') {
            return Some(Cow::Borrowed(raw));
        }
        let mut text = String::with_capacity(raw.len());
        let mut chars = raw.chars();
        while let Some(next) = chars.next() {
            text.push(if next == '\\' { self.meaning(chars.next()?)? } else { next });
        }
        Some(Cow::Owned(text))
    }

    /// Appends `text`. What this spelling cannot carry is replaced, so that it never ends a name,
    /// a line or the frame.
    pub(super) fn escape(self, text: &str, part: Part, out: &mut Vec<u8>) {
        let is_special = |byte: u8| (byte <= b'\r') | (byte == b':') | (byte == b'\\');
        if !text.bytes().fold(false, |found, byte| found | is_special(byte)) {
            return out.extend_from_slice(text.as_bytes());
        }
        for byte in text.bytes() {
            match byte {
                0 => out.extend_from_slice("\u{fffd}".as_bytes()),
                b'\n' => out.extend_from_slice(br"\n"),
                b'\r' if self == Self::Full => out.extend_from_slice(br"\r"),
                b':' if self.has_escapes() || part == Part::Name => out.extend_from_slice(br"\c"),
                b'\\' if self.has_escapes() => out.extend_from_slice(br"\\"),
                _ => out.push(byte),
            }
        }
    }
}

/// A side of a header's colon.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Name,
    Value,
}
