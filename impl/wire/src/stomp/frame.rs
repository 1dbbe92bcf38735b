//! A decoded frame: a view of the decoder's buffer.

use std::borrow::Cow;

use super::escaping::Escaping;

/// Where a header line lies in its frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) start: usize,
    pub(super) colon: usize,
    pub(super) end: usize,
}

/// A whole frame, whose headers are UTF-8 and hold no undefined escape.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub(super) command: &'a str,
    pub(super) head: &'a str,
    pub(super) spans: &'a [Span],
    pub(super) body: &'a [u8],
    pub(super) spelling: Spelling,
}

/// How to read a frame's headers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spelling {
    pub(super) escaping: Escaping,
    /// Whether any header holds an escape. Few do, and the rest are read without a second scan.
    pub(super) escaped: bool,
}

impl<'a> Frame<'a> {
    /// The command, known or not.
    #[inline]
    pub fn command(&self) -> &'a str {
        self.command
    }

    /// Every header, in order, repeated ones too.
    #[inline]
    pub fn headers(&self) -> impl ExactSizeIterator<Item = Header<'a>> + Clone + use<'a> {
        let Self { head, spelling, .. } = *self;
        self.spans.iter().map(move |span| Header {
            line: &head[span.start..span.end],
            colon: span.colon - span.start,
            spelling,
        })
    }

    /// The unescaped value of the first header of this name.
    pub fn header(&self, name: &str) -> Option<Cow<'a, str>> {
        self.headers().find(|header| header.name() == name).map(|header| header.value())
    }

    /// The body.
    #[inline]
    pub fn body(&self) -> &'a [u8] {
        self.body
    }

    /// Whether the command's line ended in CR LF.
    pub fn crlf(&self) -> bool {
        self.head[self.command.len()..].starts_with('\r')
    }
}

/// One header of a [`Frame`]. Only text that holds an escape is copied.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    line: &'a str,
    colon: usize,
    spelling: Spelling,
}

impl<'a> Header<'a> {
    /// `name:value` as it was on the wire, without the line's end.
    #[inline]
    pub fn line(&self) -> &'a str {
        self.line
    }

    /// The unescaped name.
    #[inline]
    pub fn name(&self) -> Cow<'a, str> {
        self.unescape(&self.line[..self.colon])
    }

    /// The unescaped value. In STOMP 1.0, without its padding.
    #[inline]
    pub fn value(&self) -> Cow<'a, str> {
        let raw = &self.line[self.colon + 1..];
        match self.spelling.escaping {
            Escaping::Padded => Cow::Borrowed(raw.trim_matches(' ')),
            _ => self.unescape(raw),
        }
    }

    #[inline]
    fn unescape(&self, raw: &'a str) -> Cow<'a, str> {
        if self.spelling.escaped {
            self.spelling.escaping.unescape(raw).expect("the decoder checked every escape")
        } else {
            Cow::Borrowed(raw)
        }
    }
}
