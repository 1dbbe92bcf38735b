//! `refmq rules`.

use refmq_oracle::Rule;

use crate::refmq;

#[test]
fn every_rule_is_listed() {
    let ids: Vec<_> = Rule::ALL.iter().map(|rule| rule.id()).collect();
    let list = refmq(&["rules"]).expect(0).stdout;
    assert_eq!(list.lines().filter_map(|line| line.split(' ').next()).collect::<Vec<_>>(), ids);
    let json = refmq(&["rules", "--json"]).expect(0).json();
    assert_eq!(json.as_array().unwrap().iter().map(|it| &it["id"]).collect::<Vec<_>>(), ids);
}

#[test]
fn a_rule_is_explained_with_an_example() {
    insta::assert_snapshot!(refmq(&["rules", "tx.atomic-send"]).expect(0).stdout);
}

#[test]
fn an_unknown_rule_is_one_sentence() {
    refmq(&["rules", "tx.atomic"]).could_not_run(r#"no rule matches "tx.atomic""#);
}
