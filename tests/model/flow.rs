//! The scopes of flow control, and its planted defects.

use refmq_model::{
    Set, Step, Study, Subject,
    flow::{Action, Frame, Scope, State, WhenFull, scopes},
};

use crate::studies::{prove, refute, study_tests};

fn check_scope(scope: Scope) -> String {
    prove(&Study::new(scope), |_| {})
}

fn check_defect(scope: Scope, defect: Step<Scope>, property: &'static str) -> String {
    refute(scope, defect, property).2
}

study_tests! {
    scopes: shared_connection one_way broker_limit flow_control_off send_fail send_timeout
        large_transactions own_room;

    queue_limit_is_off_by_one in shared_connection fails "within-limits";
    broker_limit_is_ignored in broker_limit fails "within-limits";
    disk_limit_needs_flow_control in flow_control_off fails "within-limits";
    lost_transaction_stays_counted in large_transactions fails "returns-to-zero";
    rollback_leaves_its_send_parked in large_transactions fails "returns-to-zero";
    ack_wakes_only_its_own_queue in broker_limit fails "consuming-unblocks";
    any_parked_send_stops_the_reader in shared_connection fails "acks-pass";
    reader_never_stops in one_way fails "bounded-buffer";
    transactions_wait_for_each_other in large_transactions fails "transactions-end";
    commit_waits_for_its_own_acks in own_room fails "transactions-end";
    commit_needs_room_for_all in large_transactions fails "transactions-end";
    send_fail_waits in send_fail fails "fails-fast";
    timeout_never_fires in send_timeout fails "fails-fast";
    paging_drops_the_message in broker_limit fails "accepted-is-kept";
    timeout_is_silent in send_timeout fails "accepted-is-kept";
}

/// The assumption of `acks-pass`: the windows of a connection's producers must fit its buffer.
#[test]
fn windows_that_fill_the_buffer_hold_up_acks() {
    let scope = Scope { parked_max: 3, ..scopes::shared_connection() };
    insta::assert_snapshot!(check_defect(scope, Scope::step, "acks-pass"));
}

mod steps {
    use super::*;
    use crate::spoil::{after, misreading};

    const PLENTY: usize = 100;

    fn step(scope: &Scope, state: &State, action: Action) -> Option<State> {
        scope.step(state, action)
    }

    misreading! {
        fn queue_limit_is_off_by_one(scope) { scope.queue_limit += 1; }
        fn broker_limit_is_ignored(scope) { scope.memory_limit = PLENTY; }
        fn disk_limit_needs_flow_control(scope) { scope.disk_limit = PLENTY; }
        fn any_parked_send_stops_the_reader(scope) { scope.parked_max = 1; }
        fn reader_never_stops(scope) { scope.parked_max = PLENTY; }
        fn send_fail_waits(scope) { scope.when_full = WhenFull::FailLater; }
        fn timeout_never_fires(scope) { scope.when_full = WhenFull::Wait; }
    }

    after! {
        fn lost_transaction_stays_counted(_, before, Action::Lose(_), next) {
            next.usage = before.usage;
        }

        fn rollback_leaves_its_send_parked(_, before, Action::Read(connection), next) {
            if let Frame::Rollback(producer) = before.wires[connection][0] {
                next.parked[producer].clone_from(&before.parked[producer]);
            }
        }

        fn paging_drops_the_message(_, _, Action::Read(_), next) {
            next.on_disk = Set::EMPTY;
        }

        fn timeout_is_silent(_, before, Action::TimeOut(_), next) {
            next.refused = before.refused;
        }
    }

    pub fn ack_wakes_only_its_own_queue(
        scope: &Scope,
        state: &State,
        action: Action,
    ) -> Option<State> {
        let next = step(scope, state, action)?;
        let queue = |message: usize| scope.messages[message].queue;
        let is_woken = |message| state.consumed.iter().any(|it| queue(it) == queue(message));
        let mut admitted = (next.accepted - state.accepted).iter();
        (!matches!(action, Action::Resume(_)) || admitted.all(is_woken)).then_some(next)
    }

    pub fn transactions_wait_for_each_other(
        scope: &Scope,
        state: &State,
        action: Action,
    ) -> Option<State> {
        step(scope, state, action).filter(|_| !matches!(action, Action::TimeOut(_)))
    }

    pub use transactions_wait_for_each_other as commit_waits_for_its_own_acks;

    pub fn commit_needs_room_for_all(
        scope: &Scope,
        state: &State,
        action: Action,
    ) -> Option<State> {
        let next = step(scope, state, action)?;
        if next.usage.queues[0] <= scope.queue_limit {
            return Some(next);
        }
        step(&Scope { queue_limit: 0, ..scope.clone() }, state, action)
    }
}
