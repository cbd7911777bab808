//! `structout outbox`: inspects the outbox and retries its dead letters.

use structout_runtime::outbox::{Entry, Outbox, OutboxError, State};

use crate::output::{Exit, exit_code, refuse, show};
use crate::store::Location;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count the backlog, the dead letters and the conflicts; exits with 1 if there is a dead letter
    Status {
        #[command(flatten)]
        store: Location,
    },
    /// List the entries in one state, oldest first
    List {
        #[arg(long, value_enum, default_value = "dead")]
        state: StateName,
        /// Start after the entry with this id
        #[arg(long, value_name = "ID")]
        after: Option<i64>,
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
        #[command(flatten)]
        store: Location,
    },
    /// Show one entry, with its arguments and result
    Show {
        /// The idempotency key
        key: String,
        #[command(flatten)]
        store: Location,
    },
    /// Give a dead letter a fresh set of attempts; the application's dispatcher makes them
    Retry {
        /// The idempotency key
        key: String,
        #[command(flatten)]
        store: Location,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum StateName {
    Pending,
    Sending,
    Accepted,
    Delivered,
    Dead,
}

impl From<StateName> for State {
    fn from(name: StateName) -> Self {
        match name {
            StateName::Pending => Self::Pending,
            StateName::Sending => Self::Sending,
            StateName::Accepted => Self::Accepted,
            StateName::Delivered => Self::Delivered,
            StateName::Dead => Self::Dead,
        }
    }
}

pub async fn run(command: Command, json: bool) -> Exit {
    let (Command::Status { store }
    | Command::List { store, .. }
    | Command::Show { store, .. }
    | Command::Retry { store, .. }) = &command;
    let outbox = Outbox::open(store.open().await?).await?;
    match command {
        Command::Status { .. } => {
            let counts = outbox.counts().await?;
            let oldest = counts.oldest.map(|age| format!(", the oldest {} s old", age.as_secs()));
            let lines = [
                format!("backlog    {}{}", counts.backlog, oldest.unwrap_or_default()),
                format!("delivered  {}", counts.delivered),
                format!("dead       {}", counts.dead),
                format!("conflicts  {}", counts.conflicts),
            ];
            show(json, &counts, lines)?;
            Ok(exit_code(counts.dead == 0))
        }
        Command::List { state, after, limit, .. } => {
            let entries = outbox.list(state.into(), after, limit.into()).await?;
            show(json, &entries, entries.iter().map(line))
        }
        Command::Show { key, .. } => {
            let entry = outbox.get(&key).await?.ok_or(OutboxError::NotFound { key })?;
            let mut lines = vec![line(&entry), format!("arguments: {}", entry.arguments_json())];
            if let Some(result) = entry.result_json() {
                lines.push(format!("result: {result}"));
            }
            show(json, &entry, lines)
        }
        Command::Retry { key, .. } => match outbox.retry(&key).await {
            Ok(entry) => show(json, &entry, [line(&entry)]),
            Err(error @ OutboxError::NotDead { .. }) => refuse(json, &error),
            Err(error) => Err(error.into()),
        },
    }
}

/// Texts are quoted, so that one from another system cannot drive the terminal.
fn line(entry: &Entry) -> String {
    let Entry { id, key, action, state, attempts, .. } = entry;
    let doubt = if entry.in_doubt { "  in doubt" } else { "" };
    let error = entry.last_error.as_ref().map(|error| format!("  {error:?}")).unwrap_or_default();
    format!("{id}  {key:?}  {action:?}  {state}  attempts: {attempts}{doubt}{error}")
}
