//! A broker's STOMP dialect. A profile says how to ask for things; it cannot excuse a violation.

use std::collections::BTreeMap;

use refmq_terms::Destination;
use serde::Deserialize;

use crate::{
    Error,
    target::{Extra, Extras},
    text_file,
};

const VERSION: u32 = 1;
const BY_HEADERS: [Extra; 9] = {
    use Extra::*;
    [Selector, NoLocal, Exclusive, ConsumerPriority, Browser, Priority, Expiry, Groups, Prioritized]
};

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
    /// The headers that ask for each option that the broker has.
    #[serde(default)]
    options: BTreeMap<Extra, Headers>,
    #[serde(default)]
    pub(super) names: SpecialNames,
}

/// The options that a broker takes through the name of a destination.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SpecialNames {
    /// The wildcard for the rest of a topic's name. `*` is taken to stand for one segment.
    pub wildcard_rest: Option<String>,
    pub list_separator: Option<String>,
    pub virtual_topic: Option<VirtualTopic>,
    pub temporary: Option<Temporary>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VirtualTopic {
    pub topic: String,
    /// `{consumer}` stands for a word that tells its queues apart.
    pub queue: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Temporary {
    pub queue: String,
    /// Whether the broker subscribes the owner by itself, under the queue's name.
    #[serde(default)]
    pub implicit_subscription: bool,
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
            Ok(profile) if !profile.templates().all(|template| template.contains("{name}")) => {
                fault("each destination must hold {name}, so that a run keeps to itself".into())
            }
            Ok(profile) if profile.options.keys().any(|extra| !BY_HEADERS.contains(extra)) => {
                fault("[options] has an entry that no header can ask for".into())
            }
            Ok(profile) => Ok(profile),
        }
    }

    fn templates(&self) -> impl Iterator<Item = &String> {
        let virtual_topic = self.names.virtual_topic.iter().flat_map(|it| [&it.topic, &it.queue]);
        let temporary = self.names.temporary.iter().map(|it| &it.queue);
        [&self.queue, &self.topic].into_iter().chain(virtual_topic).chain(temporary)
    }

    pub(super) fn extras(&self) -> Extras {
        let others = [
            self.prefetch.as_ref().map(|_| Extra::Bounded),
            self.names.wildcard_rest.as_ref().map(|_| Extra::Wildcard),
            self.names.list_separator.as_ref().map(|_| Extra::Composite),
            self.names.virtual_topic.as_ref().map(|_| Extra::VirtualTopic),
            self.names.temporary.as_ref().map(|_| Extra::Temporary),
        ];
        self.options.keys().copied().chain(others.into_iter().flatten()).collect()
    }

    /// The headers that ask for an option, with `{value}` and `{deadline}` filled in.
    pub(super) fn option(&self, extra: Extra, value: &str, deadline: &str) -> Vec<(&str, String)> {
        let fill =
            |template: &String| template.replace("{deadline}", deadline).replace("{value}", value);
        let headers = self.options.get(&extra).into_iter().flatten();
        headers.map(|(name, template)| (name.as_str(), fill(template))).collect()
    }

    pub(super) fn expires_by_deadline(&self) -> bool {
        let headers = self.options.get(&Extra::Expiry);
        headers.is_some_and(|headers| headers.values().any(|it| it.contains("{deadline}")))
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
