//! Runs scenarios and workloads on a message broker, for refmq's rules to judge.
