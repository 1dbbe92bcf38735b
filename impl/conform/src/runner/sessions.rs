//! Opening and ending the runner's sessions.

use refmq_terms::{
    BrokerId, ConnectionId, SessionId,
    history::{Event, Open, SessionRequest},
};

use super::{Runner, Session, Stall, next};
use crate::target::Request;

impl Runner<'_> {
    pub(super) fn live_session(&self, name: &str) -> Option<SessionId> {
        self.session_names.get(name).copied().filter(|id| self.sessions.contains_key(id))
    }

    /// The session of this name, opened if it is not.
    pub(super) fn session(&mut self, name: &str, durable: Option<&str>) -> SessionId {
        self.live_session(name).unwrap_or_else(|| {
            let id = self.open(durable);
            self.session_names.insert(name.to_owned(), id);
            id
        })
    }

    pub(super) fn open(&mut self, durable: Option<&str>) -> SessionId {
        let session = SessionId(next(&mut self.ids.session));
        self.watchdog.note_open(session);
        let durable = durable.map(str::to_owned);
        self.sessions.insert(session, Session { durable: durable.clone(), ..Session::default() });
        let (connection, incarnation) = (ConnectionId(session.0), self.incarnation);
        let open = Open { session, connection, broker: BrokerId::default(), incarnation };
        self.perform(Request::Open(open, durable));
        session
    }

    /// The session that is connected as the owner of this durable subscription.
    pub(super) fn owner(&self, durable: &str) -> Option<SessionId> {
        let owns = |session: &Session| session.durable.as_deref() == Some(durable);
        self.sessions.iter().find_map(|(&id, session)| owns(session).then_some(id))
    }

    /// Closes the sessions in good order. A close is no flush, so their answers are awaited first.
    pub(super) fn close(&mut self, sessions: &[SessionId]) -> Result<(), Stall> {
        for &session in sessions {
            self.await_answers(session, 0)?;
            if let Some(open) = self.sessions.get_mut(&session) {
                open.may_break = true;
                let op = self.new_op(session);
                self.perform(Request::Close(SessionRequest { op, session }));
            }
        }
        for &session in sessions {
            self.await_answers(session, 0)?;
            self.forget(session);
        }
        Ok(())
    }

    pub(super) fn close_all(&mut self) -> Result<(), Stall> {
        self.close(&self.sessions.keys().copied().collect::<Vec<_>>())
    }

    pub(super) fn cut(&mut self, session: SessionId) {
        self.perform(Request::Cut(session));
        let unanswered = self.pending.iter().filter(|(_, pending)| pending.session == session);
        for op in unanswered.map(|(&op, _)| op).collect::<Vec<_>>() {
            self.conclude(op, Event::Unknown);
        }
        self.forget(session);
    }

    pub(super) fn cut_all(&mut self) {
        while let Some(&session) = self.sessions.keys().next() {
            self.cut(session);
        }
    }

    pub(super) fn crash(&mut self) {
        self.perform(Request::Crash);
        self.incarnation += 1;
        self.cut_all();
    }

    fn forget(&mut self, session: SessionId) {
        self.sessions.remove(&session);
        self.consumers.retain(|_, consumer| consumer.session != session);
    }
}
