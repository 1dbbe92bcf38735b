//! A sound broker gets a figure, and one with a planted fault does not.

use std::{io, time::Duration};

use refmq_bench::{Contender, Plan, Report, Void, WORKLOADS};
use refmq_conform::stomp::{
    Dialer, Endpoint, Network, Socket, SocketEvent, StompTarget, TcpDialer,
};
use refmq_server::Broker;

/// Rewrites a run of frames that the load generator sends at once.
type Fault = fn(Vec<&[u8]>) -> Vec<u8>;

struct Faulty<T>(T, Fault);

impl Dialer for Faulty<TcpDialer> {
    fn network(&self, seed: u64) -> Box<dyn Network + '_> {
        Box::new(Faulty(self.0.network(seed), self.1))
    }
}

impl Network for Faulty<Box<dyn Network + '_>> {
    fn write(&mut self, socket: Socket, bytes: &[u8]) {
        let starts_frame = |&at: &usize| {
            let commands = [&b"SEND\n"[..], b"ACK\n"];
            at == 0 || commands.iter().any(|command| bytes[at..].starts_with(command))
        };
        let starts: Vec<_> = (0..bytes.len()).filter(starts_frame).chain([bytes.len()]).collect();
        let frames = starts.windows(2).map(|span| &bytes[span[0]..span[1]]).collect();
        self.0.write(socket, &self.1(frames));
    }

    fn connect(&mut self) -> io::Result<Socket> {
        self.0.connect()
    }

    fn finish(&mut self, socket: Socket) {
        self.0.finish(socket);
    }

    fn close(&mut self, socket: Socket) {
        self.0.close(socket);
    }

    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        self.0.poll(wait, out);
    }

    fn now(&self) -> Duration {
        self.0.now()
    }
}

fn measure(broker: &Broker, only: Option<&str>, fault: Fault) -> Report {
    let endpoint = Endpoint::from(broker.stomp_address());
    let dialer = Box::new(Faulty(TcpDialer::new(&endpoint).unwrap(), fault));
    let target = StompTarget::over(dialer, endpoint, None).unwrap();
    let workloads = WORKLOADS.iter().filter(|it| only.is_none_or(|name| name == it.name)).collect();
    let plan = Plan { workloads, duration: Duration::from_millis(5), rounds: 1 };
    plan.run(&[Contender { name: "refmq".to_owned(), target }], |_, _| {})
}

fn miscount(workload: &str, fault: Fault) -> String {
    let report = measure(&Broker::start().unwrap(), Some(workload), fault);
    let figure = &report.workloads[0].figures[0];
    let (None, Some(Void::Miscounted(why))) = (figure.deliveries_per_second, &figure.void) else {
        panic!("the fault went unnoticed:\n{report}")
    };
    why.clone()
}

/// Edits the frames if they are a long run of this command.
fn edit(mut frames: Vec<&[u8]>, command: &[u8], change: fn(&mut Vec<&[u8]>)) -> Vec<u8> {
    if frames.len() > 9 && frames[5].starts_with(command) {
        change(&mut frames);
    }
    frames.concat()
}

#[test]
fn a_sound_broker_gets_every_figure() {
    let report = measure(&Broker::start().unwrap(), None, |frames| frames.concat());
    assert_eq!((report.workloads.len(), report.voids().count()), (6, 0), "{report}");
    for row in &report.workloads {
        let [sample] = row.figures[0].samples[..] else { panic!("the warm-up does not count") };
        let unit = [("transactions", 100), ("topic", 8)].into_iter().find(|it| it.0 == row.name);
        assert!(sample.deliveries > 0 && sample.deliveries % unit.map_or(1, |it| it.1) == 0);
    }
}

#[test]
fn a_loss_voids_the_figure() {
    for workload in ["non-persistent", "topic"] {
        let why = miscount(workload, |frames| edit(frames, b"SEND", |it| _ = it.remove(5)));
        assert!(why.contains("message 6 of producer 0 came when 5 was due: a loss"), "{why}");
    }
}

#[test]
fn a_duplicate_voids_the_figure() {
    let why = miscount("transactions", |frames| edit(frames, b"SEND", |it| it.insert(5, it[5])));
    assert!(why.contains("a duplicate"), "{why}");
}

#[test]
fn a_change_of_order_voids_the_figure() {
    let why = miscount("pipelined", |frames| edit(frames, b"SEND", |it| it.swap(5, 6)));
    assert!(why.contains("change of order"), "{why}");
}

#[test]
fn a_damaged_body_voids_the_figure() {
    let why = miscount("pipelined", |frames| {
        let mut bytes = frames.concat();
        if frames.len() > 9 && frames[0].starts_with(b"SEND") {
            bytes[frames[0].len() - 2] ^= 1;
        }
        bytes
    });
    assert!(why.contains("damaged"), "{why}");
}

#[test]
fn a_forgotten_acknowledgement_voids_the_figure() {
    let why = miscount("transactions", |frames| edit(frames, b"ACK", |it| _ = it.remove(5)));
    assert!(why.contains("still in the queue"), "{why}");
}
