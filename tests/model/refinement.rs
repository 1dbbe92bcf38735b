//! Refinement on what real runs have and model paths lack: requests that overlap, fail or have no
//! answer, markers, and names of their own. The other modules try it on paths.

use refmq_model::{RefinementError, refines};
use refmq_terms::{
    AckMode, BrokerId, ConsumerId, Destination, MessageId, OpId, SessionId, TxId,
    history::{Deliver, EndTransaction, Event, Open, Send, Subscribe},
};

/// Reads a history from steps such as `sub 1; send 7; ok 7; see 1 7`. Session 0 sends, each
/// consumer has the session of its number, and a request has the number of what it creates.
fn history(text: &str) -> Vec<Event> {
    let open = |id| Event::Open(Open { session: SessionId(id), ..Open::default() });
    let mut events = vec![open(0)];
    for step in text.split(';') {
        let words: Vec<_> = step.split_whitespace().collect();
        let number = |place: usize| words[place].parse::<u64>().unwrap();
        let has = |word| words.contains(&word);
        let destination = match (has("topic"), has("elsewhere")) {
            (true, _) => Destination::topic("prices"),
            (_, true) => Destination::queue("invoices"),
            _ => Destination::queue("orders"),
        };
        match words[0] {
            "sub" => events.extend([
                open(number(1)),
                Event::Subscribe(Subscribe {
                    op: OpId(number(1)),
                    session: SessionId(number(1)),
                    consumer: ConsumerId(number(1)),
                    from: destination,
                    ack: AckMode::Individual,
                    durable: None,
                    prefetch: None,
                    options: None,
                }),
            ]),
            "send" => events.push(Event::Send(Send {
                op: (!has("tx")).then_some(OpId(number(1))),
                session: SessionId(0),
                message: MessageId(number(1)),
                to: destination,
                checksum: 0,
                persistent: true,
                tx: has("tx").then_some(TxId(5)),
                marker: has("marker"),
                headers: None,
            })),
            "commit" => events.push(Event::Commit(EndTransaction {
                op: OpId(number(1)),
                session: SessionId(0),
                tx: TxId(5),
            })),
            "see" => events.push(Event::Deliver(Deliver {
                consumer: ConsumerId(number(1)),
                message: MessageId(number(2)),
                checksum: has("damaged").into(),
                redelivered: false,
                priority: None,
            })),
            "ok" => events.push(Event::Ok(OpId(number(1)))),
            "failed" => events.push(Event::Failed(OpId(number(1)))),
            "lost" => events.push(Event::Lost(SessionId(number(1)))),
            "crash" => events.push(Event::Crash(BrokerId(0))),
            "drained" => events.push(Event::Drained(vec![ConsumerId(number(1))])),
            other => panic!("{other} is not a step"),
        }
    }
    events
}

#[track_caller]
fn allowed(text: &str) {
    assert_eq!(refines(&history(text)), Ok(()));
}

#[track_caller]
fn rejected_at_the_end(text: &str) {
    let events = history(text);
    let (index, event) = (events.len() - 1, events.last().unwrap().clone());
    assert_eq!(refines(&events), Err(RefinementError::NotAllowed { index, event }));
}

#[test]
fn a_request_takes_effect_between_its_event_and_its_answer() {
    allowed("sub 1; send 7; see 1 7; ok 7; ok 1");
    allowed("send 7 topic; sub 1 topic; ok 1; ok 7; see 1 7");
    allowed("send 7 topic; sub 1 topic; ok 1; ok 7; drained 1");
    rejected_at_the_end("send 7 topic; ok 7; sub 1 topic; ok 1; see 1 7");
    rejected_at_the_end("sub 1 topic; ok 1; send 7 topic; ok 7; drained 1");
}

#[test]
fn an_unanswered_commit_happens_whole_or_not_at_all() {
    for fault in ["lost 0", "crash"] {
        let doubt = format!("send 7 tx; send 8 tx; commit 9; {fault}; sub 1; ok 1");
        allowed(&format!("{doubt}; drained 1"));
        allowed(&format!("{doubt}; see 1 7; see 1 8; drained 1"));
        rejected_at_the_end(&format!("{doubt}; see 1 7; drained 1"));
        rejected_at_the_end(&format!("{doubt}; see 1 8"));
        rejected_at_the_end(&format!("{doubt}; drained 1; see 1 7"));
    }
}

#[test]
fn what_failed_never_arrives() {
    rejected_at_the_end("sub 1; ok 1; send 7; failed 7; see 1 7");
    rejected_at_the_end("sub 1; ok 1; send 7 tx; commit 8; failed 8; commit 9; ok 9; see 1 7");
}

#[test]
fn only_what_was_sent_arrives() {
    rejected_at_the_end("sub 1; ok 1; see 1 7");
    rejected_at_the_end("sub 1; ok 1; send 7; ok 7; see 1 7 damaged");
}

#[test]
fn a_marker_may_be_lost_but_not_overtake() {
    allowed("sub 1; ok 1; send 7 marker; ok 7; drained 1");
    rejected_at_the_end("sub 1; ok 1; send 7; send 8 marker; ok 7; ok 8; see 1 8");
}

#[test]
fn a_skipped_message_comes_late_only_if_a_rival_can_have_returned_it() {
    let skipped = "sub 1; ok 1; sub 2; ok 2; send 7; ok 7; send 8; ok 8; see 1 8";
    allowed(&format!("{skipped}; see 2 7"));
    allowed(&format!("{skipped}; lost 2; see 1 7"));
    rejected_at_the_end(&format!("{skipped}; see 1 7"));
    rejected_at_the_end(&format!("{skipped}; lost 2; drained 1"));
}

#[test]
fn scenarios_are_independent_and_events_are_counted_through_them() {
    let part = history("send 7; ok 7; sub 1; ok 1; see 1 7");
    let mut events = [&part[..], &[Event::Scenario("again".into())], &part].concat();
    assert_eq!(refines(&events), Ok(()));
    let (index, event) = (events.len(), part.last().unwrap().clone());
    events.push(event.clone());
    assert_eq!(refines(&events), Err(RefinementError::NotAllowed { index, event }));
}

#[test]
fn a_history_beyond_the_model_is_neither_allowed_nor_rejected() {
    let sends = |count| (0..count).map(|id| format!("send {id}")).collect::<Vec<_>>().join(";");
    for (text, expected) in [
        ("send 7; send 8 elsewhere", "it names a second queue"),
        ("send 7; send 7", "it reuses an id"),
        ("lost 3", "it uses an id that no earlier event introduced"),
        (&sends(65), "it sends more than 64 messages"),
        (&sends(20), "too many requests are unanswered at once"),
    ] {
        match refines(&history(text)) {
            Err(RefinementError::Outside { reason, .. }) => assert_eq!(reason, expected),
            other => panic!("{text}: {other:?}"),
        }
    }
}
