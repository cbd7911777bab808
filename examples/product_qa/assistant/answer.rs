//! The type of the assistant's answer, and the rules that tie its fields together.

use structout_runtime::{Violation, llm_output};

/// The minimum confidence at which an answer stands by itself.
const MIN_CONFIDENCE: f64 = 0.6;

#[llm_output]
#[derive(Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// What something costs.
    Price,
    /// Warranty, repairs, returns, delivery and care.
    Service,
    /// Size, capacity, power and features.
    Spec,
    Other,
}

/// A page from the search results.
#[llm_output]
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    #[llm(quoted, length(max = 80))]
    pub title: String,
    #[llm(quoted, url(hosts("shop.example.com", "help.example.com")))]
    pub url: String,
}

/// An answer to a customer's question.
#[llm_output(
    rule(
        doubt_needs_info,
        description = "Confidence below 0.6 requires needs_info."
    ),
    rule(
        confidence_needs_source,
        description = "Without a source, confidence is below 0.6."
    )
)]
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// In the language of the question.
    #[llm(trim, length(min = 1, max = 200))]
    pub answer: String,
    // Fields are written in this order, so the model knows its sources before it states its
    // confidence.
    #[llm(length(max = 2))]
    pub sources: Vec<Source>,
    #[llm(range(min = 0.0, max = 1.0))]
    pub confidence: f64,
    /// True if the search results do not settle the question.
    pub needs_info: bool,
    pub category: Category,
    /// What the customer might ask next.
    #[llm(length(max = 3), each(length(min = 1, max = 80)))]
    pub related_questions: Vec<String>,
}

/// Requires an answer with low confidence to say that it needs more information.
fn doubt_needs_info(answer: &Answer) -> Result<(), Violation> {
    if answer.confidence < MIN_CONFIDENCE && !answer.needs_info {
        return Err(Violation::new("must be true when confidence is below 0.6").at("needs_info"));
    }
    Ok(())
}

/// Requires a confident answer to have a source. Sources are `quoted`, so a search that finds
/// nothing leaves the model no page to be sure of.
fn confidence_needs_source(answer: &Answer) -> Result<(), Violation> {
    if answer.confidence >= MIN_CONFIDENCE && answer.sources.is_empty() {
        return Err(
            Violation::new("must be below 0.6 unless sources lists a search result")
                .at("confidence"),
        );
    }
    Ok(())
}
