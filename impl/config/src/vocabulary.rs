//! The names that some release of ActiveMQ accepts.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde::Deserialize;

static BEANS: LazyLock<BTreeMap<String, Bean>> =
    LazyLock::new(|| toml::from_str(refmq_specs::VOCABULARY).expect("the vocabulary is valid"));

/// An element that makes an object. Its children name properties, and theirs are beans again.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bean {
    /// The last release series that has it, if it has been removed.
    pub last: Option<String>,
    pub flags: Names,
    pub integers: Names,
    pub sizes: Names,
    text: Names,
    pub properties: Names,
    /// The beans that a property may hold. One that is not listed may hold any.
    pub holds: BTreeMap<String, Names>,
}

/// Names, with white space between them.
#[derive(Default, Deserialize)]
pub(crate) struct Names(String);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|known| known == name)
    }
}

impl Bean {
    /// A property may be an attribute too, whose value refers to a bean.
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        let all = [&self.flags, &self.integers, &self.sizes, &self.text, &self.properties];
        all.into_iter().flat_map(Names::iter)
    }
}

pub(crate) fn bean(name: &str) -> Option<&'static Bean> {
    BEANS.get(if name == "brokerService" { "broker" } else { name })
}

pub(crate) fn beans() -> impl Iterator<Item = (&'static str, &'static Bean)> {
    BEANS.iter().map(|(name, bean)| (name.as_str(), bean))
}

/// Whether any bean has this attribute.
pub(crate) fn is_attribute(name: &str) -> bool {
    static ALL: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| BEANS.values().flat_map(Bean::attributes).collect());
    ALL.contains(name)
}

/// The candidate that `name` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    let edits_max = (name.len() / 4).clamp(1, 4);
    candidates
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= edits_max)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(edits, _)| edits <= edits_max)
        .min()
        .map(|(_, candidate)| candidate)
}
