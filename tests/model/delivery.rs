//! The scopes of delivery and its planted defects, whose paths also go before the rules.

use std::collections::BTreeSet;

use refmq_model::{
    Set, Step, Study, Subject,
    delivery::{Action, DEAD, MAIN, Removal, Scope, State, scopes},
};
use refmq_oracle::Rule;

use crate::{
    judge, listing,
    studies::{prove, refute, study_tests},
};

fn check_scope(scope: Scope) -> String {
    let (study, mut exercised) = (Study::new(scope), BTreeSet::new());
    let summary = prove(&study, |path| {
        let history = study.history(path);
        let judgement = judge(&history);
        if let Some(violation) = judgement.violations().next() {
            panic!("the rules reject a path of the model: {violation:#?}\n{}", listing(&history));
        }
        let open = judgement.open_questions();
        assert!(open.is_empty(), "{open:?}\n{}", listing(&history));
        let rules = Rule::ALL.iter().filter(|&&rule| judgement.tally(rule).exercised > 0);
        exercised.extend(rules.map(|rule| rule.id()));
    });
    exercised.iter().fold(summary + "\nRules exercised:\n", |text, id| text + "  " + id + "\n")
}

fn check_defect(scope: Scope, defect: Step<Scope>, property: &'static str) -> String {
    let (study, path, story) = refute(scope, defect, property);
    let broken: Vec<_> = judge(&study.history(&path)).broken().map(|rule| rule.id()).collect();
    format!("{story}\nThe rules report: {broken:?}")
}

study_tests! {
    scopes: selectors exclusive groups priority expiry redelivery dead_letters;

    selector_is_ignored in selectors fails "only-selected";
    unselected_message_blocks_the_queue in selectors fails "nothing-stranded";
    lost_consumer_keeps_its_groups in groups fails "nothing-stranded";
    newest_exclusive_consumer_wins in exclusive fails "exclusive";
    idle_group_is_forgotten in groups fails "one-owner";
    group_moves_before_its_messages_return in groups fails "group-order";
    priority_is_ignored in priority fails "priority-order";
    dispatch_ignores_expiry in expiry fails "no-stale-delivery";
    held_message_expires in expiry fails "one-fate";
    removal_is_written_before_the_dead_letter in dead_letters fails "one-fate";
    dead_letter_is_written_before_the_removal in dead_letters fails "one-fate";
    expiry_leaves_the_delay_running in redelivery fails "one-fate";
    first_rejection_is_final in redelivery fails "only-dead";
    rejected_dead_letter_is_buried_again in dead_letters fails "dead-once";
    delay_resets_the_count in redelivery fails "redelivery-limit";
}

mod steps {
    use super::*;
    use crate::spoil::{after, misreading};

    fn step(scope: &Scope, state: &State, action: Action) -> Option<State> {
        scope.step(state, action)
    }

    misreading! {
        fn selector_is_ignored(scope) {
            scope.consumers.iter_mut().for_each(|it| it.selector = None);
        }
        fn priority_is_ignored(scope) { scope.prioritized = false; }
        fn first_rejection_is_final(scope) { scope.redeliveries = None; }
    }

    after! {
        fn lost_consumer_keeps_its_groups(_, before, Action::Lose(_), next) {
            next.owners = before.owners;
        }

        fn newest_exclusive_consumer_wins(_, _, Action::Subscribe(_), next) {
            next.open.rotate_right(1);
        }

        fn idle_group_is_forgotten(scope, _, Action::Ack(_, message), next) {
            next.owners[scope.messages[message].group?] = None;
        }

        fn group_moves_before_its_messages_return(_, before, Action::Lose(consumer), next) {
            next.ready[MAIN] -= before.held[consumer];
            next.delayed |= before.held[consumer];
        }

        fn held_message_expires(scope, before, Action::Tick, next) {
            let held = before.held.into_iter().sum::<Set>() & (next.expired - before.expired);
            next.unsynced.extend(held.iter().map(|message| {
                let buries = scope.messages[message].persistent;
                Removal { queue: MAIN, message, buries, asker: None }
            }));
        }

        fn removal_is_written_before_the_dead_letter(_, _, Action::Reject(_, message), next) {
            next.stored[MAIN] -= Set::of(message);
        }

        fn dead_letter_is_written_before_the_removal(_, _, Action::Reject(_, message), next) {
            next.stored[DEAD] |= Set::of(message);
        }

        fn expiry_leaves_the_delay_running(_, before, Action::Expire(_), next) {
            next.delayed = before.delayed;
        }

        fn rejected_dead_letter_is_buried_again(_, _, Action::Reject(..), next) {
            next.unsynced.last_mut()?.buries = true;
        }

        fn delay_resets_the_count(_, _, Action::Wake(message), next) {
            next.deliveries[message] = 0;
        }
    }

    pub fn unselected_message_blocks_the_queue(
        scope: &Scope,
        state: &State,
        action: Action,
    ) -> Option<State> {
        let head = state.ready[MAIN].iter().next();
        let skips = matches!(action, Action::Dispatch(_, message) if Some(message) != head);
        step(scope, state, action).filter(|_| !skips)
    }

    pub fn dispatch_ignores_expiry(scope: &Scope, state: &State, action: Action) -> Option<State> {
        let Action::Dispatch(..) = action else { return step(scope, state, action) };
        let next = step(scope, &State { expired: Set::EMPTY, ..state.clone() }, action)?;
        Some(State { expired: state.expired, ..next })
    }
}
