//! History files: JSON Lines, written as a run goes and judged as a stream.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    time::Duration,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use refmq_oracle::{Judgement, Oracle};
use refmq_terms::history::{Event, Header, VERSION};
use serde::{Serialize, de::DeserializeOwned};

use crate::Error;

/// The longest line of a history.
const LINE_MAX_BYTES: u64 = 16 << 20;

/// Writes a history file.
pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// Writes the first line.
    ///
    /// # Errors
    /// If `out` does.
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = Self(out);
        writer.line(&Header { refmq_history: VERSION })?;
        Ok(writer)
    }

    /// Writes these events, and flushes them.
    ///
    /// # Errors
    /// If the output does.
    pub fn write(&mut self, events: &[Event]) -> io::Result<()> {
        events.iter().try_for_each(|event| self.line(event))?;
        self.0.flush()
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, value)?;
        self.0.write_all(b"\n")
    }
}

/// Judges a history file. It may have a byte order mark, CR LF line ends and blank lines.
///
/// # Errors
/// At the first line that cannot be read, or cannot follow those before it.
pub fn judge(input: impl Read) -> Result<Judgement, Error> {
    let text = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(input);
    let mut input = BufReader::with_capacity(1 << 16, text);
    let mut oracle = Oracle::new();
    let mut has_header = false;
    let mut text = String::new();
    for line in 1.. {
        let fault = |problem: String| Error::History { line, problem };
        text.clear();
        match (&mut input).take(LINE_MAX_BYTES).read_line(&mut text) {
            Ok(0) => break,
            Ok(bytes) if bytes as u64 == LINE_MAX_BYTES => {
                return Err(fault(format!("longer than the limit of {LINE_MAX_BYTES} bytes")));
            }
            Ok(_) => {}
            Err(error) => return Err(fault(error.to_string())),
        }
        if text.trim_ascii().is_empty() {
            oracle.skip_line();
        } else if has_header {
            let event = parse(&text).map_err(fault)?;
            oracle.observe(&event).map_err(|malformed| fault(malformed.to_string()))?;
        } else {
            check_header(&text).map_err(fault)?;
            has_header = true;
            oracle.skip_line();
        }
    }
    Ok(oracle.finish())
}

fn check_header(text: &str) -> Result<(), String> {
    match parse(text) {
        Ok(Header { refmq_history: VERSION }) => Ok(()),
        Ok(Header { refmq_history: other }) => {
            Err(format!("this is a history of version {other}, and refmq reads version {VERSION}"))
        }
        Err(_) => Err(format!(r#"a history must begin with {{"refmq_history":{VERSION}}}"#)),
    }
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text.trim_ascii_end())
        .map_err(|error| error.to_string().replace(" at line 1 column ", " at column "))
}

/// Collects events in memory, with the time wherever it has moved on.
#[derive(Default)]
pub(crate) struct Recorder {
    pub events: Vec<Event>,
    clock_ms: u64,
}

impl Recorder {
    pub fn record(&mut self, now: Duration, event: Event) {
        let now_ms = u64::try_from(now.as_millis()).unwrap_or(u64::MAX);
        if now_ms != self.clock_ms {
            self.clock_ms = now_ms;
            self.events.push(Event::Clock(now_ms));
        }
        self.events.push(event);
    }
}
