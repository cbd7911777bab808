//! The report as one page, with no script and nothing to fetch.

use std::fmt::{self, Write};

use super::text::{BY_TAG, WIDEST_MATRIX};
use super::{Bin, CaseResult, Confusion, Metric, Run, Slice, Unit};
use crate::html::{Text, head};

impl Run {
    /// The report as one self-contained HTML page, with charts and every failed case.
    pub fn to_html(&self) -> String {
        let mut out = head(include_str!("report.css"));
        // Writing to a string cannot fail.
        let _ = page(&mut out, self);
        out
    }
}

fn page(out: &mut String, run: &Run) -> fmt::Result {
    let summary = run.summary();
    writeln!(out, "<title>{0}</title></head><body><h1>{0}</h1><dl>", Text(&run.name))?;
    for (heading, value) in run.facts() {
        writeln!(out, "<dt>{heading}</dt><dd>{}</dd>", Text(value))?;
    }
    out.push_str("</dl><div class=\"tiles\">");
    for metric in BY_TAG.iter().filter_map(|name| summary.metric(name)) {
        let value = metric.value_text();
        let interval = metric.interval_text();
        writeln!(
            out,
            "<p>{}<b>{value}</b><small>{interval}, n = {}</small></p>",
            Text(&metric.name),
            metric.n
        )?;
    }
    out.push_str("</div><div class=\"panels\">");
    let overall = &summary.overall;
    let is_of_fields = |metric: &Metric| {
        matches!(metric.name.split('.').next(), Some("accuracy" | "invented" | "missed" | "f1"))
    };
    let of_fields: Vec<&Metric> = overall.metrics.iter().filter(|metric| is_of_fields(metric)).collect();
    let (rates, amounts): (Vec<&Metric>, Vec<&Metric>) = overall
        .metrics
        .iter()
        .filter(|metric| !is_of_fields(metric))
        .partition(|metric| metric.unit == Unit::Rate);
    for (title, metrics) in [("Fields", of_fields), ("Outcomes", rates)] {
        if !metrics.is_empty() {
            writeln!(out, "<section><h2>{title}</h2>")?;
            scores(out, metrics.into_iter().map(|metric| (metric.name.as_str(), metric)))?;
            out.push_str("</section>");
        }
    }
    for confusion in &overall.confusions {
        matrix(out, confusion)?;
    }
    calibration(out, &overall.calibration)?;
    tags(out, &summary.tags)?;
    out.push_str("<section><h2>Totals</h2>");
    scores(out, amounts.into_iter().map(|metric| (metric.name.as_str(), metric)))?;
    out.push_str("</section></div>");
    let failures: Vec<_> = run.results.iter().filter(|result| !result.is_correct()).collect();
    writeln!(out, "<h2>Failed cases: {} of {}</h2>", failures.len(), run.results.len())?;
    for result in failures {
        failure(out, result)?;
    }
    out.write_str("</body></html>\n")
}

/// A row for each metric, with a dot for its value on a band for its interval.
fn scores<'a>(out: &mut String, rows: impl Iterator<Item = (&'a str, &'a Metric)>) -> fmt::Result {
    out.push_str("<table class=\"scores\">");
    for (name, metric) in rows {
        write!(out, "<tr><th scope=\"row\">{}</th><td class=\"plot\">", Text(name))?;
        if let Some((low, high)) = metric.interval {
            let low = low * 100.0;
            let high = high * 100.0;
            let value = metric.value * 100.0;
            write!(
                out,
                "<svg aria-hidden=\"true\"><line class=\"axis\" x1=\"0\" x2=\"100%\" y1=\"8\" y2=\"8\"/>\
                 <line class=\"band\" x1=\"{low:.1}%\" x2=\"{high:.1}%\" y1=\"8\" y2=\"8\"/>\
                 <circle cx=\"{value:.1}%\" cy=\"8\" r=\"4\"/></svg>"
            )?;
        }
        let value = metric.value_text();
        let interval = metric.interval_text();
        writeln!(
            out,
            "</td><td>{value}</td><td><small>{interval}</small></td><td><small>n = {}</small></td></tr>",
            metric.n
        )?;
    }
    out.write_str("</table>")
}

fn tags(out: &mut String, slices: &[Slice]) -> fmt::Result {
    if slices.is_empty() {
        return Ok(());
    }
    out.push_str("<section><h2>Correct, by tag</h2>");
    scores(out, slices.iter().filter_map(|slice| slice.tag.as_deref().zip(slice.metric("correct"))))?;
    for slice in slices {
        write!(
            out,
            "<details><summary>Every metric of {}</summary>",
            Text(slice.tag.as_deref().unwrap_or_default())
        )?;
        scores(out, slice.metrics.iter().map(|metric| (metric.name.as_str(), metric)))?;
        out.push_str("</details>");
    }
    out.write_str("</section>")
}

