//! Durable storage for the refmq broker.

use refmq_terms::stored::{Batch, Sequence, StoreEvent};

/// A store, as the event loop sees it. No call waits for a disk to sync or a network to answer.
///
/// A store is opened with a callback that it calls, from any thread, when [`poll`](Self::poll)
/// has something new.
pub trait Store: Send {
    /// Queues a batch behind the earlier ones.
    fn append(&mut self, batch: Batch);

    /// Asks for the payload of a message whose batch is durable.
    fn load(&mut self, message: Sequence);

    /// Starts on all that was queued. The loop calls this once a turn, so that batches share a sync.
    fn flush(&mut self);

    /// The next thing that the core must hear.
    fn poll(&mut self) -> Option<StoreEvent>;

    /// Makes all that was queued durable, and releases the store.
    ///
    /// # Errors
    /// If that cannot be done. What was reported durable still is.
    fn close(self: Box<Self>) -> std::io::Result<()>;
}
