//! `refmq rules`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use refmq_conform::matching;
use refmq_oracle::{Entry, Rule};

use crate::output;

/// List the rules, or explain some
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq rules
  refmq rules tx.atomic-send
  refmq rules 'crash.*'")]
pub struct Arguments {
    /// A rule's id, or a pattern with * and ?
    id: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { id, json }: &Arguments) -> Result<ExitCode> {
    let pattern = id.as_deref().unwrap_or("*");
    let rules = matching(&[pattern]);
    ensure!(!rules.is_empty(), "no rule matches {pattern:?}; `refmq rules` lists them");
    let text = if *json {
        let entries: Vec<_> = rules.iter().map(|rule| rule.entry()).collect();
        serde_json::to_string_pretty(&entries)? + "\n"
    } else if id.is_some() {
        rules.into_iter().map(explain).collect::<Vec<_>>().join("\n")
    } else {
        let width = Rule::id_width();
        let line =
            |rule: Rule| format!("{rule:<width$}  {:<8}{}\n", level(rule), rule.entry().statement);
        rules.into_iter().map(line).collect()
    };
    output::print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn level(rule: Rule) -> &'static str {
    if rule.is_must() { "must" } else { "should" }
}

fn explain(rule: Rule) -> String {
    let entry @ Entry { statement, example, .. } = rule.entry();
    let (level, source, consequence) = (level(rule), entry.source(), entry.consequence());
    format!(
        "{rule} ({level})\n  {statement}\n\n  Source:     {source}\n  If broken:  {consequence}\n  \
         Example:    {example}\n"
    )
}
