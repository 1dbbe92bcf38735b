//! The STOMP codec of refmq, for servers and clients.
