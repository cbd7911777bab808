//! The report's charts of confidence.

use std::fmt::{self, Write};

use super::selection::cuts;
use super::{Bin, CaseResult, calibration};

fn x(share: f64) -> f64 {
    56.0 + share * 280.0
}

fn y(share: f64) -> f64 {
    210.0 - share * 200.0
}

/// Opens a chart whose axes go from 0 to 100% across, and to `top` upward.
fn open(out: &mut String, [title, across, upward]: [&str; 3], top: f64) -> fmt::Result {
    write!(
        out,
        "<section><h2>{title}</h2><svg class=\"calibration\" viewBox=\"0 0 360 250\" role=\"img\" \
         aria-label=\"{upward} against {across}\">"
    )?;
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let x = x(share);
        let y = y(share);
        write!(
            out,
            "<path class=\"axis\" d=\"M56 {y}H336M{x} 10V210\"/><text x=\"{x}\" y=\"226\">{}%</text>\
             <text x=\"38\" y=\"{y}\" dy=\"4\">{:.0}%</text>",
            share * 100.0,
            share * top * 100.0
        )?;
    }
    write!(
        out,
        "<text x=\"196\" y=\"245\">{across}</text><text transform=\"translate(12 110) rotate(-90)\">{upward}</text>"
    )
}

pub(super) fn calibration(out: &mut String, bins: &[Bin]) -> fmt::Result {
    if bins.is_empty() {
        return Ok(());
    }
    open(out, ["Calibration", "confidence", "correct"], 1.0)?;
    out.push_str("<path class=\"ideal\" d=\"M56 210L336 10\"/>");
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

/// The error rate as the threshold falls, over a dashed line for answers that are accepted at random.
pub(super) fn selection(out: &mut String, results: &[CaseResult]) -> fmt::Result {
    const MOST_POINTS: usize = 200;
    let labelled: Vec<&CaseResult> = results
        .iter()
        .filter(|result| result.is_labelled())
        .collect();
    let cuts = cuts(calibration::answers(&labelled));
    let mut points = Vec::new();
    for cut in cuts
        .iter()
        .rev()
        .step_by(cuts.len().div_ceil(MOST_POINTS).max(1))
    {
        points.push((
            cut.accepted as f64 / labelled.len() as f64,
            cut.wrong as f64 / cut.accepted as f64,
            cut,
        ));
    }
    let Some(&(_, overall, _)) = points.first() else {
        return Ok(());
    };
    let highest = points.iter().map(|point| point.1).fold(0.0, f64::max);
    let top = (highest * 5.0).ceil().max(1.0) / 5.0;
    open(
        out,
        [
            "Errors against the share accepted",
            "cases accepted",
            "wrong, of those accepted",
        ],
        top,
    )?;
    write!(
        out,
        "<path class=\"ideal\" d=\"M56 {:.1}H336\"/><polyline class=\"curve\" points=\"",
        y(overall / top)
    )?;
    for (share, wrong, _) in &points {
        write!(out, "{:.1},{:.1} ", x(*share), y(wrong / top))?;
    }
    out.push_str("\"/>");
    for (share, wrong, cut) in points {
        write!(
            out,
            "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"1.5\"><title>at {:.3}: {} accepted, {} wrong</title></circle>",
            x(share),
            y(wrong / top),
            cut.confidence,
            cut.accepted,
            cut.wrong
        )?;
    }
    out.write_str("</svg></section>")
}
