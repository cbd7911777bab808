//! A refund is proposed by the model, authorized by the desk and approved by a person.

use std::path::Path;
use std::time::Duration;

use structout_runtime::approvals::{Approval, ApprovalError, State};
use structout_runtime::eval::{Cases, Eval, Run};
use structout_runtime::outbox::Intent;
use structout_runtime::{Caller, Decision, Error, Extract, LlmOutput, Tool, ToolError, llm_output};

use super::shop::{self, Customer, Order};
use super::{Desk, Fallible, PAY_REFUND, Step};

/// The states in which a refund may yet be paid. A run passes through them in this order, so a
/// search in this order misses none.
const OPEN_STATES: [State; 3] = [State::Waiting, State::Decided, State::Resuming];

/// The number of approvals that are read at a time.
const PAGE_SIZE: usize = 100;

/// How long a refund waits for a person's approval.
const APPROVAL_EXPIRY: Duration = Duration::from_secs(7 * 24 * 3600);

/// Pays money back.
#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
struct Refund {
    order_id: String,
    #[llm(range(min = 1))]
    cents: u32,
}

impl Desk {
    /// Has the model propose a refund on `order`. A small refund is booked at once, and a larger
    /// one is stored for approval.
    pub(super) async fn propose_refund(
        &self,
        customer: &Customer,
        order: &Order,
        text: &str,
    ) -> Fallible<Step> {
        if order.refunded_cents > 0 || self.find_approval(&order.id, &OPEN_STATES).await?.is_some()
        {
            return Ok(Step::ForAPerson(format!(
                "a refund on {} is made or waits already",
                order.id
            )));
        }

        let caller = customer
            .caller
            .clone()
            .attribute("order_id", order.id.as_str());
        let facts = format!("order_id: {}, cents: {}", order.id, order.cents);
        let result = self
            .refund_call(self.chat_turn(customer, text), &caller)
            .context("order", facts)
            .run()
            .await;
        shop::save_run_history(&self.pool, caller.id(), &result).await?;

        let Some(checkpoint) = result.as_ref().err().and_then(Error::checkpoint) else {
            return self.refund_step(&caller, result.err()).await;
        };
        let Refund { order_id, cents } = Refund::parse(&checkpoint.pending()[0].arguments)?;
        self.approvals.add(checkpoint).await?;
        Ok(Step::AwaitingApproval { order_id, cents })
    }

    /// Records a person's decision on the refund that waits on `order_id`. If several people decide
    /// at once, even in different processes, only one succeeds.
    pub async fn decide(&self, order_id: &str, decision: Decision) -> Fallible {
        let approval = self
            // An expired refund is included, because it can still be rejected.
            .find_approval(order_id, &[State::Waiting, State::Expired])
            .await?;
        let approval = approval.ok_or(format!("no refund waits on {order_id:?}"))?;

        self.approvals
            .decide(
                &approval.id,
                &approval.checkpoint.undecided()[0].id,
                decision,
            )
            .await?;
        Ok(())
    }

    /// Carries the decisions out, and adds what came of each to its customer's chat.
    pub async fn resume_decided(&self) -> Fallible<Vec<Step>> {
        let mut steps = Vec::new();
        let decided = self.approvals.list(State::Decided, None, PAGE_SIZE).await?;
        for Approval { id, checkpoint, .. } in decided {
            let _guard = self.locks.lock(checkpoint.caller().id()).await?;
            let resume = |checkpoint| {
                self.client
                    .resume::<String>(checkpoint)
                    .tool(self.refund_tool())
                    .run()
            };
            let step = match self.approvals.resume(&id, resume).await {
                // Another process has resumed this run in the meantime.
                Err(ApprovalError::WrongState(_)) => continue,
                result => self.refund_step(checkpoint.caller(), result?.err()).await?,
            };

            let Customer {
                caller, history, ..
            } = shop::customer(&self.pool, checkpoint.caller().id()).await?;
            shop::save_history(
                &self.pool,
                caller.id(),
                &history.assistant(format!("{step:?}")),
            )
            .await?;
            steps.push(step);
        }
        Ok(steps)
    }

    /// Scores the model's calls of the refund tool, and saves the run to `path`. An evaluation does
    /// not run writes, so no refund is booked.
    pub async fn score(&self, path: &Path) -> Fallible<Run> {
        let caller = Caller::new("c-1").attribute("order_id", "A-102");
        let eval = Eval::new(
            "refunds",
            Cases::from_jsonl(include_str!("../refunds.jsonl"))?,
        )
        .save(path);
        Ok(eval
            .run(|case| self.refund_call(self.client.extract(&case.input).chat(), &caller))
            .await?)
    }

