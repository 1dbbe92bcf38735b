//! The real network.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind, Read, Write},
    net::{self, Shutdown, SocketAddr, ToSocketAddrs},
    time::{Duration, Instant},
};

use mio::{Events, Interest, Poll, Token, net::TcpStream};

use super::{Dialer, Endpoint, Network, Socket, SocketEvent};
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const READ_MAX_BYTES: usize = 64 << 10;

/// Reaches a broker over TCP.
#[derive(Clone, Debug)]
pub struct TcpDialer(Vec<SocketAddr>);

impl TcpDialer {
    /// Looks the host up, once.
    ///
    /// # Errors
    /// If it is not found.
    pub fn new(endpoint: &Endpoint) -> Result<Self, Error> {
        let address = endpoint.address();
        match address.to_socket_addrs() {
            Ok(addresses) => Ok(Self(addresses.collect())),
            Err(error) => Err(Error::Broker { address, problem: format!("is not found: {error}") }),
        }
    }
}

impl Dialer for TcpDialer {
    fn network(&self, _seed: u64) -> Box<dyn Network + '_> {
        Box::new(Tcp {
            addresses: &self.0,
            poll: None,
            streams: BTreeMap::new(),
            opened: 0,
            start: Instant::now(),
            buffer: vec![0; READ_MAX_BYTES],
        })
    }
}

struct Tcp<'a> {
    addresses: &'a [SocketAddr],
    /// Made with the first connection, which can report a failure.
    poll: Option<Poll>,
    streams: BTreeMap<Socket, Stream>,
    opened: usize,
    start: Instant,
    buffer: Vec<u8>,
}

struct Stream {
    stream: TcpStream,
    unsent: VecDeque<u8>,
    finishing: bool,
    /// Whether a read may yield something.
    readable: bool,
}

impl Stream {
    /// Writes what the socket takes. A failure shows in the reads, after the broker's last words.
    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match self.stream.write(self.unsent.as_slices().0) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => self.unsent.clear(),
            }
        }
        if std::mem::take(&mut self.finishing) {
            let _ = self.stream.shutdown(Shutdown::Write);
        }
    }
}

impl Network for Tcp<'_> {
    fn connect(&mut self) -> io::Result<Socket> {
        let mut stream = Err(io::Error::from(ErrorKind::AddrNotAvailable));
        for address in self.addresses {
            stream = stream.or_else(|_| net::TcpStream::connect_timeout(address, CONNECT_TIMEOUT));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        stream.set_nonblocking(true)?;
        let mut stream = TcpStream::from_std(stream);
        let poll = match &mut self.poll {
            Some(poll) => poll,
            None => self.poll.insert(Poll::new()?),
        };
        self.opened += 1;
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut stream, Token(self.opened), interest)?;
        let stream = Stream { stream, unsent: VecDeque::new(), finishing: false, readable: false };
        self.streams.insert(Socket(self.opened), stream);
        Ok(Socket(self.opened))
    }

    fn write(&mut self, socket: Socket, bytes: &[u8]) {
        self.streams.entry(socket).and_modify(|stream| stream.unsent.extend(bytes));
    }

    fn finish(&mut self, socket: Socket) {
        self.streams.entry(socket).and_modify(|stream| stream.finishing = true);
    }

    fn close(&mut self, socket: Socket) {
        self.streams.remove(&socket);
    }

    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        self.streams.values_mut().for_each(Stream::flush);
        let Some(poll) = &mut self.poll else { return std::thread::sleep(wait) };
        let busy = self.streams.values().any(|stream| stream.readable);
        let mut events = Events::with_capacity(64);
        // A signal cuts the wait short, which every caller allows for.
        let _ = poll.poll(&mut events, Some(if busy { Duration::ZERO } else { wait }));
        for event in &events {
            self.streams.entry(Socket(event.token().0)).and_modify(|stream| stream.readable = true);
        }
        // One read each, so that a flood on one connection starves no other.
        self.streams.retain(|&socket, stream| {
            match stream.readable.then(|| stream.stream.read(&mut self.buffer)) {
                None => {}
                Some(Ok(bytes @ 1..)) => {
                    out.push(SocketEvent::Data(socket, self.buffer[..bytes].to_vec()))
                }
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {
                    stream.readable = false
                }
                Some(Err(error)) if error.kind() == ErrorKind::Interrupted => {}
                Some(Ok(0) | Err(_)) => {
                    out.push(SocketEvent::Closed(socket));
                    return false;
                }
            }
            true
        });
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }
}
