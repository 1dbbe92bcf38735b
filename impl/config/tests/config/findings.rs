//! Each kind of finding is raised where it should be, and only there.

use std::collections::BTreeMap;

use refmq_config::{Finding, Rule};

use crate::{check, describe, load, xml};

/// These need more than a line of XML, and have tests of their own.
const TESTED_APART: [Rule; 4] =
    [Rule::Encoding, Rule::TooDeep, Rule::NotCompared, Rule::ForeignStore];

fn findings(rule: Rule, case: &str) -> Vec<Finding> {
    let mut all = match rule {
        Rule::Unsupported => load(&xml(case)).err().map(|refusal| refusal.0).unwrap_or_default(),
        _ => check(xml(case)),
    };
    // A case that cannot be read would raise nothing, for the wrong reason.
    let unreadable = |finding: &Finding| finding.rule.id().starts_with("xml.");
    assert!(rule.id().starts_with("xml.") || !all.iter().any(unreadable), "{case}");
    all.retain(|finding| finding.rule == rule || rule == Rule::Unsupported);
    all
}

#[test]
fn each_rule_has_a_case_that_raises_it_and_one_that_does_not() {
    let mut cases: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut id = "";
    for line in include_str!("findings.txt").lines() {
        match line.split_once(' ') {
            Some((sign @ ("+" | "-"), case)) => {
                cases.entry(id).or_default().push((sign == "+", case))
            }
            _ => id = line,
        }
    }
    let mut transcript = String::new();
    for &rule in Rule::ALL.iter().filter(|rule| !TESTED_APART.contains(rule)) {
        let cases = cases.remove(rule.id()).unwrap_or_default();
        assert!([true, false].iter().all(|sign| cases.iter().any(|(it, _)| it == sign)), "{rule}");
        for (raises, case) in cases {
            let found = findings(rule, case);
            assert_eq!(!found.is_empty(), raises, "{rule} on {case}: {found:#?}");
            transcript.extend(found.iter().map(describe));
        }
        transcript.push('\n');
    }
    assert_eq!(cases.keys().next(), None);
    insta::assert_snapshot!(transcript);
}

#[test]
fn the_documentation_lists_each_rule() {
    let pages = [
        include_str!("../../../../docs/check.md"),
        include_str!("../../../../docs/configuration.md"),
    ];
    for rule in Rule::ALL {
        assert!(pages.iter().any(|page| page.contains(&format!("`{rule}`"))), "{rule}");
    }
}
