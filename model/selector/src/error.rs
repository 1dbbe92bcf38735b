//! Why a selector was refused.

use crate::{DEPTH_MAX, LENGTH_MAX_BYTES, LIKE_LENGTH_MAX};

/// A selector that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid selector at character {position}: {problem}")]
pub struct ParseError {
    /// Where the problem starts, counting characters from 1.
    pub position: usize,
    /// What is wrong there.
    pub problem: Problem,
}

impl ParseError {
    pub(crate) fn new(text: &str, offset: usize, problem: Problem) -> Self {
        let before = text.char_indices().take_while(|&(start, _)| start < offset).count();
        Self { position: before + 1, problem }
    }
}

/// What is wrong with a selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The grammar, or the operator's type, calls for something else.
    #[error("expected {0}")]
    Expected(&'static str),
    /// A character that starts no token.
    #[error("unexpected {0:?}")]
    Character(char),
    /// Something that other languages spell this way.
    #[error("write {0}")]
    Spelling(&'static str),
    /// A string literal with no closing quote.
    #[error("this string is never closed")]
    UnclosedString,
    /// A number that is malformed, or out of the range of Java's `long` or `double`.
    #[error("this number is malformed or out of range")]
    Number,
    /// `XPATH`, `XQUERY` or a function call, which ActiveMQ has and JMS does not.
    #[error("XPATH, XQUERY and functions are not part of JMS, and are not supported")]
    Extension,
    /// Beyond [`LENGTH_MAX_BYTES`].
    #[error("a selector may be at most {LENGTH_MAX_BYTES} bytes long")]
    TooLong,
    /// Beyond [`DEPTH_MAX`].
    #[error("a selector may be nested at most {DEPTH_MAX} deep")]
    TooDeep,
    /// Beyond [`LIKE_LENGTH_MAX`].
    #[error("a LIKE pattern may have at most {LIKE_LENGTH_MAX} characters")]
    PatternTooLong,
}
