//! The `refmq` command.

fn main() {}
