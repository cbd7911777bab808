//! The desk's rules. The model can refund up to a customer's own limit, and anything more waits for
//! a person.

mod back_office;
mod locks;
mod refund;
mod shop;
pub mod ticket;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use back_office::BackOffice;
use locks::CustomerLocks;
use serde_json::json;
use shop::Customer;
use sqlx::SqlitePool;
use structout_runtime::approvals::Approvals;
use structout_runtime::bundle::{Bundle, Node, Registry, Router};
use structout_runtime::outbox::{Counts, Intent, Outbox, OutboxError};
use structout_runtime::store::Store;
use structout_runtime::{AuditRecord, Client, Extract, LlmOutput};
use ticket::{Category, Ticket, Triage};

/// A result whose error is only ever printed.
pub type Fallible<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The outbox action that files a ticket with the helpdesk.
const CREATE_DRAFT: &str = "create_draft";
/// The outbox action that has the payment service pay a refund.
const PAY_REFUND: &str = "pay_refund";

/// The number of a chat's earlier turns that the model is shown.
const REMEMBERED_TURNS: usize = 5;
/// The size to which a call's input is cut.
const MAX_INPUT_BYTES: usize = 12_000;

/// A message from a customer.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// The mail system's id, which is the same when a message comes twice.
    pub id: &'a str,
    /// The id of the customer who is signed in. It never comes from the text.
    pub customer: &'a str,
    pub text: &'a str,
}

/// What the desk did with a message, or with a person's decision on a refund.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// The desk asked the customer this question.
    Asked(String),
    /// A ticket is in the outbox under this idempotency key.
    Drafted { key: String },
    /// A refund waits for a person's decision.
    AwaitingApproval { order_id: String, cents: u32 },
    /// A refund is booked, and its payment is in the outbox.
    Refunded { order_id: String, cents: u32 },
    /// The refund's run ended without a refund, as when a person rejects it.
    Declined { order_id: String },
    /// A person has to take over, for this reason.
    ForAPerson(String),
}

/// The service that handles customers' messages.
#[derive(Clone)]
pub struct Desk {
    client: Client,
    /// Picks the version of the triage prompt for each customer.
    router: Router,
    /// The database that the shop's tables, the outbox and the approvals share.
    pool: SqlitePool,
    outbox: Outbox,
    approvals: Approvals,
    locks: Arc<CustomerLocks>,
}

/// Returns options for adding to a file that only its owner can read.
fn private_append_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true);
    options
}

/// Opens the router for the triage prompt. In a new folder it first publishes `prompt`.
async fn open_router(folder: &Path, prompt: &Bundle) -> Fallible<Router> {
    let prompts = folder.join("prompts.db");
    let node = Node::new("production", "triage")?;
    // The router's last-known-good snapshots let it serve while the registry is down.
    let snapshots = folder.join("spares");

    if !prompts.exists() && !snapshots.exists() {
        let registry = Registry::open(Store::open(&prompts).await?).await?;
        registry.publish(prompt).await?;
        registry
            .promote(&node, prompt.id(), prompt.version())
            .await?;
    }

    Ok(Router::at(prompts, &node)
        .keep_spare_in(snapshots)
        // A router with no redactor skips shadow runs, so it gets one that changes nothing.
        .redact(str::to_owned))
}

impl Desk {
    /// Opens the desk whose files are in `folder`. `prompt` is the first release of the triage
    /// prompt. Publish later ones to `prompts.db` with the `structout` command.
    pub async fn open(folder: &Path, client: Client, prompt: &Bundle) -> Fallible<Self> {
        std::fs::create_dir_all(folder)
            .map_err(|error| format!("{}: {error}", folder.display()))?;
        let router = open_router(folder, prompt).await?;

        let log = private_append_options().open(folder.join("audit.jsonl"))?;
        let client = client.on_audit(move |record: &AuditRecord| {
            if let Err(error) = (&log).write_all(format!("{}\n", json!(record)).as_bytes()) {
                eprintln!("the audit record of {} is lost: {error}", record.run_id);
            }
        });

        // The store creates the file before sqlx does, because only the store makes it private to
        // its owner.
        Store::open(folder.join("desk.db")).await?;
        let pool = shop::open(&folder.join("desk.db")).await?;
        let outbox = Outbox::open(pool.clone().into()).await?;
        let approvals = Approvals::open(pool.clone().into()).await?;
        let locks = Arc::new(CustomerLocks::in_folder(folder.join("locks"))?);

        Ok(Self {
            client,
            router,
            pool,
            outbox,
            approvals,
            locks,
        })
    }

    /// Takes a message as far as it can go without a person. The first run has no tools, so the
    /// worst that it can give is a wrong ticket.
    pub async fn handle(&self, message: Message<'_>) -> Fallible<Step> {
        let _guard = self.locks.lock(message.customer).await?;
        let customer = shop::customer(&self.pool, message.customer).await?;

        let orders = customer.orders.clone();
        let call = self
            .chat_turn(&customer, message.text)
            .check(move |triage: &Triage| triage.verify(&orders));
        let result = self.router.run(message.customer, call).await;
        shop::save_run_history(&self.pool, message.customer, &result).await?;

        match result.map(|outcome| outcome.value) {
            Ok(Triage::Ask(question)) => Ok(Step::Asked(question.0)),
            Ok(Triage::Ticket(ticket)) => {
                match (&ticket.category, ticket.order(&customer.orders)) {
                    (Category::Refund, Some(order)) => {
                        self.propose_refund(&customer, order, message.text).await
                    }
                    _ => self.draft(message, &ticket).await,
                }
            }
            Err(error) => Ok(Step::ForAPerson(error.to_string())),
        }
    }

    /// Delivers the outbox's entries that are due. A service would keep `Dispatcher::run` going
    /// instead.
    pub async fn deliver(&self) -> Fallible<Counts> {
        for action in [CREATE_DRAFT, PAY_REFUND] {
            self.outbox
                .dispatcher(action, BackOffice(self.pool.clone()))
                .drain()
                .await?;
        }

        // The router's counts are not worth failing over while the registry is down.
        self.router.flush().await.ok();
        Ok(self.outbox.counts().await?)
    }

    /// Returns a call that continues the customer's chat with `text`.
    fn chat_turn<T: LlmOutput + Send>(&self, customer: &Customer, text: &str) -> Extract<T> {
        let call = self
            .client
            .extract(text)
            .chat()
            .caller(customer.caller.clone());
        call.history(customer.history.clone())
            .window(REMEMBERED_TURNS)
            .max_input_bytes(MAX_INPUT_BYTES)
            .cut_to_fit()
    }

    /// Records the ticket in the outbox, once for each message id.
    async fn draft(&self, message: Message<'_>, ticket: &Ticket) -> Fallible<Step> {
        let key = format!("draft:{}:{}", message.customer, message.id);
        let arguments =
            json!({ "customer": message.customer, "message": message.text, "ticket": ticket });

        match self
            .outbox
            .record(&Intent::new(key, CREATE_DRAFT, arguments)?)
            .await
        {
            Ok(recorded) => Ok(Step::Drafted {
                key: recorded.entry.key,
            }),
            // A conflict means that this message id already has a different draft.
            Err(error @ OutboxError::Conflict { .. }) => Ok(Step::ForAPerson(error.to_string())),
            Err(error) => Err(error.into()),
        }
    }
}
