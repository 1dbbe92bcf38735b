//! Decoding: bytes in, in pieces of any size, and frames out.
//!
//! The work is linear in the input however it is split, and memory follows the bytes that have
//! arrived, never a length that the peer announced.

use std::str;

use memchr::{memchr, memchr2};

use super::{
    Frame, Version,
    escaping::Escaping,
    frame::{Span, Spelling},
};

/// A drained buffer larger than this is given back.
const IDLE_CAPACITY_MAX_BYTES: usize = 256 << 10;

/// What a peer may send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest frame, from its command to its NUL.
    pub frame_size_max_bytes: usize,
    /// The most headers in a frame.
    pub header_count_max: usize,
    /// The longest line of command or header, without its end.
    pub header_size_max_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            frame_size_max_bytes: 32 << 20,
            header_count_max: 1000,
            header_size_max_bytes: 16 << 10,
        }
    }
}

/// Why the bytes are no frame. The stream cannot be read further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// See [`Limits::frame_size_max_bytes`].
    #[error("the frame is larger than the limit of {0} bytes")]
    FrameTooLarge(usize),
    /// See [`Limits::header_count_max`].
    #[error("the frame has more than the limit of {0} headers")]
    TooManyHeaders(usize),
    /// See [`Limits::header_size_max_bytes`].
    #[error("a line of the frame is longer than the limit of {0} bytes")]
    HeaderTooLong(usize),
    /// A header line has no colon, or nothing before it.
    #[error("a header line is not of the form name:value")]
    MalformedHeader,
    /// A NUL came before the blank line.
    #[error("a NUL came before the blank line that ends the headers")]
    NulInHeaders,
    /// The command or a header is not UTF-8.
    #[error("the command or a header is not UTF-8")]
    NotUtf8,
    /// A backslash starts no escape of this version.
    #[error("a header holds an undefined escape sequence")]
    UndefinedEscape,
    /// `content-length` is not a number.
    #[error("content-length is not a number of bytes")]
    InvalidContentLength,
    /// The byte after a body of the announced length is not NUL.
    #[error("no NUL follows the body, so content-length is wrong")]
    MissingNul,
}

/// One thing on the wire.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A frame.
    Frame(Frame<'a>),
    /// An end of line between frames.
    HeartBeat,
}

/// How far the current frame has been read. Offsets count from its first byte.
#[derive(Clone, Copy, Debug, Default)]
struct Progress {
    /// No delimiter that is still wanted lies before this.
    scanned: usize,
    line_start: usize,
    /// Zero until the command's line is whole.
    command_end: usize,
    /// Known once the blank line is read.
    body: Option<Body>,
}

#[derive(Clone, Copy, Debug)]
struct Body {
    start: usize,
    /// Where the NUL must be, if the frame has a `content-length`.
    end: Option<usize>,
}

/// An incremental decoder for one direction of one connection. It starts in STOMP 1.2.
#[derive(Debug, Default)]
pub struct Decoder {
    limits: Limits,
    version: Version,
    buffer: Vec<u8>,
    /// Where the current frame starts.
    start: usize,
    progress: Progress,
    spans: Vec<Span>,
    failed: Option<DecodeError>,
}

impl Decoder {
    /// A decoder with these limits.
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Sets the version of the frames after the last one decoded.
    pub fn set_version(&mut self, version: Version) {
        self.version = version;
    }

    /// Takes the next bytes of the stream.
    pub fn feed(&mut self, bytes: &[u8]) {
        if self.start >= self.buffered_bytes() {
            self.buffer.drain(..self.start);
            self.start = 0;
        }
        self.buffer.extend_from_slice(bytes);
    }

    /// How much was fed and is not yet decoded.
    pub fn buffered_bytes(&self) -> usize {
        self.buffer.len() - self.start
    }

