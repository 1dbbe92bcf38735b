//! Parses XML, and explains the mistakes that come with text pasted from a web page.
//!
//! A mistake whose intent is plain is mended in a copy of the same length, so that one pass also
//! finds what lies behind it.

use roxmltree::{Document, Error, ParsingOptions};

use crate::Rule;
use crate::finding::{Draft, Span};

const MENDS_MAX: usize = 40;

pub(crate) fn parse(text: &str) -> Result<Document<'_>, Error> {
    // A bare DOCTYPE is harmless, and old files have one.
    let allow_dtd = !text.contains("<!ENTITY") && !text.contains("<!ATTLIST");
    Document::parse_with_options(text, ParsingOptions { allow_dtd, ..ParsingOptions::default() })
}

/// Reports why `text` is not XML, and mends it as far as it can.
pub(crate) fn mend(text: &mut String, drafts: &mut Vec<Draft>) {
    for _ in 0..MENDS_MAX {
        let Err(error) = parse(text) else { return };
        let at = offset(text, &error);
        let mended = match error {
            Error::MalformedEntityReference(_) | Error::UnknownEntityReference(..) => {
                ampersand(text, at, drafts)
            }
            Error::DtdDetected => false,
            _ => closing_tag(text, at, drafts) || lookalikes(text, at, drafts),
        };
        if !mended {
            return drafts.push(explain(&error, &(at..text.ceil_char_boundary(at + 1))));
        }
    }
}

fn offset(text: &str, error: &Error) -> usize {
    match error {
        Error::DtdDetected => text.find("<!DOCTYPE").unwrap_or(0),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => text.trim_end().len(),
        _ => {
            let lines = text.split_inclusive('\n').take(error.pos().row as usize - 1);
            let line: usize = lines.map(str::len).sum();
            let characters = text[line..].chars().take(error.pos().col as usize - 1);
            line + characters.map(char::len_utf8).sum::<usize>()
        }
    }
}

/// The parser's own words are used only where they cannot hold part of a value.
fn explain(error: &Error, span: &Span) -> Draft {
    let malformed = |message: &str, fix: &str| Rule::Malformed.at(span, message).fix(fix);
    let quotes = "look for a missing quote, `=`, space or `>` here or just before";
    match error {
        Error::DtdDetected => Rule::Entity
            .at(span, "this DOCTYPE declares entities or attributes")
            .fix("remove the DOCTYPE, and write their text in place"),
        Error::UnexpectedCloseTag(open, closing, _) => malformed(
            &format!("`</{closing}>` comes while `<{open}>` is still open"),
            &format!("close that with `</{open}>` or `/>`"),
        ),
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            malformed("the file ends too soon", "close each open element, quote and comment")
        }
        Error::NoRootNode => malformed("the file holds no element", "give an activemq.xml"),
        Error::UnexpectedDeclaration(_) => malformed(
            "the XML declaration is not at the very start",
            "remove everything before it, blank lines too",
        ),
        Error::UnknownNamespace(prefix, _) => malformed(
            &format!("the prefix `{prefix}` is not declared"),
            &format!("add `xmlns:{prefix}=\"...\"` to the root element"),
        ),
        Error::DuplicatedAttribute(name, _) => {
            malformed(&format!("`{name}` is given twice"), "remove one")
        }
        Error::InvalidAttributeValue(_) | Error::InvalidChar(_, b'<', _) => {
            malformed("unexpected `<`", "close the quote or tag before it, or write `&lt;`")
        }
        Error::InvalidComment(_) => {
            malformed("this comment holds `--`", "remove it: comments do not nest")
        }
        Error::InvalidChar(expected, ..) => {
            malformed(&format!("expected `{}`", char::from(*expected)), quotes)
        }
        Error::InvalidChar2(expected, ..) | Error::InvalidString(expected, _) => {
            malformed(&format!("expected {expected}"), quotes)
        }
        Error::UnknownToken(_) => {
            malformed("expected an element or a comment", "keep everything inside one root element")
        }
        Error::MalformedEntityReference(_) | Error::UnknownEntityReference(..) => {
            malformed("malformed entity reference", "write `&` as `&amp;`")
        }
        _ => malformed(&error.to_string(), quotes),
    }
}

