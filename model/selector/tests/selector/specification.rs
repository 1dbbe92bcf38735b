//! Cases drawn from Jakarta Messaging 3.8.1, clause by clause.

use refmq_selector::{Mode, Selector, Value};

fn message(name: &str) -> Option<Value<'static>> {
    Some(match name {
        "yes" => Value::Boolean(true),
        "no" => Value::Boolean(false),
        "age" | "größe" | "$_9" => Value::Int(17),
        "big" => Value::Long(1 << 40),
        "tenth" => Value::Float(0.1),
        "half" => Value::Double(0.5),
        "two" => Value::Text("2"),
        "price" => Value::Text("9.5"),
        "word" => Value::Text("lose"),
        "phone" => Value::Text("12993"),
        "under" => Value::Text("_foo"),
        "quote" => Value::Text("it's"),
        "lines" => Value::Text("é\n😀"),
        "truth" => Value::Text("True"),
        "JMSDeliveryMode" => Value::Text("PERSISTENT"),
        _ => return None,
    })
}

/// Each line is `T`, `F` or `U` for unknown, and then a selector.
#[track_caller]
fn evaluate(mode: Mode, table: &str) {
    for line in table.trim().lines().map(str::trim) {
        let (expected, text) = line.split_at(1);
        let selector = Selector::parse_in(mode, text).unwrap_or_else(|why| panic!("{line}: {why}"));
        let truth = selector.evaluate(message).map_or("U", |truth| if truth { "T" } else { "F" });
        assert_eq!((truth, selector.matches(message)), (expected, expected == "T"), "{line}");
    }
}

#[test]
fn literals_and_identifiers() {
    evaluate(
        Mode::Typed,
        "T
        T quote = 'it''s'
        T age = +17 and age = 17L aNd age = 0x11 AND age = 021
        T -957 < -95.7
        T 7E3 = 7000 AND -57.9E2 = -5790 AND 7. = 7 AND .5 = half AND 5e-1d = half
        T -9223372036854775808 < 9223372036854775807
        T yes = true AND no = FALSE
        T größe = $_9
        U AGE = 17
        T\x0cage\t=\t17
        T age--1 = 18
        T JMSDeliveryMode = 'PERSISTENT' AND JMSType IS NULL",
    );
}

#[test]
fn only_like_types_compare() {
    evaluate(
        Mode::Typed,
        "F two > 1
        F two = 2
        F two <> 2
        T NOT two = 2
        F yes = 1
        F word = 'Lose'
        T word <> 'Lose' AND yes <> no
        U word > phone
        U yes > no
        U two * 2 > 1
        U NOT two + 1 = 3
        F age
        F age LIKE '17'
        U age IN ('17')",
    );
}

#[test]
fn arithmetic_is_javas() {
    evaluate(
        Mode::Typed,
        "T 1 + 2 * 3 = 7 AND (1 + 2) * 3 = 9 AND 8 - 4 - 2 = 2 AND 8 / 4 / 2 = 1
        T 5 / 2 = 2 AND -5 / 2 = -2 AND 5 / 2.0 = 2.5 AND age % 5 = 2
        T age = 17.0 AND big > age AND big + 1 > big
        T 2147483647 + 1 < 0
        T tenth = 0.1f AND tenth <> 0.1
        U age / 0 = 0
        T age / 0.0 > 1e308
        F 0.0 / 0 = 0.0 / 0
        T -0.0 = 0.0",
    );
}

