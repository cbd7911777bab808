//! The routes of the chat. It has one conversation, where an application would have one for each user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Sse, sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::stream::Event;
use structout_runtime::{Client, History, Prose, Tool, ToolError, Tools, llm_output};

const INSTRUCTIONS: &str = "You help the customers of a tea shop. Look an order up before you say \
    anything about it. Answer in two or three sentences.";

/// Tells where an order is.
#[llm_output(name = "find_order")]
struct FindOrder {
    /// The order's number.
    number: u32,
}

type Orders = Arc<HashMap<u32, &'static str>>;

async fn find_order(orders: Orders, order: FindOrder) -> Result<&'static str, ToolError> {
    let status = orders.get(&order.number).copied();
    status.ok_or_else(|| ToolError::new("there is no such order"))
}

#[derive(Clone)]
struct Chat {
    client: Client,
    tools: Tools,
    history: Arc<Mutex<History>>,
}

/// Returns the page and its one endpoint.
pub fn app(client: Client) -> Router {
    let orders = [(7, "shipped on Monday"), (8, "waiting for payment")];
    let orders = Arc::new(HashMap::from(orders));
    let tool = Tool::read_only_with(orders, |orders, order, _| find_order(orders, order));

    let script = ([(CONTENT_TYPE, "text/javascript")], include_str!("page.js"));
    Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/page.js", get(script))
        .route("/messages", post(reply))
        .with_state(Chat {
            client,
            tools: Tools::new().with(tool),
            history: Arc::default(),
        })
}

/// Streams the reply to one message. If the browser goes away, the stream is dropped, and that ends
/// the request to the model.
async fn reply(State(chat): State<Chat>, Json(message): Json<String>) -> impl IntoResponse {
    let earlier = chat
        .history
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    let call = chat.client.extract::<Prose>(message).chat();
    let call = call
        .instructions(INSTRUCTIONS)
        .tools(&chat.tools)
        .history(earlier);

    Sse::new(call.stream().map(move |event| match event {
        Ok(event) => {
            if let Event::Done(outcome) = &event {
                *chat.history.lock().unwrap_or_else(PoisonError::into_inner) =
                    outcome.history.clone();
            }
            sse::Event::default().json_data(event)
        }
        // An error's message may name the provider or quote its response, so it stays in the log.
        Err(error) => {
            eprintln!("{error}");
            sse::Event::default().json_data(json!({"type": "error"}))
        }
    }))
}
