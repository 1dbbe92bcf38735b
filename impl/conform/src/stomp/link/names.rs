//! What a scenario's destinations are called on the broker.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::{Destination, options::Policy};

use crate::{stomp::Profile, target::Extra};

pub struct Names<'a> {
    profile: &'a Profile,
    pub space: String,
    /// The destinations whose `destination` header is not the plain one.
    special: BTreeMap<Destination, String>,
    prioritized: BTreeSet<Destination>,
    /// Each temporary queue, and what other connections call it, once a request has told them.
    temporary: BTreeMap<Destination, Option<String>>,
}

impl<'a> Names<'a> {
    pub fn new(profile: &'a Profile, space: &str) -> Self {
        let (special, prioritized, temporary) = Default::default();
        Self { profile, space: space.to_owned(), special, prioritized, temporary }
    }

    fn fill(&self, template: &str, destination: &Destination) -> String {
        template.replace("{name}", &format!("{}.{}", self.space, destination.name))
    }

    pub fn configure(&mut self, policy: &Policy) {
        let Policy { destination, forward_to, .. } = policy;
        self.prioritized.extend(policy.prioritized.then(|| destination.clone()));
        let names = &self.profile.names;
        match (&names.virtual_topic, &names.list_separator) {
            _ if forward_to.is_empty() => {}
            (Some(templates), _) if destination.is_topic() => {
                self.special.insert(destination.clone(), self.fill(&templates.topic, destination));
                for (index, queue) in forward_to.iter().enumerate() {
                    let template = templates.queue.replace("{consumer}", &format!("c{index}"));
                    self.special.insert(queue.clone(), self.fill(&template, destination));
                }
            }
            (_, Some(separator)) => {
                let queues: Vec<_> =
                    forward_to.iter().map(|queue| self.headers(queue).swap_remove(0).1).collect();
                self.special.insert(destination.clone(), queues.join(separator));
            }
            _ => {}
        }
    }

    /// The headers that name a destination, `destination` first.
    pub fn headers(&self, to: &Destination) -> Vec<(&'a str, String)> {
        if let Some(address) = self.temporary.get(to) {
            return vec![(
                "destination",
                address.clone().unwrap_or_else(|| self.own_temporary(to)),
            )];
        }
        let mut headers = self.profile.destination(&self.space, to);
        if let Some(special) = self.special.get(to) {
            headers[0].1.clone_from(special);
        } else if let Some(rest) =
            self.profile.names.wildcard_rest.as_ref().filter(|_| to.name.ends_with('>'))
        {
            headers[0].1 = headers[0].1.replace('>', rest);
        }
        if self.prioritized.contains(to) {
            headers.extend(self.profile.option(Extra::Prioritized, "", ""));
        }
        headers
    }

    pub fn add_temporary(&mut self, queue: &Destination) {
        self.temporary.insert(queue.clone(), None);
    }

    /// What its own connection calls a temporary queue.
    pub fn own_temporary(&self, queue: &Destination) -> String {
        let template = self.profile.names.temporary.as_ref().map(|it| it.queue.as_str());
        self.fill(template.unwrap_or_default(), queue)
    }

    /// Takes the `reply-to` header of a request. A scenario has one temporary queue at most.
    pub fn learn_reply_address(&mut self, address: &str) {
        self.temporary.values_mut().for_each(|known| *known = Some(address.to_owned()));
    }
}
