//! A refund is proposed by the model, authorized by the desk and approved by a person.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use sqlx::SqlitePool;
use structout_runtime::outbox::{Intent, Outbox};
use structout_runtime::tool::Call;
use structout_runtime::{Caller, Checkpoint, Client, LlmOutput, Tool, ToolError, llm_output};

use super::orders::{self, Order};
use super::{Decision, Desk, Failure, Message, PAY_REFUND, Verdict, for_a_person};

const INSTRUCTIONS: &str =
    "Call refund for the order, with its price in cents unless the customer asks for less.";

/// Pays money back.
#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
struct Refund {
    order_id: String,
    #[llm(range(min = 1))]
    cents: u32,
}

/// What happened, in one sentence.
#[llm_output]
#[derive(Clone, Debug)]
struct Note {
    #[llm(length(max = 200))]
    text: String,
}

fn refund_tool(desk: &Desk, order: &Order) -> Tool<Refund> {
    let (pool, outbox, order) = (desk.pool.clone(), desk.outbox.clone(), order.clone());
    let write = move |refund: Refund, call: Call| {
        let (pool, outbox, key) = (pool.clone(), outbox.clone(), call.idempotency_key().to_owned());
        async move {
            match book(&pool, &outbox, key, refund).await {
                Ok(()) => Ok("The refund is booked.".to_owned()),
                Err(error) => Err(ToolError::fatal(error.to_string())),
            }
        }
    };
    Tool::write(write)
        .authorize(move |caller: &Caller, refund: &Refund| {
            if caller.id() != order.customer || refund.order_id != order.id {
                Err("only the customer's verified order can be refunded".to_owned())
            } else if refund.cents > order.cents {
                Err("a refund cannot be more than the price".to_owned())
            } else {
                Ok(())
            }
        })
        .needs_approval(|_: &Refund| true)
        // One refund for each order, however many messages, runs and approvals ask for it.
        .idempotency_key(|_: &Caller, refund: &Refund| format!("refund:{}", refund.order_id))
}

/// The order's row and the intent to pay commit together or not at all.
async fn book(pool: &SqlitePool, outbox: &Outbox, key: String, refund: Refund) -> Result<(), Failure> {
    let intent = Intent::new(key, PAY_REFUND, &refund)?;
    let mut transaction = pool.begin().await?;
    let update = sqlx::query("UPDATE orders SET refunded_cents = $1 WHERE id = $2");
    update.bind(refund.cents).bind(refund.order_id).execute(&mut *transaction).await?;
    outbox.record_in_sqlite(&mut transaction, &intent).await?;
    Ok(transaction.commit().await?)
}

/// The name comes from the order table, never from a message or a model.
fn checkpoint_file(desk: &Desk, order: &Order) -> PathBuf {
    desk.folder.join(format!("refund-{}.json", order.id))
}

/// Runs until the model calls the tool, and saves the paused run.
pub async fn propose(
    desk: &Desk,
    client: &Client,
    message: Message<'_>,
    order: &Order,
) -> Result<Decision, Failure> {
    let path = checkpoint_file(desk, order);
    if order.refunded_cents > 0 {
        return Ok(for_a_person(format!("{} already has a refund", order.id)));
    }
    if path.try_exists()? {
        return Ok(for_a_person(format!("a refund on {} already waits for approval", order.id)));
    }
    let run = client
        .extract::<Note>(message.text)
        .instructions(INSTRUCTIONS)
        .context("order", format!("order_id: {}, cents: {}", order.id, order.cents))
        .temperature(0.0)
        .caller(Caller::new(message.customer))
        .tool(refund_tool(desk, order))
        .require_tool("refund");
    let Err(error) = run.await else { return Ok(for_a_person("the model proposed no refund")) };
    let Some(checkpoint) = error.checkpoint() else { return Ok(for_a_person(error)) };
    let pending = checkpoint.pending();
    let [call] = pending[..] else { return Ok(for_a_person("the model proposed several refunds")) };
    let Refund { order_id, cents } = Refund::parse(&call.arguments)?;

    let draft = path.with_extension(format!("{}.draft", std::process::id()));
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec_pretty(checkpoint)?)?;
    file.sync_all()?;
    // A link appears whole and never overwrites: a person approves the amount that they were shown.
    let linked = fs::hard_link(&draft, &path);
    fs::remove_file(draft)?;
    linked?;
    Ok(Decision::AwaitingApproval { order_id, cents })
}

/// Resumes the saved run with a person's verdict. After a crash it is safe to run again.
pub async fn review(
    desk: &Desk,
    client: &Client,
    order_id: &str,
    verdict: Verdict<'_>,
) -> Result<Decision, Failure> {
    let order = orders::get(&desk.pool, order_id).await?;
    let path = checkpoint_file(desk, &order);
    if !path.try_exists()? {
        return Err(format!("no refund waits on {}", order.id).into());
    }
    let mut checkpoint: Checkpoint =
        serde_json::from_slice(&fs::read(&path)?).map_err(|error| format!("{}: {error}", path.display()))?;
    let call_id = checkpoint.pending().first().ok_or("the checkpoint has no pending call")?.id.clone();
    match verdict {
        Verdict::Approve => checkpoint.approve(&call_id)?,
        Verdict::Reject(reason) => checkpoint.reject(&call_id, reason)?,
    }
    let resumed = client.resume::<Note>(checkpoint).caller(Caller::new(order.customer.as_str()));
    let note = resumed.tool(refund_tool(desk, &order)).await;

    // The order table says what happened. The model's note is only for the audit record.
    let Order { id: order_id, refunded_cents, .. } = orders::get(&desk.pool, order_id).await?;
    let decision = match (refunded_cents, verdict) {
        (0, Verdict::Reject(_)) => Decision::Declined { order_id },
        (0, Verdict::Approve) => {
            let cause = note.err().map_or("the tool did not run".to_owned(), |error| error.to_string());
            return Err(format!("the refund was not booked, and still waits: {cause}").into());
        }
        (cents, _) => Decision::Refunded { order_id, cents },
    };
    fs::remove_file(&path)?;
    Ok(decision)
}
