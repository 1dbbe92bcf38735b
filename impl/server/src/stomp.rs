//! STOMP on top of the core: frames become requests, and events become frames.

mod addresses;
mod dialect;
mod fault;
mod replies;
mod session;

pub(crate) use fault::Fault;
pub(crate) use session::{Context, Session};
