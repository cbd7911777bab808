//! The report of a run as one HTML page, with no script and nothing to fetch.

use std::fmt::{self, Write};

use structout_core::html::{Escaped, head};

use super::redaction::Redaction;
use super::report::{HEADLINE_METRICS, MAX_MATRIX_CLASSES};
use super::{Case, CaseResult, Confusion, FieldResult, Metric, Run, Slice, Summary, Unit, plots};

impl Run {
    /// Returns the report as one self-contained HTML page, with charts and every failed case.
    /// `sensitive` values are masked.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("report.css"));
        // Writing to a string cannot fail.
        let _ = write_page(&mut out, self);
        out
    }
}

fn write_page(out: &mut String, run: &Run) -> fmt::Result {
    let name = Escaped(&run.name);
    writeln!(out, "<title>{name}</title></head><body><h1>{name}</h1><dl>")?;
    for (heading, value) in run.metadata() {
        writeln!(out, "<dt>{heading}</dt><dd>{}</dd>", Escaped(value))?;
    }
    out.push_str("</dl>");

    let summary = run.summary();
    write_tiles(out, &summary)?;
    out.push_str("<div class=\"plots\">");
    plots::write_risk_coverage(out, &run.results)?;
    plots::write_calibration(out, &summary.overall.calibration)?;
    out.push_str("</div>");
    write_panels(out, &summary)?;

    let failures = run.failures();
    let total = run.results.len();
    writeln!(out, "<h2>Failed cases: {} of {total}</h2>", failures.len())?;
    for result in failures {
        write_case(out, &[("", result)])?;
    }
    out.write_str("</body></html>\n")
}

/// Writes the headline metrics as large figures.
fn write_tiles(out: &mut String, summary: &Summary) -> fmt::Result {
    out.push_str("<div class=\"tiles\">");
    for metric in HEADLINE_METRICS
        .iter()
        .filter_map(|name| summary.metric(name))
    {
        let value = metric.value_text();
        let interval = metric.interval_text();
        writeln!(
            out,
            "<p>{}<b>{value}</b><small>{interval}, n = {}</small><small>{}</small></p>",
            Escaped(&metric.name),
            metric.n,
            metric.majority_baseline_caption().unwrap_or_default()
        )?;
    }
    out.write_str("</div>")
}

/// Writes every metric, in panels for fields, outcomes, confusion matrices, tags and totals.
fn write_panels(out: &mut String, summary: &Summary) -> fmt::Result {
    /// The prefixes of the metrics that go in the panel for fields.
    const FIELD_FAMILIES: [&str; 7] = [
        "accuracy", "invented", "missed", "stated", "items", "f1", "score",
    ];

    let mut fields = Vec::new();
    let mut outcomes = Vec::new();
    let mut totals = Vec::new();
    for metric in &summary.overall.metrics {
        if FIELD_FAMILIES.contains(&metric.family()) {
            fields.push(metric);
        } else if metric.unit == Unit::Rate {
            outcomes.push(metric);
        } else {
            totals.push(metric);
        }
    }

    out.push_str("<div class=\"panels\">");
    for (title, metrics) in [("Fields", fields), ("Outcomes", outcomes)] {
        if !metrics.is_empty() {
            writeln!(out, "<section><h2>{title}</h2>")?;
            write_metric_table(out, metrics)?;
            out.push_str("</section>");
        }
    }
    for confusion in summary.shown_confusions() {
        write_confusion(out, confusion)?;
    }
    write_tags(out, &summary.tags)?;
    out.push_str("<section><h2>Totals</h2>");
    write_metric_table(out, totals)?;
    out.write_str("</section></div>")
}

fn write_metric_table<'a>(
    out: &mut String,
    metrics: impl IntoIterator<Item = &'a Metric>,
) -> fmt::Result {
    out.push_str("<table class=\"scores\">");
    for metric in metrics {
        write_metric_row(out, &metric.name, metric)?;
    }
    out.write_str("</table>")
}

fn write_metric_row(out: &mut String, heading: &str, metric: &Metric) -> fmt::Result {
    write!(out, "<tr><th scope=\"row\">{}</th>", Escaped(heading))?;
    out.push_str("<td class=\"plot\">");
    plots::write_interval(out, metric)?;

    let value = metric.value_text();
    let interval = metric.interval_text();
    writeln!(
        out,
        "</td><td>{value}</td><td><small>{interval}</small></td><td><small>n = {}</small></td>\
         <td><small>{}</small></td></tr>",
        metric.n,
        metric.majority_baseline_caption().unwrap_or_default()
    )
}

/// Writes `correct` for each tag, and then each tag's metrics in a collapsed table.
fn write_tags(out: &mut String, slices: &[Slice]) -> fmt::Result {
    if slices.is_empty() {
        return Ok(());
    }

    out.push_str("<section><h2>Correct, by tag</h2><table class=\"scores\">");
    for slice in slices {
        if let Some(tag) = &slice.tag
            && let Some(correct) = slice.metric("correct")
        {
            write_metric_row(out, tag, correct)?;
        }
    }
    out.push_str("</table>");

    for slice in slices {
        let tag = Escaped(slice.tag.as_deref().unwrap_or_default());
        write!(out, "<details><summary>Every metric of {tag}</summary>")?;
        write_metric_table(out, &slice.metrics)?;
        out.push_str("</details>");
    }
    out.write_str("</section>")
}

