//! Reports for a terminal.

use std::collections::BTreeSet;
use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::{CaseResult, Comparison, Confusion, Metric, Paired, Run, Summary};

/// The metrics that are shown for each tag.
pub(super) const BY_TAG: [&str; 6] = [
    "correct",
    "schema_pass.final",
    "accuracy",
    "stated.f1",
    "invented",
    "missed",
];
/// A matrix with more classes is shown as a list of its mistakes.
pub(super) const WIDEST_MATRIX: usize = 12;
const SHOWN_FAILURES: usize = 20;

/// Text with its control characters escaped, so that a case or a reply cannot steer a terminal.
pub(super) fn printable(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            clean.extend(c.escape_default());
        } else {
            clean.push(c);
        }
    }
    clean
}

fn table(
    f: &mut fmt::Formatter<'_>,
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut lines: Vec<Vec<String>> =
        vec![headings.iter().map(|heading| printable(heading)).collect()];
    lines.extend(rows.map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    let widest = |at: usize| {
        lines
            .iter()
            .filter_map(|line| line.get(at))
            .map(|cell| cell.width())
            .max()
    };
    let widths: Vec<usize> = (0..headings.len()).filter_map(widest).collect();
    for line in &lines {
        let mut text = String::new();
        for (cell, width) in line.iter().zip(&widths) {
            text.push_str(cell);
            text.push_str(&" ".repeat(width - cell.width() + 2));
        }
        writeln!(f, "{}", text.trim_end())?;
    }
    Ok(())
}

impl Run {
    /// What was run, as headings and values.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let distinct = |part: fn(&CaseResult) -> Option<String>| {
            let values: Vec<String> = self
                .results
                .iter()
                .filter_map(part)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            if values.len() > 3 {
                format!("{} different ones", values.len())
            } else {
                values.join(", ")
            }
        };
        let version = |result: &CaseResult| {
            let version = result.setup.prompt_version.as_ref()?;
            Some(format!(
                "{} {} ({})",
                version.id, version.version, version.hash
            ))
        };
        let mut facts = vec![
            ("model", distinct(|result| Some(result.setup.model.clone()))),
            (
                "mode",
                distinct(|result| result.setup.mode.map(|mode| format!("{mode:?}"))),
            ),
            (
                "prompt",
                distinct(|result| Some(result.setup.prompt_fingerprint.clone())),
            ),
            ("version", distinct(version)),
            (
                "confidence",
                distinct(|result| {
                    result
                        .setup
                        .confidence
                        .map(|method| format!("from {method}"))
                }),
            ),
            (
                "schema",
                format!("{} ({})", self.schema_name, self.schema_fingerprint),
            ),
            (
                "cases",
                format!("{} ({})", self.results.len(), self.cases_fingerprint),
            ),
            ("scoring", self.scoring.join("; ")),
        ];
        facts.extend(self.notes.iter().map(|note| ("note", note.clone())));
        facts.retain(|(_, value)| !value.is_empty());
        facts
    }
}

impl CaseResult {
    /// Why the case failed, a cause a line.
    pub(super) fn causes(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if !self.answered
            && let Some(message) = &self.message
        {
            causes.push(message.clone());
        }
        if self.case.refusal && !self.refused() {
            causes.push("a refusal was expected".to_owned());
        }
        if let Some(tools) = &self.case.tools
            && self.chose_tools() == Some(false)
        {
            let called: Vec<_> = self.tool_calls.iter().map(|(name, _)| name).collect();
            causes.push(format!(
                "the tools should be {:?}, but were {called:?}",
                Vec::from_iter(tools)
            ));
        }
        causes.extend(self.wrong_arguments.iter().flatten().cloned());
        causes
    }

    fn verdict(&self) -> String {
        let Some(bucket) = self.failure else {
            return "correct".to_owned();
        };
        let shown = self.redacted(self.redaction.as_ref());
        let mut causes = shown.causes();
        for field in shown
            .fields
            .iter()
            .filter(|field| self.answered && !field.right)
        {
            causes.push(format!(
                "{} is {}, not {}",
                field.name, field.actual, field.expected
            ));
        }
        let text = format!("{}: {}", bucket.name(), causes.join("; "));
        if text.chars().count() > 120 {
            text.chars().take(119).chain(['…']).collect()
        } else {
            text
        }
    }
}

impl Confusion {
    /// The heading of each column.
    pub(super) fn answers(&self) -> impl Iterator<Item = &str> {
        self.classes
            .iter()
            .map(String::as_str)
            .chain(["(no answer)"])
    }

    /// The cells off the diagonal as label, answer and count, the largest first.
    pub(super) fn mistakes(&self) -> Vec<(&str, &str, usize)> {
        let mut mistakes = Vec::new();
        for (row, (label, counts)) in self.classes.iter().zip(&self.counts).enumerate() {
            for (column, (answer, &count)) in self.answers().zip(counts).enumerate() {
                if row != column && count > 0 {
                    mistakes.push((label.as_str(), answer, count));
                }
            }
        }
        mistakes.sort_by_key(|mistake| std::cmp::Reverse(mistake.2));
        mistakes
    }

