//! Quotes lines of a file without their secrets.
//!
//! Everything is masked unless it is known to be safe: markup, and the values of ActiveMQ's own
//! attributes that hold no secret. So a password stays hidden under a misspelt name, in a comment,
//! in a Spring property, and in a file that is not well formed.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use serde::{Serialize, Serializer};

use crate::finding::Span;
use crate::vocabulary;

/// The most that is quoted before, of, and after the part at fault.
const PART_MAX_BYTES: usize = 160;

/// An attribute with its value, or a piece of a tag.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#""[^"]*"|'[^']*'|[“”‘’＂][^"“”‘’＂]*["“”‘’＂]"#;
    let attribute = format!(r"(?<name>[A-Za-z][A-Za-z0-9:._-]*)\s*=\s*(?<value>{value})");
    Regex::new(&format!(r"{attribute}|<[/?!]?[A-Za-z][A-Za-z0-9:._-]*|<!--|-->|[/?]?>|\s+"))
        .expect("the pattern is valid")
});
const SECRET_NAME: &str = "(?i:passw|passphrase|pwd|secret|credential|token)";
static SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(SECRET_NAME).expect("the pattern is valid"));
/// In a URI: the credentials before a host, and everything from a secret option on.
static SECRET_IN_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?s)://(.*)@|{SECRET_NAME}[A-Za-z0-9._-]*\s*[=:](.*)"))
        .expect("the pattern is valid")
});

/// A line of a file, or of a long line the part around a finding, with secrets masked as `***`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// What comes before the part at fault.
    pub before: String,
    /// The part at fault.
    pub marked: String,
    /// What follows it.
    pub after: String,
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.before, self.marked, self.after)
    }
}

impl Serialize for Excerpt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.to_string().trim())
    }
}

pub(crate) struct Quoter<'a> {
    text: &'a str,
    /// For each byte, whether it may be shown.
    safe: Vec<bool>,
}

impl<'a> Quoter<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut safe = vec![false; text.len()];
        for markup in MARKUP.captures_iter(text) {
            safe[markup.get_match().range()].fill(true);
            let (Some(name), Some(quoted)) = (markup.name("name"), markup.name("value")) else {
                continue;
            };
            let mut characters = quoted.as_str().chars();
            let start = quoted.start() + characters.next().map_or(0, char::len_utf8);
            characters.next_back();
            let value = characters.as_str();
            let safe = &mut safe[start..start + value.len()];
            if !is_safe(name.as_str(), value) {
                safe.fill(false);
            }
            // Either kind of secret may start inside the other, so each match is sought anew.
            let mut from = 0;
            while let Some(found) = SECRET_IN_VALUE.captures_at(value, from) {
                let Some(secret) = found.get(1) else {
                    safe[found.get(2).map_or(0..0, |option| option.range())].fill(false);
                    break;
                };
                let end = if SECRET.is_match(secret.as_str()) { value.len() } else { secret.end() };
                safe[secret.start()..end].fill(false);
                from = end;
            }
        }
        Self { text, safe }
    }

    /// The line and column where `span` starts, and that line.
    pub fn quote(&self, span: &Span) -> (usize, usize, Excerpt) {
        let text = self.text;
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let line_end = text[start..].find(['\n', '\r']).map_or(text.len(), |at| start + at);
        let reach = |from: usize| text.floor_char_boundary(from + PART_MAX_BYTES).min(line_end);
        let end = text.floor_char_boundary(span.end).clamp(start, reach(start));
        let first = text.floor_char_boundary(start.saturating_sub(PART_MAX_BYTES)).max(line_start);
        let excerpt = Excerpt {
            before: self.masked(first..start),
            marked: self.masked(start..end),
            after: self.masked(end..reach(end)),
        };
        let breaks = text[..line_start].replace("\r\n", "\n").matches(['\n', '\r']).count();
        (breaks + 1, text[line_start..start].chars().count() + 1, excerpt)
    }

    fn masked(&self, span: Span) -> String {
        let mut shown = String::new();
        for (at, c) in self.text[span.clone()].char_indices() {
            if self.safe[span.start + at] {
                shown.push(if c == '\t' { ' ' } else { c });
            } else if shown.trim_end().ends_with("***") {
                shown.truncate(shown.trim_end().len());
            } else {
                shown.push_str("***");
            }
        }
        shown
    }
}

fn is_safe(name: &str, value: &str) -> bool {
    let known = vocabulary::is_attribute(name)
        || ["id", "class", "resource", "location", "version", "encoding"].contains(&name)
        || name.starts_with("xmlns");
    // What a `value` holds depends on the attribute beside it.
    name != "value" && !SECRET.is_match(name) && (known || ["true", "false"].contains(&value))
}
