//! The transition function: when each action may happen, and what it does.

use refmq_terms::{AckMode, TxId};

use crate::{
    Action, Fault, Life, Request, Scope, Set, Settle, Source, State, Subscription, scope::DURABLE,
};

/// The state after an action, or `None` where the action may not happen.
pub fn step(scope: &Scope, state: &State, action: Action) -> Option<State> {
    if !allows(scope, state, action) {
        return None;
    }
    let mut next = state.clone();
    match action {
        Action::Open(session) => next.sessions[session] = Life::Open,
        Action::Ask(request) => next.grant(scope, state, request),
        Action::Dispatch { consumer, message } => next.dispatch(scope, consumer, message),
        Action::Receive { consumer, message, .. } => next.receive(scope, consumer, message),
        Action::Reclaim(consumer) => {
            next.give_back(scope, consumer, state.reclaimable(scope, consumer), Set::EMPTY);
        }
        Action::Fail(Fault::Lose(session)) => next.end_session(scope, session),
        Action::Fail(Fault::Crash) => next.crash(scope),
    }
    Some(next)
}

fn allows(scope: &Scope, state: &State, action: Action) -> bool {
    match action {
        Action::Open(session) => state.sessions[session] != Life::Ended,
        Action::Ask(request) => {
            state.sessions[request.session(scope)] != Life::Ended && is_valid(scope, state, request)
        }
        // Any consumer with room may get any message that is first in its stream (JMS 4.1.2).
        Action::Dispatch { consumer, message } => {
            let from = &state.subscriptions[scope.subscription(consumer)];
            state.is_open(consumer)
                && state.consumers[consumer].buffer.len() < scope.consumers[consumer].prefetch as _
                && from.ready.contains(message)
                && (from.ready & state.behind[message]).within(from.optional)
        }
        // The flag is required for what was seen, and free otherwise (JMS 3.4.7).
        Action::Receive { consumer, message, redelivered } => {
            let seen = state.subscriptions[scope.subscription(consumer)].seen.contains(message);
            state.consumers[consumer].buffer.first() == Some(&message) && (redelivered || !seen)
        }
        Action::Reclaim(consumer) => !state.reclaimable(scope, consumer).is_empty(),
        Action::Fail(_) => true,
    }
}

fn is_valid(scope: &Scope, state: &State, request: Request) -> bool {
    match request {
        // A durable subscription has one consumer at a time (JMS 8.3.3).
        Request::Subscribe(consumer) => {
            state.consumers[consumer].life == Life::Unused
                && (scope.consumers[consumer].source != Source::Durable
                    || state.rivals(scope, consumer).next().is_none())
        }
        Request::Send(message) => !state.sent.contains(message),
        Request::Settle(Settle { consumer, message, .. }) => {
            let (spec, hand) = (&scope.consumers[consumer], &state.consumers[consumer].hand);
            // Acknowledging a session is harmless when the message named is already settled.
            spec.acks_by_hand() && (spec.mode == AckMode::Client || hand.contains(&message))
        }
        Request::CloseConsumer(consumer) => state.is_open(consumer),
        // It cannot be deleted under a consumer or an unacknowledged message (JMS 8.3.3).
        Request::Unsubscribe(_) => {
            let is_done = |c: usize| {
                scope.consumers[c].mode.is_automatic() || state.consumers[c].hand.is_empty()
            };
            state.subscriptions[DURABLE].exists
                && scope.consumers_of(DURABLE).all(|c| !state.is_open(c) && is_done(c))
        }
        Request::Commit(..) | Request::Rollback(..) | Request::Recover(_) | Request::Close(_) => {
            true
        }
    }
}

impl State {
    fn grant(&mut self, scope: &Scope, before: &State, request: Request) {
        let session = request.session(scope);
        self.sessions[session] = Life::Open;
        for message in before.publishes(scope, request).iter() {
            self.publish(scope, message);
        }
        for consumer in scope.consumers_in(session) {
            let (acked, rejected) = before.settles(scope, request, consumer);
            self.consume(scope, consumer, acked);
            self.give_back(scope, consumer, rejected, rejected);
            if request.restarts(scope, consumer) {
                let unsettled = self.consumers[consumer].held() - self.intended(consumer);
                self.give_back(scope, consumer, unsettled, Set::EMPTY);
            }
        }
        match request {
            Request::Subscribe(consumer) => self.subscribe(scope, consumer),
            Request::Send(message) => {
                self.sent |= Set::of(message);
                self.staged |= Set::of(message) - self.published;
            }
            Request::Settle(settle @ Settle { tx: Some(_), .. }) => self.intend(scope, settle),
            Request::Commit(_, tx) | Request::Rollback(_, tx) => self.end_tx(scope, session, tx),
            Request::CloseConsumer(consumer) => self.close_consumer(scope, consumer),
            Request::Unsubscribe(_) => {
                scope.consumers_of(DURABLE).for_each(|c| self.consumers[c].hand.clear());
                self.subscriptions[DURABLE] = Subscription::default();
            }
            Request::Close(_) => self.end_session(scope, session),
            Request::Settle(_) | Request::Recover(_) => {}
        }
    }

    fn subscribe(&mut self, scope: &Scope, consumer: usize) {
        self.consumers[consumer].life = Life::Open;
        let index = scope.subscription(consumer);
        let subscription = &mut self.subscriptions[index];
        if !subscription.exists {
            subscription.exists = true;
            subscription.straddling = self.staged & scope.addressed_to(index);
        }
    }

