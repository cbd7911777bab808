//! The plain-text reports that runs, summaries and comparisons print.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::redaction::Redaction;
use super::report::{HEADLINE_METRICS, MAX_MATRIX_CLASSES};
use super::{CaseResult, Comparison, Confusion, Metric, Paired, Run, Summary};
use crate::escape::escape_controls;

const MAX_SHOWN_FAILURES: usize = 20;
/// The line that says why a case failed is cut to this length.
const MAX_VERDICT_CHARS: usize = 120;

/// Writes left-aligned columns, two spaces apart, with every cell escaped.
fn write_table(
    f: &mut fmt::Formatter<'_>,
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> fmt::Result {
    let mut lines: Vec<Vec<String>> = Vec::new();
    lines.push(headings.iter().copied().map(escape_controls).collect());
    for row in rows {
        lines.push(row.iter().map(|cell| escape_controls(cell)).collect());
    }

    let mut widths = vec![0; headings.len()];
    for line in &lines {
        for (cell, width) in line.iter().zip(&mut widths) {
            *width = cell.width().max(*width);
        }
    }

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

/// Writes a table of metrics, each with the name to show. `title` heads the column of names.
fn write_metrics<'a>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    metrics: impl IntoIterator<Item = (String, &'a Metric)>,
) -> fmt::Result {
    let rows = metrics.into_iter().map(|(name, metric)| {
        vec![
            name,
            metric.value_text(),
            metric.interval_text(),
            metric.n.to_string(),
            metric.majority_baseline_text().unwrap_or_default(),
        ]
    });
    write_table(f, &[title, "value", "95% interval", "n", "trivial"], rows)
}

impl CaseResult {
    /// Returns `correct`, or one line with the failure's kind and causes. The result must have been
    /// redacted already.
    fn verdict_line(&self) -> String {
        let Some(bucket) = self.failure else {
            return "correct".to_owned();
        };

        let mut causes = self.failure_causes();
        for field in &self.fields {
            if self.answered && !field.right {
                causes.push(format!(
                    "{} is {}, not {}",
                    field.name, field.actual, field.expected
                ));
            }
        }

        let line = format!("{}: {}", bucket.name(), causes.join("; "));
        if line.chars().count() <= MAX_VERDICT_CHARS {
            return line;
        }
        let start = line.chars().take(MAX_VERDICT_CHARS - 1);
        start.chain(['…']).collect()
    }
}

impl Confusion {
    fn write_matrix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let corner = format!("{} labelled \\ answered", self.field);
        let mut headings = vec![corner.as_str()];
        headings.extend(self.column_headings());

        let rows = self
            .classes
            .iter()
            .zip(&self.counts)
            .map(|(class, counts)| {
                let mut row = vec![class.clone()];
                row.extend(counts.iter().map(usize::to_string));
                row
            });
        write_table(f, &headings, rows)
    }

    /// Writes the counts off the diagonal, the largest first.
    fn write_mistakes(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        for (label, answer, count) in self.mistakes() {
            rows.push(vec![label.to_owned(), answer.to_owned(), count.to_string()]);
        }
        write_table(f, &[&self.field, "mistaken for", "times"], rows)
    }

    fn write_class_scores(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |score: Option<&Metric>| score.map_or("-".to_owned(), Metric::to_string);
        let rows = self.classes.iter().map(|class| {
            let mut row = vec![class.clone()];
            row.extend(self.class_scores(class).map(cell));
            row
        });
        write_table(f, &[&self.field, "precision", "recall", "F1"], rows)
    }
}

/// Prints the matrix, or its mistakes if it is large, and then each class's scores.
impl fmt::Display for Confusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.classes.len() <= MAX_MATRIX_CLASSES {
            self.write_matrix(f)?;
        } else {
            self.write_mistakes(f)?;
        }
        writeln!(f)?;
        self.write_class_scores(f)
    }
}

/// Prints the overall metrics, the confusion matrices, and each tag's headline metrics.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let overall = self.overall.metrics.iter();
        let overall = overall.map(|metric| (metric.name.clone(), metric));
        write_metrics(f, "metric", overall)?;
        for confusion in self.shown_confusions() {
            write!(f, "\n{confusion}")?;
        }
        if self.tags.is_empty() {
            return Ok(());
        }

        let mut by_tag = Vec::new();
        for slice in &self.tags {
            let tag = slice.tag.as_deref().unwrap_or_default();
            for name in HEADLINE_METRICS {
                if let Some(metric) = slice.metric(name) {
                    by_tag.push((format!("{name}[{tag}]"), metric));
                }
            }
        }
        writeln!(f)?;
        write_metrics(f, "by tag", by_tag)
    }
}

/// Prints the report for a terminal: what was run, the metrics and the first failures.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let metadata = self.metadata().into_iter();
        let rows = metadata.map(|(heading, value)| vec![heading.to_owned(), value]);
        write_table(f, &["run", &self.name], rows)?;
        write!(f, "\n{}", self.summary())?;

        let failures = self.failures();
        if failures.is_empty() {
            return Ok(());
        }

        let shown = failures.iter().take(MAX_SHOWN_FAILURES);
        let rows = shown.map(|result| {
            let result = result.redacted(result.redaction.as_ref());
            vec![result.case.id.clone(), result.verdict_line()]
        });
        writeln!(f)?;
        write_table(f, &["failed", "why"], rows)?;
        if failures.len() > MAX_SHOWN_FAILURES {
            let more = failures.len() - MAX_SHOWN_FAILURES;
            writeln!(f, "and {more} more, which the HTML report shows")?;
        }
        Ok(())
    }
}

fn comparison_row(paired: &Paired) -> Vec<String> {
    let mark = if paired.is_worse() { "  worse" } else { "" };
    vec![
        paired.name.clone(),
        paired.before.to_string(),
        paired.after.to_string(),
        paired.fixed.to_string(),
        paired.broken.to_string(),
        format!("{:.4}{mark}", paired.p_value),
    ]
}

/// Prints the paired rates, the notes and warnings, and the cases that flipped.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headings = ["metric", "baseline", "candidate", "fixed", "broken", "p"];
        write_table(f, &headings, self.metrics.iter().map(comparison_row))?;

        for note in &self.notes {
            writeln!(f, "note: {}", escape_controls(note))?;
        }
        for paired in self.warnings() {
            writeln!(
                f,
                "warning: {} fell from {} to {}, on too few cases for the test",
                escape_controls(&paired.name),
                paired.before.value_text(),
                paired.after.value_text()
            )?;
        }

        if self.flips.is_empty() {
            return writeln!(f, "\nno case flipped");
        }
        writeln!(f)?;
        for flip in &self.flips {
            // A sensitive value that one result gives is masked in the other too.
            let redaction = Redaction::of_all([&flip.before, &flip.after]);
            let before = flip.before.redacted(redaction.as_ref());
            let after = flip.after.redacted(redaction.as_ref());
            writeln!(f, "{}", escape_controls(&after.case.id))?;
            writeln!(f, "  was  {}", escape_controls(&before.verdict_line()))?;
            writeln!(f, "  now  {}", escape_controls(&after.verdict_line()))?;
        }
        Ok(())
    }
}
