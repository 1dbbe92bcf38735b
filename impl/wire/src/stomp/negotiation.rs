//! What CONNECT and CONNECTED settle: the version and the heart-beats.

use std::{fmt, str::FromStr, time::Duration};

/// A version of the protocol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// No escapes, no NACK and no heart-beats. Header values may be padded.
    V1_0,
    /// Escapes for line feed, colon and backslash.
    V1_1,
    /// Also an escape for carriage return, and lines that may end in CR LF.
    #[default]
    V1_2,
}

impl Version {
    /// Every version, as `accept-version` lists them.
    pub const ALL: &str = "1.0,1.1,1.2";

    /// The version that this text names.
    pub fn parse(text: &str) -> Option<Self> {
        [Self::V1_0, Self::V1_1, Self::V1_2].into_iter().find(|version| version.as_str() == text)
    }

    /// The highest version in an `accept-version` header. No header means 1.0.
    pub fn negotiate(accept_version: Option<&str>) -> Option<Self> {
        accept_version.unwrap_or("1.0").split(',').filter_map(|text| Self::parse(text.trim())).max()
    }

    /// The version as headers spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
            Self::V1_2 => "1.2",
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// One side's `heart-beat` header. Zero means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeartBeat {
    /// The shortest interval at which this side can send.
    pub send_ms: u64,
    /// The interval at which this side would like to receive.
    pub receive_ms: u64,
}

impl HeartBeat {
    /// How often this side must send, if at all. Swap the two for how often the peer must.
    pub fn interval_to(self, peer: Self) -> Option<Duration> {
        (self.send_ms != 0 && peer.receive_ms != 0)
            .then(|| Duration::from_millis(self.send_ms.max(peer.receive_ms)))
    }
}

/// Text that does not spell a [`HeartBeat`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("heart-beat must be two numbers of milliseconds, such as 0,10000")]
pub struct InvalidHeartBeat;

impl FromStr for HeartBeat {
    type Err = InvalidHeartBeat;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().map_err(|_| InvalidHeartBeat);
        let (send, receive) = text.split_once(',').ok_or(InvalidHeartBeat)?;
        Ok(Self { send_ms: number(send)?, receive_ms: number(receive)? })
    }
}

impl fmt::Display for HeartBeat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{},{}", self.send_ms, self.receive_ms)
    }
}
