//! Values filed under names and wildcards, found by a name that those match.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::wildcard;

pub(crate) struct NameIndex<T> {
    plain: BTreeMap<Box<str>, BTreeSet<T>>,
    /// By the segments that come before the first wildcard.
    wild: BTreeMap<Box<str>, BTreeSet<(Box<str>, T)>>,
}

impl<T> Default for NameIndex<T> {
    fn default() -> Self {
        Self { plain: BTreeMap::new(), wild: BTreeMap::new() }
    }
}

/// The whole segments before a pattern's first wildcard, without the last dot.
pub(crate) fn stem(pattern: &str) -> &str {
    let fixed = pattern.split('.').take_while(|segment| !matches!(*segment, "*" | ">"));
    &pattern[..fixed.map(|segment| segment.len() + 1).sum::<usize>().saturating_sub(1)]
}

fn remove_from<V: Ord>(map: &mut BTreeMap<Box<str>, BTreeSet<V>>, name: &str, value: &V) {
    if map.get_mut(name).is_some_and(|values| values.remove(value) && values.is_empty()) {
        map.remove(name);
    }
}

impl<T: Copy + Ord> NameIndex<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.wild.is_empty()
    }

    pub(crate) fn insert(&mut self, pattern: &str, value: T) {
        if wildcard::is_wildcard(pattern) {
            self.wild.entry(stem(pattern).into()).or_default().insert((pattern.into(), value));
        } else {
            self.plain.entry(pattern.into()).or_default().insert(value);
        }
    }

    pub(crate) fn remove(&mut self, pattern: &str, value: T) {
        remove_from(&mut self.wild, stem(pattern), &(pattern.into(), value));
        remove_from(&mut self.plain, pattern, &value);
    }

    /// Whether a value is filed under just this name.
    pub(crate) fn has_plain(&self, name: &str) -> bool {
        self.plain.contains_key(name)
    }

    /// Calls `found` with each pattern that matches, and its value.
    pub(crate) fn find(&self, name: &str, mut found: impl FnMut(&str, T)) {
        self.plain.get(name).into_iter().flatten().for_each(|&value| found(name, value));
        if self.wild.is_empty() {
            return;
        }
        let dots = name.match_indices('.').map(|(at, _)| at).filter(|&at| at > 0);
        for end in [0].into_iter().chain(dots).chain([name.len()]) {
            for (pattern, value) in self.wild.get(&name[..end]).into_iter().flatten() {
                if wildcard::matches(pattern, name) {
                    found(pattern, *value);
                }
            }
        }
    }
}
