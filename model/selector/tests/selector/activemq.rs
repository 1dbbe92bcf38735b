//! Random selectors give the same value as ActiveMQ's, except for the deviations listed here.
//!
//! Each predicate is compared alone, and then several joined. `REFMQ_SEED` picks other cases.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process::Command,
};

use rand::SeedableRng;
use rand_pcg::Pcg64;
use refmq_selector::{Mode, Selector, Value};

use crate::random::{Generator, Message, Operand, Predicate, lookup};

const JARS: &str = "/usr/share/activemq/lib";
const SELECTORS: usize = 5000;

/// Whether a deviation can explain why ActiveMQ differs on a predicate.
type Explains = fn(&Predicate) -> bool;

const DEVIATIONS: [(&str, Explains); 8] = [
    ("null on the right of = or <> is not unknown", |it| {
        ["=", "<>"].contains(&it.operator) && it.operands[1].leaves.contains(&None)
    }),
    ("arithmetic on text or a boolean throws, or concatenates", |it| {
        it.operands.iter().any(|operand| operand.computes && has(operand, is_not_number))
    }),
    ("<> is true for unlike types", |it| {
        it.operator == "<>" && it.operands.iter().any(|operand| has(operand, is_not_number))
    }),
    ("two strings, or two booleans, have an order; a boolean before text throws", |it| {
        it.operands.iter().filter(|operand| has(operand, is_not_number)).count() >= 2
            && (!["=", "<>"].contains(&it.operator) || it.operands[0].text == "flag")
    }),
    ("/ and % work on doubles", |it| it.operands.iter().any(|it| it.text.contains(['/', '%']))),
    ("a byte is not promoted on the right, under a sign, or beside text", |it| {
        it.operands.iter().any(|it| it.text == "tiny" || it.text.contains("+ - tiny"))
    }),
    ("a float computes as a double, and throws on the right of one", |it| {
        it.operands.iter().any(|operand| has(operand, |value| matches!(value, Value::Float(_))))
    }),
    ("-0.0 is less than 0.0", |it| {
        let double = |operand| has(operand, |value| matches!(value, Value::Double(_)));
        let zero = |operand| has(operand, |value| value == Value::Int(0));
        it.operands.iter().any(|it| it.computes && double(it)) && it.operands.iter().any(zero)
    }),
];

/// Differences that random cases do not reach: a selector, our answer and ActiveMQ's, on an empty message.
const FIXED: [(&str, &str, &str); 8] = [
    ("-0.0 = 0.0", "true", "false"),
    ("NOT 1 = 2", "true", "invalid"),
    ("1 = 1 /* comment */", "invalid", "true"),
    ("1 = 1 = TRUE", "invalid", "true"),
    ("1 + a IS NULL", "invalid", "true"),
    ("REGEX('a', 'a')", "invalid", "true"),
    ("1.5f = 1.5", "true", "invalid"),
    ("größe IS NULL", "true", "invalid"),
];

fn has(operand: &Operand, test: fn(Value<'_>) -> bool) -> bool {
    operand.leaves.iter().flatten().any(|&value| test(value))
}

fn is_not_number(value: Value<'_>) -> bool {
    matches!(value, Value::Text(_) | Value::Boolean(_))
}

fn ours(text: &str, message: &Message) -> String {
    let Ok(selector) = Selector::parse(text) else { return "invalid".into() };
    selector.evaluate(|name| lookup(message, name)).map_or("null".into(), |it| it.to_string())
}

/// ActiveMQ's answer to each question, or `None` if Java or ActiveMQ is missing.
fn theirs(questions: &[(String, &Message)]) -> Option<Vec<String>> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("selectors");
    fs::create_dir_all(&scratch).unwrap();
    let property = |&(name, value): &(&str, Value<'_>)| match value {
        Value::Text(text) => format!("\t{name}:String:{text}"),
        Value::Boolean(value) => format!("\t{name}:Boolean:{value}"),
        Value::Int(value) if name == "tiny" => format!("\t{name}:Byte:{value}"),
        Value::Int(value) => format!("\t{name}:Integer:{value}"),
        Value::Long(value) => format!("\t{name}:Long:{value}"),
        Value::Float(value) => format!("\t{name}:Float:{value}"),
        Value::Double(value) => format!("\t{name}:Double:{value}"),
    };
    let line = |(text, message): &(String, &Message)| {
        format!("{text}{}\n", message.iter().map(property).collect::<String>())
    };
    fs::write(scratch.join("questions"), questions.iter().map(line).collect::<String>()).unwrap();

    Path::new(JARS).join("activemq-client.jar").exists().then_some(())?;
    let class_path = format!("{JARS}/*:{}", scratch.display());
    let compiled = Command::new("javac")
        .args([
            "-J-XX:TieredStopAtLevel=1",
            "-Xlint:all,-path",
            "-Werror",
            "-cp",
            &class_path,
            "-d",
        ])
        .args([&scratch, Path::new("tests/selector/Evaluate.java")])
        .status();
    assert!(compiled.ok()?.success());
    let output = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", "-cp", &class_path, "Evaluate"])
        .stdin(File::open(scratch.join("questions")).unwrap())
        .output()
        .ok()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers: Vec<_> =
        String::from_utf8(output.stdout).unwrap().lines().map(Into::into).collect();
    assert_eq!(answers.len(), questions.len());
    Some(answers)
}

