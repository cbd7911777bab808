//! The desk's rules. Nothing that the model says moves money: only `review` does.

mod audit;
mod back_office;
mod orders;
mod refund;
pub mod ticket;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use structout_runtime::Client;
use structout_runtime::bundle::Bundle;
use structout_runtime::outbox::{Counts, Intent, Outbox, OutboxError};

use audit::Audit;
use back_office::BackOffice;
use ticket::{Category, Ticket};

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

const CREATE_DRAFT: &str = "create_draft";
const PAY_REFUND: &str = "pay_refund";

#[derive(Clone, Copy)]
pub struct Message<'a> {
    /// The mail system's id, which is the same when a message comes twice.
    pub id: &'a str,
    /// Who is signed in. It never comes from the text.
    pub customer: &'a str,
    pub text: &'a str,
}

/// A person's word on a refund.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict<'a> {
    Approve,
    Reject(&'a str),
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Decision {
    Drafted { key: String },
    AwaitingApproval { order_id: String, cents: u32 },
    Refunded { order_id: String, cents: u32 },
    Declined { order_id: String },
    ForAPerson { reason: String },
}

fn for_a_person(reason: impl ToString) -> Decision {
    Decision::ForAPerson { reason: reason.to_string() }
}

pub struct Desk {
    folder: PathBuf,
    client: Client,
    prompt: Bundle,
    pool: SqlitePool,
    outbox: Outbox,
}

impl Desk {
    pub async fn open(folder: &Path, client: Client, prompt: Bundle) -> Result<Self, Failure> {
        std::fs::create_dir_all(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
        let options = SqliteConnectOptions::new().filename(folder.join("desk.db")).create_if_missing(true);
        let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal)).await?;
        orders::set_up(&pool).await?;
        back_office::set_up(&pool).await?;
        let outbox = Outbox::open(pool.clone().into()).await?;
        Ok(Self { folder: folder.to_owned(), client, prompt, pool, outbox })
    }

    /// Takes a message as far as it can go without a person.
    pub async fn handle(&self, message: Message<'_>) -> Result<Decision, Failure> {
        let (audit, client) = Audit::begin(&self.folder, &self.client)?;
        let decision = self.triage(&client, message).await;
        audit.end(json!({ "message": message.id, "customer": message.customer }), decision)
    }

    /// Approves or rejects the refund that waits on an order, from any process.
    pub async fn review(&self, order_id: &str, verdict: Verdict<'_>) -> Result<Decision, Failure> {
        let (audit, client) = Audit::begin(&self.folder, &self.client)?;
        let decision = refund::review(self, &client, order_id, verdict).await;
        audit.end(json!({ "order": order_id, "verdict": verdict }), decision)
    }

    /// Delivers what is due. A service would keep `Dispatcher::run` going instead.
    pub async fn deliver(&self) -> Result<Counts, Failure> {
        for action in [CREATE_DRAFT, PAY_REFUND] {
            self.outbox.dispatcher(action, BackOffice(self.pool.clone())).drain().await?;
        }
        Ok(self.outbox.counts().await?)
    }

    /// This run has no tools, so the worst that a message can do is to get a wrong ticket.
    async fn triage(&self, client: &Client, message: Message<'_>) -> Result<Decision, Failure> {
        let own = orders::of_customer(&self.pool, message.customer).await?;
        let known = own.clone();
        let extract = client.extract::<Ticket>(message.text).bundle(&self.prompt);
        let ticket = match extract.check(move |ticket: &Ticket| ticket.verify_order(&known)).await {
            Ok(ticket) => ticket,
            Err(error) => return Ok(for_a_person(error)),
        };
        match (&ticket.category, ticket.order(&own)) {
            (Category::Refund, Some(order)) => refund::propose(self, client, message, order).await,
            _ => self.draft(message, &ticket).await,
        }
    }

    async fn draft(&self, message: Message<'_>, ticket: &Ticket) -> Result<Decision, Failure> {
        let key = format!("draft:{}:{}", message.customer, message.id);
        let arguments = json!({ "customer": message.customer, "message": message.text, "ticket": ticket });
        let intent = Intent::new(key, CREATE_DRAFT, arguments)?;
        match self.outbox.record(&intent).await {
            Ok(recorded) => Ok(Decision::Drafted { key: recorded.entry.key }),
            Err(OutboxError::Conflict { .. }) => Ok(for_a_person("this message already has another draft")),
            Err(error) => Err(error.into()),
        }
    }
}
