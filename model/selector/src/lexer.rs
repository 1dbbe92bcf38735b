//! The tokens of a selector.

use crate::value::{Comparison, Operator, Value, java_float};
use crate::{ParseError, Problem};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Identifier(&'a str),
    /// What is between the quotes, with inner quotes still doubled.
    Text(&'a str),
    /// An exact number, whose range depends on the sign before it.
    Integer(u64),
    Constant(Value<'static>),
    Comparison(Comparison),
    Operator(Operator),
    Open,
    Close,
    Comma,
    Not,
    And,
    Or,
    Between,
    Like,
    Escape,
    In,
    Is,
    Null,
    End,
}

const KEYWORDS: [(&str, Token<'_>); 11] = [
    ("NOT", Token::Not),
    ("AND", Token::And),
    ("OR", Token::Or),
    ("BETWEEN", Token::Between),
    ("LIKE", Token::Like),
    ("ESCAPE", Token::Escape),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("NULL", Token::Null),
    ("TRUE", Token::Constant(Value::Boolean(true))),
    ("FALSE", Token::Constant(Value::Boolean(false))),
];

/// A symbol comes before any that is a prefix of it.
const SYMBOLS: [(&str, Result<Token<'_>, &str>); 19] = [
    ("==", Err("= for ==")),
    ("!=", Err("<> for !=")),
    ("&&", Err("AND for &&")),
    ("||", Err("OR for ||")),
    ("\"", Err("strings in single quotes")),
    ("<>", Ok(Token::Comparison(Comparison::NotEqual))),
    ("<=", Ok(Token::Comparison(Comparison::LessOrEqual))),
    (">=", Ok(Token::Comparison(Comparison::GreaterOrEqual))),
    ("=", Ok(Token::Comparison(Comparison::Equal))),
    ("<", Ok(Token::Comparison(Comparison::Less))),
    (">", Ok(Token::Comparison(Comparison::Greater))),
    ("+", Ok(Token::Operator(Operator::Add))),
    ("-", Ok(Token::Operator(Operator::Subtract))),
    ("*", Ok(Token::Operator(Operator::Multiply))),
    ("/", Ok(Token::Operator(Operator::Divide))),
    ("%", Ok(Token::Operator(Operator::Remainder))),
    ("(", Ok(Token::Open)),
    (")", Ok(Token::Close)),
    (",", Ok(Token::Comma)),
];

/// The tokens from byte `start` on, each with its offset. The last is [`Token::End`].
pub(crate) fn tokens(text: &str, start: usize) -> Result<Vec<(usize, Token<'_>)>, ParseError> {
    let mut tokens = Vec::new();
    let mut rest = &text[start..];
    loop {
        rest = rest.trim_ascii_start();
        let offset = text.len() - rest.len();
        let (token, length) = next(rest).map_err(|why| ParseError::new(text, offset, why))?;
        tokens.push((offset, token));
        if token == Token::End {
            return Ok(tokens);
        }
        rest = &rest[length..];
    }
}

/// The first token, and its length.
fn next(text: &str) -> Result<(Token<'_>, usize), Problem> {
    let Some(first) = text.chars().next() else { return Ok((Token::End, 0)) };
    if first == '\'' {
        return string(text);
    }
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        return number(text);
    }
    if is_identifier_part(first) && !first.is_numeric() {
        let word = text.split(|c| !is_identifier_part(c)).next().unwrap_or(text);
        let keyword = KEYWORDS.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word));
        return Ok((keyword.map_or(Token::Identifier(word), |&(_, token)| token), word.len()));
    }
    let (symbol, token) = SYMBOLS
        .iter()
        .find(|(symbol, _)| text.starts_with(symbol))
        .ok_or(Problem::Character(first))?;
    Ok((token.map_err(Problem::Spelling)?, symbol.len()))
}

/// Letters, digits, `_` and currency signs, as in Java.
fn is_identifier_part(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$' | '¢'..='¥' | '₠'..='₿')
}

fn string(text: &str) -> Result<(Token<'_>, usize), Problem> {
    let mut end = 0;
    while text[end..].starts_with('\'') {
        end += text[end + 1..].find('\'').ok_or(Problem::UnclosedString)? + 2;
    }
    Ok((Token::Text(&text[1..end - 1]), end))
}

/// A number in Java's syntax: decimal, octal or hexadecimal, with a type suffix or none.
fn number(text: &str) -> Result<(Token<'_>, usize), Problem> {
    let bytes = text.as_bytes();
    let is = |at: usize, set: &[u8]| bytes.get(at).is_some_and(|byte| set.contains(byte));
    let digits_end = |start: usize, radix: u32| {
        start + bytes[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
    };
    let integer = |start: usize, end: usize, radix: u32| {
        let value = u64::from_str_radix(&text[start..end], radix).map_err(|_| Problem::Number)?;
        Ok((Token::Integer(value), end + usize::from(is(end, b"lL"))))
    };
    if is(0, b"0") && is(1, b"xX") {
        return integer(2, digits_end(2, 16), 16);
    }
    let whole = digits_end(0, 10);
    let mut end = if is(whole, b".") { digits_end(whole + 1, 10) } else { whole };
    if is(end, b"eE") {
        end = digits_end(end + 1 + usize::from(is(end + 1, b"+-")), 10);
    }
    let single = is(end, b"fF");
    end += usize::from(is(end, b"fFdD"));
    if end == whole {
        return integer(0, end, if is(0, b"0") { 8 } else { 10 });
    }
    let value = if single {
        java_float(&text[..end]).filter(|value: &f32| value.is_finite()).map(Value::Float)
    } else {
        java_float(&text[..end]).filter(|value: &f64| value.is_finite()).map(Value::Double)
    };
    Ok((Token::Constant(value.ok_or(Problem::Number)?), end))
}
