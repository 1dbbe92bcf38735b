//! Subscribing: which backlogs a new consumer takes from, and the life of a durable subscription.
//!
//! A consumer takes from each queue that it names or matches. All its topics feed one backlog, so
//! it gets a message once however many of them match.

use std::sync::Arc;

use refmq_terms::{ConnectionId, ConsumerId, config::Right};

use crate::{
    Address, AddressBuf, Core, Refusal, Subscribe,
    address::DurableName,
    backlog::{Backlog, BacklogKey, Kind},
    connection::SessionKey,
    consumer::Consumer,
    limits::within,
    routing::is_virtual_wildcard,
    selection::Filter,
};

impl Core {
    pub(crate) fn subscribe(&mut self, id: ConnectionId, new: &Subscribe) -> Result<(), Refusal> {
        let (session, from) = (SessionKey(id, new.session), new.from.get());
        within!(self.settings.limits, consumers_max, self.session(session)?.consumers.len() + 1)?;
        if self.consumers.contains_key(&new.consumer) {
            return Err(Refusal::IdInUse);
        }
        self.check_source(id, new)?;
        let selector = new.selector.clone().filter(|selector| !selector.text().trim().is_empty());
        let filter = Filter { selector, no_local: new.no_local };
        let mut keys = Vec::from_iter(self.subscription(id, new, &filter)?);
        for member in from.members() {
            if !member.is_queue() {
                if !member.is_wildcard() {
                    self.use_topic(member);
                }
            } else if !member.is_wildcard() {
                keys.push(self.queue(member));
            } else {
                if is_virtual_wildcard(&self.settings, member.name()) {
                    self.queue(member);
                }
                keys.extend(self.backlogs.queues_under(member.name()));
            }
        }
        if keys.iter().any(|&key| self.backlogs[key].is_kept) {
            // Another connection may have created it in a batch that is not yet durable.
            self.ledger.rely();
        }
        let prefetch = new.prefetch.unwrap_or_else(|| self.default_prefetch(new));
        self.session_mut(session)?.consumers.insert(new.consumer);
        self.consumers.insert(new.consumer, Consumer::new(session, new, filter, prefetch));
        for wildcard in queue_wildcards(from).filter(|_| !new.browser) {
            self.backlogs.wildcard_consumers.insert(wildcard, new.consumer);
        }
        if keys.is_empty() && new.browser {
            self.empty_browses.push(new.consumer);
        }
        keys.into_iter().for_each(|key| self.attach(new.consumer, key));
        Ok(())
    }

    /// Finds every reason to refuse the destinations, before anything is made.
    fn check_source(&self, id: ConnectionId, new: &Subscribe) -> Result<(), Refusal> {
        let (from, limits) = (new.from.get(), &self.settings.limits);
        self.check_name(from)?;
        let (mut backlog_count, mut tap_count) = (self.backlog_count(), self.tap_count);
        for member in from.members() {
            if new.durable.is_some() && !matches!(member, Address::Topic(_)) {
                return Err(Refusal::DurableQueue);
            } else if new.browser && !member.is_queue() {
                return Err(Refusal::BrowsedTopic);
            }
            self.authorize(id, Right::Read, member)?;
            if member.is_temporary() {
                self.check_owner(id, member)?;
            }
            let is_queues = member.is_queue() && member.is_wildcard();
            if !member.is_wildcard()
                || (is_queues && is_virtual_wildcard(&self.settings, member.name()))
            {
                self.authorize_creation(id, member)?;
                if member.is_queue() && self.backlogs.queue(member).is_none() {
                    backlog_count += 1;
                    within!(limits, backlogs_max, backlog_count)?;
                }
            }
            tap_count +=
                if is_queues { self.backlogs.queues_under(member.name()).count() } else { 1 };
        }
        within!(limits, attachments_max, tap_count)
    }

    fn default_prefetch(&self, new: &Subscribe) -> u32 {
        let first = new.from.get().members().next().expect("an address has a member");
        let prefetch = self.settings.policy(first).prefetch;
        match new {
            Subscribe { browser: true, .. } => prefetch.browser,
            Subscribe { durable: Some(_), .. } => prefetch.durable,
            _ if first.is_queue() => prefetch.queue,
            _ => prefetch.topic,
        }
    }

