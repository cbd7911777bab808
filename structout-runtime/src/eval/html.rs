//! The report as one page, with no script and nothing to fetch.

use std::fmt::{self, Write};

use structout_core::html::{Text, head};

use super::redaction::Redaction;
use super::text::{BY_TAG, WIDEST_MATRIX};
use super::{CaseResult, Confusion, Metric, Run, Slice, Unit, plots};

impl Run {
    /// The report as one self-contained HTML page, with charts and every failed case. `sensitive` values are masked.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("report.css"));
        // Writing to a string cannot fail.
        let _ = page(&mut out, self);
        out
    }
}

fn page(out: &mut String, run: &Run) -> fmt::Result {
    let summary = run.summary();
    writeln!(
        out,
        "<title>{0}</title></head><body><h1>{0}</h1><dl>",
        Text(&run.name)
    )?;
    for (heading, value) in run.facts() {
        writeln!(out, "<dt>{heading}</dt><dd>{}</dd>", Text(value))?;
    }
    out.push_str("</dl><div class=\"tiles\">");
    for metric in BY_TAG.iter().filter_map(|name| summary.metric(name)) {
        let value = metric.value_text();
        let interval = metric.interval_text();
        writeln!(
            out,
            "<p>{}<b>{value}</b><small>{interval}, n = {}</small><small>{}</small></p>",
            Text(&metric.name),
            metric.n,
            trivial(metric)
        )?;
    }
    let overall = &summary.overall;
    out.push_str("</div><div class=\"plots\">");
    plots::selection(out, &run.results)?;
    plots::calibration(out, &overall.calibration)?;
    out.push_str("</div><div class=\"panels\">");
    let is_of_fields = |metric: &Metric| {
        matches!(
            metric.name.split('.').next(),
            Some("accuracy" | "invented" | "missed" | "stated" | "items" | "f1" | "score")
        )
    };
    let of_fields: Vec<&Metric> = overall
        .metrics
        .iter()
        .filter(|metric| is_of_fields(metric))
        .collect();
    let (rates, amounts): (Vec<&Metric>, Vec<&Metric>) = overall
        .metrics
        .iter()
        .filter(|metric| !is_of_fields(metric))
        .partition(|metric| metric.unit == Unit::Rate);
    for (title, metrics) in [("Fields", of_fields), ("Outcomes", rates)] {
        if !metrics.is_empty() {
            writeln!(out, "<section><h2>{title}</h2>")?;
            scores(
                out,
                metrics
                    .into_iter()
                    .map(|metric| (metric.name.as_str(), metric)),
            )?;
            out.push_str("</section>");
        }
    }
    for confusion in overall
        .confusions
        .iter()
        .filter(|confusion| !confusion.is_sensitive)
    {
        matrix(out, confusion)?;
    }
    tags(out, &summary.tags)?;
    out.push_str("<section><h2>Totals</h2>");
    scores(
        out,
        amounts
            .into_iter()
            .map(|metric| (metric.name.as_str(), metric)),
    )?;
    out.push_str("</section></div>");
    let failures: Vec<_> = run
        .results
        .iter()
        .filter(|result| !result.is_correct())
        .collect();
    writeln!(
        out,
        "<h2>Failed cases: {} of {}</h2>",
        failures.len(),
        run.results.len()
    )?;
    for result in failures {
        case(out, &[("", result)])?;
    }
    out.write_str("</body></html>\n")
}

fn trivial(metric: &Metric) -> String {
    metric.beside_trivial().trim_start_matches(", ").to_owned()
}

/// A row for each metric, with a dot for its value on a band for its interval, and a stroke for the trivial answer's.
fn scores<'a>(out: &mut String, rows: impl Iterator<Item = (&'a str, &'a Metric)>) -> fmt::Result {
    out.push_str("<table class=\"scores\">");
    for (name, metric) in rows {
        write!(
            out,
            "<tr><th scope=\"row\">{}</th><td class=\"plot\">",
            Text(name)
        )?;
        if let Some((low, high)) = metric.interval {
            let low = low * 100.0;
            let high = high * 100.0;
            let value = metric.value * 100.0;
            write!(
                out,
                "<svg aria-hidden=\"true\"><line class=\"axis\" x1=\"0\" x2=\"100%\" y1=\"8\" y2=\"8\"/>\
                 <line class=\"band\" x1=\"{low:.1}%\" x2=\"{high:.1}%\" y1=\"8\" y2=\"8\"/>\
                 <circle cx=\"{value:.1}%\" cy=\"8\" r=\"4\"/>"
            )?;
            if let Some(trivial) = metric.trivial {
                let at = trivial * 100.0;
                write!(
                    out,
                    "<line class=\"trivial\" x1=\"{at:.1}%\" x2=\"{at:.1}%\" y1=\"2\" y2=\"14\"/>"
                )?;
            }
            out.push_str("</svg>");
        }
        let value = metric.value_text();
        let interval = metric.interval_text();
        writeln!(
            out,
            "</td><td>{value}</td><td><small>{interval}</small></td><td><small>n = {}</small></td>\
             <td><small>{}</small></td></tr>",
            metric.n,
            trivial(metric)
        )?;
    }
    out.write_str("</table>")
}

