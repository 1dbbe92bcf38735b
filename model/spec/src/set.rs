//! Sets of messages, one bit each, which keep a state small and flat.

use std::{fmt, ops};

/// A set of messages, each named by its place in [`Scope::messages`](crate::Scope::messages).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Set(u64);

impl Set {
    /// How many messages a scope can have.
    pub const CAPACITY: usize = u64::BITS as usize;
    /// No message.
    pub const EMPTY: Self = Self(0);
    /// Every message.
    pub const ALL: Self = Self(u64::MAX);

    /// This message alone.
    pub fn of(message: usize) -> Self {
        Self(1 << message)
    }

    /// Whether it has this message.
    pub fn contains(self, message: usize) -> bool {
        Self::of(message).within(self)
    }

    /// Whether it has no message.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many messages it has.
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether `other` has all that it has.
    pub fn within(self, other: Self) -> bool {
        (self - other).is_empty()
    }

    /// Its messages, in ascending order.
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lowest = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize)?;
            self -= Self::of(lowest);
            Some(lowest)
        })
    }

    /// Those of its messages that pass the test.
    pub fn filter(self, test: impl Fn(usize) -> bool) -> Self {
        self.iter().filter(|&message| test(message)).collect()
    }
}

impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(messages: I) -> Self {
        messages.into_iter().map(Self::of).sum()
    }
}

impl std::iter::Sum for Set {
    fn sum<I: Iterator<Item = Self>>(sets: I) -> Self {
        sets.fold(Self::EMPTY, ops::BitOr::bitor)
    }
}

impl ops::BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl ops::BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl ops::Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl ops::BitOrAssign for Set {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl ops::SubAssign for Set {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
