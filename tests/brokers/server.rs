//! A real broker, started by one of the scripts beside this file and killed on drop.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

const START_PATIENCE: Duration = Duration::from_secs(180);

pub struct Server {
    pub address: SocketAddr,
    process: Child,
    directory: TempDir,
}

impl Server {
    pub fn start(broker: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners.map(|listener| listener.local_addr().unwrap());
        let log = File::create(directory.path().join("output")).unwrap();
        let process =
            Command::new(format!("{}/brokers/start-{broker}", env!("CARGO_MANIFEST_DIR")))
                .arg(directory.path())
                .args(addresses.map(|address| address.port().to_string()))
                .stdout(log.try_clone().unwrap())
                .stderr(log)
                .spawn()
                .unwrap();
        let mut server = Self { address: addresses[0], process, directory };
        let start = Instant::now();
        while TcpStream::connect(server.address).is_err() {
            if server.process.try_wait().unwrap().is_some() || start.elapsed() > START_PATIENCE {
                let output = fs::read_to_string(server.directory.path().join("output")).unwrap();
                panic!("{broker} did not start:\n{output}");
            }
            thread::sleep(Duration::from_millis(200));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
