//! A broker's STOMP dialect. A profile says how to ask for things; it cannot excuse a violation.

use std::collections::BTreeMap;

use refmq_terms::Destination;
use serde::Deserialize;

use crate::{Error, text_file};

const VERSION: u32 = 1;

pub(super) type Headers = BTreeMap<String, String>;

/// A broker's STOMP dialect. In its values, `{name}` stands for a name that is unique to the run.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    version: u32,
    /// What reports call it.
    pub name: String,
    /// How the `server` header of such a broker begins.
    greeting: Option<String>,
    queue: String,
    topic: String,
    /// The headers that make a SEND persistent.
    #[serde(default)]
    pub(super) persistent: Headers,
    /// The header of a SUBSCRIBE that limits unacknowledged messages.
    pub(super) prefetch: Option<String>,
    /// Headers for every SEND and SUBSCRIBE that names a queue.
    #[serde(default)]
    queue_headers: Headers,
    pub(super) durable: Option<Durable>,
}

/// How to make durable subscriptions. The subscription's `id` is always its name.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Durable {
    #[serde(default)]
    pub connect: Headers,
    /// The headers of the SUBSCRIBE that makes or resumes one, and of the UNSUBSCRIBE that deletes it.
    pub subscribe: Headers,
    #[serde(default)]
    pub delete_while_attached: bool,
}

impl Profile {
    /// The profiles that refmq ships, the generic one first.
    pub fn shipped() -> impl Iterator<Item = Self> {
        let parse = |text: &&str| Self::parse("specs", text).expect("shipped profiles are valid");
        refmq_specs::PROFILES.iter().map(parse)
    }

    /// The shipped profile of this name, or else the profile in this file.
    ///
    /// # Errors
    /// If there is neither, or the file is no profile.
    pub fn load(name: &str) -> Result<Self, Error> {
        if let Some(shipped) = Self::shipped().find(|it| it.name.eq_ignore_ascii_case(name)) {
            return Ok(shipped);
        }
        let text = text_file::read(name.as_ref()).map_err(|error| {
            let names: Vec<_> = Self::shipped().map(|profile| profile.name).collect();
            let problem = format!("{error}; a profile is a file, or one of {}", names.join(", "));
            Error::File { name: name.to_owned(), problem }
        })?;
        Self::parse(name, &text)
    }

    /// The profile in the text of a file with this name.
    ///
    /// # Errors
    /// If it is not a profile of this version, or would let a run touch destinations not its own.
    pub fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let fault = |problem| Err(Error::File { name: name.to_owned(), problem });
        match toml::from_str::<Self>(text) {
            Err(error) => fault(error.to_string()),
            Ok(Self { version, .. }) if version != VERSION => {
                fault(format!("version {version} is not version {VERSION}"))
            }
            Ok(Self { queue, topic, .. })
                if !queue.contains("{name}") || !topic.contains("{name}") =>
            {
                fault("queue and topic must both hold {name}, so that a run keeps to itself".into())
            }
            Ok(profile) => Ok(profile),
        }
    }

    /// The shipped profile for a broker with this `server` header.
    pub(super) fn recognise(server: Option<&str>) -> Self {
        let mut profiles: Vec<_> = Self::shipped().collect();
        let known = profiles.iter().position(|profile| {
            server.zip(profile.greeting.as_ref()).is_some_and(|(it, start)| it.starts_with(start))
        });
        profiles.swap_remove(known.unwrap_or(0))
    }

    /// The headers that name a destination within a scenario's space.
    pub(super) fn destination(&self, space: &str, to: &Destination) -> Vec<(&str, String)> {
        let name = format!("{space}.{}", to.name);
        let template = if to.is_topic() { &self.topic } else { &self.queue };
        let extra = filled(&self.queue_headers, &name).filter(|_| !to.is_topic());
        [("destination", template.replace("{name}", &name))].into_iter().chain(extra).collect()
    }
}

/// The headers, with `name` in the place of `{name}`.
pub(super) fn filled<'a>(
    headers: &'a Headers,
    name: &str,
) -> impl Iterator<Item = (&'a str, String)> {
    headers.iter().map(move |(header, value)| (header.as_str(), value.replace("{name}", name)))
}