    /// A class's precision, recall and F1.
    pub(super) fn scores(&self, class: &str) -> [Option<&Metric>; 3] {
        ["precision", "recall", "f1"].map(|score| {
            let name = format!("{score}.{}.{class}", self.field);
            self.metrics.iter().find(|metric| metric.name == name)
        })
    }
}

fn cell(metric: Option<&Metric>) -> String {
    metric.map_or_else(|| "-".to_owned(), Metric::to_string)
}

impl fmt::Display for Confusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.classes.len() <= WIDEST_MATRIX {
            let corner = format!("{} labelled \\ answered", self.field);
            let headings: Vec<&str> = std::iter::once(corner.as_str())
                .chain(self.answers())
                .collect();
            let rows = self
                .classes
                .iter()
                .zip(&self.counts)
                .map(|(class, counts)| {
                    std::iter::once(class.clone())
                        .chain(counts.iter().map(usize::to_string))
                        .collect::<Vec<_>>()
                });
            table(f, &headings, rows)?;
        } else {
            let rows = self.mistakes().into_iter();
            let rows = rows.map(|(label, answer, count)| {
                vec![label.to_owned(), answer.to_owned(), count.to_string()]
            });
            table(f, &[self.field.as_str(), "mistaken for", "times"], rows)?;
        }
        writeln!(f)?;
        let rows = self.classes.iter().map(|class| {
            std::iter::once(class.clone())
                .chain(self.scores(class).map(cell))
                .collect::<Vec<_>>()
        });
        table(f, &[self.field.as_str(), "precision", "recall", "F1"], rows)
    }
}

fn metric_row(name: String, metric: &Metric) -> Vec<String> {
    vec![
        name,
        metric.value_text(),
        metric.interval_text(),
        metric.n.to_string(),
        metric.trivial_text(),
    ]
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self
            .overall
            .metrics
            .iter()
            .map(|metric| metric_row(metric.name.clone(), metric));
        table(
            f,
            &["metric", "value", "95% interval", "n", "trivial"],
            rows,
        )?;
        for confusion in self
            .overall
            .confusions
            .iter()
            .filter(|confusion| !confusion.is_sensitive)
        {
            write!(f, "\n{confusion}")?;
        }
        if self.tags.is_empty() {
            return Ok(());
        }
        writeln!(f)?;
        let mut rows = Vec::new();
        for slice in &self.tags {
            for metric in BY_TAG.iter().filter_map(|name| slice.metric(name)) {
                let name = format!(
                    "{}[{}]",
                    metric.name,
                    slice.tag.as_deref().unwrap_or_default()
                );
                rows.push(metric_row(name, metric));
            }
        }
        table(
            f,
            &["by tag", "value", "95% interval", "n", "trivial"],
            rows.into_iter(),
        )
    }
}

/// The report for a terminal: what was run, the metrics and the first failures.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = self
            .facts()
            .into_iter()
            .map(|(heading, value)| vec![heading.to_owned(), value]);
        table(f, &["run", self.name.as_str()], facts)?;
        write!(f, "\n{}", self.summary())?;
        let failures: Vec<_> = self
            .results
            .iter()
            .filter(|result| !result.is_correct())
            .collect();
        if !failures.is_empty() {
            writeln!(f)?;
            let rows = failures
                .iter()
                .take(SHOWN_FAILURES)
                .map(|result| vec![result.shown_id(), result.verdict()]);
            table(f, &["failed", "why"], rows)?;
        }
        if failures.len() > SHOWN_FAILURES {
            writeln!(
                f,
                "and {} more, which the HTML report shows",
                failures.len() - SHOWN_FAILURES
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.metrics.iter().map(|paired| {
            vec![
                paired.name.clone(),
                paired.before.to_string(),
                paired.after.to_string(),
                paired.fixed.to_string(),
                paired.broken.to_string(),
                format!(
                    "{:.4}{}",
                    paired.p_value,
                    if paired.is_worse() { "  worse" } else { "" }
                ),
            ]
        });
        table(
            f,
            &["metric", "baseline", "candidate", "fixed", "broken", "p"],
            rows,
        )?;
        for note in &self.notes {
            writeln!(f, "note: {}", printable(note))?;
        }
        for Paired {
            name,
            before,
            after,
            ..
        } in self.warnings()
        {
            let fall = format!("from {} to {}", before.value_text(), after.value_text());
            writeln!(
                f,
                "warning: {} fell {fall}, on too few cases for the test",
                printable(name)
            )?;
        }
        if self.flips.is_empty() {
            return writeln!(f, "\nno case flipped");
        }
        writeln!(f)?;
        for flip in &self.flips {
            writeln!(f, "{}", printable(&flip.after.shown_id()))?;
            writeln!(f, "  was  {}", printable(&flip.before.verdict()))?;
            writeln!(f, "  now  {}", printable(&flip.after.verdict()))?;
        }
        Ok(())
    }
}