    /// Gives a copy to each subscription that exists now.
    fn publish(&mut self, scope: &Scope, message: usize) {
        self.behind[message] = self.published & scope.stream(message);
        self.published |= Set::of(message);
        for (index, subscription) in self.subscriptions.iter_mut().enumerate() {
            if subscription.exists && scope.addressed_to(index).contains(message) {
                subscription.ready |= Set::of(message);
                if scope.messages[message].marker || subscription.straddling.contains(message) {
                    subscription.optional |= Set::of(message);
                }
            }
        }
    }

    /// Moves a message to a buffer. The optional ones that it passes were dropped.
    pub(crate) fn dispatch(&mut self, scope: &Scope, consumer: usize, message: usize) {
        let from = &mut self.subscriptions[scope.subscription(consumer)];
        let dropped = from.optional & self.behind[message];
        from.ready -= dropped | Set::of(message);
        from.optional -= dropped | Set::of(message);
        from.seen -= dropped;
        self.consumers[consumer].buffer.push(message);
    }

    fn receive(&mut self, scope: &Scope, consumer: usize, message: usize) {
        let spec = &scope.consumers[consumer];
        // Only a session's last automatic ack can be in doubt (JMS 6.2.11).
        for sibling in scope.consumers_in(spec.session) {
            if spec.mode == AckMode::Auto && scope.consumers[sibling].mode == AckMode::Auto {
                self.consume(scope, sibling, self.consumers[sibling].in_hand());
            }
        }
        self.consumers[consumer].buffer.remove(0);
        self.consumers[consumer].hand.push(message);
        self.subscriptions[scope.subscription(consumer)].seen |= Set::of(message);
        if spec.mode == AckMode::Presettled {
            self.consume(scope, consumer, Set::of(message));
        }
    }

    /// Notes what an ack or nack covers, but for what its transaction has already settled.
    fn intend(&mut self, scope: &Scope, settle: Settle) {
        for consumer in 0..self.consumers.len() {
            for message in self.covered(scope, settle, consumer).iter() {
                let intent = |reject| Settle { consumer, message, tx: settle.tx, reject };
                if !self.intents.contains(&intent(false)) && !self.intents.contains(&intent(true)) {
                    self.intents.push(intent(settle.reject));
                }
            }
        }
        self.intents.sort_unstable();
    }

    /// Forgets a transaction. What it had acknowledged, and did not commit, stays in the hand.
    fn end_tx(&mut self, scope: &Scope, session: usize, tx: TxId) {
        self.unstage(self.staged_in(scope, session, tx));
        self.intents
            .retain(|it| it.tx != Some(tx) || scope.consumers[it.consumer].session != session);
    }

    fn unstage(&mut self, messages: Set) {
        self.staged -= messages;
        self.subscriptions.iter_mut().for_each(|it| it.straddling -= messages);
    }

    /// Returns the buffer. The hand stays with the session (JMS 8.8), unless it is reclaimed.
    fn close_consumer(&mut self, scope: &Scope, consumer: usize) {
        let spec = &scope.consumers[consumer];
        let buffer = self.consumers[consumer].in_buffer();
        let optional = if spec.mode == AckMode::Presettled { buffer } else { Set::EMPTY };
        self.give_back(scope, consumer, buffer, optional);
        self.consumers[consumer].life = Life::Ended;
        if spec.source == Source::Topic {
            self.subscriptions[scope.subscription(consumer)] = Subscription::default();
        }
    }

    /// Undoes all that is not settled. An automatic ack may or may not have arrived.
    fn end_session(&mut self, scope: &Scope, session: usize) {
        self.sessions[session] = Life::Ended;
        self.unstage(scope.messages_where(|spec| spec.session == session));
        for consumer in scope.consumers_in(session) {
            self.close_consumer(scope, consumer);
            let hand = self.consumers[consumer].in_hand();
            let is_automatic = scope.consumers[consumer].mode.is_automatic();
            self.give_back(scope, consumer, hand, if is_automatic { hand } else { Set::EMPTY });
        }
    }

    /// Ends every open session. Non-persistent messages may be lost (JMS 7.7).
    fn crash(&mut self, scope: &Scope) {
        for session in 0..scope.sessions {
            if self.sessions[session] == Life::Open {
                self.end_session(scope, session);
            }
        }
        let volatile = scope.messages_where(|spec| !spec.persistent);
        self.subscriptions.iter_mut().for_each(|it| it.optional |= it.ready & volatile);
    }

    fn consume(&mut self, scope: &Scope, consumer: usize, messages: Set) {
        self.take_from(consumer, messages);
        self.subscriptions[scope.subscription(consumer)].seen -= messages;
    }

    /// Makes messages ready again. They keep their places in their streams.
    fn give_back(&mut self, scope: &Scope, consumer: usize, messages: Set, optional: Set) {
        self.take_from(consumer, messages);
        let subscription = &mut self.subscriptions[scope.subscription(consumer)];
        if subscription.exists {
            subscription.ready |= messages;
            subscription.optional |= optional;
        }
    }

    fn take_from(&mut self, consumer: usize, messages: Set) {
        self.consumers[consumer].buffer.retain(|&m| !messages.contains(m));
        self.consumers[consumer].hand.retain(|&m| !messages.contains(m));
        self.intents.retain(|it| it.consumer != consumer || !messages.contains(it.message));
    }
}