#[test]
fn between_in_and_like() {
    evaluate(
        Mode::Typed,
        r"T age BETWEEN 15 AND 19 AND age BETWEEN 17 AND 17
        F age BETWEEN 19 AND 15
        F age NOT BETWEEN 15 AND 19
        F two NOT BETWEEN 15 AND 19
        F age BETWEEN 18 AND gone
        U age BETWEEN 16 AND gone
        T age NOT BETWEEN 18 AND gone
        T word IN ('win', 'lose', 'draw')
        F word NOT IN ('win', 'lose')
        T word NOT IN ('los')
        U gone IN ('a')
        U gone NOT IN ('a')
        T phone LIKE '12%3' AND phone LIKE '12993%' AND phone LIKE '%%9%'
        F phone LIKE '12%9'
        F phone NOT LIKE '12%3'
        T word LIKE 'l_se'
        F word LIKE 'l__se'
        F word LIKE 'l.se'
        F word LIKE ''
        T lines LIKE '___'
        T under LIKE '\_%' ESCAPE '\'
        F word LIKE '\_%' ESCAPE '\'
        U gone LIKE '%'
        U gone NOT LIKE '%'",
    );
}

#[test]
fn null_is_unknown() {
    evaluate(
        Mode::Typed,
        "U gone = gone
        U 1 <> gone
        U gone + 1 > 0
        T gone IS NULL AND age IS NOT NULL
        F age IS NULL OR gone IS NOT NULL
        T yes OR yes AND no
        F NOT no AND no
        T NOT age = 1
        T (age > 1) = yes",
    );
    let operands = ["yes", "no", "gone"];
    for (operator, table) in [("AND", ["TFU", "FFF", "UFU"]), ("OR", ["TTT", "TFU", "TUU"])] {
        for (left, row) in operands.iter().zip(table) {
            for (right, truth) in operands.iter().zip(row.chars()) {
                evaluate(Mode::Typed, &format!("{truth} {left} {operator} {right}"));
            }
        }
    }
    evaluate(Mode::Typed, "F NOT yes\nT NOT no\nU NOT gone");
}

#[test]
fn text_converts_only_when_asked() {
    evaluate(
        Mode::ConvertText,
        "T phone > 9 AND 9 < phone AND two BETWEEN 1 AND 3
        T two = 2 AND two = '2' AND two = 2.0
        F price > 9
        T price > 9.0
        F word > 9
        T truth = TRUE
        U two + 1 = 3",
    );
    assert!(Selector::parse("convert_string_expressions:two = 2").unwrap().matches(message));
}

#[test]
fn a_malformed_selector_is_refused_at_its_place() {
    for (text, expected) in [
        ("a =", "4: expected an identifier, a literal or `(`"),
        ("é = 'open", "5: this string is never closed"),
        ("a = 1 b", "7: expected an operator, or the end"),
        ("a < b < c", "7: expected an operator, or the end"),
        ("(a = 1", "7: expected an operator, or `)`"),
        ("a + 1", "1: expected a condition"),
        ("a AND 'b'", "7: expected a condition"),
        ("a > 'b'", "5: expected a number"),
        ("TRUE + 1 = 2", "1: expected a number"),
        ("a = NULL", "5: write IS NULL or IS NOT NULL"),
        ("a != 1", "3: write <> for !="),
        ("a = \"b\"", "5: write strings in single quotes"),
        ("a = 1 /* no */", "8: expected an identifier, a literal or `(`"),
        ("like = 1", "1: expected an identifier, a literal or `(`"),
        ("a IN (1)", "7: expected a string in single quotes"),
        ("a IN ()", "7: expected a string in single quotes"),
        ("a NOT = 1", "7: expected BETWEEN, IN or LIKE"),
        ("a BETWEEN 1 OR 2", "13: expected AND"),
        ("'a' LIKE 'a'", "1: expected an identifier before IN, LIKE or IS"),
        ("a LIKE 'a' ESCAPE 'bc'", "19: expected a string of one character"),
        ("a = 9223372036854775808", "5: this number is malformed or out of range"),
        ("a = 1e999", "5: this number is malformed or out of range"),
        ("a = 08", "5: this number is malformed or out of range"),
        ("a = \u{1b}", "5: unexpected '\\u{1b}'"),
        ("XPATH '/a'", "1: XPATH, XQUERY and functions are not part of JMS, and are not supported"),
    ] {
        let error = Selector::parse(text).expect_err(text).to_string();
        assert_eq!(error, format!("invalid selector at character {expected}"), "{text}");
    }
}
