//! One broker, its connections and its clock, moved on one event at a time.

use std::{
    collections::BTreeMap,
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use rand::{Rng, SeedableRng, seq::IteratorRandom};
use rand_pcg::Pcg64Mcg;
use refmq_conform::stomp::{Socket, SocketEvent};
use refmq_server::node::Notice;
use refmq_terms::ConnectionId;

use crate::{
    Happening, OpenStore, Tally,
    agenda::{Agenda, Due},
    connection::{Connection, End, Packet},
    machine::{Machine, Process, blame},
    weather::{Fault, Weather},
};

/// The clock may stand still for no more steps than this.
const STEPS_AT_ONCE_MAX: u32 = 100_000;

pub(crate) struct World {
    random: Pcg64Mcg,
    weather: Weather,
    agenda: Agenda,
    machine: Machine,
    process: Option<Process>,
    is_disk_due: bool,
    connections: BTreeMap<Socket, Connection>,
    /// The connections that the broker knows.
    sockets: BTreeMap<ConnectionId, Socket>,
    dialled: usize,
    counted_operations: u64,
    tally: Tally,
    /// Whether the clients are to write a crash in the history, and then restart the broker.
    pub has_died: bool,
    /// What the broker did that no fault excuses. It stays down after that.
    pub failure: Option<String>,
}

impl World {
    /// A broker on an empty disk, in calm weather.
    pub fn new(open: OpenStore, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut world = Self {
            weather: Weather::draw(&mut random),
            machine: Machine::new(open, &mut random),
            random,
            agenda: Agenda::default(),
            process: None,
            is_disk_due: false,
            connections: BTreeMap::new(),
            sockets: BTreeMap::new(),
            dialled: 0,
            counted_operations: 0,
            tally: Tally::default(),
            has_died: false,
            failure: None,
        };
        world.calm();
        world.start();
        world
    }

    pub fn now(&self) -> Duration {
        self.agenda.now()
    }

    pub fn change_weather(&mut self) {
        self.weather = Weather::draw(&mut self.random);
    }

    pub fn calm(&mut self) {
        self.weather.calm();
        self.machine.disarm();
    }

    pub fn is_calm(&self) -> bool {
        self.weather.is_calm()
    }

    /// What has happened since this was last asked.
    pub fn take_tally(&mut self) -> Tally {
        let operations = self.machine.disk.operations();
        let new = operations - std::mem::replace(&mut self.counted_operations, operations);
        self.tally.add(Happening::DiskOperation, new);
        std::mem::take(&mut self.tally)
    }

    /// Whether the broker lives, and has heard of each connection that broke.
    pub fn is_settled(&self) -> bool {
        self.process.is_some() && !self.connections.values().any(|it| it.inbound.is_reset())
    }

    pub fn connect(&mut self) -> io::Result<Socket> {
        self.process.as_ref().ok_or(io::ErrorKind::ConnectionRefused)?;
        self.dialled += 1;
        self.connections.insert(Socket(self.dialled), Connection::default());
        Ok(Socket(self.dialled))
    }

    /// Changes a connection, and sends on their way the packets that this gives it.
    pub fn change(&mut self, socket: Socket, change: impl FnOnce(&mut Connection)) {
        let Some(connection) = self.connections.get_mut(&socket) else { return };
        change(connection);
        if connection.inbound.claim_turn() {
            self.agenda.add(self.weather.latency(&mut self.random), Due::Inbound(socket));
        }
        if connection.outbound.claim_turn() {
            self.agenda.add(self.weather.latency(&mut self.random), Due::Outbound(socket));
        }
        let is_known = connection.id.is_some_and(|id| self.sockets.contains_key(&id));
        if connection.inbound.has_ended() && connection.outbound.has_ended() && !is_known {
            self.connections.remove(&socket);
        }
    }

    /// Ends the broker, if it lives, and starts it again.
    pub fn crash(&mut self) {
        (self.process, self.is_disk_due, self.has_died) = (None, false, false);
        self.agenda.clear();
        self.connections.clear();
        self.sockets.clear();
        self.machine.stop(&mut self.random, &mut self.tally);
        self.start();
    }

    fn start(&mut self) {
        if self.failure.is_none() {
            self.guard(|world| {
                let Self { machine, weather, random, tally, .. } = world;
                world.process = Some(machine.start(!weather.is_calm(), random, tally)?);
                Ok(())
            });
        }
    }

    /// Takes steps until a client hears something, or `wait` has passed.
    pub fn run(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        let limit = self.now() + wait;
        self.guard(|world| {
            let mut steps_at_once = 0;
            while out.is_empty() && !world.has_died && world.now() < limit {
                let before = world.now();
                world.step(limit, out)?;
                steps_at_once = if world.now() == before { steps_at_once + 1 } else { 0 };
                if steps_at_once > STEPS_AT_ONCE_MAX {
                    return Err("the broker has a deadline that it never meets".to_owned());
                }
            }
            Ok(())
        });
    }

    /// Runs the broker's code, and turns an error or a panic into the run's failure.
    fn guard(&mut self, work: impl FnOnce(&mut Self) -> Result<(), String>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
            Err(format!("the broker panicked: {}", text.unwrap_or("with no message")))
        });
        if let Err(failure) = outcome {
            self.failure.get_or_insert(failure);
            (self.process, self.has_died) = (None, true);
        }
    }

    fn step(&mut self, limit: Duration, out: &mut Vec<SocketEvent>) -> Result<(), String> {
        let timer = self.process.as_ref().and_then(|it| it.node.next_deadline());
        let timer = timer.filter(|&at| at <= limit);
        match self.agenda.advance(timer.unwrap_or(limit)) {
            Some(Due::Inbound(socket)) => self.reach_broker(socket),
            Some(Due::Outbound(socket)) => self.reach_client(socket, out),
            Some(Due::Disk) => {
                self.is_disk_due = false;
                self.process.iter().for_each(|process| process.store.lock().step());
            }
            Some(Due::Obituary) => self.has_died = true,
            None if timer.is_some() => self.tally.note(Happening::Timer),
            None => return Ok(()),
        }
        match self.weather.fault(&mut self.random) {
            Some(Fault::Reset) => self.reset_a_connection(),
            Some(Fault::Disk(fault)) => self.machine.arm(fault, &mut self.random),
            None => {}
        }
        self.turn()
    }

    fn reach_broker(&mut self, socket: Socket) {
        let now = self.now();
        let (Some(Process { node, .. }), Some(connection)) =
            (&mut self.process, self.connections.get_mut(&socket))
        else {
            return;
        };
        let id = *connection.id.get_or_insert_with(|| {
            let id = node.accept(now);
            self.sockets.insert(id, socket);
            id
        });
        let pipe = &mut connection.inbound;
        if !node.wants_input(id) && pipe.len() > 0 {
            if !pipe.is_reset() {
                self.tally.note(Happening::InputBackedUp);
                return pipe.skip_turn();
            }
            pipe.reset(0);
        }
        let packet = pipe.take(self.weather.packet_bytes(&mut self.random));
        self.tally.add(Happening::Packet, packet.is_some().into());
        match packet {
            Some(Packet::Data(bytes)) => node.receive(id, &bytes, now),
            Some(Packet::End(End::Finished)) => node.receive_end(id, now),
            Some(Packet::End(End::Reset)) => {
                node.lost(id, now);
                self.sockets.remove(&id);
            }
            None => {}
        }
        self.change(socket, |_| {});
    }

    fn reach_client(&mut self, socket: Socket, out: &mut Vec<SocketEvent>) {
        let Some(connection) = self.connections.get_mut(&socket) else { return };
        let packet = connection.outbound.take(self.weather.packet_bytes(&mut self.random));
        self.tally.add(Happening::Packet, packet.is_some().into());
        match packet {
            Some(Packet::Data(bytes)) => out.push(SocketEvent::Data(socket, bytes)),
            Some(Packet::End(_)) => {
                connection.inbound.finish();
                out.push(SocketEvent::Closed(socket));
            }
            None => {}
        }
        self.take_output(socket);
    }

    /// Breaks a connection. Each end still gets some of what was on its way, and hears of the
    /// break in its own time.
    fn reset_a_connection(&mut self) {
        let Some((&socket, connection)) = self.connections.iter().choose(&mut self.random) else {
            return;
        };
        let [inbound, outbound] = [&connection.inbound, &connection.outbound]
            .map(|pipe| self.random.random_range(0..=pipe.len()));
        self.tally.note(Happening::Reset);
        self.change(socket, |connection| {
            connection.inbound.reset(inbound);
            if !connection.outbound.has_ended() {
                connection.outbound.reset(outbound);
            }
        });
    }

    /// Moves as much of the broker's output into the network as that has room for.
    fn take_output(&mut self, socket: Socket) {
        let now = self.now();
        if let Some(Process { node, .. }) = &mut self.process
            && let Some(Connection { id: Some(id), outbound, .. }) =
                self.connections.get_mut(&socket)
        {
            while let output @ [_, ..] = node.output(*id) {
                let room = self.weather.buffer_bytes.saturating_sub(outbound.len());
                if room == 0 {
                    self.tally.note(Happening::OutputBackedUp);
                    break;
                }
                let bytes = output.len().min(room);
                outbound.write(&output[..bytes]);
                node.written(*id, bytes, now);
            }
        }
        self.change(socket, |_| {});
    }

    /// Gives the broker turns until it asks for nothing more.
    fn turn(&mut self) -> Result<(), String> {
        let now = self.now();
        while let Some(Process { node, store }) = &mut self.process {
            let halt = node.turn(now).err();
            if !self.is_disk_due && store.lock().has_work() {
                self.is_disk_due = true;
                self.agenda.add(self.weather.sync_time(&mut self.random), Due::Disk);
            }
            let mut wrote = false;
            while let Some(notice) = self.process.as_mut().and_then(|it| it.node.poll_notice()) {
                wrote |= matches!(notice, Notice::Write(_));
                self.obey(notice);
            }
            if let Some(halt) = halt {
                let fault = blame(&halt.to_string());
                self.tally.note(fault.ok_or_else(|| format!("the broker halted: {halt}"))?);
                self.process = None;
                // What it wrote last may still arrive, and must be as true as the rest.
                let delay = self.weather.latency(&mut self.random) * 8;
                self.agenda.add(delay, Due::Obituary);
            } else if !wrote {
                break;
            }
        }
        Ok(())
    }

    fn obey(&mut self, notice: Notice) {
        let (Notice::Write(id) | Notice::Read(id) | Notice::Finish(id) | Notice::Close(id)) =
            notice;
        let Some(&socket) = self.sockets.get(&id) else { return };
        match notice {
            Notice::Write(_) => self.take_output(socket),
            Notice::Read(_) => self.change(socket, |_| {}),
            Notice::Finish(_) => self.change(socket, |it| it.outbound.finish()),
            Notice::Close(_) => {
                self.sockets.remove(&id);
                self.change(socket, |connection| {
                    connection.inbound.abandon();
                    connection.outbound.finish();
                });
            }
        }
    }
}
