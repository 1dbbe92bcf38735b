//! STOMP 1.0, 1.1 and 1.2.
//!
//! ```
//! use refmq_wire::stomp::{Decoder, FrameWriter, Item, Version};
//!
//! let mut bytes = Vec::new();
//! FrameWriter::new(&mut bytes, Version::V1_2, "SEND")
//!     .header("destination", "/queue/a:b")
//!     .sized_body(b"hello");
//!
//! let mut decoder = Decoder::default();
//! decoder.feed(&bytes);
//! let Some(Item::Frame(frame)) = decoder.decode()? else { panic!("a whole frame was fed") };
//! assert_eq!(frame.header("destination").as_deref(), Some("/queue/a:b"));
//! assert_eq!(frame.headers().next().unwrap().line(), r"destination:/queue/a\cb");
//! assert_eq!(frame.body(), b"hello");
//! # Ok::<(), refmq_wire::stomp::DecodeError>(())
//! ```

mod decoder;
mod escaping;
mod frame;
mod negotiation;
mod writer;

pub use decoder::{DecodeError, Decoder, Item, Limits};
pub use frame::{Frame, Header};
pub use negotiation::{HeartBeat, InvalidHeartBeat, Version};
pub use writer::{FrameWriter, HEART_BEAT};
