//! A path in words. Sessions, consumers and messages have the numbers that they have in a history.

use refmq_terms::DestinationKind;

use crate::{
    Action, Broker, Counterexample, Fault, Move, PROPERTIES, Request, Scope, Source, study::tell,
};

impl Broker {
    /// Tells a counterexample as the property that fails and one numbered line for each move.
    pub fn story(&self, counterexample: &Counterexample<Move>) -> String {
        let Counterexample { property, path, .. } = counterexample;
        let statement = PROPERTIES.iter().find(|it| it.name == *property).map(|it| it.statement);
        let sentences = path.iter().map(|&next| sentence(self.scope(), next));
        tell(property, self.scope().name, statement, sentences)
    }
}

pub(crate) fn sentence(scope: &Scope, next: Move) -> String {
    match next {
        Move::Do(Action::Open(session)) => format!("s{session} opens"),
        Move::Do(Action::Ask(request)) => asking(scope, request),
        Move::Do(Action::Dispatch { consumer, message }) => {
            format!("the broker dispatches m{message} to c{consumer}")
        }
        Move::Do(Action::Receive { consumer, message, redelivered }) => {
            let flag = if redelivered { ", flagged as redelivered" } else { "" };
            format!("c{consumer} sees m{message}{flag}")
        }
        Move::Do(Action::Reclaim(consumer)) => {
            format!("the broker takes back what c{consumer} has not settled")
        }
        Move::Do(Action::Fail(fault)) => failing(fault),
        Move::InDoubt { request, applied, fault } => {
            let when = if applied { "the reply" } else { "the request" };
            format!("{}, but {} before {when} arrives", asking(scope, request), failing(fault))
        }
    }
}

fn failing(fault: Fault) -> String {
    match fault {
        Fault::Lose(session) => format!("s{session} loses its connection"),
        Fault::Crash => "the broker crashes".to_owned(),
    }
}

fn asking(scope: &Scope, request: Request) -> String {
    let within = |is_in_tx| if is_in_tx { " in a transaction" } else { "" };
    let what = match request {
        Request::Subscribe(consumer) => {
            let spec = &scope.consumers[consumer];
            let source = match spec.source {
                Source::Queue => "queue",
                Source::Topic => "topic",
                Source::Durable => "durable subscription",
            };
            format!(
                "opens c{consumer} on the {source} ({:?}, prefetch {})",
                spec.mode, spec.prefetch
            )
        }
        Request::Send(message) => {
            let spec = &scope.messages[message];
            let mode = if spec.persistent { "" } else { "non-persistent " };
            let to = if spec.to == DestinationKind::Queue { "queue" } else { "topic" };
            format!("sends {mode}m{message} to the {to}{}", within(spec.tx.is_some()))
        }
        Request::Settle(it) => {
            let verb = if it.reject { "rejects" } else { "acknowledges" };
            format!("{verb} m{} on c{}{}", it.message, it.consumer, within(it.tx.is_some()))
        }
        Request::Commit(..) => "commits".to_owned(),
        Request::Rollback(..) => "rolls back".to_owned(),
        Request::Recover(_) => "recovers".to_owned(),
        Request::CloseConsumer(consumer) => format!("closes c{consumer}"),
        Request::Unsubscribe(_) => "deletes the durable subscription".to_owned(),
        Request::Close(_) => "closes".to_owned(),
    };
    format!("s{} {what}", request.session(scope))
}
