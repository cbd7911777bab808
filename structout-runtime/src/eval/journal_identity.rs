//! An interrupted run resumes from its journal. The hash that is made here says whether that
//! journal belongs to the same evaluation.
//!
//! Journals store the hash, so the hashed text must never change. That text looks like `Debug`
//! output, but is written out by hand so that it does not follow the types' fields. A new setting
//! may add text only when it is not at its default.

use super::cases::digest;
use super::score::Scoring;
use super::{Comparer, Price};

/// Returns the hash of all that must stay the same for a journal's results to be resumed. `scorers`
/// are the names of the caller's scorers.
pub(super) fn journal_identity(
    name: &str,
    cases_fingerprint: &str,
    schema_fingerprint: &str,
    scoring: &Scoring,
    scorers: &[&str],
) -> String {
    let mut text = format!(
        "{name}\n{cases_fingerprint}\n{schema_fingerprint}\n{}",
        scoring_text(scoring)
    );
    for path in scoring.judges.keys() {
        text += &format!("\njudge {path}");
    }
    for name in scorers {
        text += &format!("\nscorer {name}");
    }
    digest(text.as_bytes())
}

fn scoring_text(scoring: &Scoring) -> String {
    let comparers: Vec<String> = scoring
        .comparers
        .iter()
        .map(|(path, comparer)| format!("{path:?}: {}", comparer_text(comparer)))
        .collect();
    let prices: Vec<String> = scoring
        .prices
        .iter()
        .map(|(model, price)| format!("{model:?}: {}", price_text(price)))
        .collect();
    let confidence = match &scoring.stated_confidence_path {
        Some(path) => format!("Some({path:?})"),
        None => "None".to_owned(),
    };

    format!(
        "Scoring {{ comparers: {{{}}}, confidence: {confidence}, \
         score_reviews: {}, prices: {{{}}} }}",
        comparers.join(", "),
        scoring.score_reviews,
        prices.join(", "),
    )
}

fn comparer_text(comparer: &Comparer) -> String {
    format!(
        "Comparer {{ normalised: {}, tolerance: {:?}, unordered: {} }}",
        comparer.normalised, comparer.tolerance, comparer.unordered,
    )
}

fn price_text(price: &Price) -> String {
    let Price {
        input,
        cached,
        cache_write,
        output,
        ..
    } = price;
    let suffix = if cache_write == input {
        String::new()
    } else {
        format!(", cache_write: {cache_write:?}")
    };

    format!("Price {{ input: {input:?}, cached: {cached:?}, output: {output:?}{suffix} }}")
}
