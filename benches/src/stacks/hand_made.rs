//! schemars, validator and async-openai, joined by the loop that a careful developer would write.

use async_openai::config::OpenAIConfig;
use async_openai::types::chat::{
    ChatCompletionRequestAssistantMessage, ChatCompletionRequestUserMessage,
    CreateChatCompletionRequest, ResponseFormat, ResponseFormatJsonSchema,
};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use validator::Validate;

use super::{API_KEY, MODEL, RETRIES};
use crate::Fallible;

pub type Client = async_openai::Client<OpenAIConfig>;

#[derive(JsonSchema, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Billing,
    Technical,
    Other,
}

#[derive(JsonSchema, Validate, Serialize, Deserialize)]
pub struct Item {
    #[validate(length(min = 1, max = 32))]
    sku: String,
    #[validate(range(min = 1, max = 99))]
    quantity: u32,
    price_cents: u32,
}

/// A support ticket.
#[derive(JsonSchema, Validate, Serialize, Deserialize)]
pub struct Ticket {
    /// Null when the message gives none.
    order_id: Option<String>,
    #[validate(length(min = 1, max = 120))]
    summary: String,
    category: Category,
    #[validate(range(min = 1, max = 5))]
    priority: u8,
    #[validate(range(min = 0.0, max = 1.0))]
    confidence: f64,
    needs_reply: bool,
    #[validate(length(max = 5))]
    tags: Vec<String>,
    #[validate(nested)]
    items: Vec<Item>,
}

/// Deserializes and validates a reply.
pub fn parse(text: &str) -> Fallible<Ticket> {
    let ticket: Ticket = serde_json::from_str(text)?;
    ticket.validate()?;
    Ok(ticket)
}

/// Returns the schema with closed objects and every property required, as strict mode needs.
pub fn schema() -> Value {
    let close = |schema: &mut schemars::Schema| {
        if let Some(properties) = schema.get("properties").and_then(Value::as_object) {
            let names: Vec<String> = properties.keys().cloned().collect();
            schema.insert("required".to_owned(), names.into());
            schema.insert("additionalProperties".to_owned(), false.into());
        }
    };

    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(close));
    settings
        .into_generator()
        .into_root_schema_for::<Ticket>()
        .to_value()
}

pub fn client(base_url: &str) -> Client {
    Client::with_config(
        OpenAIConfig::new()
            .with_api_base(base_url)
            .with_api_key(API_KEY),
    )
}

/// Asks for a ticket, and re-asks with the error. async-openai retries transient errors by itself.
pub async fn extract(client: &Client, question: &str) -> Fallible<Ticket> {
    let mut messages = vec![ChatCompletionRequestUserMessage::from(question).into()];
    for _ in 0..=RETRIES {
        let json_schema = ResponseFormatJsonSchema {
            name: "Ticket".to_owned(),
            description: None,
            schema: schema(),
            strict: Some(true),
        };
        let request = CreateChatCompletionRequest {
            model: MODEL.to_owned(),
            messages: Vec::clone(&messages),
            response_format: Some(ResponseFormat::JsonSchema { json_schema }),
            ..Default::default()
        };

        let choice = client
            .chat()
            .create(request)
            .await?
            .choices
            .into_iter()
            .next();
        let text = choice
            .and_then(|choice| choice.message.content)
            .ok_or("the reply has no text")?;

        let feedback = match parse(&text) {
            Ok(ticket) => return Ok(ticket),
            Err(error) => format!("That is not valid: {error}. Answer again."),
        };
        messages.push(ChatCompletionRequestAssistantMessage::from(text).into());
        messages.push(ChatCompletionRequestUserMessage::from(feedback).into());
    }
    Err("no reply was valid".into())
}
