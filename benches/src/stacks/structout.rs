//! The ticket and its checks, written with structout.

use structout_runtime::{Client, Error, Extract, llm_output};

use super::{API_KEY, MODEL, RETRIES};

#[llm_output]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Billing,
    Technical,
    Other,
}

#[llm_output]
pub struct Item {
    #[llm(length(min = 1, max = 32))]
    sku: String,
    #[llm(range(min = 1, max = 99))]
    quantity: u32,
    price_cents: u32,
}

/// A support ticket.
#[llm_output]
pub struct Ticket {
    /// Null when the message gives none.
    order_id: Option<String>,
    #[llm(length(min = 1, max = 120))]
    summary: String,
    category: Category,
    #[llm(range(min = 1, max = 5))]
    priority: u8,
    #[llm(range(min = 0.0, max = 1.0))]
    confidence: f64,
    needs_reply: bool,
    #[llm(length(max = 5))]
    tags: Vec<String>,
    items: Vec<Item>,
}

/// The long reply of the streaming benchmarks.
#[llm_output(partial)]
pub struct Article {
    pub paragraphs: Vec<String>,
}

/// Returns a client for Chat Completions, which is the format that all three stacks speak.
pub fn client(base_url: &str) -> Result<Client, Error> {
    Client::builder(format!("openai-chat:{MODEL}"))
        .base_url(base_url)
        .api_key(API_KEY)
        .build()
}

/// Returns the call for a ticket, with as many tries as the other stacks get.
pub fn extract(client: &Client, question: &str) -> Extract<Ticket> {
    client
        .extract::<Ticket>(question)
        .reasks(RETRIES)
        .retries(RETRIES)
}
