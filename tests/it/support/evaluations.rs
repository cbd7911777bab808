//! Fixtures for evaluation tests. The mock model replies as each case's input tells it to, so that
//! a test can state labels and answers side by side.

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::model::{Failure, Finish, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, Usage, Violation, llm_output};

#[llm_output]
#[derive(Debug)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Billing,
    Technical,
    Other,
}

#[llm_output(rule = not_blocked)]
#[derive(Debug)]
pub struct Ticket {
    pub category: Category,
    pub order_id: Option<String>,
    pub confidence: Option<f64>,
}

/// Rejects the order `blocked`, and holds the order `held` for review.
fn not_blocked(ticket: &Ticket) -> Result<(), Violation> {
    match ticket.order_id.as_deref() {
        Some("blocked") => Err(Violation::new("this order is blocked")),
        Some("held") => Err(Violation::new("this order is held").needs_review()),
        _ => Ok(()),
    }
}

/// The mock model. An input is a script of replies with ` then ` between them, one for each turn.
/// The reply `down` is an outage, and `refuse` is a refusal.
pub fn reply_from_script(request: &Request) -> Result<Reply, Failure> {
    let script = request.sources()[0].to_string();
    let steps: Vec<&str> = script.split(" then ").collect();
    // Each re-ask adds two messages. The last reply repeats once the script has run out.
    let step = steps[(request.messages.len() / 2).min(steps.len() - 1)];

    let mut reply = Reply::text(step);
    reply.usage = Usage::new(100, 20);
    match step {
        "down" => return Err(Failure::new(ErrorKind::Unavailable, "the provider is down")),
        "refuse" => reply.finish = Finish::Refusal("not allowed".to_owned()),
        _ => {}
    }
    Ok(reply)
}

/// Returns the JSON of a [`Ticket`], to use as a reply in a script.
pub fn ticket(category: &str, order_id: Option<&str>) -> String {
    json!({"category": category, "order_id": order_id, "confidence": null}).to_string()
}

/// Makes cases from pairs of a script and its labels. The cases' ids count from 0.
pub fn cases<T: LlmOutput>(rows: impl IntoIterator<Item = (String, Value)>) -> Cases<T> {
    let cases = rows
        .into_iter()
        .enumerate()
        .map(|(index, (script, labels))| Case::new(index.to_string(), script, labels));
    Cases::new(cases).unwrap()
}

/// Runs an evaluation against the mock model, with one re-ask and no retries.
pub async fn run<T: LlmOutput + serde::Serialize + Send + Sync>(eval: Eval<T>) -> Run {
    let client = Scripted::from_fn(reply_from_script).client();
    eval.run(|case| {
        client
            .extract::<T>(case.input.as_str())
            .retries(0)
            .reasks(1)
    })
    .await
    .unwrap()
}

/// Returns a run in which exactly the cases marked true are correct. The first five are tagged
/// `rare`, and the rest `common`.
pub async fn run_with_verdicts(verdicts: &[bool]) -> Run {
    let case = |index: usize| {
        let tag = if index < 5 { "rare" } else { "common" };
        Case::new(index.to_string(), "text", json!({"category": "billing"})).tag(tag)
    };
    let cases = Cases::<Ticket>::new((0..verdicts.len()).map(case)).unwrap();

    let client = Scripted::from_fn(reply_from_script).client();
    let answer = |case: &Case| {
        let right = verdicts[case.id.parse::<usize>().unwrap()];
        client.extract::<Ticket>(ticket(if right { "billing" } else { "other" }, None))
    };
    Eval::new("verdicts", cases).run(answer).await.unwrap()
}

/// Asserts that two numbers differ by no more than rounding.
#[track_caller]
pub fn assert_close(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() < 1e-9,
        "{actual} is not {expected}"
    );
}
