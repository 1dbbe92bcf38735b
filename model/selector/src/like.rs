//! `LIKE`, in one pass over the text with no backtracking.
//!
//! Bit `n` of the state says that the first `n` characters of the pattern, not counting `%`, can
//! have matched so far. Each character of the text moves every bit at once.

use std::collections::BTreeMap;

use crate::LIKE_LENGTH_MAX;

const WORDS_MAX: usize = LIKE_LENGTH_MAX / 64 + 1;

#[derive(Debug)]
pub(crate) struct Like {
    /// The bit of a whole match.
    length: usize,
    /// The bits that a `%` keeps set.
    kept: Vec<u64>,
    /// The bits that any character reaches: those of `_`.
    reached_by_any: Vec<u64>,
    /// The bits that each character named in the pattern reaches.
    reached_by: BTreeMap<char, Vec<u64>>,
}

impl Like {
    /// `None` if the pattern is too long. An escape character that is not followed by `_`, `%` or
    /// itself has its usual meaning.
    pub(crate) fn new(pattern: &str, escape: Option<char>) -> Option<Self> {
        let empty = vec![0; (pattern.len() / 64 + 1).min(WORDS_MAX)];
        let (mut kept, mut reached_by_any) = (empty.clone(), empty.clone());
        let mut reached_by = BTreeMap::new();
        let mut length = 0;
        let mut characters = pattern.chars().peekable();
        while let Some(c) = characters.next() {
            let escaped =
                characters.next_if(|&next| Some(c) == escape && ['_', '%', c].contains(&next));
            let (bits, step) = match (escaped, c) {
                (None, '%') => (&mut kept, 0),
                (None, '_') => (&mut reached_by_any, 1),
                _ => (reached_by.entry(escaped.unwrap_or(c)).or_insert_with(|| empty.clone()), 1),
            };
            length += step;
            *bits.get_mut(length / 64)? |= 1 << (length % 64);
        }
        Some(Self { length, kept, reached_by_any, reached_by })
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let whole = |bits: &[u64]| (bits[self.length / 64] >> (self.length % 64)) & 1 == 1;
        let mut state = [0; WORDS_MAX];
        let state = &mut state[..=self.length / 64];
        state[0] = 1;
        for c in text.chars() {
            if (whole(state) && whole(&self.kept)) || state.iter().all(|&word| word == 0) {
                break;
            }
            let named = self.reached_by.get(&c).unwrap_or(&self.reached_by_any);
            let mut carry = 0;
            for (index, word) in state.iter_mut().enumerate() {
                let advanced = (*word << 1) | carry;
                carry = *word >> 63;
                let reached = named[index] | self.reached_by_any[index];
                *word = (advanced & reached) | (*word & self.kept[index]);
            }
        }
        whole(state)
    }
}
