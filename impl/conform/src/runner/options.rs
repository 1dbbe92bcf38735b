//! The steps that use a broker's optional features, and what those features mean for a marker.

use refmq_selector::Selector;
use refmq_terms::{
    AckMode, ConsumerId, Destination, SessionId,
    history::Event,
    options::{ConsumerOptions, Headers, Policy, Property},
    wildcard,
};

use super::{HOPE, Runner, Source, Stall};
use crate::target::Request;

/// Markers have this property, and every selector is widened to take them.
const MARKER_PROPERTY: &str = "refmq_marker";

impl Runner<'_> {
    pub(super) fn configure(&mut self, policy: &Policy) {
        let queues = policy.forward_to.iter().chain(&policy.dead_letters);
        self.destinations.extend(queues.map(|queue| (queue.clone(), [true; 2])));
        if !policy.forward_to.is_empty() {
            self.without_backlog.insert(policy.destination.clone());
        }
        self.perform(Request::Configure(policy.clone()));
    }

    /// The options to subscribe with, in the place of those that a step gives.
    pub(super) fn prepare(&mut self, session: SessionId, source: &mut Source) {
        let Some(options) = &mut source.options else { return };
        if options.temporary {
            self.without_backlog.insert(source.from.clone());
            self.unannounced.entry(source.from.clone()).or_default();
        }
        options.selector.take_if(|selector| selector.trim().is_empty());
        if let Some(selector) = &mut options.selector {
            *selector = format!("({selector}) OR {MARKER_PROPERTY} IS NOT NULL");
            self.uses_selectors = true;
            if Selector::parse(selector).is_err() {
                self.allow_break(session);
            }
        }
    }

    /// Where to send a marker for a consumer of `from`, and with which headers.
    pub(super) fn marker_route(&self, from: &Destination) -> (Destination, Option<Box<Headers>>) {
        let name = match wildcard::is_wildcard(&from.name) {
            true => from.name.replace(['*', '>'], "marker").into(),
            false => from.name.clone(),
        };
        let headers = self.uses_selectors.then(|| {
            let properties = [(MARKER_PROPERTY.to_owned(), Property::Boolean(true))].into();
            Box::new(Headers { properties, ..Headers::default() })
        });
        (Destination { kind: from.kind, name }, headers)
    }

    /// Reads a browser to its end, and closes its session.
    pub(super) fn browse(&mut self, session: SessionId, id: ConsumerId) -> Result<(), Stall> {
        let ended = |runner: &mut Self| runner.consumers.get(&id).is_none_or(|it| !it.open);
        if self.wait(HOPE, &[id], ended) && self.consumers.contains_key(&id) {
            self.record(Event::Drained(vec![id]));
        }
        self.close(&[session])
    }

    pub(super) fn contend(&mut self, durable: &str) -> Result<(), Stall> {
        let Some(source) = self.owner(durable).and(self.durables.get(durable).cloned()) else {
            return Ok(());
        };
        let session = self.open(Some(durable));
        self.allow_break(session);
        self.subscribe(session, source, AckMode::Individual, None);
        self.close(&[session])
    }
}

impl Source {
    pub fn has(&self, option: fn(&ConsumerOptions) -> bool) -> bool {
        self.options.as_deref().is_some_and(option)
    }
}