fn write_confusion(out: &mut String, confusion: &Confusion) -> fmt::Result {
    let field = Escaped(&confusion.field);
    write!(out, "<section><h2>Confusion: {field}</h2>")?;

    out.push_str("<table class=\"matrix\">");
    if confusion.classes.len() <= MAX_MATRIX_CLASSES {
        write_matrix_rows(out, confusion)?;
    } else {
        write_mistake_rows(out, confusion)?;
    }
    out.push_str("</table>");

    out.push_str("<details><summary>Precision, recall and F1 of each class</summary>");
    write_metric_table(out, &confusion.metrics)?;
    out.write_str("</details></section>")
}

/// Writes a confusion matrix as a heat map, with each cell shaded by its share of its row.
fn write_matrix_rows(out: &mut String, confusion: &Confusion) -> fmt::Result {
    const BLUE: &str = "37 99 235";
    const ORANGE: &str = "234 88 12";

    out.push_str("<tr><th><small>labelled \\ answered</small></th>");
    for heading in confusion.column_headings() {
        write!(out, "<th scope=\"col\">{}</th>", Escaped(heading))?;
    }

    for (row, (class, counts)) in confusion.classes.iter().zip(&confusion.counts).enumerate() {
        write!(out, "</tr>\n<tr><th scope=\"row\">{}</th>", Escaped(class))?;
        let total = counts.iter().sum::<usize>().max(1) as f64;
        for (column, &count) in counts.iter().enumerate() {
            let colour = if row == column { BLUE } else { ORANGE };
            let opacity = 0.6 * count as f64 / total;
            write!(
                out,
                "<td style=\"background:rgb({colour} / {opacity:.2})\">{count}</td>"
            )?;
        }
    }
    out.write_str("</tr>")
}

/// Writes a confusion matrix as a list of its counts off the diagonal.
fn write_mistake_rows(out: &mut String, confusion: &Confusion) -> fmt::Result {
    out.push_str("<tr><th>labelled</th><th>mistaken for</th><th>times</th>");
    for (label, answer, count) in confusion.mistakes() {
        write!(
            out,
            "</tr>\n<tr><td>{}</td><td>{}</td><td>{count}</td>",
            Escaped(label),
            Escaped(answer)
        )?;
    }
    out.write_str("</tr>")
}

/// Writes one case, with each of its results under a heading, which may be empty.
pub(super) fn write_case(out: &mut String, results: &[(&str, &CaseResult)]) -> fmt::Result {
    // A sensitive value that one result gives is masked in the others too.
    let redaction = Redaction::of_all(results.iter().map(|(_, result)| *result));
    let results: Vec<_> = results
        .iter()
        .map(|(heading, result)| (heading, result.redacted(redaction.as_ref())))
        .collect();
    let Some((_, last)) = results.last() else {
        return Ok(());
    };

    let case = &last.case;
    let bucket = last.failure.map(|bucket| bucket.name()).unwrap_or_default();
    let tags: Vec<&str> = case.tags.iter().map(String::as_str).collect();
    write!(
        out,
        "<article><h3>{} <mark>{bucket}</mark> <small>{}</small></h3>",
        Escaped(&case.id),
        Escaped(tags.join(", "))
    )?;
    write_inputs(out, case)?;

    out.push_str("<div>");
    for (heading, result) in &results {
        if !heading.is_empty() {
            let verdict = if result.is_correct() {
                "correct"
            } else {
                "wrong"
            };
            write!(out, "<h4>{heading}: {verdict}</h4>")?;
        }
        write_result(out, result)?;
    }
    out.write_str("</div></article>\n")
}

/// Writes a case's history, documents and input.
fn write_inputs(out: &mut String, case: &Case) -> fmt::Result {
    out.push_str("<div>");
    if !case.history.is_empty() {
        let messages: Vec<_> = case.history.iter().map(ToString::to_string).collect();
        write_collapsed(out, "The history", &messages.join("\n"))?;
    }
    for (name, text) in &case.context {
        write_collapsed(out, name, text)?;
    }
    write!(out, "<pre>{}</pre></div>", Escaped(&case.input))
}

/// Writes why a case failed, its examples, the verdict on each field, and the last reply.
fn write_result(out: &mut String, result: &CaseResult) -> fmt::Result {
    for cause in result.failure_causes() {
        write!(out, "<p>{}</p>", Escaped(cause))?;
    }
    if !result.setup.examples.is_empty() {
        let examples = Escaped(result.setup.examples.join(", "));
        write!(out, "<p><small>examples: {examples}</small></p>")?;
    }

    if !result.fields.is_empty() {
        out.push_str("<table class=\"fields\">");
        out.push_str("<tr><th>field</th><th>expected</th><th>answered</th></tr>");
        for field in &result.fields {
            write_field_row(out, field, result.answered)?;
        }
        out.push_str("</table>");
    }

    if let Some(reply) = &result.reply {
        write_collapsed(out, "The last reply", reply)?;
    }
    Ok(())
}

fn write_field_row(out: &mut String, field: &FieldResult, is_answered: bool) -> fmt::Result {
    let class = if field.right { "right" } else { "wrong" };
    let name = Escaped(&field.name);
    let expected = Escaped(&field.expected);
    write!(
        out,
        "<tr class=\"{class}\"><td>{name}</td><td>{expected}</td><td>"
    )?;

    if is_answered {
        write!(out, "{}", Escaped(&field.actual))?;
    } else {
        out.push_str("(no answer)");
    }
    if let Some(confidence) = field.confidence {
        write!(out, " <small>{confidence:.2}</small>")?;
    }
    out.write_str("</td></tr>")
}

/// Writes a text that is hidden until the reader clicks its title.
fn write_collapsed(out: &mut String, title: &str, text: &str) -> fmt::Result {
    write!(
        out,
        "<details><summary>{}</summary><pre>{}</pre></details>",
        Escaped(title),
        Escaped(text)
    )
}
