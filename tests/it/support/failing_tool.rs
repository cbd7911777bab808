//! A refund tool for tests of failed writes. The reason given for a refund chooses how it fails.

use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::{Caller, Client, Extract, Tool, ToolError, llm_output};

use super::script::tool_calls;

#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
pub struct Refund {
    pub order: String,
    pub reason: String,
}

/// A log of the reason of each refund whose tool body has started.
#[derive(Clone, Default)]
pub struct Payments(Arc<Mutex<Vec<String>>>);

impl Payments {
    pub fn reasons(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    /// Returns a write tool that logs the payment, and then succeeds or fails as the refund's
    /// reason says.
    pub fn tool(&self) -> Tool<Refund> {
        let payments = self.clone();
        Tool::write(move |refund: Refund, _| {
            payments.0.lock().unwrap().push(refund.reason.clone());
            async move {
                match refund.reason.as_str() {
                    "reset" => {
                        Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into())
                    }
                    "error" => Err(ToolError::new("the bank did not answer")),
                    "unapplied" => Err(ToolError::unapplied("the bank is closed")),
                    "panic" => panic!("a bug in the tool"),
                    "hang" => std::future::pending().await,
                    _ => Ok("paid"),
                }
            }
        })
    }
}

/// Returns a turn that calls the tool for order A-102. The reason is also the call's id.
pub fn refund_for(reason: &str) -> Reply {
    tool_calls(&[(
        reason,
        "refund",
        &json!({"order": "A-102", "reason": reason}).to_string(),
    )])
}

/// Returns a call in which a customer complains about order A-102.
pub fn complain(client: &Client) -> Extract<String> {
    client
        .extract("Order A-102 came broken.")
        .caller(Caller::new("u7"))
}
