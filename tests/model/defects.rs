//! Planted defects. Each wraps the model's step, and must fail the property that it is aimed at.

use refmq_model::{
    Action::{self, Ask, Dispatch, Fail},
    Broker, Checker, Fault, Leftovers, PROPERTIES, RefinementError, Request, Scope, Set, State,
    StepFn, Verb, Verdict, refines, scopes, step,
};

use crate::{judge, listing};

const QUEUE: usize = 0;
const DURABLE: usize = 1;

/// Whether clients can observe the fault.
#[derive(PartialEq)]
enum Fallout {
    Visible,
    Hidden,
}

fn check(name: &str, defect: StepFn, mut scope: Scope, property: &'static str, fallout: Fallout) {
    // Clients cannot miss a message whose send is in doubt, and such a path is the shortest.
    scope.verbs.retain(|&verb| verb != Verb::Doubt);
    let broker = Broker::with_step(scope, defect);
    let checker = Checker { only: Some(property), ..Checker::default() };
    let Verdict::Fails(counterexample) = checker.check(&broker).verdict else {
        panic!("{property} does not catch {name}");
    };
    assert!(counterexample.is_shortest);

    let history = broker.history(&counterexample.path, Leftovers::Dropped);
    let broken: Vec<_> = judge(&history).broken().map(|rule| rule.id()).collect();
    let story = broker.story(&counterexample);
    let is_visible = fallout == Fallout::Visible;
    assert_eq!(!broken.is_empty(), is_visible, "{story}\n{}", listing(&history));
    let refinement = match refines(&history) {
        Err(RefinementError::NotAllowed { event, .. }) if is_visible => format!("{event:?}"),
        Ok(()) if !is_visible => "nothing".to_owned(),
        other => panic!("{other:?}\n{story}\n{}", listing(&history)),
    };
    let verdicts = format!("The rules report: {broken:?}\nRefinement rejects: {refinement}");
    insta::assert_snapshot!(name, format!("{story}\n{verdicts}"));
}

macro_rules! defects {
    ($($name:ident in $scope:ident fails $property:literal, $fallout:ident;)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name), steps::$name, scopes::$scope(), $property, Fallout::$fallout);
        })*

        #[test]
        fn every_property_has_a_defect() {
            for property in PROPERTIES {
                assert!([$($property),*].contains(&property.name), "{}", property.name);
            }
        }
    };
}

defects! {
    lost_connection_drops_the_buffer in competing fails "no-loss", Visible;
    ack_covers_the_whole_hand in competing fails "no-loss", Visible;
    rollback_consumes in consumer_tx fails "no-loss", Visible;
    abort_keeps_the_acks in stomp_tx fails "no-loss", Visible;
    crash_drops_persistent_messages in persistence fails "no-loss", Visible;
    crash_forgets_the_durable_subscription in durable fails "no-loss", Visible;
    crash_undoes_acks in persistence fails "no-duplicate", Visible;
    closed_consumer_loses_its_part_of_a_commit in consumer_tx fails "no-duplicate", Visible;
    dispatch_reaches_every_consumer in competing fails "one-holder", Visible;
    dispatch_ignores_order in competing fails "order", Visible;
    staged_send_is_visible in producer_tx fails "isolation", Visible;
    commit_publishes_to_the_queue_only in producer_tx fails "atomicity", Visible;
    commit_sends_without_acking in receive_and_send fails "atomicity", Visible;
    crash_clears_flags in persistence fails "redelivered-flag", Visible;
    prefetch_is_off_by_one in competing fails "prefetch-bound", Hidden;
    subscriber_gets_old_messages in topic fails "no-late-subscriber", Visible;
    unsubscribe_keeps_the_backlog in durable fails "no-late-subscriber", Visible;
    lost_session_keeps_its_buffer in competing fails "nothing-stuck", Visible;
}

mod steps {
    use super::*;
    use crate::spoil::{after, misreading};

