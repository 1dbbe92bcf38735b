//! Things to find behind a port, on loopback. They last as long as the test's process.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
};

use refmq_server::Broker;

fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Copy + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || serve(client));
        }
    });
    address
}

/// A server that answers a client's first bytes, and then says no more.
pub fn answering(answer: fn(&str) -> String) -> SocketAddr {
    listen(move |mut client| {
        let mut buffer = [0; 4096];
        let bytes = client.read(&mut buffer)?;
        client.write_all(answer(&String::from_utf8_lossy(&buffer[..bytes])).as_bytes())?;
        io::copy(&mut client, &mut io::sink()).map(drop)
    })
}

/// A proxy to the broker, which itself answers each NACK outside a transaction and hangs up.
pub fn spoiling_nacks(broker: &Broker, answer: &'static str) -> SocketAddr {
    let address = broker.stomp_address();
    listen(move |mut client| {
        let mut broker = TcpStream::connect(address)?;
        let (mut from, mut to) = (broker.try_clone()?, client.try_clone()?);
        [&client, &broker].iter().try_for_each(|stream| stream.set_nodelay(true))?;
        thread::spawn(move || {
            io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
        });
        let mut buffer = vec![0; 1 << 16];
        while let bytes @ 1.. = client.read(&mut buffer)? {
            let text = String::from_utf8_lossy(&buffer[..bytes]);
            if text.starts_with("NACK\n") && !text.contains("transaction:") {
                client.write_all(answer.as_bytes())?;
                break;
            }
            broker.write_all(&buffer[..bytes])?;
        }
        broker.shutdown(Shutdown::Write)
    })
}
