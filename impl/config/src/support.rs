//! Sorts the settings that refmq does not obey into the harmless and the rest.
//!
//! Only what is listed here is harmless. It tunes or watches the Java broker, asks for less than
//! refmq gives anyway, or names the value at which a feature that refmq lacks is off.

use std::collections::BTreeSet;

use crate::element::{Attribute, Element, Mark, Namespace};
use crate::finding::{Draft, Span};
use crate::{Rule, document, validate, values, vocabulary};

/// For each element, its harmless attributes and children. `name=value` is harmless at that value,
/// and `*` stands for every attribute that has a plain value.
const HARMLESS: &[(&str, &str)] = &[
    (
        "broker brokerService",
        "useJmx managementContext brokerObjectName mbeanInvocationTimeout populateUserNameInMBeans
        enableStatistics brokerId useLocalHostBrokerName vmConnectorURI shutdownHooks
        useShutdownHook useLoggingForShutdownErrors systemExitOnShutdown
        systemExitOnShutdownExitCode destroyApplicationContextOnShutdown
        destroyApplicationContextOnStop restartAllowed start startAsync networkConnectorStartAsync
        dedicatedTaskRunner virtualThreadTaskRunner taskRunnerFactory taskRunnerPriority
        persistenceTaskRunnerFactory persistenceThreadPriority adjustUsageLimits
        schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold tmpDataDirectory
        schedulerDirectory storeOpenWireVersion advisorySupport anonymousProducerAdvisorySupport
        cacheTempDestinations timeBeforePurgeTempDestinations maxPurgedDestinationsPerSweep
        monitorConnectionSplits useVirtualDestSubs useVirtualDestSubsOnCreation
        deleteAllMessagesOnStartup=false schedulerSupport=false populateJMSXUserID=false
        useAuthenticatedPrincipalForJMSXUserID=false keepDurableSubsActive=true
        rejectDurableConsumers=false useMirroredQueues=false useTempMirroredQueues=false
        allowTempAutoCreationOnSend=false splitSystemUsageForProducersConsumers=false",
    ),
    (
        "plugins",
        "loggingBrokerPlugin statisticsBrokerPlugin connectionDotFilePlugin destinationDotFilePlugin",
    ),
    ("kahaDB amqPersistenceAdapter levelDB memoryPersistenceAdapter", "*"),
    ("systemUsage", "name checkLimitsLogLevel jobSchedulerUsage"),
    ("memoryUsage storeUsage tempUsage", "name percentUsageMinDelta pollingTime"),
    (
        "transportConnector",
        "enableStatusMonitor disableAsyncDispatch displayStackTrace warnOnRemoteClose
        auditNetworkProducers allowLinkStealing=false updateClusterClients rebalanceClusterClients
        updateClusterClientsOnRemove updateClusterFilter autoStart=true",
    ),
    (
        "policyEntry",
        "enableAudit maxAuditDepth maxQueueAuditDepth maxProducersToAudit maxPageSize
        maxBrowsePageSize maxExpirePageSize minimumMessageSize lazyDispatch optimizedDispatch
        useCache usePrefetchExtension reduceMemoryFootprint doOptimzeMessageStorage
        optimizeMessageStoreInFlightLimit blockedProducerWarningInterval persistJMSRedelivered
        sendDuplicateFromStoreToDLQ gcWithNetworkConsumers networkBridgeFilterFactory
        messageGroupMapFactory messageGroupMapFactoryType useTopicSubscriptionInflightStats
        advancedMessageStatisticsEnabled advancedNetworkStatisticsEnabled advisoryForConsumed
        advisoryForDelivery advisoryForDispatched advisoryForDiscardingMessages
        advisoryForFastProducers advisdoryForFastProducers advisoryForSlowConsumers advisoryWhenFull
        includeBodyForAdvisory sendAdvisoryIfNoConsumers=false alwaysRetroactive=false
        allowTempDestinationStealing=false storeUsageHighWaterMark=100 maxDestinations=-1
        consumersBeforeDispatchStarts=0 timeBeforeDispatchStarts=0",
    ),
    ("dispatchPolicy", "roundRobinDispatchPolicy simpleDispatchPolicy strictOrderDispatchPolicy"),
    ("messageEvictionStrategy", "oldestMessageEvictionStrategy"),
    ("subscriptionRecoveryPolicy", "noSubscriptionRecoveryPolicy"),
    ("storeDurableSubscriberCursor", "*"),
    (
        "sharedDeadLetterStrategy individualDeadLetterStrategy discarding",
        "enableAudit maxAuditDepth maxProducersToAudit",
    ),
    ("redeliveryPolicy", "useCollisionAvoidance collisionAvoidancePercent preDispatchCheck"),
    (
        "virtualTopic",
        "concurrentSend transactedSend local setOriginalDestination=true dropOnResourceLimit=false",
    ),
    ("compositeQueue compositeTopic", "concurrentSend copyMessage"),
    ("simpleAuthenticationPlugin", "anonymousUser"),
];

