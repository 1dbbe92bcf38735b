//! What `load` makes of a file.

use std::{fs, time::Duration};

use refmq_config::{Options, Rule, Source, Verdict};
use refmq_terms::Destination;
use refmq_terms::config::*;

use crate::{ORDERS, load, xml};

fn broker(short: &str) -> BrokerConfig {
    load(&xml(short)).unwrap().broker
}

#[test]
fn the_example_is_sound_and_is_read_whole() {
    let source = Source::new("orders.xml", ORDERS);
    let environment = [("ORDERS_PASSWORD".into(), "open sesame".into())].into();
    let options = Options { environment, ..Options::default() };
    let settings = refmq_config::load(&source, &options).unwrap();
    let accounts = settings.broker.authentication.as_ref().unwrap();
    assert!(accounts.groups(Some("shop"), Some("open sesame")).is_some());
    insta::assert_debug_snapshot!(settings);

    let report = refmq_config::check(&[source], &options);
    assert_eq!((report.verdict, report.findings().next()), (Verdict::Pass, None));
    assert_eq!(load(ORDERS).unwrap_err().0[0].rule, Rule::Unresolved);
}

#[test]
fn an_empty_broker_has_activemqs_defaults() {
    assert_eq!(broker("<broker/>"), BrokerConfig::default());
    assert_eq!(broker(r#"<broker useVirtualTopics="false"/>"#).virtual_destinations, []);
    let prefixed = r#"<a:broker xmlns:a="http://activemq.apache.org/schema/core" brokerName="x"/>"#;
    assert_eq!(load(prefixed).unwrap().broker.name, "x");
}

#[test]
fn each_file_store_selects_the_journal() {
    let store =
        |adapter: &str| broker(&format!("<broker><STORE><{adapter}/></STORE></broker>")).store;
    let journal = JournalConfig { segment_bytes: 1 << 20, ..JournalConfig::at("d".into()) };
    for adapter in [
        r#"kahaDB directory="d" journalMaxFileLength="1mb" directoryArchive="unused""#,
        r#"amqPersistenceAdapter directory="d" maxFileLength="1 mb" syncOnWrite="false""#,
        r#"levelDB directory="d" logSize="1048576""#,
    ] {
        assert_eq!(store(adapter), StoreChoice::Journal(journal.clone()));
    }
    assert_eq!(
        store(r#"kahaDB directory="d" journalMaxFileLength="1m" archiveDataLogs="true""#),
        StoreChoice::Journal(JournalConfig { archive: Some("d/data-archive".into()), ..journal })
    );
    assert_eq!(store("memoryPersistenceAdapter"), StoreChoice::None);
    let unused = r#"<broker persistent="false"><STORE><kahaDB/></STORE></broker>"#;
    assert_eq!(broker(unused).store, StoreChoice::None);
}

#[test]
fn a_policy_entry_is_read_whole() {
    let config = broker(
        r#"<broker><POLICIES>
          <policyEntry topic="a, b" producerFlowControl="false" cursorMemoryHighWaterMark="50"
              sendFailIfNoSpace="false" queueBrowserPrefetch="1" topicPrefetch="2"
              durableTopicPrefetch="3" expireMessagesPeriod="0" strictOrderDispatch="true"
              allConsumersExclusiveByDefault="true" useConsumerPriority="false"
              gcInactiveDestinations="true" inactiveTimoutBeforeGC="4000">
            <pendingQueuePolicy><fileQueueCursor/></pendingQueuePolicy>
            <pendingDurableSubscriberPolicy><vmDurableCursor/></pendingDurableSubscriberPolicy>
            <pendingMessageLimitStrategy><prefetchRatePendingMessageLimitStrategy/></pendingMessageLimitStrategy>
            <deadLetterStrategy>
              <sharedDeadLetterStrategy processNonPersistent="true" expiration="5000">
                <deadLetterQueue><topic physicalName="dead"/></deadLetterQueue>
              </sharedDeadLetterStrategy>
            </deadLetterStrategy>
          </policyEntry>
          <policyEntry tempQueue="true" memoryLimit="1k"/>
        </POLICIES>
        <systemUsage><systemUsage sendFailIfNoSpace="true" sendFailIfNoSpaceAfterTimeout="6000">
          <memoryUsage><memoryUsage percentOfJvmHeap="50"/></memoryUsage>
        </systemUsage></systemUsage></broker>"#,
    );
    let expected = Policy {
        producer_flow_control: false,
        cursor_high_water_percent: 50,
        when_full: Some(WhenFull::FailAfter(Duration::from_secs(6))),
        queue_cursor: Cursor::File,
        durable_cursor: Cursor::Memory,
        pending_limit: Some(PendingLimit::PrefetchRate(0.5)),
        prefetch: Prefetch { queue: 1000, browser: 1, topic: 2, durable: 3 },
        dead_letters: DeadLetterStrategy {
            target: DeadLetterTarget::Shared(Destination::topic("dead")),
            process_expired: true,
            process_non_persistent: true,
            expiration: Some(Duration::from_secs(5)),
        },
        expiry_period: None,
        all_consumers_exclusive: true,
        strict_order_dispatch: true,
        use_consumer_priority: false,
        inactive_timeout: Some(Duration::from_secs(4)),
        ..Policy::default()
    };
    assert_eq!(config.policies.get(&Destination::topic("b")), &expected);
    assert_eq!(config.policies.get(&Destination::queue("b")), &Policy::default());
    assert_eq!(config.policies.temporary_queue.unwrap().memory_limit_bytes, Some(1024));
    let (memory_bytes, when_full) = (Some(512 << 20), WhenFull::Fail);
    assert_eq!(
        config.usage,
        SystemUsage { memory_bytes, store_bytes: None, temp_bytes: None, when_full }
    );
}

#[test]
fn a_doubtful_name_warns_in_check_and_stops_serve() {
    let text = "<broker><guardPlugin/></broker>";
    let report = refmq_config::check(&[Source::new("a.xml", text)], &Options::default());
    assert_eq!(report.verdict, Verdict::Pass);
    assert_eq!(load(text).unwrap_err().0[0].rule, Rule::UnknownName);
}

#[test]
fn forwarding_to_a_wildcard_is_refused() {
    for (target, is_refused) in [
        (r#"queue physicalName="out.*""#, true),
        (r#"filteredDestination selector="n = 1" topic="a, b.>""#, true),
        (r#"queue physicalName="out*""#, false),
    ] {
        let text = xml(&format!(
            r#"<broker><destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
              <compositeQueue name="in.*"><forwardTo><{target}/></forwardTo></compositeQueue>
            </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors></broker>"#
        ));
        let rule = load(&text).err().map(|refusal| refusal.0[0].rule);
        assert_eq!(rule, is_refused.then_some(Rule::Unsupported), "{target}");
    }
}

#[test]
fn activemqs_own_store_is_refused() {
    for (file, foreign) in [
        ("db.data", true),
        ("db-12.log", true),
        ("00000000064000ab.log", true),
        ("kr-store", true),
        ("segment-0000000001.log", false),
        ("activemq.log", false),
    ] {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(file), "").unwrap();
        let path = directory.path().display();
        let text = xml(&format!(r#"<broker><STORE><kahaDB directory="{path}"/></STORE></broker>"#));
        let rule = load(&text).err().map(|refusal| refusal.0[0].rule);
        assert_eq!(rule, foreign.then_some(Rule::ForeignStore), "{file}");
    }
}
