//! The `refmq` binary as users meet it. Brokers that freeze or die are in `tests/defects`, where
//! the clock is fake.

mod check;
mod conform;
mod peers;
mod rules;
mod serve;
mod verify;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::Value;

/// What a finished command left behind.
#[derive(Debug)]
struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refmq"));
    command.args(arguments).env_remove("CLICOLOR_FORCE").env_remove("REFMQ_LOG");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn refmq(arguments: &[&str]) -> Outcome {
    refmq_reading(arguments, b"")
}

fn refmq_reading(arguments: &[&str], input: &[u8]) -> Outcome {
    let mut child = command(arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let code = output.status.code().unwrap();
    Outcome { code, stdout: text(output.stdout), stderr: text(output.stderr) }
}

impl Outcome {
    #[track_caller]
    fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The ids of the broken must-rules.
    fn violations(&self) -> Vec<String> {
        let id = |violation: &Value| violation["rule"].as_str().unwrap().to_owned();
        self.json()["violations"].as_array().unwrap().iter().map(id).collect()
    }

    /// Insists on exit code 2, no report, and one line that holds these words.
    #[track_caller]
    fn could_not_run(self, words: &str) -> Self {
        assert_eq!((self.code, &*self.stdout, self.stderr.lines().count()), (2, "", 1), "{self:?}");
        assert!(self.stderr.contains(words), "{words:?} is not in {:?}", self.stderr);
        self
    }
}
