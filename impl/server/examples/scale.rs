//! Measures a broker at scale, over sockets: `cargo run --release -p refmq-server --example scale`.
//!
//! Each workload runs at a tenth of its size and then in full, on a broker in a process of its own
//! with `memoryUsage` 20 mb. Arguments choose workloads by name. The backlog takes 6 GB in the
//! system's temporary directory, which is removed. Peak memory is read from `/proc`, on Linux.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
    thread,
    time::Instant,
};

use refmq_server::Broker;
use refmq_terms::config::BrokerConfig;
use refmq_wire::stomp::{Decoder, Item};

type Workload = fn(&Path, usize);

const WORKLOADS: [(&str, usize, Workload); 5] = [
    ("stream", 2_000_000, stream),
    ("queues", 10_000, queues),
    ("connections", 5000, connections),
    ("subscribers", 1000, subscribers),
    ("backlog", 5_000_000, backlog),
];

fn main() {
    #[cfg(unix)]
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [command, directory] = &arguments[..]
        && command == "--serve"
    {
        return serve(Path::new(directory));
    }
    for (name, size, workload) in WORKLOADS {
        if arguments.is_empty() || arguments.iter().any(|wanted| wanted == name) {
            for size in [size / 10, size] {
                println!("{name} {size}");
                workload(tempfile::tempdir().unwrap().path(), size);
            }
        }
    }
}

/// Serves until its standard input ends, as it does when the parent does.
fn serve(directory: &Path) {
    let mut config = BrokerConfig::default();
    config.usage.memory_bytes = Some(20 << 20);
    let builder = Broker::builder().config(config).stomp(([127, 0, 0, 1], 0).into());
    let broker = builder.data(directory.join("data")).start().unwrap();
    println!("{}", broker.stomp_address());
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
    broker.stop().unwrap();
}

struct Server {
    process: Child,
    address: String,
    since: Instant,
}

impl Server {
    fn start(directory: &Path) -> Self {
        let since = Instant::now();
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("--serve").arg(directory).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let address =
            BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address, since }
    }

    fn connect(&self) -> Client {
        let stream = TcpStream::connect(&self.address).unwrap();
        let output = BufWriter::with_capacity(16 << 10, stream);
        let mut client = Client { output, decoder: Decoder::default(), buffer: Vec::new() };
        client.send("CONNECT\naccept-version:1.2", "");
        client.expect("CONNECTED");
        client
    }

    /// Prints the time since the last report, and the broker's peak memory so far.
    fn report(&mut self, step: &str) {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()));
        let peak = status.ok().and_then(|status| {
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
            line.trim_end_matches("kB").trim().parse::<u64>().ok()
        });
        let peak = peak.map_or("unknown".into(), |kib| format!("{} MB", kib * 1024 / 1_000_000));
        println!("  {step:20} {:7.2} s   peak {peak}", self.since.elapsed().as_secs_f64());
        self.since = Instant::now();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

struct Client {
    output: BufWriter<TcpStream>,
    decoder: Decoder,
    buffer: Vec<u8>,
}

impl Client {
    fn send(&mut self, head: &str, body: &str) {
        for part in [head, "\n\n", body, "\0"] {
            self.output.write_all(part.as_bytes()).unwrap();
        }
    }

    fn confirm(&mut self, head: &str) {
        self.send(&format!("{head}\nreceipt:r"), "");
        self.expect("RECEIPT");
    }

    /// Sends numbered bodies of this size, and waits until the broker has them all.
    fn produce(&mut self, count: usize, body_bytes: usize, headers: impl Fn(usize) -> String) {
        let padding = " ".repeat(body_bytes - 10);
        for number in 0..count {
            self.send(&format!("SEND\n{}", headers(number)), &format!("{number:10}{padding}"));
        }
        self.confirm("SEND\ndestination:/topic/nobody");
    }