fn tags(out: &mut String, slices: &[Slice]) -> fmt::Result {
    if slices.is_empty() {
        return Ok(());
    }
    out.push_str("<section><h2>Correct, by tag</h2>");
    scores(
        out,
        slices
            .iter()
            .filter_map(|slice| slice.tag.as_deref().zip(slice.metric("correct"))),
    )?;
    for slice in slices {
        write!(
            out,
            "<details><summary>Every metric of {}</summary>",
            Text(slice.tag.as_deref().unwrap_or_default())
        )?;
        scores(
            out,
            slice
                .metrics
                .iter()
                .map(|metric| (metric.name.as_str(), metric)),
        )?;
        out.push_str("</details>");
    }
    out.write_str("</section>")
}

fn matrix(out: &mut String, confusion: &Confusion) -> fmt::Result {
    write!(
        out,
        "<section><h2>Confusion: {}</h2><table class=\"matrix\"><tr>",
        Text(&confusion.field)
    )?;
    if confusion.classes.len() <= WIDEST_MATRIX {
        out.push_str("<th><small>labelled \\ answered</small></th>");
        for answer in confusion.answers() {
            write!(out, "<th scope=\"col\">{}</th>", Text(answer))?;
        }
        for (row, (class, counts)) in confusion.classes.iter().zip(&confusion.counts).enumerate() {
            write!(out, "</tr>\n<tr><th scope=\"row\">{}</th>", Text(class))?;
            let total = counts.iter().sum::<usize>().max(1) as f64;
            for (column, &count) in counts.iter().enumerate() {
                let colour = if row == column {
                    "37 99 235"
                } else {
                    "234 88 12"
                };
                write!(
                    out,
                    "<td style=\"background:rgb({colour} / {:.2})\">{count}</td>",
                    0.6 * count as f64 / total
                )?;
            }
        }
    } else {
        out.push_str("<th>labelled</th><th>mistaken for</th><th>times</th>");
        for (label, answer, count) in confusion.mistakes() {
            write!(
                out,
                "</tr>\n<tr><td>{}</td><td>{}</td><td>{count}</td>",
                Text(label),
                Text(answer)
            )?;
        }
    }
    out.push_str("</tr></table><details><summary>Precision, recall and F1 of each class</summary>");
    scores(
        out,
        confusion
            .metrics
            .iter()
            .map(|metric| (metric.name.as_str(), metric)),
    )?;
    out.write_str("</details></section>")
}

/// One case, with each of its results under a heading.
pub(super) fn case(out: &mut String, results: &[(&str, &CaseResult)]) -> fmt::Result {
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
    let tags = case
        .tags
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    write!(
        out,
        "<article><h3>{} <mark>{bucket}</mark> <small>{}</small></h3><div>",
        Text(&case.id),
        Text(tags)
    )?;
    if !case.history.is_empty() {
        let messages: Vec<_> = case.history.iter().map(ToString::to_string).collect();
        write!(
            out,
            "<details><summary>The history</summary><pre>{}</pre></details>",
            Text(messages.join("\n"))
        )?;
    }
    for (label, text) in &case.context {
        write!(
            out,
            "<details><summary>{}</summary><pre>{}</pre></details>",
            Text(label),
            Text(text)
        )?;
    }
    write!(out, "<pre>{}</pre></div><div>", Text(&case.input))?;
    for (heading, result) in &results {
        if !heading.is_empty() {
            write!(
                out,
                "<h4>{heading}: {}</h4>",
                if result.is_correct() {
                    "correct"
                } else {
                    "wrong"
                }
            )?;
        }
        verdicts(out, result)?;
    }
    out.write_str("</div></article>\n")
}

fn verdicts(out: &mut String, result: &CaseResult) -> fmt::Result {
    for cause in result.causes() {
        write!(out, "<p>{}</p>", Text(cause))?;
    }
    if !result.setup.examples.is_empty() {
        write!(
            out,
            "<p><small>examples: {}</small></p>",
            Text(result.setup.examples.join(", "))
        )?;
    }
    if !result.fields.is_empty() {
        out.push_str(
            "<table class=\"fields\"><tr><th>field</th><th>expected</th><th>answered</th></tr>",
        );
        for field in &result.fields {
            let class = if field.right { "right" } else { "wrong" };
            let actual = if result.answered {
                field.actual.to_string()
            } else {
                "(no answer)".to_owned()
            };
            let confidence = field
                .confidence
                .map(|sure| format!(" <small>{sure:.2}</small>"))
                .unwrap_or_default();
            let name = Text(&field.name);
            let expected = Text(&field.expected);
            write!(
                out,
                "<tr class=\"{class}\"><td>{name}</td><td>{expected}</td><td>{}{confidence}</td></tr>",
                Text(actual)
            )?;
        }
        out.push_str("</table>");
    }
    if let Some(reply) = &result.reply {
        write!(
            out,
            "<details><summary>The last reply</summary><pre>{}</pre></details>",
            Text(reply)
        )?;
    }
    Ok(())
}
