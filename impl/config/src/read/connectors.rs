//! `transportConnectors`.

use refmq_terms::config::{Connector, Protocol};

use crate::element::{Element, Mark};
use crate::support::{self, Leftovers};
use crate::{Unspoken, values};

#[derive(Default)]
pub(super) struct Connectors {
    pub served: Vec<Connector>,
    pub unspoken: Vec<Unspoken>,
    /// The options of served connectors that are not obeyed.
    pub leftovers: Leftovers,
}

pub(super) fn read(broker: &Element) -> Connectors {
    let mut connectors = Connectors::default();
    for element in broker.all("transportConnectors", "transportConnector") {
        let scheme = values::scheme(element.written("uri")).map(str::to_ascii_lowercase);
        let name = element.string("name").or(scheme.clone()).unwrap_or_default();
        match scheme.as_deref() {
            None | Some("stomp" | "stomp+nio") => connectors.serve(element, name),
            Some("stomp+ssl" | "stomp+nio+ssl") => {
                element.mark(
                    "uri",
                    Mark::Refused("asks for STOMP over TLS (`stomp+ssl`), which refmq lacks"),
                );
            }
            Some(scheme) => {
                element.mark.set(Mark::Skipped);
                connectors.unspoken.push(Unspoken { name, scheme: scheme.to_owned() });
            }
        }
    }
    connectors
}

impl Connectors {
    fn serve(&mut self, element: &Element, name: String) {
        let Some(listener) = element.get("uri", values::listener) else { return };
        let mut connector = Connector {
            name,
            protocol: Protocol::Stomp,
            host: listener.host.to_owned(),
            port: listener.port,
            connections_max: None,
            frame_size_max_bytes: None,
        };
        for option in listener.options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let understood = match name.strip_prefix("transport.").unwrap_or(name) {
                "maximumConnections" => {
                    connector.connections_max = value.parse().ok();
                    connector.connections_max.is_some()
                }
                "wireFormat.maxFrameSize" => {
                    connector.frame_size_max_bytes = values::size(value);
                    connector.frame_size_max_bytes.is_some()
                }
                short if support::is_harmless_option(short) => {
                    self.leftovers.ignored.insert(name.to_owned());
                    true
                }
                _ => false,
            };
            if !understood {
                // What follows may be the rest of a password.
                let message = format!("refmq cannot obey the option `{name}` of this connector");
                return self
                    .leftovers
                    .refused
                    .push(support::refusal(element.span_of("uri"), message));
            }
        }
        self.served.push(connector);
    }
}
