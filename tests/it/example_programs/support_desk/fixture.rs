//! A desk in a temporary folder, and the messages and model replies that the tests give it.

use std::path::Path;

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use structout_runtime::Decision;
use structout_runtime::bundle::Bundle;
use structout_runtime::model::{Reply, ToolCall};
use structout_runtime::testing::Scripted;
use tempfile::TempDir;

use super::desk::{Desk, Fallible, Message, Step};
use crate::support::script::script;

/// The folder of the example's bundle.
pub const PROMPT_FOLDER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../examples/support_desk/prompt"
);

/// The price of order A-102 in the example's shop.
pub const PRICE_CENTS: u32 = 8900;

pub const REPAIR_MESSAGE: &str = "The machine from order A-101 leaks.";

pub const REFUND_MESSAGE: &str = "Order A-102 came broken. I want my money back.";

/// Returns a triage reply that makes a ticket.
pub fn ticket(category: &str, order_id: Option<&str>) -> Reply {
    Reply::text(
        json!({"ticket": { "summary": "A summary.", "order_id": order_id, "category": category }})
            .to_string(),
    )
}

/// Returns a turn that calls the refund tool once for each order id and amount in cents.
pub fn refund_calls(calls: &[(&str, u32)]) -> Reply {
    Reply::calls(calls.iter().enumerate().map(|(index, (order_id, cents))| {
        ToolCall::new(
            format!("call-{index}"),
            "refund",
            json!({ "order_id": order_id, "cents": cents }).to_string(),
        )
    }))
}

/// Returns a reply that claims a refund, whether or not there was one.
pub fn refund_claim() -> Reply {
    Reply::text("The customer has been refunded.")
}

/// The desk's folder. Each method opens the desk anew, as a process of its own would.
pub struct Fixture(TempDir);

impl Fixture {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub async fn desk(&self, model: &Scripted) -> Desk {
        Desk::open(
            self.folder(),
            model.client(),
            &Bundle::open(PROMPT_FOLDER).unwrap(),
        )
        .await
        .unwrap()
    }

    /// Has the desk handle `customer`'s message, whose id is always `m-1`.
    pub async fn handle_from(&self, customer: &str, text: &str, model: &Scripted) -> Step {
        self.desk(model)
            .await
            .handle(Message {
                id: "m-1",
                customer,
                text,
            })
            .await
            .unwrap()
    }

    /// Has the desk handle a message from `c-1`, with a model that gives `replies`.
    pub async fn handle(&self, text: &str, replies: Vec<Reply>) -> Step {
        self.handle_from("c-1", text, &script(replies)).await
    }

    /// Leaves a refund of the whole price of A-102 waiting for approval.
    pub async fn propose_a_refund(&self) {
        let step = self
            .handle(
                REFUND_MESSAGE,
                vec![
                    ticket("refund", Some("A-102")),
                    refund_calls(&[("A-102", PRICE_CENTS)]),
                ],
            )
            .await;
        assert_eq!(
            step,
            Step::AwaitingApproval {
                order_id: "A-102".into(),
                cents: PRICE_CENTS
            }
        );
    }

    /// Decides on the refund of A-102, and resumes its run with a model that gives `replies`.
    pub async fn decide_and_resume(
        &self,
        decision: Decision,
        replies: Vec<Reply>,
    ) -> Fallible<Step> {
        let desk = self.desk(&script(replies)).await;
        desk.decide("A-102", decision).await?;
        Ok(desk.resume_decided().await?.remove(0))
    }

    /// Empties the outbox, and returns the action and body of all that has reached the back office.
    pub async fn effects(&self) -> Vec<(String, String)> {
        let counts = self
            .desk(&script([refund_claim()]))
            .await
            .deliver()
            .await
            .unwrap();
        assert_eq!((counts.backlog, counts.dead), (0, 0));

        let database = self.folder().join("desk.db");
        let mut connection = SqliteConnection::connect(database.to_str().unwrap())
            .await
            .unwrap();
        sqlx::query_as("SELECT action, body FROM back_office")
            .fetch_all(&mut connection)
            .await
            .unwrap()
    }

    /// Returns the records of the audit log.
    pub fn audit(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.folder().join("audit.jsonl")).unwrap();
        log.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Returns each run's error kind, or null for a run that succeeded.
    pub fn run_errors(&self) -> Value {
        self.audit()
            .iter()
            .map(|run| run["error"].clone())
            .collect()
    }
}
