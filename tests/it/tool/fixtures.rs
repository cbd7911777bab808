//! A refund tool that counts its runs, and the replies that call it.

use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::{Checkpoint, Client, Extract, LlmOutput, Tool, llm_output};

use crate::support::script::{script, tool_calls};
use crate::support::tickets::{Counter, Ticket, VALID_REPLY, ask_for, customer};

#[llm_output(name = "refund")]
#[derive(Debug)]
pub struct Refund {
    pub amount: Decimal,
}

/// Returns a write that counts its runs, and whose result is its idempotency key.
pub fn counting_write<A: LlmOutput + Send>(runs: &Counter) -> Tool<A> {
    let runs = runs.clone();
    Tool::write(move |_: A, call| {
        runs.add();
        async move { Ok(call.idempotency_key().to_owned()) }
    })
}

/// Returns a call for a ticket, with the caller that a write needs.
pub fn ask_as_customer(client: &Client) -> Extract<Ticket> {
    ask_for(client).caller(customer())
}

/// Returns a turn with one call that refunds `amount`.
pub fn refund_call(id: &str, amount: &str) -> Reply {
    tool_calls(&[(id, "refund", &json!({ "amount": amount }).to_string())])
}

/// Returns a valid answer, which ends the run.
pub fn valid_answer() -> Reply {
    Reply::text(VALID_REPLY)
}

/// Returns a call that resumes `checkpoint` with a model that gives `replies`.
pub fn resume(
    replies: impl IntoIterator<Item = Reply>,
    checkpoint: &Checkpoint,
) -> Extract<Ticket> {
    script(replies).client().resume(checkpoint.clone())
}
