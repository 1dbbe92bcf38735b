//! Why a broker does not start, though each of its settings is valid.

use std::collections::BTreeMap;

use crate::element::Element;
use crate::finding::Draft;
use crate::read::Reading;
use crate::{Level, Rule, values};

pub(crate) fn check(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    drafts.extend(scheduler(reading.element));
    port_clashes(reading.element, drafts);
}

fn scheduler(broker: &Element) -> Option<Draft> {
    let plugin = broker.beans("plugins").find(|plugin| plugin.is("redeliveryPlugin"))?;
    // Giving the scheduler a store turns it on.
    let on = values::flag(broker.written("schedulerSupport")) == Some(true)
        || broker.sets("jobSchedulerStore");
    let needs = Rule::NeedsScheduler
        .at(&plugin.span, "`<redeliveryPlugin>` needs the scheduler")
        .fix(r#"add schedulerSupport="true" to `<broker>`"#);
    (!on).then(|| needs.lowered(Level::Undecided, broker.hides("schedulerSupport")))
}

fn port_clashes(broker: &Element, drafts: &mut Vec<Draft>) {
    let mut first_on_port = BTreeMap::new();
    for connector in broker.beans("transportConnectors") {
        let Some(uri) = connector.attribute("uri") else { continue };
        let Some(listener) = uri.value().and_then(values::listener) else { continue };
        let over_udp = matches!(values::scheme(&uri.text), Some("udp" | "multicast"));
        if over_udp || listener.port == 0 || connector.written("autoStart") == "false" {
            continue;
        }
        let &mut (host, first) =
            first_on_port.entry(listener.port).or_insert((listener.host, &uri.span));
        let overlap = host == listener.host || [host, listener.host].contains(&"0.0.0.0");
        if first != &uri.span && overlap {
            let message = format!("two connectors listen on port {}", listener.port);
            let clash = Rule::PortClash.at(&uri.span, message).fix("give each its own port");
            drafts.push(clash.see(first, "the first"));
        }
    }
}
