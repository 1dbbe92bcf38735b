//! The simulated world as the clients of `refmq conform` see it.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use refmq_conform::{
    stomp::{Dialer, Network, Socket, SocketEvent},
    target::{Link, Observation, Request},
};
use refmq_terms::ConsumerId;

use crate::world::World;

#[derive(Clone)]
pub(crate) struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().expect("the world catches the broker's panics")
    }
}

impl Dialer for SharedWorld {
    fn network(&self, _seed: u64) -> Box<dyn Network + '_> {
        Box::new(SimNetwork { world: self, start: self.lock().now(), now: Duration::ZERO })
    }

    fn can_crash(&self) -> bool {
        true
    }
}

struct SimNetwork<'a> {
    world: &'a SharedWorld,
    start: Duration,
    now: Duration,
}

impl Network for SimNetwork<'_> {
    fn connect(&mut self) -> io::Result<Socket> {
        self.world.lock().connect()
    }

    fn write(&mut self, socket: Socket, bytes: &[u8]) {
        self.world.lock().change(socket, |connection| connection.inbound.write(bytes));
    }

    fn finish(&mut self, socket: Socket) {
        self.world.lock().change(socket, |connection| connection.inbound.finish());
    }

    fn close(&mut self, socket: Socket) {
        self.world.lock().change(socket, |connection| {
            connection.inbound.reset(usize::MAX);
            connection.outbound.abandon();
        });
    }

    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        let mut world = self.world.lock();
        world.run(wait, out);
        self.now = world.now() - self.start;
    }

    fn now(&self) -> Duration {
        self.now
    }

    fn crash(&mut self) {
        self.world.lock().crash();
    }
}

/// A STOMP link that also knows what only a simulator can: when the broker has died, and what it
/// has yet to notice.
pub(crate) struct SimLink<'a> {
    pub stomp: Box<dyn Link + 'a>,
    pub world: &'a SharedWorld,
}

impl Link for SimLink<'_> {
    fn perform(&mut self, request: Request) {
        self.stomp.perform(request);
    }

    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        self.stomp.poll(wait, wanted, out);
        if std::mem::take(&mut self.world.lock().has_died) {
            out.push(Observation::Died);
        }
    }

    fn now(&self) -> Duration {
        self.stomp.now()
    }

    fn cuts_noticed(&self) -> bool {
        self.stomp.cuts_noticed() && self.world.lock().is_settled()
    }

    fn injects_faults(&self) -> bool {
        !self.world.lock().is_calm()
    }

    fn end_faults(&mut self) {
        self.world.lock().calm();
    }
}
