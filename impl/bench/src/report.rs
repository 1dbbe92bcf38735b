//! The figures, as a table and as `--json` prints them.

use std::fmt;

use refmq_conform::plain_text;
use serde::Serialize;

use crate::{Plan, Sample, SyncRates, Void, Workload};

/// The version of the report's JSON form.
const VERSION: u32 = 1;

/// Past this share of a core, the load generator may be what limits a figure.
const GENERATOR_LOAD_MAX: f64 = 0.9;

/// The outcome of a benchmark.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The version of this format.
    pub refmq_bench: u32,
    /// How many rounds each median is of.
    pub rounds: u32,
    /// How long producers sent in each.
    pub round_seconds: f64,
    /// What the disk does alone, if that was measured.
    pub disk_syncs_per_second: Option<SyncRates>,
    /// One row for each workload.
    pub workloads: Vec<Row>,
}

/// One workload on every broker.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The workload's name.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// One figure for each broker.
    pub figures: Vec<Figure>,
    /// The first broker's rate over the best of the others that have one.
    pub ratio_to_best_peer: Option<f64>,
}

/// One workload on one broker.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    /// The broker.
    pub broker: String,
    /// The median of the samples' rates.
    pub deliveries_per_second: Option<f64>,
    /// The rounds that count, in order.
    pub samples: Vec<Sample>,
    /// Why there are none.
    pub void: Option<Void>,
}

impl Figure {
    pub(crate) fn new(broker: &str, outcome: Result<Vec<Sample>, Void>) -> Self {
        let (void, samples) = (outcome.as_ref().err().cloned(), outcome.unwrap_or_default());
        let mut rates: Vec<_> = samples.iter().map(Sample::rate).collect();
        rates.sort_by(f64::total_cmp);
        let middle = rates.len() / 2;
        let median = rates.get(middle).map(|upper| upper.midpoint(rates[(rates.len() - 1) / 2]));
        Self { broker: broker.to_owned(), deliveries_per_second: median, samples, void }
    }

    fn generator_load(&self) -> f64 {
        let total = |of: fn(&Sample) -> f64| self.samples.iter().map(of).sum::<f64>();
        total(|it| it.generator_seconds) / total(|it| it.seconds)
    }
}

impl Row {
    pub(crate) fn new(workload: &Workload, figures: Vec<Figure>) -> Self {
        let mut rates = figures.iter().map(|figure| figure.deliveries_per_second);
        let (subject, best) = (rates.next().flatten(), rates.flatten().max_by(f64::total_cmp));
        let ratio_to_best_peer = subject.zip(best).map(|(subject, best)| subject / best);
        Self { name: workload.name, description: workload.description, figures, ratio_to_best_peer }
    }

    fn cells(&self) -> Vec<String> {
        let rates = self.figures.iter().map(|figure| figure.deliveries_per_second);
        let rates = rates.map(|rate| rate.map_or("void".to_owned(), grouped));
        let ratio = self.ratio_to_best_peer.map_or("-".to_owned(), |ratio| format!("{ratio:.2}"));
        let ratio = (self.figures.len() > 1).then_some(ratio);
        [self.description.to_owned()].into_iter().chain(rates).chain(ratio).collect()
    }
}

impl Report {
    pub(crate) fn new(plan: &Plan, workloads: Vec<Row>) -> Self {
        let (rounds, round_seconds) = (plan.rounds, plan.duration.as_secs_f64());
        Self { refmq_bench: VERSION, rounds, round_seconds, disk_syncs_per_second: None, workloads }
    }

    /// Each reason for a missing figure.
    pub fn voids(&self) -> impl Iterator<Item = &Void> {
        self.workloads.iter().flat_map(|row| &row.figures).flat_map(|figure| &figure.void)
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Row { figures, .. }) = self.workloads.first() else { return Ok(()) };
        let mut heading = vec!["workload".to_owned()];
        heading.extend(figures.iter().map(|figure| plain_text(&figure.broker)));
        heading.extend((figures.len() > 1).then(|| "to best peer".to_owned()));
        let lines: Vec<_> =
            [heading].into_iter().chain(self.workloads.iter().map(Row::cells)).collect();
        for line in &lines {
            for (column, cell) in line.iter().enumerate() {
                let width = lines.iter().map(|it| it[column].chars().count()).max().unwrap_or(0);
                if column == 0 {
                    write!(f, "{cell:<width$}")
                } else {
                    write!(f, "  {cell:>width$}")
                }?;
            }
            writeln!(f)?;
        }
        writeln!(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(f)?;
        let Self { rounds, round_seconds, .. } = self;
        writeln!(
            f,
            "Deliveries a second. Rounds: a warm-up, then the median of {rounds}, of {round_seconds} s each."
        )?;
        if let Some(SyncRates { overwriting, appending }) = self.disk_syncs_per_second {
            let (over, append) = (grouped(overwriting), grouped(appending));
            writeln!(f, "The disk alone: {over} syncs a second overwriting, {append} appending.")?;
        }
        for Row { name, figures, .. } in &self.workloads {
            for figure in figures {
                let note = match &figure.void {
                    Some(void) => format!("void: {void}"),
                    None if figure.generator_load() > GENERATOR_LOAD_MAX => {
                        "the load generator filled its core, so the broker may be faster".to_owned()
                    }
                    None => continue,
                };
                writeln!(f, "{}", plain_text(&format!("{name} on {}: {note}", figure.broker)))?;
            }
        }
        Ok(())
    }
}

/// A whole number, with commas between its thousands.
fn grouped(number: f64) -> String {
    match number.round() as u64 {
        whole @ ..1000 => whole.to_string(),
        whole => format!("{},{:03}", grouped((whole / 1000) as f64), whole % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WORKLOADS;

    fn figure(broker: &str, rates: &[u64], generator_seconds: f64) -> Figure {
        let sample = |&deliveries| Sample { deliveries, seconds: 1.0, generator_seconds };
        Figure::new(broker, Ok(rates.iter().map(sample).collect()))
    }

    #[test]
    fn the_table_has_medians_ratios_and_notes() {
        let void = || Figure::new("c", Err(Void::Miscounted("a loss".to_owned())));
        let rows = [
            vec![figure("a", &[9000, 1, 3000], 0.1), figure("b", &[2, 1998], 0.1), void()],
            vec![figure("a", &[1_002_003], 1.0), figure("b", &[5], 0.1), figure("c", &[501], 0.1)],
            vec![figure("a", &[7], 0.1), void(), void()],
        ];
        let rows = WORKLOADS.iter().zip(rows).map(|(workload, row)| Row::new(workload, row));
        let mut report = Report::new(&Plan::default(), rows.collect());
        report.disk_syncs_per_second = Some(SyncRates { overwriting: 11800.0, appending: 7900.0 });
        insta::assert_snapshot!(report);
    }
}