    after! {
        fn lost_connection_drops_the_buffer(scope, before, Fail(Fault::Lose(session)), next) {
            for consumer in scope.consumers_in(session) {
                next.subscriptions[QUEUE].ready -= before.consumers[consumer].in_buffer();
            }
        }

        fn ack_covers_the_whole_hand(_, _, Ask(Request::Settle(ack)), next) {
            next.consumers[ack.consumer].hand.clear();
        }

        fn rollback_consumes(scope, before, Ask(Request::Rollback(session, _)), next) {
            for consumer in scope.consumers_in(session) {
                next.subscriptions[QUEUE].ready -= before.consumers[consumer].in_hand();
            }
        }

        fn abort_keeps_the_acks(_, before, Ask(Request::Rollback(..)), next) {
            for ack in before.intents.iter().filter(|it| !it.reject) {
                next.consumers[ack.consumer].hand.retain(|&message| message != ack.message);
            }
        }

        fn crash_drops_persistent_messages(_, _, Fail(Fault::Crash), next) {
            next.subscriptions[QUEUE].optional = next.subscriptions[QUEUE].ready;
        }

        fn crash_forgets_the_durable_subscription(_, _, Fail(Fault::Crash), next) {
            next.subscriptions[DURABLE] = Default::default();
        }

        fn crash_undoes_acks(scope, before, Fail(Fault::Crash), next) {
            let persistent = scope.messages_where(|it| it.persistent);
            next.subscriptions[QUEUE].ready |= before.published & persistent;
        }

        fn closed_consumer_loses_its_part_of_a_commit(
            scope, before, Ask(Request::Commit(session, _)), next
        ) {
            for consumer in scope.consumers_in(session).filter(|&it| !before.is_open(it)) {
                next.subscriptions[QUEUE].ready |= before.consumers[consumer].in_hand();
            }
        }

        fn dispatch_reaches_every_consumer(scope, before, Dispatch { consumer, message }, next) {
            for other in scope.consumers_of(QUEUE).filter(|&it| it != consumer) {
                next.consumers[other].buffer.extend(before.is_open(other).then_some(message));
            }
        }

        fn dispatch_ignores_order(_, _, Ask(Request::Send(message)), next) {
            next.behind[message] = Set::EMPTY;
        }

        fn staged_send_is_visible(scope, _, Ask(Request::Send(message)), next) {
            if scope.messages[message].to == refmq_terms::DestinationKind::Queue {
                next.subscriptions[QUEUE].ready |= Set::of(message);
            }
        }

        fn commit_publishes_to_the_queue_only(_, before, Ask(Request::Commit(..)), next) {
            let durable = before.subscriptions[DURABLE];
            next.subscriptions[DURABLE].ready -= before.staged - durable.straddling;
        }

        fn commit_sends_without_acking(scope, before, Ask(Request::Commit(session, _)), next) {
            for consumer in scope.consumers_in(session) {
                next.consumers[consumer].hand.clone_from(&before.consumers[consumer].hand);
            }
        }

        fn crash_clears_flags(_, _, Fail(Fault::Crash), next) {
            next.subscriptions[QUEUE].seen = Set::EMPTY;
        }

        fn subscriber_gets_old_messages(scope, before, Ask(Request::Subscribe(consumer)), next) {
            if scope.subscription(consumer) != QUEUE {
                next.subscriptions[scope.subscription(consumer)].ready |= before.published;
            }
        }

        fn unsubscribe_keeps_the_backlog(_, before, Ask(Request::Unsubscribe(_)), next) {
            next.subscriptions[DURABLE].ready = before.subscriptions[DURABLE].ready;
        }

        fn lost_session_keeps_its_buffer(scope, before, Fail(Fault::Lose(session)), next) {
            for consumer in scope.consumers_in(session) {
                next.subscriptions[QUEUE].ready -= before.consumers[consumer].in_buffer();
                next.consumers[consumer].hand.clone_from(&before.consumers[consumer].buffer);
            }
        }
    }

    misreading! {
        fn prefetch_is_off_by_one(scope) {
            scope.consumers.iter_mut().for_each(|it| it.prefetch += 1);
        }
    }
}
