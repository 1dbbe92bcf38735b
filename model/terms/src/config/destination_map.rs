//! Values chosen by destination, with ActiveMQ's rule for which entry wins.

use crate::{Destination, wildcard::Pattern};

/// Entries for patterns. Exactly one applies to a destination, and inherits nothing from the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DestinationMap<T> {
    /// The entries, in the order written.
    pub entries: Vec<(Pattern, T)>,
}

impl<T> Default for DestinationMap<T> {
    fn default() -> Self {
        Self { entries: Vec::new() }
    }
}

impl<T> DestinationMap<T> {
    /// The value for `destination`. Where ActiveMQ's choice is arbitrary, the pattern that sorts
    /// first wins, and then the entry written first.
    pub fn get(&self, destination: &Destination) -> Option<&T> {
        let contenders = self.contenders(destination).into_iter().map(|index| &self.entries[index]);
        contenders.min_by_key(|(pattern, _)| &pattern.name).map(|(_, value)| value)
    }

    /// The indices of the entries that ActiveMQ may choose for `destination`: several in a tie.
    pub fn contenders(&self, destination: &Destination) -> Vec<usize> {
        let pattern = |index: usize| &self.entries[index].0;
        let matching: Vec<usize> =
            (0..self.entries.len()).filter(|&index| pattern(index).matches(destination)).collect();
        let those = |keep: &dyn Fn(&Pattern) -> bool| {
            let kept: Vec<_> = matching.iter().copied().filter(|&i| keep(pattern(i))).collect();
            (!kept.is_empty()).then_some(kept)
        };
        those(&|entry| entry.name == destination.name)
            .or_else(|| those(&|entry| !matching.iter().any(|&i| beats(pattern(i), entry))))
            // The ranking is not transitive, so it can run in a circle.
            .unwrap_or(matching)
    }
}

/// The pattern that matches the other's text loses. If neither does, the later in sort order loses.
fn beats(winner: &Pattern, loser: &Pattern) -> bool {
    !winner.matches_text_of(loser) && (loser.matches_text_of(winner) || winner.name < loser.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_winner_is_activemqs_in_any_order() {
        for (patterns, winners) in [
            (&["A.B", "A.*", ">"][..], &["A.B"][..]),
            (&["A.>", ">"], &["A.>"]),
            (&["*.B", "A.*", "A.>"], &["*.B"]),
            (&["A.*", "A.>", ">"], &["A.*", "A.>"]),
            (&["A.*.>", "A.>"], &["A.*.>", "A.>"]),
            (&[">", ">"], &[">", ">"]),
            (&["B.>"], &[]),
        ] {
            let entries = patterns.iter().map(|&name| (Pattern::queue(name), name)).collect();
            let mut map = DestinationMap { entries };
            let queue = Destination::queue("A.B");
            let found: Vec<_> = map.contenders(&queue).iter().map(|&i| patterns[i]).collect();
            assert_eq!(found, winners);
            map.entries.reverse();
            assert_eq!(map.get(&queue), winners.first());
        }
    }
}
