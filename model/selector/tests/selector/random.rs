//! Random messages and selectors, each predicate with the facts that can explain a deviation.

use rand::{Rng, seq::IndexedRandom};
use rand_pcg::Pcg64;
use refmq_selector::Value::{self, Boolean, Double, Float, Int, Long, Text};

/// The properties that a message may have. Those of `tiny` reach ActiveMQ as bytes.
const PROPERTIES: [(&str, &[Value<'_>]); 9] = [
    ("i", &[Int(0), Int(1), Int(-3), Int(10), Int(i32::MAX)]),
    ("j", &[Int(1), Int(2), Int(9), Int(i32::MIN)]),
    ("big", &[Long(1), Long(10), Long(-(1 << 40)), Long(i64::MAX)]),
    ("d", &[Double(1.0), Double(2.5), Double(-0.1), Double(1e18)]),
    ("f", &[Float(1.0), Float(2.5), Float(0.1)]),
    ("tiny", &[Int(1), Int(-3)]),
    ("s", &[Text(""), Text("ab"), Text("abab"), Text("a%b"), Text("a_"), Text("é'!"), Text("b.")]),
    (
        "t",
        &[Text("10"), Text("+9"), Text("2.5"), Text(" 1"), Text("1e1f"), Text("TRUE"), Text("ab")],
    ),
    ("flag", &[Boolean(true), Boolean(false)]),
];
const NUMBERS: [(&str, Value<'_>); 9] = [
    ("0", Int(0)),
    ("1", Int(1)),
    ("2", Int(2)),
    ("9L", Int(9)),
    ("012", Int(10)),
    ("0x10", Int(16)),
    ("3000000000", Long(3_000_000_000)),
    ("2.5", Double(2.5)),
    ("1E1", Double(10.0)),
];
const STRINGS: [&str; 7] = ["''", "'ab'", "'10'", "'a%b'", "'é''!'", "'AB'", "'a_'"];

pub type Message = Vec<(&'static str, Value<'static>)>;

pub fn lookup(message: &Message, name: &str) -> Option<Value<'static>> {
    message.iter().find(|(known, _)| *known == name).map(|&(_, value)| value)
}

#[derive(Debug, Default)]
pub struct Operand {
    pub text: String,
    /// The values of its identifiers and literals.
    pub leaves: Vec<Option<Value<'static>>>,
    pub computes: bool,
}

#[derive(Debug)]
pub struct Predicate {
    pub text: String,
    pub operator: &'static str,
    /// The operands of a comparison or of `BETWEEN`.
    pub operands: Vec<Operand>,
}

pub struct Generator(pub Pcg64);

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    pub fn message(&mut self) -> Message {
        let present =
            |(name, values): (_, &[_])| self.0.random_bool(0.88).then(|| (name, self.pick(values)));
        PROPERTIES.into_iter().filter_map(present).collect()
    }

    fn number(&mut self, message: &Message, depth: u32) -> Operand {
        let leaf =
            |text: &str, value| Operand { text: text.into(), leaves: vec![value], computes: false };
        match self.0.random_range(0..if depth == 0 { 10 } else { 13 }) {
            0..4 => {
                let (text, value) = self.pick(&NUMBERS);
                leaf(text, Some(value))
            }
            kind @ 4..10 => {
                let names = if kind < 8 { &PROPERTIES[..4] } else { &PROPERTIES };
                let (name, _) = self.pick(names);
                leaf(name, lookup(message, name))
            }
            _ => {
                let (left, right) =
                    (self.number(message, depth - 1), self.number(message, depth - 1));
                let operator = self.pick(&["+", "+", "-", "-", "*", "*", "+ -", "/", "%"]);
                let (open, close) = self.pick(&[("", ""), ("", ""), ("(", ")"), ("-(", ")")]);
                let text = format!("{open}{} {operator} {}{close}", left.text, right.text);
                Operand { text, leaves: [left.leaves, right.leaves].concat(), computes: true }
            }
        }
    }

    pub fn predicate(&mut self, message: &Message) -> Predicate {
        let name = self.pick(&["s", "s", "s", "t", "t", "flag", "flag", "i"]);
        let not = self.pick(&["", "NOT "]);
        let simple = |text| Predicate { text, operator: "", operands: Vec::new() };
        let (operator, operands) = match self.0.random_range(0..12) {
            0 => return simple(format!("{name} IS {not}NULL")),
            1 => return simple(name.to_owned()),
            2 => {
                let list = [(); 3].map(|()| self.pick(&STRINGS)).join(", ");
                return simple(format!("{name} {not}IN ({list})"));
            }
            3 | 4 => {
                let pieces = ["%", "%", "%", "_", "_", "a", "a", "b", "!", "é", ".", "''", "1"];
                let length = self.0.random_range(0..5);
                let pattern: String = (0..length).map(|_| self.pick(&pieces)).collect();
                let escape = self.pick(&["", "", " ESCAPE '!'", " ESCAPE 'a'", " escape '%'"]);
                return simple(format!("{name} {not}LIKE '{pattern}'{escape}"));
            }
            5 => {
                let [a, low, high] = [(); 3].map(|()| self.number(message, 1));
                let text = format!("{} {not}BETWEEN {} AND {}", a.text, low.text, high.text);
                return Predicate { text, operator: "BETWEEN", operands: vec![a, low, high] };
            }
            6 | 7 => {
                let string = self.pick(&STRINGS);
                let (text, value) = self.pick(&[(string, Text("")), ("TRUE", Boolean(true))]);
                let operands = [(name, lookup(message, name)), (text, Some(value))];
                let leaf = |(text, value): (&str, _)| Operand {
                    text: text.into(),
                    leaves: vec![value],
                    computes: false,
                };
                (self.pick(&["=", "<>"]), operands.map(leaf))
            }
            _ => (
                self.pick(&["=", "<>", "<", "<=", ">", ">="]),
                [(); 2].map(|()| self.number(message, 2)),
            ),
        };
        let text = format!("{} {operator} {}", operands[0].text, operands[1].text);
        Predicate { text, operator, operands: operands.into() }
    }

    /// Joins predicates with `AND`, `OR` and `NOT`.
    pub fn condition(&mut self, predicates: &[Predicate]) -> String {
        let text = if let [only] = predicates {
            only.text.clone()
        } else {
            let (left, right) = predicates.split_at(self.0.random_range(1..predicates.len()));
            let operator = self.pick(&["AND", "OR", "and", "or"]);
            format!("{} {operator} {}", self.condition(left), self.condition(right))
        };
        let (open, close) = self.pick(&[("", ""), ("", ""), ("(", ")"), ("NOT (", ")")]);
        format!("{open}{text}{close}")
    }
}
