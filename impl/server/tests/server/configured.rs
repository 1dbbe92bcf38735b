//! A broker that is started from a configuration, on real sockets and files.

use std::fs;

use refmq_server::{Broker, ServeError};
use refmq_terms::config::*;

use crate::sockets::Client;

fn connector(frame_size_max_bytes: Option<u64>, connections_max: Option<usize>) -> Connector {
    let (name, protocol, host) = ("stomp".into(), Protocol::Stomp, "127.0.0.1".into());
    Connector { name, protocol, host, port: 0, connections_max, frame_size_max_bytes }
}

fn in_memory() -> BrokerConfig {
    BrokerConfig {
        store: StoreChoice::None,
        connectors: vec![connector(None, None)],
        ..Default::default()
    }
}

#[test]
fn each_connector_has_its_own_limits() {
    let connectors = vec![connector(Some(100), Some(1)), connector(None, None)];
    let broker =
        Broker::builder().config(BrokerConfig { connectors, ..in_memory() }).start().unwrap();
    let &[small, large] = broker.stomp_addresses() else { panic!("there are two connectors") };
    let send = format!("SEND\ndestination:q\nreceipt:r\n\n{:100}\0", "second");
    let mut first = Client::dial_at(small, "");
    first.expect("CONNECTED");
    let mut waiting = Client::dial_at(small, "");
    waiting.send("SEND\ndestination:q\n\nthird\0");
    let mut other = Client::dial_at(large, "");
    other.expect("CONNECTED");
    other.send(&send);
    other.expect("RECEIPT");
    other.send("SUBSCRIBE\nid:1\ndestination:q\n\n\0");
    assert_eq!(other.expect("MESSAGE").last().unwrap().trim(), "second");
    first.send(&send);
    assert!(first.expect("ERROR")[1].contains("limit of 100 bytes"));
    drop(first);
    assert_eq!(other.expect("MESSAGE").last().unwrap(), "third");
}

#[test]
fn a_login_is_checked_and_never_repeated() {
    let user = User { name: "ann".into(), password: Password::new("s3cret"), groups: Vec::new() };
    let authentication = Some(Authentication { users: vec![user], anonymous_group: None });
    let builder = Broker::builder().config(BrokerConfig { authentication, ..in_memory() });
    assert!(!format!("{builder:?}").contains("s3cret"));
    let broker = builder.start().unwrap();
    for login in
        ["", "login:ann\n", "login:bob\npasscode:s3cret\n", "login:ann\npasscode:s3cret!\n"]
    {
        let error = Client::dial_at(broker.stomp_address(), login).expect("ERROR").concat();
        assert!(error.contains("not valid") && !error.contains("s3cret"), "{error}");
    }
    Client::dial_at(broker.stomp_address(), "login:ann\npasscode:s3cret\n").expect("CONNECTED");
}

#[test]
fn temporary_space_is_beside_the_journal_and_is_cleared() {
    let root = tempfile::tempdir().unwrap();
    let (data, temp) = (root.path().join("data"), root.path().join("data-temp"));
    let mut config = in_memory();
    config.policies.default.memory_limit_bytes = Some(1000);
    let builder = Broker::builder().config(config).data(&data);
    assert!(matches!(builder.clone().temp(data.join("temp")).start(), Err(ServeError::Temp(..))));
    let broker = builder.start().unwrap();
    let mut client = Client::dial_at(broker.stomp_address(), "");
    client.expect("CONNECTED");
    for _ in 0..2 {
        client.send(&format!("SEND\ndestination:q\nreceipt:r\n\n{}\0", "x".repeat(100_000)));
        client.expect("RECEIPT");
    }
    assert_eq!(fs::read_dir(&temp).unwrap().count(), 1);
    drop(client);
    broker.stop().unwrap();
    assert_eq!(fs::read_dir(&temp).unwrap().count(), 0);
}

#[test]
fn a_configuration_with_no_connector_does_not_start() {
    let config = BrokerConfig { connectors: Vec::new(), ..in_memory() };
    assert!(matches!(Broker::builder().config(config).start(), Err(ServeError::NoConnector)));
}