fn matrix(out: &mut String, confusion: &Confusion) -> fmt::Result {
    write!(out, "<section><h2>Confusion: {}</h2><table class=\"matrix\"><tr>", Text(&confusion.field))?;
    if confusion.classes.len() <= WIDEST_MATRIX {
        out.push_str("<th><small>labelled \\ answered</small></th>");
        for answer in confusion.answers() {
            write!(out, "<th scope=\"col\">{}</th>", Text(answer))?;
        }
        for (row, (class, counts)) in confusion.classes.iter().zip(&confusion.counts).enumerate() {
            write!(out, "</tr>\n<tr><th scope=\"row\">{}</th>", Text(class))?;
            let total = counts.iter().sum::<usize>().max(1) as f64;
            for (column, &count) in counts.iter().enumerate() {
                let colour = if row == column { "37 99 235" } else { "234 88 12" };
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
            write!(out, "</tr>\n<tr><td>{}</td><td>{}</td><td>{count}</td>", Text(label), Text(answer))?;
        }
    }
    out.push_str("</tr></table><details><summary>Precision, recall and F1 of each class</summary>");
    scores(out, confusion.metrics.iter().map(|metric| (metric.name.as_str(), metric)))?;
    out.write_str("</details></section>")
}

fn calibration(out: &mut String, bins: &[Bin]) -> fmt::Result {
    if bins.is_empty() {
        return Ok(());
    }
    let x = |share: f64| 56.0 + share * 280.0;
    let y = |share: f64| 210.0 - share * 200.0;
    out.push_str(
        "<section><h2>Calibration</h2><svg class=\"calibration\" viewBox=\"0 0 360 250\" role=\"img\" ",
    );
    out.push_str("aria-label=\"The share of correct cases at each stated confidence\">");
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let x = x(share);
        let y = y(share);
        let percent = share * 100.0;
        write!(
            out,
            "<path class=\"axis\" d=\"M56 {y}H336M{x} 10V210\"/><text x=\"{x}\" y=\"226\">{share}</text>\
             <text x=\"38\" y=\"{y}\" dy=\"4\">{percent}%</text>"
        )?;
    }
    out.push_str(
        "<path class=\"ideal\" d=\"M56 210L336 10\"/><text x=\"196\" y=\"245\">stated confidence</text>",
    );
    out.push_str("<text transform=\"translate(12 110) rotate(-90)\">correct</text>");
    for bin in bins {
        let (low, high) = bin.correct.interval.unwrap_or_default();
        let x = x(bin.confidence);
        let low = y(low);
        let high = y(high);
        let value = y(bin.correct.value);
        write!(
            out,
            "<path class=\"band\" d=\"M{x:.1} {low:.1}V{high:.1}\"/><circle cx=\"{x:.1}\" cy=\"{value:.1}\" r=\"4\">\
             <title>at {:.2}: {}</title></circle>",
            bin.confidence, bin.correct
        )?;
    }
    out.write_str("</svg></section>")
}

fn failure(out: &mut String, result: &CaseResult) -> fmt::Result {
    let case = &result.case;
    let bucket = result.failure.map(|bucket| bucket.name()).unwrap_or_default();
    let tags = case.tags.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    write!(out, "<article><h3>{} <mark>{bucket}</mark> <small>{}</small></h3>", Text(&case.id), Text(tags))?;
    write!(out, "<div><pre>{}</pre></div><div>", Text(&case.input))?;
    for cause in result.causes() {
        write!(out, "<p>{}</p>", Text(cause))?;
    }
    if !result.fields.is_empty() {
        out.push_str("<table class=\"fields\"><tr><th>field</th><th>expected</th><th>answered</th></tr>");
        for field in &result.fields {
            let class = if field.right { "right" } else { "wrong" };
            let actual = if result.answered { field.actual.to_string() } else { "(no answer)".to_owned() };
            let name = Text(&field.name);
            let expected = Text(&field.expected);
            write!(
                out,
                "<tr class=\"{class}\"><td>{name}</td><td>{expected}</td><td>{}</td></tr>",
                Text(actual)
            )?;
        }
        out.push_str("</table>");
    }
    if let Some(reply) = &result.reply {
        write!(out, "<details><summary>The last reply</summary><pre>{}</pre></details>", Text(reply))?;
    }
    out.write_str("</div></article>\n")
}