    /// Finds or makes the backlog that a new consumer's topics feed, if it has any.
    fn subscription(
        &mut self,
        id: ConnectionId,
        new: &Subscribe,
        filter: &Filter,
    ) -> Result<Option<BacklogKey>, Refusal> {
        let Some(topics) = topics_of(&new.from) else { return Ok(None) };
        let kind = match &new.durable {
            None => Kind::Subscriber(id, new.consumer),
            Some(name) => {
                within!(self.settings.limits, name_size_max_bytes, name.len())?;
                let durable = self.durable_name(id, name)?;
                if let Some(&key) = self.backlogs.durables.get(&durable) {
                    let backlog = &mut self.backlogs[key];
                    if backlog.source == topics
                        && backlog.filter == *filter
                        && backlog.line.is_empty()
                    {
                        // An earlier connection may have created it in a batch not yet durable.
                        self.ledger.rely();
                        return Ok(Some(key));
                    }
                    self.unsubscribe(id, name)?;
                    return Ok(Some(self.insert_subscription(
                        Kind::Durable(durable),
                        topics,
                        filter,
                    )));
                }
                Kind::Durable(durable)
            }
        };
        within!(self.settings.limits, backlogs_max, self.backlog_count() + 1)?;
        Ok(Some(self.insert_subscription(kind, topics, filter)))
    }

    fn insert_subscription(
        &mut self,
        kind: Kind,
        topics: AddressBuf,
        filter: &Filter,
    ) -> BacklogKey {
        let backlog = Backlog::new(kind, topics, &self.settings, self.now);
        let key = self.backlogs.insert(Backlog { filter: filter.clone(), ..backlog });
        self.declare(key);
        key
    }

    fn durable_name(&self, id: ConnectionId, name: &Arc<str>) -> Result<DurableName, Refusal> {
        let client_id = self.connections[&id].client_id.clone().ok_or(Refusal::NoClientId)?;
        Ok(DurableName { client_id, name: name.clone() })
    }

    pub(crate) fn unsubscribe(&mut self, id: ConnectionId, name: &Arc<str>) -> Result<(), Refusal> {
        let found = self.backlogs.durables.get(&self.durable_name(id, name)?);
        let &key = found.ok_or_else(|| Refusal::UnknownSubscription(name.clone()))?;
        // Anyone can claim a client id, so that alone must not be enough to destroy messages.
        for topic in self.backlogs[key].source.get().members() {
            self.authorize(id, Right::Read, topic)?;
        }
        if self.backlogs[key].is_in_use() {
            return Err(Refusal::SubscriptionInUse(name.clone()));
        }
        self.delete_backlog(key);
        Ok(())
    }

    /// Puts a consumer in a backlog's line, unless it is there.
    pub(crate) fn attach(&mut self, id: ConsumerId, key: BacklogKey) {
        if self.consumer_mut(id).taps.insert(key) {
            let &Consumer { priority, is_exclusive, is_browser, .. } = &self.consumers[&id];
            let browse = is_browser.then(|| self.begin_browse(key));
            let backlog = &mut self.backlogs[key];
            backlog.line.attach(id, priority, is_exclusive, browse);
            if is_exclusive {
                // Groups no longer hold, so nothing stays passed over for their sake.
                backlog.line.rewind();
            }
            self.tap_count += 1;
            self.touch(key);
        }
    }

    pub(crate) fn detach(&mut self, id: ConsumerId, key: BacklogKey) {
        self.consumer_mut(id).taps.remove(&key);
        let backlog = &mut self.backlogs[key];
        let cursor = backlog.line.tap(id).cursor;
        let was_exclusive = backlog.line.exclusive_owner() == Some(id);
        backlog.line.detach(id);
        if backlog.groups.release(id) || was_exclusive {
            backlog.line.rewind();
        }
        (backlog.progress_at, backlog.used_at) = (self.now, self.now);
        if backlog.line.is_empty() || cursor != Default::default() {
            self.drop_read_ahead(key, cursor);
        }
        self.tap_count -= 1;
        self.touch(key);
    }
}

pub(crate) fn queue_wildcards(from: Address<'_>) -> impl Iterator<Item = &str> {
    from.members().filter(|member| member.is_queue() && member.is_wildcard()).map(Address::name)
}

/// The topics of a list, as a list.
fn topics_of(from: &AddressBuf) -> Option<AddressBuf> {
    let topics: Vec<_> = from.get().members().filter(|member| !member.is_queue()).collect();
    match topics[..] {
        [] => None,
        [only] => Some(only.into()),
        _ => {
            let names: Vec<_> = topics.iter().map(ToString::to_string).collect();
            Some(Address::Topic(&names.join(",")).into())
        }
    }
}
