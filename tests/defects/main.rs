//! Planted defects and lawful oddities, put before `conform` with its default options.
//!
//! Each defect must be blamed on its rule, and snapshots pin all else that it breaks. No oddity may
//! break any rule. All clocks are fake.

mod frame;
mod framing;
mod messaging;
mod oddities;
mod options;
mod outages;
mod proxy;
mod rare;
mod sessions;

use std::collections::BTreeSet;

use refmq_conform::{Options, Report, Status, Suite, target::Target};
use refmq_oracle::Rule;

/// A rule, a way to break it, and the code that does so.
pub struct Defect<F>(Rule, &'static str, F);

/// A fault of the proxy, as cases: the first whose condition holds acts on the frame.
#[macro_export]
macro_rules! fault {
    ($p:ident, $f:ident: $($condition:expr => $action:expr),+ $(,)?) => {
        |#[allow(unused_variables)] $p, $f| $(if $condition { $action; })else+
    };
}

/// How much of a default run a defect is put before.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    /// The scenarios that are written for its rule. Each runs as it does in the whole, so what
    /// they catch, the whole catches.
    OwnScenarios,
}

fn judge(target: &dyn Target, only: &[&str]) -> Report {
    Suite::new(&[target], &options(only)).unwrap().run(&mut ()).unwrap()
}

fn options(only: &[&str]) -> Options {
    Options { only: only.iter().map(|&it| it.into()).collect(), ..Options::default() }
}

fn broken(report: &Report) -> Vec<Rule> {
    report.rules.iter().filter(|it| it.status == Status::Fail).map(|it| it.id).collect()
}

/// Runs each defect, insists that its rule is broken, and lists what else is.
fn blame<F: Copy, T: Target>(
    defects: &[Defect<F>],
    plant: impl Fn(F) -> T,
    extent: Extent,
) -> String {
    let (mut table, mut missed) = (String::new(), Vec::new());
    for &Defect(rule, what, fault) in defects {
        let only: &[_] = match extent {
            Extent::Whole => &[],
            // With a scenario's name among the patterns, every rule is judged.
            Extent::OwnScenarios => &[rule.id(), "priority-carried"],
        };
        let report = judge(&plant(fault), only);
        let (own, others): (Vec<_>, Vec<_>) =
            broken(&report).into_iter().partition(|&it| it == rule);
        missed.extend(own.is_empty().then_some((rule.id(), what)));
        table += &format!("{rule}: {what}\n");
        if !others.is_empty() {
            let others: Vec<_> = others.into_iter().map(Rule::id).collect();
            table += &format!("    also {}\n", others.join(", "));
        }
        if !report.notes.is_empty() {
            table += "    incomplete\n";
        }
    }
    assert!(missed.is_empty(), "not caught: {missed:#?}\n{table}");
    table
}

#[test]
fn every_rule_has_a_defect() {
    let over_stomp = [
        messaging::DELIVERY,
        messaging::TRANSACTIONS,
        messaging::ACKS,
        framing::FRAMES,
        options::OPTIONS,
    ];
    let over_stomp = over_stomp.into_iter().flatten().map(|defect| defect.0);
    let direct = sessions::DEFECTS.iter().chain(sessions::POLICIES).map(|defect| defect.0);
    let planted: BTreeSet<_> = over_stomp.chain(direct).collect();
    let lacking: Vec<_> = Rule::ALL.iter().filter(|rule| !planted.contains(rule)).collect();
    assert!(lacking.is_empty(), "no defect breaks {lacking:?}");
}
