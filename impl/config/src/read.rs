//! From a `<broker>` element to its settings. What cannot be read keeps its default here, and its
//! mark tells [`crate::load`] to refuse it.

mod connectors;
mod destinations;
pub(crate) mod policy;
mod security;

use std::path::PathBuf;

use refmq_terms::config::{BrokerConfig, JournalConfig, StoreChoice, SystemUsage, WhenFull};

use crate::element::{Element, Mark};
use crate::support::Leftovers;
use crate::{Options, Unspoken, values};

/// The heap that ActiveMQ's start script gives it, of which `percentOfJvmHeap` is a share.
const HEAP_BYTES: u64 = 1 << 30;

pub(crate) struct Reading<'a> {
    pub element: &'a Element,
    pub config: BrokerConfig,
    pub entries: Vec<policy::Entry<'a>>,
    pub unspoken: Vec<Unspoken>,
    /// What the marks on the tree cannot record.
    pub leftovers: Leftovers,
}

pub(crate) fn broker<'a>(element: &'a Element, options: &Options) -> Reading<'a> {
    let default = BrokerConfig::default();
    let name = element.obeyed().string("brokerName").unwrap_or(default.name);
    let usage_element = element.one("systemUsage", "systemUsage");
    let (policies, entries) = policy::map(element, usage_element);
    let connectors = connectors::read(element);
    let redelivery = policy::redelivery(element);
    if redelivery.is_some() {
        element.mark("schedulerSupport", Mark::Ignored);
    }
    let (authentication, authorization) = security::read(element);
    let config = BrokerConfig {
        connectors: connectors.served,
        store: store(element, &name, options),
        policies,
        usage: usage_element.map_or(default.usage, usage),
        redelivery,
        virtual_destinations: destinations::virtual_ones(element, default.virtual_destinations),
        destinations: element.beans("destinations").flat_map(destinations::named).collect(),
        destination_purge_period: element.period("schedulePeriodForDestinationPurge"),
        offline_durable_timeout: element
            .get("offlineDurableSubscriberTimeout", values::integer)
            .filter(|&millis| millis >= 0)
            .and(element.millis("offlineDurableSubscriberTimeout")),
        offline_durable_period: element
            .period("offlineDurableSubscriberTaskSchedule")
            .unwrap_or(default.offline_durable_period),
        authentication,
        authorization,
        name,
    };
    Reading {
        element,
        config,
        entries,
        unspoken: connectors.unspoken,
        leftovers: connectors.leftovers,
    }
}

fn store(broker: &Element, name: &str, options: &Options) -> StoreChoice {
    let path = |element: &Element, name| element.string(name).map(PathBuf::from);
    if broker.flag("persistent") == Some(false) {
        for unused in ["persistenceAdapter", "persistenceFactory"] {
            broker.property(unused).inspect(|property| property.mark.set(Mark::Ignored));
        }
        broker.mark("dataDirectory", Mark::Skipped);
        broker.mark("deleteAllMessagesOnStartup", Mark::Skipped);
        return StoreChoice::None;
    }
    let data = path(broker, "dataDirectory").unwrap_or_else(|| options.data());
    // ActiveMQ keeps a broker's name from leading out of its data directory in the same way.
    let folder = name.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "_");
    let default = JournalConfig::at(data.join(folder).join("KahaDB"));
    let chosen = broker.choice("persistenceAdapter", |adapter| {
        let length = match adapter.name.as_str() {
            "kahaDB" => "journalMaxFileLength",
            "amqPersistenceAdapter" => "maxFileLength",
            "levelDB" => "logSize",
            "memoryPersistenceAdapter" => return Some(StoreChoice::None),
            _ => return None,
        };
        let directory = path(adapter, "directory").unwrap_or_else(|| default.directory.clone());
        let segment_bytes = adapter.get(length, |text| {
            u32::try_from(i32::try_from(values::size(text)?).ok()?).ok().filter(|&bytes| bytes > 0)
        });
        let archive = path(adapter, "directoryArchive").unwrap_or(directory.join("data-archive"));
        Some(StoreChoice::Journal(JournalConfig {
            directory,
            segment_bytes: segment_bytes.unwrap_or(default.segment_bytes),
            archive: (adapter.flag("archiveDataLogs") == Some(true)).then_some(archive),
        }))
    });
    chosen.unwrap_or(StoreChoice::Journal(default))
}

/// Once `systemUsage` is given, a limit that it leaves out is no limit.
fn usage(element: &Element) -> SystemUsage {
    let share = |bytes: u64, percent: u32| bytes.saturating_mul(percent.into()) / 100;
    let memory = element.one("memoryUsage", "memoryUsage").and_then(|memory| {
        let limit = memory.limit("limit");
        let percent = memory.count("percentOfJvmHeap").filter(|&percent| percent > 0);
        percent.map(|percent| share(HEAP_BYTES, percent)).or(limit)
    });
    let disk = |name| {
        let usage = element.one(name, name)?;
        let limit = usage.limit("limit");
        match (usage.count("percentLimit").filter(|&percent| percent > 0), usage.limit("total")) {
            (Some(percent), Some(total)) => return Some(share(total, percent)),
            (Some(_), None) => {
                usage.mark("percentLimit", Mark::Refused("needs a `total` in refmq"))
            }
            (None, _) => {}
        }
        limit
    };
    SystemUsage {
        memory_bytes: memory,
        store_bytes: disk("storeUsage"),
        temp_bytes: disk("tempUsage"),
        when_full: when_full(&[element]),
    }
}

/// Each of the two settings comes from the first of these elements that has it.
fn when_full(elements: &[&Element]) -> WhenFull {
    let fail = elements.iter().find_map(|element| element.flag("sendFailIfNoSpace"));
    let timeout = elements.iter().find_map(|it| it.millis("sendFailIfNoSpaceAfterTimeout"));
    match (fail, timeout) {
        (Some(true), _) => WhenFull::Fail,
        (_, Some(timeout)) if !timeout.is_zero() => WhenFull::FailAfter(timeout),
        _ => WhenFull::Wait,
    }
}
