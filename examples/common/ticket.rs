//! A support ticket, and the prompt that asks for one.

use structout_runtime::{Client, Extract, Violation, llm_output};

#[llm_output]
#[derive(Clone, Copy, Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    /// Payments, refunds and invoices.
    Billing,
    /// Bugs and outages.
    Technical,
    Other,
}

/// A support ticket drawn from a customer's message.
#[llm_output(rule = order_id_is_an_id, rule = billing_needs_order, partial)]
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    /// Null when the message gives none.
    #[llm(quoted)]
    pub order_id: Option<String>,
    #[llm(trim, length(min = 1, max = 120))]
    pub summary: String,
    pub category: Category,
    #[llm(one_of("low", "medium", "high"))]
    pub urgency: String,
}

/// Rejects an order id that does not look like one. `quoted` proves that the text is in the
/// message, but a model can still pick "my order" or "$40".
fn order_id_is_an_id(ticket: &Ticket) -> Result<(), Violation> {
    if ticket.order_id.as_deref().is_none_or(looks_like_an_id) {
        return Ok(());
    }
    Err(
        Violation::new("must be the order number alone, or null if the message has none")
            .at("order_id"),
    )
}

fn looks_like_an_id(text: &str) -> bool {
    // An id with no letter needs five digits, which an amount, a count or a year seldom has.
    let has_letter = text.contains(char::is_alphabetic);
    let min_digits = if has_letter { 1 } else { 5 };
    let digits = text.chars().filter(char::is_ascii_digit).count();

    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '#' | '_' | '/');
    digits >= min_digits && text.chars().all(is_allowed)
}

/// Sends a billing ticket with no order id to a person for review, instead of re-asking.
fn billing_needs_order(ticket: &Ticket) -> Result<(), Violation> {
    if ticket.category == Category::Billing && ticket.order_id.is_none() {
        return Err(Violation::new("a billing ticket needs an order id")
            .at("order_id")
            .needs_review());
    }
    Ok(())
}

const INSTRUCTIONS: &str = "Turn the customer's message into a support ticket. Copy the order \
    number exactly; if there is none, order_id is null. Summarize in a few words. Category is \
    billing for money, technical for anything broken, and other for the rest. Urgency is high if \
    the customer is blocked or has lost money, low if it can wait, and otherwise medium.";

/// The few-shot examples, each as message, order id, summary, category and urgency.
///
/// A small model follows examples better than instructions, so each category appears with and
/// without an order number, and one message has a number that is no order's.
const EXAMPLES: [(&str, Option<&str>, &str, Category, &str); 6] = [
    (
        "The app crashes on launch and I can't work at all.",
        None,
        "App crashes on launch",
        Category::Technical,
        "high",
    ),
    (
        "You charged me twice for order K-5531.",
        Some("K-5531"),
        "Charged twice for an order",
        Category::Billing,
        "high",
    ),
    (
        "Do you have a shop in Lisbon?",
        None,
        "Asks about a shop in Lisbon",
        Category::Other,
        "low",
    ),
    (
        "The download link for order 88410 sometimes gives an error.",
        Some("88410"),
        "Download link sometimes fails",
        Category::Technical,
        "medium",
    ),
    (
        "My invoice says 40 euros and I expected 30.",
        None,
        "Invoice is higher than expected",
        Category::Billing,
        "medium",
    ),
    (
        "No rush, but can order M-27 be gift wrapped?",
        Some("M-27"),
        "Asks for gift wrapping",
        Category::Other,
        "low",
    ),
];

/// Returns the call that turns `message` into a ticket.
pub fn extract(client: &Client, message: &str) -> Extract<Ticket> {
    let mut call = client.extract::<Ticket>(message).instructions(INSTRUCTIONS);
    for (input, order_id, summary, category, urgency) in EXAMPLES {
        let ticket = Ticket {
            order_id: order_id.map(str::to_owned),
            summary: summary.to_owned(),
            category,
            urgency: urgency.to_owned(),
        };
        call = call.example(input, &ticket);
    }
    call
}
