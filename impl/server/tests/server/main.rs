//! The node on a fake clock, network and disk, and the broker on real sockets.

mod backpressure;
mod configured;
mod cursors;
mod harness;
mod sockets;

/// Runs `scripts/NAME.txt`. A line that starts with `==` names a case and starts a new node.
macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let script = include_str!(concat!("scripts/", stringify!($name), ".txt"));
            let transcript = harness::transcript(script);
            insta::assert_snapshot!(stringify!($name), transcript, stringify!($name));
        }
    )*};
}

scripts!(bad_input, dialect, lifetime, semantics);
