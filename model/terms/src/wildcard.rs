//! ActiveMQ's destination wildcards.
//!
//! A name is split on `.`. As a whole segment, `*` stands for exactly one segment, and a final `>`
//! for any number, so `A.>` matches `A`. Anywhere else both are ordinary characters.

use std::{fmt, sync::Arc};

use crate::{Destination, DestinationKind};

/// Whether `name` can match a name other than itself.
pub fn is_wildcard(name: &str) -> bool {
    let (mut fixed, open) = shape(name);
    open || fixed.any(|segment| segment == "*")
}

/// Whether `pattern` matches `name`, in which no character is special.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut fixed, open) = shape(pattern);
    let mut segments = name.split('.');
    fixed.all(|wanted| segments.next().is_some_and(|segment| wanted == "*" || wanted == segment))
        && (open || segments.next().is_none())
}

/// The trimmed names in a list such as `A, B.>?consumer.priority=1`, without the options.
pub fn alternatives(list: &str) -> impl Iterator<Item = &str> {
    let names = list.split_once('?').map_or(list, |(names, _options)| names);
    names.split(',').map(str::trim).filter(|name| !name.is_empty())
}

/// The segments that a match must have, and whether more may follow them.
fn shape(pattern: &str) -> (impl Iterator<Item = &str>, bool) {
    let mut fixed = pattern;
    while let Some(shorter) = fixed.strip_suffix(".>") {
        fixed = shorter;
    }
    let everything = fixed == ">";
    (fixed.split('.').skip(usize::from(everything)), everything || fixed.len() < pattern.len())
}

/// The queues, or the topics, whose names match one wildcard or plain name. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern {
    /// A pattern for queues matches no topic, and the reverse.
    pub kind: DestinationKind,
    /// The name, which may hold wildcards.
    pub name: Arc<str>,
}

impl Pattern {
    /// The queues that match `name`.
    pub fn queue(name: &str) -> Self {
        Self { kind: DestinationKind::Queue, name: name.into() }
    }

    /// The topics that match `name`.
    pub fn topic(name: &str) -> Self {
        Self { kind: DestinationKind::Topic, name: name.into() }
    }

    /// Whether more than one destination can match.
    pub fn is_wildcard(&self) -> bool {
        is_wildcard(&self.name)
    }

    /// Whether `destination` matches.
    pub fn matches(&self, destination: &Destination) -> bool {
        self.kind == destination.kind && matches(&self.name, &destination.name)
    }

    /// Whether every destination that matches `other` matches this pattern too.
    pub fn covers(&self, other: &Self) -> bool {
        let (mut fixed, open) = shape(&self.name);
        let (others, other_open) = shape(&other.name);
        // No name is empty, so `>` asks for as much as `*.>`.
        let mut others = others.chain(shape(&other.name).0.next().is_none().then_some("*"));
        self.kind == other.kind
            && fixed.all(|wanted| others.next().is_some_and(|s| wanted == "*" || wanted == s))
            && (open || (!other_open && others.next().is_none()))
    }

    /// The pattern of the destinations that match both, if any does.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        if self.kind != other.kind {
            return None;
        }
        let ((mut ours, open), (mut theirs, other_open)) = (shape(&self.name), shape(&other.name));
        let mut segments = Vec::new();
        loop {
            segments.push(match (ours.next(), theirs.next()) {
                (None, None) => break,
                (Some("*"), Some(segment)) | (Some(segment), Some("*")) => segment,
                (Some(segment), Some(same)) if segment == same => segment,
                (Some(segment), None) if other_open => segment,
                (None, Some(segment)) if open => segment,
                _ => return None,
            });
        }
        segments.extend((open && other_open).then_some(">"));
        Some(Self { kind: self.kind, name: segments.join(".").into() })
    }

    /// Whether ActiveMQ, ranking two policy entries, finds that this one matches the other's text.
    /// A pattern that ends in `>` takes a `*` in that text for any segment.
    pub(crate) fn matches_text_of(&self, other: &Self) -> bool {
        let (mut fixed, open) = shape(&self.name);
        if !open {
            return matches(&self.name, &other.name);
        }
        let mut text = other.name.split('.');
        fixed.all(|wanted| text.next().is_some_and(|s| wanted == "*" || s == "*" || wanted == s))
    }
}

impl From<&Destination> for Pattern {
    fn from(destination: &Destination) -> Self {
        Self { kind: destination.kind, name: destination.name.clone() }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Destination { kind: self.kind, name: self.name.clone() }.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every name of one to `length_max` segments.
    fn names(segments: &[&str], length_max: usize) -> Vec<String> {
        let mut all: Vec<String> = segments.iter().map(ToString::to_string).collect();
        if length_max > 1 {
            for rest in names(segments, length_max - 1) {
                all.extend(segments.iter().map(|first| format!("{first}.{rest}")));
            }
        }
        all
    }

    #[test]
    fn wildcards_are_whole_segments() {
        for (pattern, name, expected) in [
            ("A.*", "A.B", true),
            ("A.*", "A", false),
            ("A.*", "A.B.C", false),
            ("A.>", "A", true),
            ("A.>.>", "A.B.C", true),
            ("A.*.>", "A", false),
            (">", "A.B", true),
            ("A*", "AB", false),
            ("A>", "A>", true),
            ("A.>.C", "A.B.C", false),
            ("a", "A", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
        assert!(!Pattern::queue(">").matches(&Destination::topic("A")));
        assert!(is_wildcard("A.*.C") && is_wildcard(">") && !is_wildcard("A*.>.B>"));
        assert_eq!(alternatives(" A, ,B.> ?x=1,2").collect::<Vec<_>>(), ["A", "B.>"]);
    }

    #[test]
    fn covers_and_intersection_agree_with_matching() {
        let mut patterns = names(&["A", "B", "*"], 2);
        patterns.extend(patterns.clone().iter().map(|fixed| format!("{fixed}.>")));
        patterns.push(">".into());
        let queues: Vec<_> =
            names(&["A", "B", "C"], 3).iter().map(|name| Destination::queue(name)).collect();
        for a in patterns.iter().map(|name| Pattern::queue(name)) {
            for b in patterns.iter().map(|name| Pattern::queue(name)) {
                let covers = queues.iter().all(|queue| a.matches(queue) || !b.matches(queue));
                assert_eq!(a.covers(&b), covers, "{a} covers {b}");
                let both = a.intersection(&b);
                for queue in &queues {
                    let found = both.as_ref().is_some_and(|both| both.matches(queue));
                    assert_eq!(found, a.matches(queue) && b.matches(queue), "{a}, {b}, {queue}");
                }
            }
        }
    }
}
