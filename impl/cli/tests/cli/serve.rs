//! `refmq serve`.
#![cfg(unix)]

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, ChildStderr, Command},
    time::Duration,
};

use crate::{command, refmq};

/// A running server, and one client of it.
struct Server {
    process: Child,
    /// What it logged until it listened.
    start_log: String,
    log: BufReader<ChildStderr>,
    client: BufReader<TcpStream>,
}

impl Server {
    fn start(data: &Path) -> Self {
        let mut server = Self::launch(data, &["--stomp", "127.0.0.1:0"]);
        assert!(server.ask("CONNECT\naccept-version:1.2\nhost:/\n\n\0").starts_with("CONNECTED"));
        server
    }

    fn launch(data: &Path, options: &[&str]) -> Self {
        let mut process =
            command(&["serve", "--data", data.to_str().unwrap()]).args(options).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let mut start_log = String::new();
        while !start_log.contains("listening on") {
            assert!(log.read_line(&mut start_log).unwrap() > 0, "{start_log}");
        }
        let address = start_log.rsplit("stomp://").next().unwrap().split(',').next().unwrap();
        let client = TcpStream::connect(address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self { process, start_log, log, client: BufReader::new(client) }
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

/// A file in this directory for a broker with these further elements and this STOMP connector.
fn configuration(directory: &Path, elements: &str, connector: &str) -> String {
    let file = directory.join("activemq.xml");
    let text = format!(
        r#"<broker xmlns="http://activemq.apache.org/schema/core" useJmx="true">
             <persistenceAdapter><kahaDB directory="${{activemq.data}}/kahadb"/></persistenceAdapter>
             {elements}
             <transportConnectors>
               <transportConnector name="phones" uri="mqtt://127.0.0.1:0"/>
               {connector}
             </transportConnectors>
           </broker>"#
    );
    fs::write(&file, text).unwrap();
    file.to_str().unwrap().to_owned()
}

const CONNECTOR: &str = r#"<transportConnector uri="stomp://127.0.0.1:0"/>"#;

#[test]
fn it_obeys_a_file_and_names_what_it_leaves_out() {
    let data = tempfile::tempdir().unwrap();
    let elements = r#"
        <destinationPolicy><policyMap><policyEntries>
          <policyEntry queue=">" prioritizedMessages="true"/>
        </policyEntries></policyMap></destinationPolicy>
        <plugins><simpleAuthenticationPlugin><users>
          <authenticationUser username="app" password="sesame" groups="users"/>
        </users></simpleAuthenticationPlugin></plugins>"#;
    let options = ["--config", &configuration(data.path(), elements, CONNECTOR)];
    let connect =
        |password| format!("CONNECT\naccept-version:1.2\nlogin:app\npasscode:{password}\n\n\0");

    let mut server = Server::launch(data.path(), &options);
    assert!(server.start_log.contains("useJmx") && server.start_log.contains("phones (mqtt://)"));
    assert!(server.ask(&connect("sesame")).starts_with("CONNECTED"));
    for priority in [1, 9] {
        let send = format!(
            "SEND\ndestination:a\npersistent:true\npriority:{priority}\nreceipt:1\n\n{priority}\0"
        );
        assert!(server.ask(&send).starts_with("RECEIPT"));
    }
    server.stop("TERM");
    assert!(data.path().join("kahadb").is_dir());

    assert!(Server::launch(data.path(), &options).ask(&connect("guess")).starts_with("ERROR"));
    let mut server = Server::launch(data.path(), &options);
    server.ask(&connect("sesame"));
    assert!(server.ask("SUBSCRIBE\nid:1\ndestination:a\n\n\0").ends_with("\n9\0"));
}

#[test]
fn it_does_not_start_from_a_file_that_it_cannot_obey() {
    let data = tempfile::tempdir().unwrap();
    let directory = data.path().to_str().unwrap();
    let refusal = |elements, connector| {
        let file = configuration(data.path(), elements, connector);
        refmq(&["serve", "--data", directory, "--config", &file]).expect(2).stderr
    };
    let jaas = r#"<plugins><jaasAuthenticationPlugin configuration="a"/></plugins>"#;
    assert!(refusal(jaas, CONNECTOR).contains("jaasAuthenticationPlugin"));
    assert!(refusal("", "").contains("no stomp:// connector"));

    let store = data.path().join("kahadb");
    fs::create_dir(&store).unwrap();
    fs::write(store.join("db-1.log"), "ActiveMQ's own").unwrap();
    assert!(refusal("", CONNECTOR).contains("serve.foreign-store"));
    assert_eq!(fs::read_dir(store).unwrap().count(), 1);
}

#[test]
fn a_usage_error_shows_no_password() {
    let stderr = refmq(&["serve", "stomp://app:sesame@localhost"]).expect(2).stderr;
    assert!(stderr.contains("stomp://***@localhost") && !stderr.contains("sesame"), "{stderr}");
}
