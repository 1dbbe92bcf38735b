//! `refmq serve` as a child process.

use std::{
    io::{BufRead, BufReader, Read},
    net::SocketAddr,
    path::Path,
    process::{Child, ChildStderr, Command, Stdio},
};

const LISTENING: &str = "listening on stomp://";

pub fn refmq() -> Command {
    Command::new(env!("CARGO_BIN_EXE_refmq"))
}

/// A child that is killed when this is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A broker. Dropping it is `kill -9`.
pub struct Serve {
    process: Process,
    stderr: BufReader<ChildStderr>,
    pub log: String,
    pub address: SocketAddr,
}

impl Serve {
    /// Returns at once.
    pub fn spawn(data: &Path, address: SocketAddr) -> Self {
        let mut command = refmq();
        command.args(["serve", "--stomp", &address.to_string(), "--data"]).arg(data);
        let mut child = command.env("REFMQ_LOG", "info").stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { process: Process(child), stderr, log: String::new(), address }
    }

    /// A broker that listens on a free port, or the log of its refusal.
    pub fn start(data: &Path) -> Result<Self, String> {
        Self::spawn(data, ([127, 0, 0, 1], 0).into()).listening()
    }

    pub fn listening(mut self) -> Result<Self, String> {
        while self.stderr.read_line(&mut self.log).unwrap() > 0 {
            if let Some((_, rest)) = self.log.split_once(LISTENING) {
                self.address = rest.split([',', ' ', '\n']).next().unwrap().parse().unwrap();
                return Ok(self);
            }
        }
        Err(self.failure())
    }

    /// Waits for it to give up, and returns its log.
    pub fn failure(mut self) -> String {
        self.stderr.read_to_string(&mut self.log).unwrap();
        assert_eq!(self.process.0.wait().unwrap().code(), Some(2), "{}", self.log);
        self.log
    }

    /// Sends SIGKILL. Returns whether it had got as far as listening.
    pub fn kill(&mut self) -> bool {
        self.process.0.kill().unwrap();
        self.stderr.read_to_string(&mut self.log).unwrap();
        assert_eq!(self.process.0.wait().unwrap().code(), None, "it had stopped: {}", self.log);
        self.log.contains(LISTENING)
    }
}