#[test]
fn random_selectors_agree_with_activemq() {
    let seed = env::var("REFMQ_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("replay with: REFMQ_SEED={seed} cargo test -p refmq-selector activemq");
    let mut generator = Generator(Pcg64::seed_from_u64(seed));
    let messages: Vec<_> = (0..SELECTORS).map(|_| generator.message()).collect();
    let empty = Message::new();
    let mut questions: Vec<_> = FIXED.iter().map(|&(text, ..)| (text.into(), &empty)).collect();
    let mut cases = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let prefix = if index % 4 == 0 { Mode::CONVERT_TEXT_PREFIX } else { "" };
        let predicates: Vec<_> =
            (0..=index % 3 + 1).map(|_| generator.predicate(message)).collect();
        let texts =
            predicates.iter().map(|it| it.text.clone()).chain([generator.condition(&predicates)]);
        questions.extend(texts.map(|text| (format!("{prefix}{text}"), message)));
        cases.push(predicates);
    }
    let Some(answers) = theirs(&questions) else {
        let missing = format!("a JDK, and ActiveMQ's jars in {JARS}");
        assert!(env::var_os("REFMQ_REAL_BROKERS").is_none(), "this test needs {missing}");
        // The test harness does not capture this.
        return writeln!(io::stderr(), "left out: selectors against ActiveMQ; it needs {missing}")
            .unwrap();
    };

    let mut results = questions.iter().zip(answers).map(|((text, message), theirs)| {
        let ours = ours(text, message);
        let story = format!("{text} on {message:?}: {ours}, and on ActiveMQ {theirs}");
        (ours, theirs, story)
    });
    for ((_, expected_ours, expected_theirs), (ours, theirs, story)) in
        FIXED.iter().zip(&mut results)
    {
        assert_eq!((&*ours, &*theirs), (*expected_ours, *expected_theirs), "{story}");
    }
    let mut seen = BTreeMap::new();
    let mut compared = 0;
    for predicates in &cases {
        let mut deviates = false;
        for (predicate, (ours, theirs, story)) in predicates.iter().zip(&mut results) {
            assert_ne!(ours, "invalid", "{story}");
            if ours != theirs {
                let deviation = DEVIATIONS.iter().find(|(_, explains)| explains(predicate));
                *seen.entry(deviation.expect(&story).0).or_insert(0) += 1;
                deviates = true;
            }
        }
        let (ours, theirs, story) = results.next().unwrap();
        assert!(deviates || ours == theirs, "{story}");
        compared += usize::from(!deviates);
    }
    let predicates: usize = cases.iter().map(Vec::len).sum();
    println!(
        "{compared} of {SELECTORS} selectors agree throughout; of {predicates} predicates: {seen:#?}"
    );
    assert!(compared > SELECTORS * 3 / 4);
    // A deviation that never occurs would only excuse our own mistakes. The last is rare, and fixed.
    for (name, _) in &DEVIATIONS[..DEVIATIONS.len() - 1] {
        assert!(seen.contains_key(name), "{name}");
    }
}
