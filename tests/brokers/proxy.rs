//! A loopback proxy that changes no byte, but delays them and splits them anywhere.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// Starts one in front of `upstream`, for the rest of the process.
pub fn start(upstream: SocketAddr) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for (client, seed) in listener.incoming().flatten().zip((0..).step_by(2)) {
            let Ok(server) = TcpStream::connect(upstream) else { continue };
            let back = (server.try_clone().unwrap(), client.try_clone().unwrap(), seed + 1);
            for (from, to, seed) in [(client, server, seed), back] {
                thread::spawn(move || {
                    let _ = relay(&from, &to, Pcg64Mcg::seed_from_u64(seed));
                    let _ = to.shutdown(Shutdown::Write);
                });
            }
        }
    });
    address
}

fn relay(mut from: &TcpStream, mut to: &TcpStream, mut random: Pcg64Mcg) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 4096];
    loop {
        let length_max = if random.random_ratio(1, 3) { 8 } else { buffer.len() };
        let length = from.read(&mut buffer[..random.random_range(1..=length_max)])?;
        if length == 0 {
            return Ok(());
        }
        let delay_max_ms = if random.random_ratio(1, 100) { 200 } else { 4 };
        thread::sleep(Duration::from_millis(random.random_range(0..=delay_max_ms)));
        to.write_all(&buffer[..length])?;
    }
}