    /// The next item, or `None` if it needs more bytes.
    ///
    /// # Errors
    /// If the bytes are no frame, or break a limit. Every later call gives the same error.
    pub fn decode(&mut self) -> Result<Option<Item<'_>>, DecodeError> {
        if let Some(error) = self.failed {
            return Err(error);
        }
        let heart_beat_bytes = match self.buffer[self.start..] {
            [] if self.buffer.capacity() > IDLE_CAPACITY_MAX_BYTES => {
                (self.buffer, self.start) = (Vec::new(), 0);
                return Ok(None);
            }
            [] | [b'\r'] => return Ok(None),
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => return Ok(self.decode_frame()?.map(Item::Frame)),
        };
        self.start += heart_beat_bytes;
        Ok(Some(Item::HeartBeat))
    }

    /// After an error, the bad frame's `receipt` header, if it could be read.
    pub fn failed_receipt(&self) -> Option<String> {
        self.failed?;
        let raw = str::from_utf8(self.raw_header(b"receipt")?).ok()?;
        Some(Escaping::of(self.version, "").unescape(raw)?.into_owned())
    }

    fn decode_frame(&mut self) -> Result<Option<Frame<'_>>, DecodeError> {
        let found = self.find_frame().inspect_err(|&error| self.failed = Some(error))?;
        let Some((body_start, body_end)) = found else { return Ok(None) };
        let (head, body) = self.buffer[self.start..][..body_end].split_at(body_start);
        let frame = checked_frame(self.version, head, self.progress.command_end, &self.spans, body)
            .inspect_err(|&error| self.failed = Some(error))?;
        self.start += body_end + 1;
        self.progress = Progress::default();
        Ok(Some(frame))
    }

    /// The start and end of the current frame's body, once it is whole.
    fn find_frame(&mut self) -> Result<Option<(usize, usize)>, DecodeError> {
        let size_max = self.limits.frame_size_max_bytes;
        let found = match self.read_head()? {
            Some(body) => self.find_nul(body)?.map(|end| (body.start, end)),
            None => None,
        };
        if found.is_none() && self.buffered_bytes() >= size_max {
            return Err(DecodeError::FrameTooLarge(size_max));
        }
        Ok(found)
    }

    /// The bytes that the current frame may span.
    fn window(&self) -> &[u8] {
        &self.buffer[self.start..][..self.buffered_bytes().min(self.limits.frame_size_max_bytes)]
    }

    fn read_head(&mut self) -> Result<Option<Body>, DecodeError> {
        if self.progress.command_end == 0 {
            self.spans.clear();
        }
        while self.progress.body.is_none() {
            let Some((start, end)) = self.read_line()? else { break };
            if self.progress.command_end == 0 {
                self.progress.command_end = end;
            } else if start == end {
                let start = self.progress.scanned;
                self.progress.body = Some(Body { start, end: self.announced_end(start)? });
            } else if self.spans.len() == self.limits.header_count_max {
                return Err(DecodeError::TooManyHeaders(self.limits.header_count_max));
            } else {
                match self.window()[start..end].iter().position(|&byte| byte == b':') {
                    None | Some(0) => return Err(DecodeError::MalformedHeader),
                    Some(colon) => self.spans.push(Span { start, colon: start + colon, end }),
                }
            }
        }
        Ok(self.progress.body)
    }

    /// The start and end of the next whole line.
    fn read_line(&mut self) -> Result<Option<(usize, usize)>, DecodeError> {
        let Progress { scanned, line_start, command_end, .. } = self.progress;
        let window = self.window();
        let stop = memchr2(b'\n', 0, &window[scanned..]).map_or(window.len(), |at| scanned + at);
        // Before 1.2 a CR belongs to the value, unless the command's line shows that it does not.
        let has_return = window[line_start..stop].ends_with(b"\r")
            && (self.version == Version::V1_2 || command_end == 0 || window[command_end] == b'\r');
        let end = stop - usize::from(has_return);
        if end - line_start > self.limits.header_size_max_bytes {
            return Err(DecodeError::HeaderTooLong(self.limits.header_size_max_bytes));
        }
        match window.get(stop) {
            None => {
                self.progress.scanned = stop;
                Ok(None)
            }
            Some(0) => Err(DecodeError::NulInHeaders),
            Some(_) => {
                (self.progress.scanned, self.progress.line_start) = (stop + 1, stop + 1);
                Ok(Some((line_start, end)))
            }
        }
    }

    fn raw_header(&self, name: &[u8]) -> Option<&[u8]> {
        let window = self.window();
        let span = self.spans.iter().find(|span| window[span.start..span.colon] == *name)?;
        Some(&window[span.colon + 1..span.end])
    }

    fn announced_end(&self, body_start: usize) -> Result<Option<usize>, DecodeError> {
        let Some(digits) = self.raw_header(b"content-length").map(<[u8]>::trim_ascii) else {
            return Ok(None);
        };
        if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
            return Err(DecodeError::InvalidContentLength);
        }
        let length = digits.iter().fold(0_usize, |length, digit| {
            length.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
        });
        match body_start.saturating_add(length) {
            end if end < self.limits.frame_size_max_bytes => Ok(Some(end)),
            _ => Err(DecodeError::FrameTooLarge(self.limits.frame_size_max_bytes)),
        }
    }

    fn find_nul(&mut self, body: Body) -> Result<Option<usize>, DecodeError> {
        let window = self.window();
        if let Some(end) = body.end {
            return match window.get(end) {
                None => Ok(None),
                Some(0) => Ok(Some(end)),
                Some(_) => Err(DecodeError::MissingNul),
            };
        }
        let scanned = self.progress.scanned;
        let found = memchr(0, &window[scanned..]).map(|at| scanned + at);
        self.progress.scanned = window.len();
        Ok(found)
    }
}

fn checked_frame<'a>(
    version: Version,
    head: &'a [u8],
    command_end: usize,
    spans: &'a [Span],
    body: &'a [u8],
) -> Result<Frame<'a>, DecodeError> {
    let head = str::from_utf8(head).map_err(|_| DecodeError::NotUtf8)?;
    let (command, headers) = head.split_at(command_end);
    let escaping = Escaping::of(version, command);
    let escaped = escaping.has_escapes() && memchr(b'\\', headers.as_bytes()).is_some();
    if escaped && escaping.unescape(headers).is_none() {
        return Err(DecodeError::UndefinedEscape);
    }
    Ok(Frame { command, head, spans, body, spelling: Spelling { escaping, escaped } })
}
