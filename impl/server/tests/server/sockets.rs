//! The broker on real sockets of the loopback interface.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    thread,
    time::Duration,
};

use refmq_server::{Broker, Limits, ServeError};
use refmq_wire::stomp::{Decoder, Item};

pub struct Client(TcpStream, Decoder);

impl Client {
    fn dial(broker: &Broker) -> Self {
        Self::dial_at(broker.stomp_address(), "")
    }

    pub fn dial_at(address: SocketAddr, headers: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut client = Self(stream, Decoder::default());
        client.send(&format!("CONNECT\naccept-version:1.2\n{headers}\n\0"));
        client
    }

    fn connect(broker: &Broker) -> Self {
        let mut client = Self::dial(broker);
        client.expect("CONNECTED");
        client
    }

    pub fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).unwrap();
    }

    /// The next frame as its command, header lines and body, or nothing at the end of the stream.
    fn next(&mut self) -> Option<Vec<String>> {
        loop {
            if let Some(Item::Frame(frame)) = self.1.decode().unwrap() {
                let lines = [frame.command()].into_iter().chain(frame.headers().map(|h| h.line()));
                let body = str::from_utf8(frame.body()).unwrap();
                return Some(lines.chain([body]).map(String::from).collect());
            }
            let mut buffer = [0; 1 << 16];
            match self.0.read(&mut buffer).unwrap() {
                0 => return None,
                bytes => self.1.feed(&buffer[..bytes]),
            }
        }
    }

    pub fn expect(&mut self, command: &str) -> Vec<String> {
        let frame = self.next().expect("the connection is open");
        assert_eq!(frame[0], command, "{frame:?}");
        frame
    }
}

#[test]
fn confirmed_work_survives_a_restart() {
    let data = tempfile::tempdir().unwrap();
    let broker = Broker::builder().data(data.path()).start().unwrap();
    let mut client = Client::connect(&broker);
    for body in ["acked", "seen", "waiting"] {
        client.send(&format!("SEND\ndestination:q\npersistent:true\nreceipt:r\n\n{body}\0"));
        client.expect("RECEIPT");
    }
    client.send("SUBSCRIBE\nid:1\ndestination:q\nack:client\nactivemq.prefetchSize:1\n\n\0");
    let first = client.expect("MESSAGE");
    let id = first.iter().find_map(|line| line.strip_prefix("ack:")).unwrap();
    client.send(&format!("ACK\nid:{id}\nreceipt:r\n\n\0"));
    client.expect("RECEIPT");
    client.expect("MESSAGE");
    let again = Broker::builder().stomp(broker.stomp_address()).data(data.path());
    broker.stop().unwrap();
    client.expect("ERROR");

    let broker = again.start().unwrap();
    let mut client = Client::connect(&broker);
    client.send("SUBSCRIBE\nid:1\ndestination:q\n\n\0");
    for (body, is_flagged) in [("seen", true), ("waiting", false)] {
        let message = client.expect("MESSAGE");
        assert_eq!(message.last().unwrap(), body);
        assert_eq!(message.contains(&"redelivered:true".into()), is_flagged);
    }
}

#[test]
fn frames_before_a_close_all_take_effect_and_drain_in_order() {
    let broker = Broker::start().unwrap();
    let mut producer = Client::connect(&broker);
    let frame = |n| format!("SEND\ndestination:q\npersistent:{}\n\n{n:1000}\0", n % 3 > 0);
    producer.send(&(0..20_000).map(frame).collect::<String>());
    producer.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(producer.next(), None);
    let mut consumer = Client::connect(&broker);
    consumer.send("SUBSCRIBE\nid:1\ndestination:q\n\n\0");
    for number in 0..20_000 {
        assert_eq!(consumer.expect("MESSAGE").last().unwrap().trim().parse(), Ok(number));
    }
}

#[test]
fn an_error_reaches_a_client_that_goes_on_sending() {
    let broker = Broker::start().unwrap();
    let mut client = Client::connect(&broker);
    client.send("SEND\n\n\0");
    client.send(&"x".repeat(16 << 20));
    client.expect("ERROR");
    assert_eq!(client.next(), None);
}

#[test]
fn a_connection_beyond_the_limit_is_served_once_another_leaves() {
    let limits = Limits { connections_max: 1, ..Limits::default() };
    let broker = Broker::builder().limits(limits).start().unwrap();
    let mut first = Client::connect(&broker);
    let mut second = Client::dial(&broker);
    second.send("SEND\ndestination:q\n\nsecond\0SUBSCRIBE\nid:1\ndestination:q\n\n\0");
    first.send("BEGIN\ntransaction:t\nreceipt:r\n\n\0");
    first.expect("RECEIPT");
    first.send("SEND\ndestination:q\n\nfirst\0");
    drop(first);
    second.expect("CONNECTED");
    assert_eq!(second.expect("MESSAGE").last().unwrap(), "first");
}

#[test]
fn a_port_or_a_directory_in_use_is_an_error() {
    let data = tempfile::tempdir().unwrap();
    let broker = Broker::builder().data(data.path()).start().unwrap();
    let same_port = Broker::builder().stomp(broker.stomp_address()).start();
    assert!(matches!(same_port, Err(ServeError::Listen(..))));
    assert!(matches!(Broker::builder().data(data.path()).start(), Err(ServeError::Open(_))));
}

#[test]
fn a_stop_handle_ends_the_wait() {
    let broker = Broker::start().unwrap();
    let (handle, mut client) = (broker.stop_handle(), Client::connect(&broker));
    let waiter = thread::spawn(|| broker.wait());
    handle.stop();
    waiter.join().unwrap().unwrap();
    assert!(client.expect("ERROR")[1].contains("shutting down"));
}
