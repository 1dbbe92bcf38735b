//! What a user's scenario file may hold.

use refmq_conform::{
    DirectTarget, Options, Suite, scenarios,
    target::{Capabilities, Link, Target},
};

fn file(head: &str, step: &str) -> String {
    format!("version = 1\n[[scenario]]\n{head}\nsteps = [{{ {step} }}]\n")
}

fn send(details: &str) -> String {
    file("name = 'a'", &format!("do = 'send', session = 'p', {details}"))
}

fn load(bytes: &[u8]) -> Result<usize, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    scenarios::load(file.path()).map(|all| all.len()).map_err(|error| error.to_string())
}

#[track_caller]
fn refused(text: &str, expected: &str) {
    let problem = load(text.as_bytes()).unwrap_err();
    assert!(problem.contains(expected), "{problem}");
}

#[test]
fn a_byte_order_mark_is_honoured() {
    let text = format!("\u{feff}{}", send("to = 'queue://a.b-c_1'"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!((load(text.as_bytes()), load(&utf16)), (Ok(1), Ok(1)));
}

#[test]
fn no_name_can_leave_the_prefix_of_the_run() {
    for name in ["a,orders", "*", ">", "a.#", "a?consumer.exclusive=true", "../a", "a..b", "a b"] {
        let subscribe = "do = 'subscribe', consumer = 'c', ack = 'auto'";
        // A subscription to topics may have a wildcard as a whole segment, behind the prefix.
        let topic = if matches!(name, "*" | ">") { format!("a{name}") } else { name.to_owned() };
        for text in [
            send(&format!("to = 'queue://{name}'")),
            send(&format!("to = 'topic://{name}'")),
            file("name = 'a'", &format!("{subscribe}, from = 'queue://{name}'")),
            file("name = 'a'", &format!("{subscribe}, from = 'topic://{topic}'")),
            file("name = 'a'", &format!("{subscribe}, from = 'topic://t', durable = '{name}'")),
            file(&format!("name = '{name}'"), "do = 'crash'"),
        ] {
            refused(&text, "must be words of letters");
        }
    }
}

#[test]
fn counts_and_sizes_are_bounded() {
    refused(&send("to = 'queue://q', count = 4294967295"), "4294967295 messages");
    refused(&send("to = 'queue://q', count = 300, binary_bytes = 1000000"), "bytes of bodies");
    refused(&send(&format!("to = 'queue://{}'", "q".repeat(101))), "limit of 100 bytes");
    refused(&file("name = 'a'\nrepeat = 10001", "do = 'crash'"), "10001 runs");
    refused(&file("name = 'a'\nrepeat = 0", "do = 'crash'"), "no scenario to run");
    let steps = ["do = 'crash'"; 101].join(" }, { ");
    refused(&file("name = 'a'\nrepeat = 10000", &steps), "1010000 steps");
    refused(&"#".repeat((1 << 20) + 1), "limit of 1048576 bytes");
    let twice = file("name = 'a'", "do = 'crash'") + "[[scenario]]\nname = 'a'\nsteps = []";
    refused(&twice, "two scenarios are named a");
}

#[test]
fn a_scenario_that_the_target_cannot_run_is_an_error() {
    struct Immortal;
    impl Target for Immortal {
        fn interface(&self) -> &str {
            DirectTarget.interface()
        }

        fn capabilities(&self) -> Capabilities {
            Capabilities { crash: false, ..DirectTarget.capabilities() }
        }

        fn link(&self, space: &str, seed: u64) -> Box<dyn Link + '_> {
            DirectTarget.link(space, seed)
        }
    }
    let scenarios = scenarios::parse("file", &file("name = 'a'", "do = 'crash'")).ok();
    let options = Options { scenarios, ..Options::default() };
    let error = Suite::new(&[&Immortal], &options).err().unwrap();
    assert!(error.to_string().starts_with("the scenario a needs a crash"), "{error}");
}
