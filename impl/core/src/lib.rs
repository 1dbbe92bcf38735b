//! The deterministic core of the refmq broker.
