//! The core, driven through its inputs: scripts with reviewed transcripts, and random runs.

mod bench;
mod message;
mod random;
mod settings;
mod store;

/// Runs `scripts/NAME.txt`. A line that starts with `==` names a case and starts a new broker.
macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let script = include_str!(concat!("scripts/", stringify!($name), ".txt"));
            insta::assert_snapshot!(stringify!($name), bench::transcript(script), stringify!($name));
        }
    )*};
}

scripts!(
    acknowledgement,
    dead_letters,
    destinations,
    dispatch,
    durability,
    flow,
    limits,
    order,
    paging,
    routing,
    security,
    selectors,
    transactions,
    usage
);