fn ampersand(text: &mut String, at: usize, drafts: &mut Vec<Draft>) -> bool {
    let Some(at) = text[..text.ceil_char_boundary(at + 1)].rfind('&') else { return false };
    let span = at..at + 1;
    drafts.push(Rule::Malformed.at(&span, "this `&` starts no XML entity").fix("write `&amp;`"));
    text.replace_range(span, "+");
    true
}

/// `</name>` where `<name>` was meant: it has attributes, or two closing tags lack an opening one.
fn closing_tag(text: &mut String, at: usize, drafts: &mut Vec<Draft>) -> bool {
    let Some(start) = text[..text.ceil_char_boundary(at + 1)].rfind('<') else { return false };
    let Some(tag) = text[start..].strip_prefix("</") else { return false };
    let (name, rest) = tag.split_at(tag.find(|c| !is_name_part(c)).unwrap_or(tag.len()));
    let in_tag = !text[start..at.max(start)].contains('>');
    let has_attributes = rest.trim_start().starts_with(|c: char| c.is_ascii_alphabetic());
    if name.is_empty() || !in_tag || !(has_attributes || has_surplus_closing_tags(text, name)) {
        return false;
    }
    let span = start..start + 2 + name.len();
    drafts.push(
        Rule::Malformed
            .at(&span, format!("the closing tag `</{name}>` is used as an opening one"))
            .fix("remove the `/`"),
    );
    let mended = format!("<{name} ");
    text.replace_range(span, &mended);
    true
}

fn has_surplus_closing_tags(text: &str, name: &str) -> bool {
    let tags = |start: &str| {
        let is_tag = |rest: &&str| !rest.starts_with(is_name_part);
        let is_empty = |rest: &str| rest.split('<').next().is_some_and(|tag| tag.contains("/>"));
        text.split(&format!("{start}{name}"))
            .skip(1)
            .filter(is_tag)
            .filter(|rest| !is_empty(rest))
            .count()
    };
    tags("</") >= tags("<") + 2
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || ":._-".contains(c)
}

/// What a character is called, and the one that it is mistaken for.
pub(crate) fn lookalike(c: char) -> Option<(&'static str, char)> {
    match c {
        '“' | '”' | '„' | '″' | '＂' | '‘' | '’' => Some(("a curly quote", '"')),
        '\u{3000}' => Some(("a full-width space", ' ')),
        '\u{a0}' | '\u{202f}' => Some(("a no-break space", ' ')),
        '\u{2000}'..='\u{200b}' | '\u{feff}' => Some(("a typographic space", ' ')),
        _ => None,
    }
}

/// Mends the lookalikes of the tag around `at`, and reports the first of each kind.
fn lookalikes(text: &mut String, at: usize, drafts: &mut Vec<Draft>) -> bool {
    let start = text[..at].rfind('<').unwrap_or(0);
    let end = text[at..].find('<').map_or(text.len(), |length| at + length);
    let in_comment = text[start..].starts_with("<!--") && !text[start..at].contains("-->");
    let start = text[start..at].rfind("-->").map_or(start, |length| start + length);
    // A lookalike is the cause only if the parser came to it.
    let reached = &text[start..text.ceil_char_boundary(at + 1)];
    if in_comment || !reached.contains(|c| lookalike(c).is_some()) {
        return false;
    }
    let (mut mended, mut reported) = (String::new(), Vec::new());
    for (offset, c) in text[start..end].char_indices() {
        let Some((name, meant)) = lookalike(c) else {
            mended.push(c);
            continue;
        };
        if !reported.contains(&name) {
            reported.push(name);
            let fix = if meant == '"' { "type a straight `\"`" } else { "type a plain space" };
            let message = format!("this is {name} (U+{:04X})", u32::from(c));
            let span = start + offset..start + offset + c.len_utf8();
            drafts.push(Rule::Malformed.at(&span, message).fix(fix));
        }
        // The padding goes outside the value.
        let padding = " ".repeat(c.len_utf8() - 1);
        let opens = meant == '"' && mended.trim_end().ends_with('=');
        mended += &if opens { format!("{padding}{meant}") } else { format!("{meant}{padding}") };
    }
    text.replace_range(start..end, &mended);
    !reported.is_empty()
}
