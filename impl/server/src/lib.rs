//! The refmq broker as a server, and as a library for tests.