    /// Takes the next frame, and returns the number that its body starts with.
    fn expect(&mut self, command: &str) -> Option<usize> {
        self.output.flush().unwrap();
        loop {
            if let Some(Item::Frame(frame)) = self.decoder.decode().unwrap() {
                assert_eq!(frame.command(), command, "{:?}", frame.header("message"));
                return str::from_utf8(frame.body().get(..10)?).ok()?.trim().parse().ok();
            }
            self.buffer.resize(if command == "MESSAGE" { 64 << 10 } else { 512 }, 0);
            let bytes = self.output.get_mut().read(&mut self.buffer).unwrap();
            assert!(bytes > 0, "the broker closed the connection");
            self.decoder.feed(&self.buffer[..bytes]);
        }
    }

    fn expect_in_order(&mut self, count: usize) {
        (0..count).for_each(|number| assert_eq!(self.expect("MESSAGE"), Some(number)));
    }
}

/// One producer and one consumer at once, with bodies of 100 bytes.
fn stream(directory: &Path, count: usize) {
    let mut server = Server::start(directory);
    for persistent in [false, true] {
        let (mut producer, mut consumer) = (server.connect(), server.connect());
        consumer.confirm(&format!("SUBSCRIBE\nid:1\ndestination:{persistent}"));
        let headers = format!("destination:{persistent}\npersistent:{persistent}");
        thread::scope(|scope| {
            scope.spawn(|| producer.produce(count, 100, |_| headers.clone()));
            consumer.expect_in_order(count);
        });
        server.report(if persistent { "persistent" } else { "non-persistent" });
    }
}

/// Twenty persistent messages in each queue, drained through one wildcard.
fn queues(directory: &Path, count: usize) {
    let mut server = Server::start(directory);
    let mut client = server.connect();
    client.produce(20 * count, 1024, |n| format!("destination:q.{}\npersistent:true", n % count));
    server.report("fill");
    client.send("SUBSCRIBE\nid:1\ndestination:q.*", "");
    let mut numbers: Vec<_> = (0..20 * count).filter_map(|_| client.expect("MESSAGE")).collect();
    server.report("drain");
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..20 * count));
}

/// Each connection has a queue of its own.
fn connections(directory: &Path, count: usize) {
    let mut server = Server::start(directory);
    let mut clients: Vec<_> = (0..count).map(|_| server.connect()).collect();
    for (number, client) in clients.iter_mut().enumerate() {
        client.confirm(&format!("SUBSCRIBE\nid:1\ndestination:q.{number}"));
    }
    server.report("connect");
    server.connect().produce(count, 1024, |number| format!("destination:q.{number}"));
    for (number, client) in clients.iter_mut().enumerate() {
        assert_eq!(client.expect("MESSAGE"), Some(number));
    }
    server.report("deliver");
}

/// A thousand messages to each subscriber of one topic.
fn subscribers(directory: &Path, count: usize) {
    let mut server = Server::start(directory);
    let mut clients: Vec<_> = (0..count).map(|_| server.connect()).collect();
    clients.iter_mut().for_each(|client| client.confirm("SUBSCRIBE\nid:1\ndestination:/topic/t"));
    server.report("connect");
    server.connect().produce(1000, 100, |_| "destination:/topic/t".into());
    clients.iter_mut().for_each(|client| client.expect_in_order(1000));
    server.report("deliver");
}

/// Persistent messages of 1 KiB wait in one queue, through a kill.
fn backlog(directory: &Path, count: usize) {
    let mut server = Server::start(directory);
    server.connect().produce(count, 1024, |_| "destination:q\npersistent:true".into());
    server.report("fill");
    drop(server);
    let mut server = Server::start(directory);
    server.report("restart");
    let mut picky = server.connect();
    picky.confirm("SUBSCRIBE\nid:1\ndestination:q\nselector:wanted = 'yes'");
    for (step, wanted) in [("select behind it", 1), ("select 1000 more", 1000)] {
        server.connect().produce(wanted, 10, |_| "destination:q\nwanted:yes".into());
        picky.expect_in_order(wanted);
        server.report(step);
    }
    let mut consumer = server.connect();
    consumer.send("SUBSCRIBE\nid:1\ndestination:q", "");
    consumer.expect_in_order(count);
    server.report("drain");
}
