//! The figures of all rounds, and the Markdown tables that they make.

use std::collections::{HashMap, HashSet};

use crate::case::{Bound, Case, Server, Target};
use crate::lab::Lab;
use crate::trial::Figures;

/// All that was measured of one case.
pub struct Outcome {
    pub case: Case,
    rows: Vec<String>,
    /// A row's values on a server, round by round.
    values: HashMap<(String, Server), Vec<f64>>,
    failed: HashSet<Server>,
}

/// The median of some rounds, and half their range.
struct Summary {
    median: f64,
    spread: f64,
}

impl Outcome {
    pub fn new(case: Case) -> Self {
        Self { case, rows: Vec::new(), values: HashMap::new(), failed: HashSet::new() }
    }

    /// Adds a round. `None` is a failure, which voids the server's other rounds.
    pub fn add(&mut self, server: Server, figures: Option<Figures>) {
        let Some(figures) = figures else {
            self.failed.insert(server);
            return self.values.retain(|(_, other), _| *other != server);
        };
        for (row, value) in figures {
            if !self.rows.contains(&row) {
                self.rows.push(row.clone());
            }
            self.values.entry((row, server)).or_default().push(value);
        }
    }

    pub fn has_failed(&self, server: Server) -> bool {
        self.failed.contains(&server)
    }

    pub fn is_good(&self) -> bool {
        let misses = |target| matches!(self.judge(target), Some((_, false)));
        !self.has_failed(Server::Mcpcast) && !self.case.targets.iter().any(misses)
    }

    /// Combines mcpcast's `row` with another figure within each round, where they met the same
    /// conditions.
    fn pair(
        &self,
        row: &str,
        other: &(String, Server),
        combine: impl Fn(f64, f64) -> f64,
    ) -> Option<Summary> {
        let ours = self.values.get(&(row.to_owned(), Server::Mcpcast))?;
        Summary::of(ours.iter().zip(self.values.get(other)?).map(|(&a, &b)| combine(a, b)))
    }

    /// What a target's bound applies to, and whether it holds.
    fn judge(&self, target: &Target) -> Option<(Summary, bool)> {
        let found = self.pair(&target.row, &target.other, |ours, other| match target.bound {
            Bound::Cheaper(_) => other / ours,
            Bound::Faster(_) | Bound::Within(_) => ours / other,
            Bound::Above(_) => ours - other,
        })?;
        let holds = match target.bound {
            Bound::Cheaper(least) | Bound::Faster(least) => found.median >= least,
            Bound::Within(most) | Bound::Above(most) => found.median <= most,
        };
        Some((found, holds))
    }

    fn figure_lines(&self) -> Vec<Vec<String>> {
        let placeholder = self.rows.is_empty().then(String::new);
        let line = |row: &String| {
            let cell = |server| match self.values.get(&(row.clone(), server)) {
                None if self.has_failed(server) => "fails".to_owned(),
                values => show(values.and_then(|rounds| Summary::of(rounds.iter().copied())), ""),
            };
            let ratios = [
                self.pair(row, &(row.clone(), Server::Rmcp), |ours, rmcp| rmcp / ours),
                self.pair(row, &(row.clone(), Server::Axum), |ours, axum| ours / axum),
            ];
            let cells = [self.case.name.to_owned(), row.clone()].into_iter();
            cells.chain(Server::ALL.map(cell)).chain(ratios.map(|ratio| show(ratio, "×"))).collect()
        };
        self.rows.iter().chain(&placeholder).map(line).collect()
    }

    fn target_line(&self, target: &Target) -> Vec<String> {
        let other = match &target.other {
            (row, Server::Mcpcast) => format!("“{}”", row.split(": ").next().unwrap_or(row)),
            (_, peer) => peer.to_string(),
        };
        let (bound, unit) = match target.bound {
            Bound::Cheaper(least) => (format!("{least}× less than {other}"), "×"),
            Bound::Faster(least) => (format!("at least {least}× {other}"), "×"),
            Bound::Within(most) => (format!("within {most}× of {other}"), "×"),
            Bound::Above(most) => (format!("at most {most} above {other}"), ""),
        };
        let (found, holds) = self.judge(target).unzip();
        let verdict = holds.map_or("not measured", |holds| if holds { "yes" } else { "**no**" });
        vec![self.case.name.into(), target.row.clone(), bound, show(found, unit), verdict.into()]
    }
}

impl Summary {
    fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let spread = (values.last()? - values.first()?) / 2.0;
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Self { median, spread })
    }
}

/// Three significant digits or a whole number, and the spread if there is any.
fn show(summary: Option<Summary>, unit: &str) -> String {
    let Some(Summary { median, spread }) = summary else { return String::new() };
    let decimals = (2.0 - median.abs().log10().floor()).clamp(0.0, 3.0) as usize;
    let figure = format!("{median:.decimals$}{unit}");
    if spread == 0.0 { figure } else { format!("{figure} ±{:.0}%", 100.0 * spread / median.abs()) }
}

pub fn render(lab: &Lab, rounds: u16, outcomes: &[Outcome]) -> String {
    let seconds = lab.duration.as_secs_f64();
    let mut text = format!("Medians of {rounds} × {seconds} s; ± is half the range.");
    if cfg!(debug_assertions) {
        text += " **These are debug builds: the figures mean nothing.**";
    }
    let servers = Server::ALL.map(|server| server.to_string()).join(" | ");
    let head = format!("Case | Measure | {servers} | rmcp ÷ mcpcast | mcpcast ÷ axum");
    text += &format!("\n\n{}", table(&head, outcomes.iter().flat_map(Outcome::figure_lines)));
    let targets = outcomes
        .iter()
        .flat_map(|outcome| outcome.case.targets.iter().map(|t| outcome.target_line(t)));
    let targets: Vec<_> = targets.collect();
    if !targets.is_empty() {
        text += &format!("\n\n{}", table("Case | Measure | Target | Found | Holds", targets));
    }
    text
}

pub fn catalog(cases: &[Case]) -> String {
    let line = |case: &Case| [case.group, case.name, case.about].map(String::from).into();
    table("Group | Case | What it does", cases.iter().map(line))
}

fn table(head: &str, lines: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = vec!["---"; head.split('|').count()].join(" | ");
    let lines = lines.into_iter().map(|cells| format!("\n| {} |", cells.join(" | ")));
    format!("| {head} |\n| {rule} |{}", lines.collect::<String>())
}