    /// Gives `call` the instructions and the tool with which the model proposes a refund.
    fn refund_call(&self, call: Extract<String>, caller: &Caller) -> Extract<String> {
        call.instructions(
            "Call refund for the order, with its price in cents unless the customer asks for less.",
        )
        .temperature(0.0)
        .caller(caller.clone())
        .tool(self.refund_tool())
        .require_tool("refund")
        .max_tool_turns(1)
        .approval_expiry(APPROVAL_EXPIRY)
    }

    /// Returns the refund tool with its policies: authorization, approval and idempotency.
    fn refund_tool(&self) -> Tool<Refund> {
        let desk = self.clone();
        let pool = self.pool.clone();
        Tool::write(move |refund, call| {
            desk.clone().book(call.idempotency_key().to_owned(), refund)
        })
        .authorize_async(move |caller, refund| authorize(pool.clone(), caller, refund))
        .needs_approval_async(async |caller: Caller, refund: Refund| {
            // `None` is below every amount, so a caller with no limit always needs approval.
            Ok(caller.get("instant_cents").as_u64() < Some(refund.cents.into()))
        })
        // An order gets one refund, however many messages, runs and approvals ask for it.
        .idempotency_key(|_, refund| format!("refund:{}", refund.order_id))
    }

    /// Books a refund. The order's row and the intent to pay commit together or not at all.
    async fn book(self, key: String, refund: Refund) -> Result<&'static str, ToolError> {
        let mut transaction = self.pool.begin().await?;

        let update = sqlx::query("UPDATE orders SET refunded_cents = $1 WHERE id = $2");
        update
            .bind(refund.cents)
            .bind(&refund.order_id)
            .execute(&mut *transaction)
            .await?;
        self.outbox
            .record_in_sqlite(&mut transaction, &Intent::new(key, PAY_REFUND, &refund)?)
            .await?;

        transaction.commit().await?;
        Ok("The refund is booked.")
    }

    /// Returns the first approval for `order_id` that is in one of `states`.
    async fn find_approval(&self, order_id: &str, states: &[State]) -> Fallible<Option<Approval>> {
        for &state in states {
            let mut page = self.approvals.list(state, None, PAGE_SIZE).await?;
            while let Some(last) = page.last().map(|approval| approval.number) {
                let is_for_order =
                    |approval: &Approval| approval.checkpoint.caller().get("order_id") == order_id;
                if let Some(approval) = page.into_iter().find(is_for_order) {
                    return Ok(Some(approval));
                }
                page = self.approvals.list(state, Some(last), PAGE_SIZE).await?;
            }
        }
        Ok(None)
    }

    /// Returns what came of a refund's run. This is read from the order table, since the model
    /// could claim a refund that was not made.
    async fn refund_step(&self, caller: &Caller, error: Option<Error>) -> Fallible<Step> {
        let order = verified_order(&self.pool, caller).await?;
        if order.refunded_cents > 0 {
            return Ok(Step::Refunded {
                order_id: order.id,
                cents: order.refunded_cents,
            });
        }

        let Some(error) = error else {
            return Ok(Step::Declined { order_id: order.id });
        };
        let reason = match error.denial() {
            Some(denied_call) => denied_call.result.clone(),
            None => error.to_string(),
        };
        Ok(Step::ForAPerson(reason))
    }
}

/// Returns the order that the desk verified and put in the caller's `order_id` attribute.
async fn verified_order(pool: &sqlx::SqlitePool, caller: &Caller) -> sqlx::Result<Order> {
    let mut orders = shop::orders(pool, caller.id()).await?.into_iter();
    orders
        .find(|order| *caller.get("order_id") == order.id)
        .ok_or(sqlx::Error::RowNotFound)
}

/// Allows a refund only on the verified order, and up to its price. This runs again after an
/// approval, so a person's edit is held to it too.
async fn authorize(
    pool: sqlx::SqlitePool,
    caller: Caller,
    refund: Refund,
) -> Result<(), ToolError> {
    let order = verified_order(&pool, &caller).await?;
    if refund.order_id != order.id || refund.cents > order.cents {
        return Err(ToolError::denied(
            "only the verified order can be refunded, up to its price",
        ));
    }
    Ok(())
}
