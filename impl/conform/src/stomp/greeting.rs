//! First contact with a broker: whether it can be judged at all, and in which dialect.

use std::time::Duration;

use refmq_wire::stomp::{Decoder, FrameWriter, Item, Version};

use super::{Dialer, Endpoint, Profile, SocketEvent, StompTarget, TcpDialer};
use crate::Error;

const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a CONNECT got no CONNECTED.
enum Rebuff {
    /// The broker said no, perhaps to the `host` header.
    Refused(String),
    Other(String),
}

impl StompTarget {
    /// Greets the broker over TCP. With no profile, the one that fits its greeting is used.
    ///
    /// # Errors
    /// If it cannot be reached, does not speak STOMP 1.1 or 1.2, or refuses the login.
    pub fn connect(endpoint: Endpoint, profile: Option<Profile>) -> Result<Self, Error> {
        Self::over(Box::new(TcpDialer::new(&endpoint)?), endpoint, profile)
    }

    /// As [`connect`](Self::connect), over any network.
    ///
    /// # Errors
    /// As for `connect`.
    pub fn over(
        dialer: Box<dyn Dialer>,
        endpoint: Endpoint,
        profile: Option<Profile>,
    ) -> Result<Self, Error> {
        let host = endpoint.host.clone();
        let generic = Profile::recognise(None);
        let mut target =
            Self { dialer, endpoint, profile: generic, host, version: Version::V1_2, server: None };
        let mut answer = target.greet();
        if matches!(answer, Err(Rebuff::Refused(_))) {
            "/".clone_into(&mut target.host);
            answer = target.greet();
        }
        (target.version, target.server) = answer.map_err(|rebuff| {
            let (Rebuff::Refused(problem) | Rebuff::Other(problem)) = rebuff;
            Error::Broker { address: target.endpoint.address(), problem }
        })?;
        target.profile = profile.unwrap_or_else(|| Profile::recognise(target.server()));
        Ok(target)
    }

    /// Appends a CONNECT with these further headers.
    pub fn write_connect<'a>(
        &self,
        extra: impl Iterator<Item = (&'a str, String)>,
        out: &mut Vec<u8>,
    ) {
        let frame =
            FrameWriter::new(out, self.version, "CONNECT").header("accept-version", "1.1,1.2");
        let frame = self.identity().fold(frame, |frame, (name, value)| frame.header(name, value));
        extra.fold(frame, |frame, (name, value)| frame.header(name, &value)).end();
    }

    fn greet(&self) -> Result<(Version, Option<String>), Rebuff> {
        let not_stomp =
            |sign: &str| Rebuff::Other(format!("{sign}; is it the broker's STOMP port?"));
        let mut network = self.dialer.network(0);
        let socket = network.connect();
        let socket =
            socket.map_err(|error| Rebuff::Other(format!("cannot be reached: {error}")))?;
        let mut bytes = Vec::new();
        self.write_connect([].into_iter(), &mut bytes);
        network.write(socket, &bytes);
        let (mut decoder, mut events, mut heard) = (Decoder::default(), Vec::new(), false);
        let deadline = network.now() + GREETING_TIMEOUT;
        while network.now() < deadline {
            network.poll(deadline.saturating_sub(network.now()), &mut events);
            for event in events.drain(..) {
                match event {
                    SocketEvent::Data(_, bytes) => decoder.feed(&bytes),
                    SocketEvent::Closed(_) if heard => {
                        return Err(not_stomp("does not answer in STOMP"));
                    }
                    SocketEvent::Closed(_) => {
                        let sign = "closed the connection with no answer; check the port and login";
                        return Err(Rebuff::Refused(sign.to_owned()));
                    }
                }
                heard = true;
                let frame = loop {
                    match decoder.decode() {
                        Ok(Some(Item::HeartBeat)) => {}
                        Ok(Some(Item::Frame(frame))) => break Some(frame),
                        Ok(None) => break None,
                        Err(_) => return Err(not_stomp("does not answer in STOMP")),
                    }
                };
                let Some(frame) = frame else { continue };
                let version = frame.header("version").and_then(|text| Version::parse(&text));
                let server = frame.header("server").map(|server| self.endpoint.redact(&server));
                return match (frame.command(), version) {
                    ("CONNECTED", Some(version @ (Version::V1_1 | Version::V1_2))) => {
                        Ok((version, server))
                    }
                    ("CONNECTED", _) => {
                        Err(Rebuff::Other("speaks neither STOMP 1.1 nor 1.2".into()))
                    }
                    ("ERROR", _) => Err(Rebuff::Refused(format!(
                        "refused the login: {}",
                        self.complaint(&frame)
                    ))),
                    _ => Err(not_stomp("does not answer in STOMP")),
                };
            }
        }
        Err(not_stomp(if heard { "does not answer in STOMP" } else { "does not answer a CONNECT" }))
    }
}
