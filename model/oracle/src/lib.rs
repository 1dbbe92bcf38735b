//! Streaming checks of a message broker's history against refmq's rules.
