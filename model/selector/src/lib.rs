//! JMS message selectors (Jakarta Messaging 3.8.1).
//!
//! ```
//! use refmq_selector::{Selector, Value};
//!
//! let selector = Selector::parse("JMSType = 'car' AND weight > 2500")?;
//! assert!(selector.matches(|name| match name {
//!     "JMSType" => Some(Value::Text("car")),
//!     "weight" => Some(Value::Int(3000)),
//!     _ => None,
//! }));
//! # Ok::<(), refmq_selector::ParseError>(())
//! ```
//!
//! Evaluation never fails and never allocates. It takes time in step with the selector and the
//! values that it reads.

mod error;
mod expression;
mod lexer;
mod like;
mod parser;
mod value;

use std::{fmt, str::FromStr, sync::Arc};

pub use error::{ParseError, Problem};
use expression::Expression;
pub use value::{Mode, Value};

/// The longest selector.
pub const LENGTH_MAX_BYTES: usize = 256 << 10;
/// The deepest nesting of parentheses, signs and `NOT`. A chain such as `a OR b OR c` is flat.
pub const DEPTH_MAX: usize = 128;
/// The most characters in a `LIKE` pattern, other than the wildcard `%`.
pub const LIKE_LENGTH_MAX: usize = 1023;

/// A parsed selector. Cloning is cheap. Two are equal if their text and mode are.
#[derive(Clone)]
pub struct Selector {
    text: Arc<str>,
    mode: Mode,
    condition: Arc<Expression>,
}

impl Selector {
    /// Parses a selector with the typing of JMS. A blank one selects every message.
    ///
    /// # Errors
    /// If it is malformed, cannot be a condition, or passes a limit.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::parse_in(Mode::Typed, text)
    }

    /// Parses a selector in this mode. As on ActiveMQ, one that starts with
    /// [`Mode::CONVERT_TEXT_PREFIX`] is in [`Mode::ConvertText`] regardless.
    ///
    /// # Errors
    /// As for [`Selector::parse`].
    pub fn parse_in(mode: Mode, text: &str) -> Result<Self, ParseError> {
        let (mode, start) = if text.starts_with(Mode::CONVERT_TEXT_PREFIX) {
            (Mode::ConvertText, Mode::CONVERT_TEXT_PREFIX.len())
        } else {
            (mode, 0)
        };
        let condition = parser::parse(text, start)?.into();
        Ok(Self { text: text.into(), mode, condition })
    }

    /// The text as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How text compares with other types.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether a message is selected. `lookup` gives its headers and properties by name, and
    /// `None` for one that is absent. `JMSDeliveryMode` is the text `PERSISTENT` or
    /// `NON_PERSISTENT`.
    pub fn matches<'a>(&self, lookup: impl Fn(&str) -> Option<Value<'a>>) -> bool {
        self.evaluate(lookup) == Some(true)
    }

    /// The selector's value in three-valued logic, where `None` is unknown.
    pub fn evaluate<'a>(&self, lookup: impl Fn(&str) -> Option<Value<'a>>) -> Option<bool> {
        // The closure shortens the life of each value to that of the selector's own literals.
        self.condition.truth(self.mode, &|name| lookup(name))
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, self.mode) == (&other.text, other.mode)
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.text).field(&self.mode).finish()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Selector {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text)
    }
}