/// Options of a connector's URI, with or without `transport.` before them.
const HARMLESS_OPTIONS: &str = "trace daemon backlog keepAlive tcpNoDelay soTimeout soWriteTimeout
    soLinger socketBufferSize ioBufferSize closeAsync connectionTimeout useInactivityMonitor
    useKeepAlive hbGracePeriodMultiplier defaultHeartBeat wireFormat.maxInactivityDuration
    wireFormat.maxInactivityDurationInitalDelay";

/// Parts of the class names of Spring beans that do nothing to a broker by being there.
const HARMLESS_CLASSES: [&str; 4] = ["LogQuery", ".jetty.", "DataSource", "ConnectionFactory"];

pub(crate) fn is_harmless_option(name: &str) -> bool {
    HARMLESS_OPTIONS.split_ascii_whitespace().any(|option| option == name)
}

fn harmless(parent: &Element) -> impl Iterator<Item = &'static str> {
    let rows = HARMLESS.iter().filter(|(names, _)| names.split(' ').any(|name| parent.is(name)));
    rows.flat_map(|(_, settings)| settings.split_ascii_whitespace())
}

fn is_harmless_attribute(element: &Element, attribute: &Attribute) -> bool {
    harmless(element).any(|setting| match (setting.split_once('='), attribute.value()) {
        (Some((name, off)), Some(value)) if name == attribute.name => {
            value.trim() == off || values::flag(value).is_some_and(|flag| flag.to_string() == off)
        }
        (_, value) => setting == attribute.name || (setting == "*" && value.is_some()),
    })
}

/// The settings that reading a tree has left over.
#[derive(Default)]
pub(crate) struct Leftovers {
    pub ignored: BTreeSet<String>,
    pub refused: Vec<Draft>,
}

impl Leftovers {
    /// Sorts the root, or something beside the broker.
    pub fn top_level(&mut self, element: &Element) {
        let class = element.written("class");
        if element.name == "beans" && element.attribute("profile").is_none() {
            element.children.iter().for_each(|child| self.top_level(child));
        } else if !document::brokers(element).is_empty() {
            self.element(element);
        } else if element.name == "import" && !validate::may_define_beans(element) {
            self.ignored.insert(format!("the import of {}", element.written("resource")));
        } else if let Some(class) = class.rsplit('.').next()
            && HARMLESS_CLASSES.iter().any(|part| element.written("class").contains(part))
        {
            self.ignored.insert(format!("the bean {class}"));
        } else if ["jetty", "description"].contains(&element.name.as_str()) {
            self.ignored.insert(element.name.clone());
        } else {
            self.element(element);
        }
    }

    fn element(&mut self, element: &Element) {
        let name = match element.written("class") {
            "" => format!("`<{}>`", element.name),
            class => format!("the bean `{class}`"),
        };
        match element.mark.get() {
            Mark::Obeyed => self.contents(element),
            Mark::Ignored => _ = self.ignored.insert(element.name.clone()),
            Mark::Skipped => {}
            Mark::Unread => self.refuse(&element.span, format!("refmq cannot obey {name} here")),
            Mark::Refused(reason) => self.refuse(&element.span, format!("{name} {reason}")),
        }
    }

    fn contents(&mut self, element: &Element) {
        for attribute in element.attributes.iter().filter(|attribute| attribute.name != "id") {
            let Attribute { name, span, .. } = attribute;
            let unread = match attribute.mark.get() {
                Mark::Obeyed | Mark::Skipped => continue,
                Mark::Refused(reason) => {
                    self.refuse(span, format!("`{name}` {reason}"));
                    continue;
                }
                mark => mark == Mark::Unread,
            };
            if unread && !is_harmless_attribute(element, attribute) {
                self.refuse(span, format!("refmq cannot obey `{name}` on `<{}>`", element.name));
            } else {
                self.ignored.insert(name.clone());
            }
        }
        for child in &element.children {
            let ours = child.namespace != Namespace::Foreign;
            let bean = vocabulary::bean(&element.name);
            if child.mark.get() != Mark::Unread {
                self.element(child);
            } else if ours && harmless(element).any(|setting| setting == child.name) {
                self.ignored.insert(child.name.clone());
            } else if ours
                && bean.is_some_and(|bean| bean.properties.has(&child.name))
                && element.mark.get() == Mark::Obeyed
            {
                // A property only wraps beans, and they are what a refusal should name.
                self.contents(child);
            } else {
                self.element(child);
            }
        }
    }

    fn refuse(&mut self, span: &Span, message: String) {
        self.refused.push(refusal(span, message));
    }
}

pub(crate) fn refusal(span: &Span, message: String) -> Draft {
    Rule::Unsupported.at(span, message).fix("change or remove it, if the broker may run without it")
}
