//! Remembering finished things for a while, so that memory does not grow with the history.

use std::{collections::VecDeque, fmt::Display, hash::Hash};

use rustc_hash::FxHashMap;

use crate::Malformed;

/// How many finished things of one kind are remembered in full.
const REMEMBERED_MAX: usize = 16_384;

/// The things that finished last.
#[derive(Default)]
pub struct Recent<K>(VecDeque<K>);

impl<K> Recent<K> {
    /// Adds a key, and returns the one to forget in its place.
    pub fn push(&mut self, key: K) -> Option<K> {
        let oldest = if self.0.len() == REMEMBERED_MAX { self.0.pop_front() } else { None };
        self.0.push_back(key);
        oldest
    }
}

/// A map that forgets its oldest keys.
pub struct Latest<V> {
    entries: FxHashMap<String, V>,
    keys: Recent<String>,
}

impl<V> Default for Latest<V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), keys: Recent::default() }
    }
}

impl<V> Latest<V> {
    /// Returns the value that the key had.
    pub fn insert(&mut self, key: &str, value: V) -> Option<V> {
        let former = self.entries.remove(key);
        if former.is_none()
            && let Some(oldest) = self.keys.push(key.to_owned())
        {
            self.entries.remove(&oldest);
        }
        self.entries.insert(key.to_owned(), value);
        former
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        self.entries.remove(key)
    }
}

/// Something that a history introduces by id.
pub trait Named {
    const NOUN: &str;
}

/// Sessions or consumers: the live ones, and those that ended last.
pub struct Table<K, V> {
    entries: FxHashMap<K, V>,
    retired: Recent<K>,
}

impl<K: Default, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), retired: Recent::default() }
    }
}

impl<K: Copy + Eq + Hash + Display, V: Named> Table<K, V> {
    pub fn introduce(&mut self, id: K, value: V) -> Result<(), Malformed> {
        match self.entries.insert(id, value) {
            None => Ok(()),
            Some(_) => Err(Malformed(format!("{} {id} exists already: use a new id", V::NOUN))),
        }
    }

    /// The entry that an event names.
    pub fn find(&mut self, id: K) -> Result<&mut V, Malformed> {
        let missing = || Malformed(format!("{} {id} was never opened, or ended long ago", V::NOUN));
        self.entries.get_mut(&id).ok_or_else(missing)
    }

    pub fn get(&self, id: K) -> Option<&V> {
        self.entries.get(&id)
    }

    pub fn get_mut(&mut self, id: K) -> Option<&mut V> {
        self.entries.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.entries.iter().map(|(&id, value)| (id, value))
    }

    pub fn retire(&mut self, id: K) {
        if let Some(oldest) = self.retired.push(id) {
            self.entries.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_map_forgets_its_oldest_key() {
        let mut map = Latest::default();
        for key in 0..=REMEMBERED_MAX {
            assert_eq!(map.insert(&key.to_string(), key), None);
        }
        assert_eq!((map.remove("0"), map.insert("1", 9)), (None, Some(1)));
    }
}
