//! One type for each kind of id.

macro_rules! id {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
pub(crate) use id;

id! {
    /// One broker of a network. It keeps its id across restarts.
    BrokerId;
    /// One network connection of a client.
    ConnectionId;
    /// A JMS session. A STOMP connection has exactly one.
    SessionId;
    /// A JMS consumer, or a STOMP subscription.
    ConsumerId;
    /// A message, as its sender numbered it.
    MessageId;
    /// A request whose outcome is reported later.
    OpId;
    /// A transaction, within its session. The id is free again once commit or rollback is asked.
    TxId;
}
