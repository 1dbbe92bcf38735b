//! The wire formats of refmq, for servers and clients alike. Nothing here does I/O.

pub mod stomp;
