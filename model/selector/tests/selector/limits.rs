//! Large selectors work up to each limit, and are refused beyond it.

use refmq_selector::{DEPTH_MAX, LENGTH_MAX_BYTES, LIKE_LENGTH_MAX, Problem, Selector, Value};

fn selects(selector: &str, value: Value<'_>) -> Result<bool, Problem> {
    Ok(Selector::parse(selector).map_err(|error| error.problem)?.matches(|_| Some(value)))
}

#[test]
fn nesting_is_bounded() {
    for (open, close) in [("(", ")"), ("NOT ", ""), ("-", "")] {
        let nested = |depth| format!("{}a = 1{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(selects(&nested(DEPTH_MAX), Value::Int(1)), Ok(true));
        assert_eq!(selects(&nested(DEPTH_MAX + 1), Value::Int(1)), Err(Problem::TooDeep));
    }
}

#[test]
fn chains_are_bounded_only_by_length() {
    for (start, link, end) in
        [("", "a=0 OR ", "a=1"), ("", "a=1 AND ", "a=1"), ("a", "*1", "=1"), ("a", "-0", "=1")]
    {
        let chain = |links| format!("{start}{}{end}", link.repeat(links));
        let links = LENGTH_MAX_BYTES / link.len();
        assert_eq!(selects(&chain(links - 2), Value::Int(1)), Ok(true));
        assert_eq!(selects(&chain(links + 1), Value::Int(1)), Err(Problem::TooLong));
    }
    let list: Vec<_> = (0..20_000).map(|number| format!("'{number}'")).collect();
    let selector = format!("a IN ({})", list.join(","));
    assert_eq!(selects(&selector, Value::Text("9999")), Ok(true));
    assert_eq!(selects(&selector, Value::Text("20000")), Ok(false));
}

#[test]
fn like_does_not_backtrack() {
    let like = |length: usize| format!("a LIKE '{}%b'", "%a".repeat(length - 1));
    let (longest, text) = (like(LIKE_LENGTH_MAX), "a".repeat(100_000));
    assert_eq!(selects(&longest, Value::Text(&text)), Ok(false));
    assert_eq!(selects(&longest, Value::Text(&(text + "b"))), Ok(true));
    let one_short = "a".repeat(LIKE_LENGTH_MAX - 2) + "b";
    assert_eq!(selects(&longest, Value::Text(&one_short)), Ok(false));
    assert_eq!(selects(&like(LIKE_LENGTH_MAX + 1), Value::Int(1)), Err(Problem::PatternTooLong));
}
