//! A broker's URL.

use std::{fmt, net::SocketAddr, str::FromStr};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::Error;

const DEFAULT_PORT: u16 = 61613;

/// `stomp://[user:password@]host[:port]`. It is shown without its password.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub(super) host: String,
    port: u16,
    pub(super) credentials: Option<(String, String)>,
}

impl Endpoint {
    /// The host and port.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The text with the password blotted out, for a broker may echo it, trimmed or escaped.
    pub(super) fn redact(&self, text: &str) -> String {
        match &self.credentials {
            Some((_, password)) if !password.trim().is_empty() => {
                let password = password.trim();
                let escaped = password.replace('\\', r"\\").replace(':', r"\c");
                text.replace(&escaped, "***").replace(password, "***")
            }
            _ => text.to_owned(),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        format!("stomp://{address}").parse().expect("a socket address is a URL's authority")
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fault = |problem: &str| Error::Url(problem.to_owned());
        let url = Url::parse(text).map_err(|error| fault(&format!("cannot be read ({error})")))?;
        if url.scheme() != "stomp" {
            return Err(fault("is not a stomp:// URL"));
        } else if !matches!(url.path(), "" | "/") || url.query().or(url.fragment()).is_some() {
            return Err(fault("goes on after its port (percent-encode any / ? # in a password)"));
        }
        let decode = |part| match percent_decode_str(part).decode_utf8() {
            Ok(text) if !text.contains(['\r', '\n', '\0']) => Ok(text.into_owned()),
            _ => Err(fault("has a user or password that STOMP cannot carry")),
        };
        let credentials = match (url.username(), url.password()) {
            ("", None) => None,
            (user, password) => Some((decode(user)?, decode(password.unwrap_or_default())?)),
        };
        let host = url.host_str().ok_or_else(|| fault("has no host"))?.to_owned();
        Ok(Self { host, port: url.port().unwrap_or(DEFAULT_PORT), credentials })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = if self.credentials.is_some() { "USER:PASSWORD@" } else { "" };
        write!(f, "stomp://{user}{}", self.address())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
