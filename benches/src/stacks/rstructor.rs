//! The ticket and its checks, written with rstructor.

use rstructor::{Instructor, OpenAIClient, RStructorError};
use serde::{Deserialize, Serialize};

use super::{API_KEY, MODEL, RETRIES};
use crate::Fallible;

#[derive(Instructor, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Billing,
    Technical,
    Other,
}

#[derive(Instructor, Serialize, Deserialize)]
#[llm(validate = "check_item")]
pub struct Item {
    sku: String,
    quantity: u32,
    price_cents: u32,
}

#[derive(Instructor, Serialize, Deserialize)]
#[llm(description = "A support ticket.", validate = "check_ticket")]
pub struct Ticket {
    #[llm(description = "Null when the message gives none.")]
    order_id: Option<String>,
    summary: String,
    category: Category,
    priority: u8,
    confidence: f64,
    needs_reply: bool,
    tags: Vec<String>,
    items: Vec<Item>,
}

#[derive(Instructor, Serialize, Deserialize)]
pub struct Article {
    pub paragraphs: Vec<String>,
}

/// Fails validation with `message` unless the condition holds.
fn require(holds: bool, message: &str) -> rstructor::Result<()> {
    if holds {
        Ok(())
    } else {
        Err(RStructorError::ValidationError(message.to_owned()))
    }
}

fn check_item(item: &Item) -> rstructor::Result<()> {
    require(
        (1..=32).contains(&item.sku.chars().count()),
        "sku must have 1 to 32 characters",
    )?;
    require(
        (1..=99).contains(&item.quantity),
        "quantity must be 1 to 99",
    )
}

fn check_ticket(ticket: &Ticket) -> rstructor::Result<()> {
    require(
        (1..=120).contains(&ticket.summary.chars().count()),
        "summary must have 1 to 120 characters",
    )?;
    require(
        (1..=5).contains(&ticket.priority),
        "priority must be 1 to 5",
    )?;
    require(
        (0.0..=1.0).contains(&ticket.confidence),
        "confidence must be 0 to 1",
    )?;
    require(ticket.tags.len() <= 5, "tags must have at most 5 items")
}

/// Deserializes and validates a reply. rstructor's parser is private, so this takes the steps that
/// it takes on a valid reply.
pub fn parse(text: &str) -> Fallible<Ticket> {
    let mut reader = serde_json::Deserializer::from_str(text);
    let ticket: Ticket = serde_path_to_error::deserialize(&mut reader)?;
    reader.end()?;
    ticket.validate()?;
    Ok(ticket)
}

pub fn client(base_url: &str) -> Fallible<OpenAIClient> {
    Ok(OpenAIClient::new(API_KEY)?
        .base_url(base_url)
        .model(MODEL)
        .max_retries(RETRIES as usize))
}
