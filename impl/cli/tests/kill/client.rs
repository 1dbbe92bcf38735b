//! A blocking STOMP client for numbered messages.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::Duration,
};

use refmq_wire::stomp::{Decoder, Item};

use crate::serve::Serve;

const END: u64 = u64::MAX;

pub struct Client {
    stream: TcpStream,
    decoder: Decoder,
}

struct Reply {
    command: String,
    ack: String,
    body: Vec<u8>,
}

/// A number, and padding that depends on it.
fn body(number: u64, bytes: usize) -> String {
    format!("{number} {}", (number % 10).to_string().repeat(bytes))
}

impl Client {
    pub fn connect(broker: &Serve) -> Self {
        let stream = TcpStream::connect(broker.address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut client = Self { stream, decoder: Decoder::default() };
        client.write("CONNECT\naccept-version:1.2\nhost:/\nclient-id:shop\n\n");
        assert_eq!(client.read().unwrap().command, "CONNECTED");
        client
    }

    fn write(&mut self, frame: &str) {
        // A broker that has gone shows in the next read.
        let _ = self.stream.write_all(format!("{frame}\0").as_bytes());
    }

    fn read(&mut self) -> Option<Reply> {
        let mut bytes = [0; 16 << 10];
        loop {
            if let Some(Item::Frame(frame)) = self.decoder.decode().unwrap() {
                let ack = frame.headers().find_map(|it| it.line().strip_prefix("ack:"));
                let (command, ack) = (frame.command().into(), ack.unwrap_or_default().into());
                return Some(Reply { command, ack, body: frame.body().into() });
            }
            let length = self.stream.read(&mut bytes).ok().filter(|&length| length > 0)?;
            self.decoder.feed(&bytes[..length]);
        }
    }

    /// Sends a frame, given as its command and headers. Returns whether it got its receipt.
    pub fn request(&mut self, head: &str, body: &str) -> bool {
        self.write(&format!("{head}\nreceipt:r\n\n{body}"));
        self.read().is_some_and(|reply| reply.command == "RECEIPT")
    }

    /// Sends a persistent message. Returns whether it was confirmed.
    pub fn send(&mut self, to: &str, number: u64, bytes: usize) -> bool {
        self.request(&format!("SEND\ndestination:{to}\npersistent:true"), &body(number, bytes))
    }

    /// Consumes a queue up to a marker, which is not persistent and so needs no disk.
    pub fn drain(mut self, queue: &str, bytes: usize) -> Vec<u64> {
        assert!(self.request(&format!("SEND\ndestination:{queue}"), &body(END, bytes)));
        self.write(&format!("SUBSCRIBE\nid:1\ndestination:{queue}\nack:client-individual\n\n"));
        let mut numbers = Vec::new();
        loop {
            let Reply { command, ack, body: got } = self.read().expect("the broker has gone");
            let got = String::from_utf8(got).unwrap();
            assert_eq!(command, "MESSAGE", "{got}");
            let number = got.split(' ').next().unwrap().parse().unwrap();
            assert!(got == body(number, bytes), "message {number} is damaged");
            if number == END {
                assert!(self.request(&format!("ACK\nid:{ack}"), ""));
                return numbers;
            }
            self.write(&format!("ACK\nid:{ack}\n\n"));
            numbers.push(number);
        }
    }
}
