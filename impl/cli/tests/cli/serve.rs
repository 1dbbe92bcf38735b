//! `refmq serve`.
#![cfg(unix)]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, ChildStderr, Command},
    time::Duration,
};

use crate::command;

/// A running server, and one client of it.
struct Server {
    process: Child,
    log: BufReader<ChildStderr>,
    client: BufReader<TcpStream>,
}

impl Server {
    fn start(data: &Path) -> Self {
        let arguments = ["serve", "--stomp", "127.0.0.1:0", "--data", data.to_str().unwrap()];
        let mut process = command(&arguments).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let address = (&mut log).lines().find_map(|line| {
            Some(line.unwrap().split_once("stomp://")?.1.split([',', ' ']).next()?.to_owned())
        });
        let client = TcpStream::connect(address.unwrap()).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut server = Self { process, log, client: BufReader::new(client) };
        assert!(server.ask("CONNECT\naccept-version:1.2\nhost:/\n\n\0").starts_with("CONNECTED"));
        server
    }

    /// Writes these bytes, and reads one frame.
    fn ask(&mut self, frames: &str) -> String {
        self.client.get_mut().write_all(frames.as_bytes()).unwrap();
        let mut answer = Vec::new();
        self.client.read_until(0, &mut answer).unwrap();
        String::from_utf8(answer).unwrap()
    }

    fn stop(mut self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(self.ask("").starts_with("ERROR"), "the client is told");
        let mut log = String::new();
        self.log.read_to_string(&mut log).unwrap();
        assert!(self.process.wait().unwrap().success() && log.ends_with("stopped\n"), "{log}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn it_stops_cleanly_on_each_signal_and_keeps_what_it_confirmed() {
    let data = tempfile::tempdir().unwrap();
    let mut server = Server::start(data.path());
    let send = "SEND\ndestination:/queue/a\npersistent:true\nreceipt:1\n\nkept\0";
    assert!(server.ask(send).starts_with("RECEIPT"));
    server.stop("INT");

    let mut server = Server::start(data.path());
    assert!(server.ask("SUBSCRIBE\nid:1\ndestination:/queue/a\n\n\0").ends_with("\nkept\0"));
    server.stop("TERM");
}
