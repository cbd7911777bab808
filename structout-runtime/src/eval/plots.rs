//! The SVG charts of the HTML report.

use std::fmt::{self, Write};

use super::risk_coverage::{OperatingPoint, operating_points};
use super::{Bin, CaseResult, Metric, calibration};

/// The edges of a chart's grid, within a view box of 360 by 250. The labels stand in the margins.
const LEFT: f64 = 56.0;
const RIGHT: f64 = 336.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 210.0;

/// Converts a share of a chart's width, from 0 to 1, to an SVG coordinate.
fn x(share: f64) -> f64 {
    LEFT + share * (RIGHT - LEFT)
}

/// Converts a share of a chart's height, from 0 to 1, to an SVG coordinate.
fn y(share: f64) -> f64 {
    BOTTOM - share * (BOTTOM - TOP)
}

/// A chart's title and axes. The x axis goes from 0 to 1, and the y axis from 0 to `y_max`. Both
/// are labelled in percent.
struct Chart {
    title: &'static str,
    x_label: &'static str,
    y_label: &'static str,
    y_max: f64,
}

impl Chart {
    /// Opens the chart's `section` and `svg` elements, and draws its grid and labels.
    fn open(&self, out: &mut String) -> fmt::Result {
        let Self {
            title,
            x_label,
            y_label,
            y_max,
        } = self;
        write!(
            out,
            "<section><h2>{title}</h2><svg class=\"calibration\" viewBox=\"0 0 360 250\" \
             role=\"img\" aria-label=\"{y_label} against {x_label}\">"
        )?;

        for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
            let x = x(share);
            let y = y(share);
            write!(
                out,
                "<path class=\"axis\" d=\"M{LEFT} {y}H{RIGHT}M{x} {TOP}V{BOTTOM}\"/>\
                 <text x=\"{x}\" y=\"226\">{}%</text>\
                 <text x=\"38\" y=\"{y}\" dy=\"4\">{:.0}%</text>",
                share * 100.0,
                share * y_max * 100.0
            )?;
        }

        write!(
            out,
            "<text x=\"196\" y=\"245\">{x_label}</text>\
             <text transform=\"translate(12 110) rotate(-90)\">{y_label}</text>"
        )
    }
}

/// Draws the reliability diagram: each bin's accuracy and its interval, against its confidence.
pub(super) fn write_calibration(out: &mut String, bins: &[Bin]) -> fmt::Result {
    if bins.is_empty() {
        return Ok(());
    }

    let chart = Chart {
        title: "Calibration",
        x_label: "confidence",
        y_label: "correct",
        y_max: 1.0,
    };
    chart.open(out)?;
    out.push_str("<path class=\"ideal\" d=\"M56 210L336 10\"/>");

    for bin in bins {
        let (low, high) = bin.correct.interval.unwrap_or_default();
        let x = x(bin.confidence);
        let low = y(low);
        let high = y(high);
        let value = y(bin.correct.value);
        write!(
            out,
            "<path class=\"band\" d=\"M{x:.1} {low:.1}V{high:.1}\"/>\
             <circle cx=\"{x:.1}\" cy=\"{value:.1}\" r=\"4\"><title>at {:.2}: {}</title></circle>",
            bin.confidence, bin.correct
        )?;
    }
    out.write_str("</svg></section>")
}

/// Draws the risk-coverage curve, which is the error rate as the threshold falls. A dashed line
/// shows the error rate of answers that are accepted at random.
pub(super) fn write_risk_coverage(out: &mut String, results: &[CaseResult]) -> fmt::Result {
    const MAX_POINTS: usize = 200;

    let labelled: Vec<&CaseResult> = results
        .iter()
        .filter(|result| result.is_labelled())
        .collect();
    let all_points = operating_points(calibration::predictions(&labelled));
    let step = all_points.len().div_ceil(MAX_POINTS).max(1);
    // The points are thinned from the end, so that the one which accepts every case stays.
    let points: Vec<OperatingPoint> = all_points.into_iter().rev().step_by(step).collect();
    let Some(accepting_all) = points.first() else {
        return Ok(());
    };

    // The y axis ends at the next multiple of 20%.
    let error_rate = |point: &OperatingPoint| point.wrong as f64 / point.accepted as f64;
    let max_error_rate = points.iter().map(error_rate).fold(0.0, f64::max);
    let chart = Chart {
        title: "Errors against the share accepted",
        x_label: "cases accepted",
        y_label: "wrong, of those accepted",
        y_max: (max_error_rate * 5.0).ceil().max(1.0) / 5.0,
    };
    chart.open(out)?;

    let x_of = |point: &OperatingPoint| x(point.accepted as f64 / labelled.len() as f64);
    let y_of = |point: &OperatingPoint| y(error_rate(point) / chart.y_max);
    let at_random = y_of(accepting_all);
    write!(
        out,
        "<path class=\"ideal\" d=\"M{LEFT} {at_random:.1}H{RIGHT}\"/>"
    )?;

    out.push_str("<polyline class=\"curve\" points=\"");
    for point in &points {
        write!(out, "{:.1},{:.1} ", x_of(point), y_of(point))?;
    }
    out.push_str("\"/>");

    for point in &points {
        write!(
            out,
            "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"1.5\">\
             <title>at {:.3}: {} accepted, {} wrong</title></circle>",
            x_of(point),
            y_of(point),
            point.confidence,
            point.accepted,
            point.wrong
        )?;
    }
    out.write_str("</svg></section>")
}

/// Draws a rate for a table's cell: a dot for its value on a band for its interval, and a stroke
/// for its majority baseline. A metric with no interval gets nothing.
pub(super) fn write_interval(out: &mut String, metric: &Metric) -> fmt::Result {
    let Some((low, high)) = metric.interval else {
        return Ok(());
    };

    let [low, high, value] = [low, high, metric.value].map(|share| share * 100.0);
    write!(
        out,
        "<svg aria-hidden=\"true\"><line class=\"axis\" x1=\"0\" x2=\"100%\" y1=\"8\" y2=\"8\"/>\
         <line class=\"band\" x1=\"{low:.1}%\" x2=\"{high:.1}%\" y1=\"8\" y2=\"8\"/>\
         <circle cx=\"{value:.1}%\" cy=\"8\" r=\"4\"/>"
    )?;

    if let Some(baseline) = metric.trivial {
        let x = baseline * 100.0;
        write!(
            out,
            "<line class=\"trivial\" x1=\"{x:.1}%\" x2=\"{x:.1}%\" y1=\"2\" y2=\"14\"/>"
        )?;
    }
    out.write_str("</svg>")
}
