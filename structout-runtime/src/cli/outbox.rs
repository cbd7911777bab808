//! `structout outbox`: inspects the outbox, and retries, completes or cancels its entries.
//!
//! An entry is a recorded side effect. It is a dead letter once delivery has been given up, and in
//! doubt if an attempt may have taken effect without giving a result.

use serde_json::Value;
use structout_runtime::outbox::{Entry, Outbox, OutboxError, State};

use crate::output::{Exit, exit_code, refuse, show};
use crate::store::Location;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Count the backlog, the dead letters and the conflicts; exits with 1 if there is a dead
    /// letter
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
        #[command(flatten)]
        target: Target,
    },
    /// Give an entry the result that a person has found or brought about; it is then not sent
    Complete {
        #[command(flatten)]
        target: Target,
        /// The result, which repeats of the intent then get
        #[arg(long, value_name = "JSON", value_parser = parse_json)]
        result: Value,
    },
    /// Call off an entry that is pending or dead; `retry` takes that back
    Cancel {
        #[command(flatten)]
        target: Target,
        /// Why, which the entry keeps
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

// The arguments of the commands that change one entry.
#[derive(clap::Args)]
pub struct Target {
    /// The idempotency key
    key: String,
    /// Show the entry and whether this would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    store: Location,
}

/// The outbox's `State`, as a value that clap can parse.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum StateName {
    Pending,
    Sending,
    Accepted,
    Delivered,
    Dead,
    Cancelled,
}

impl From<StateName> for State {
    fn from(name: StateName) -> Self {
        match name {
            StateName::Pending => Self::Pending,
            StateName::Sending => Self::Sending,
            StateName::Accepted => Self::Accepted,
            StateName::Delivered => Self::Delivered,
            StateName::Dead => Self::Dead,
            StateName::Cancelled => Self::Cancelled,
        }
    }
}

fn parse_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}

impl Command {
    fn store(&self) -> &Location {
        match self {
            Self::Status { store } | Self::List { store, .. } | Self::Show { store, .. } => store,
            Self::Retry { target }
            | Self::Complete { target, .. }
            | Self::Cancel { target, .. } => &target.store,
        }
    }
}

/// Opens the outbox, and runs one command on it.
pub async fn run(command: Command, json: bool) -> Exit {
    let store = command.store();
    let outbox = Outbox::open_existing(store.open().await?)
        .await?
        .ok_or("there is no outbox in this database")?;

    match command {
        Command::Status { .. } => status(&outbox, json).await,
        Command::List {
            state,
            after,
            limit,
            ..
        } => {
            let entries = outbox.list(state.into(), after, limit.into()).await?;
            show(json, &entries, entries.iter().map(entry_line))
        }
        Command::Show { key, .. } => show_entry(&outbox, &key, json).await,
        Command::Retry { target } => {
            let from = [State::Dead, State::Cancelled];
            change(&outbox, &target, &from, outbox.retry(&target.key), json).await
        }
        Command::Complete { target, result } => {
            let from = [
                State::Pending,
                State::Sending,
                State::Accepted,
                State::Dead,
                State::Cancelled,
            ];
            let complete = async { Ok(outbox.complete(&target.key, result).await?.entry) };
            change(&outbox, &target, &from, complete, json).await
        }
        Command::Cancel { target, reason } => {
            let from = [State::Pending, State::Dead, State::Cancelled];
            let cancel = outbox.cancel(&target.key, &reason);
            change(&outbox, &target, &from, cancel, json).await
        }
    }
}

/// Shows the counts, and exits with 1 if there is a dead letter.
async fn status(outbox: &Outbox, json: bool) -> Exit {
    let counts = outbox.counts().await?;
    let oldest = counts
        .oldest
        .map(|age| format!(", the oldest {} s old", age.as_secs()));
    let lines = [
        format!(
            "backlog    {}{}",
            counts.backlog,
            oldest.unwrap_or_default()
        ),
        format!("delivered  {}", counts.delivered),
        format!("dead       {}", counts.dead),
        format!("cancelled  {}", counts.cancelled),
        format!("conflicts  {}", counts.conflicts),
    ];
    show(json, &counts, lines)?;
    Ok(exit_code(counts.dead == 0))
}

async fn existing_entry(outbox: &Outbox, key: &str) -> Result<Entry, OutboxError> {
    let not_found = || OutboxError::NotFound {
        key: key.to_owned(),
    };
    outbox.get(key).await?.ok_or_else(not_found)
}

async fn show_entry(outbox: &Outbox, key: &str, json: bool) -> Exit {
    let entry = existing_entry(outbox, key).await?;
    let mut lines = vec![
        entry_line(&entry),
        format!("arguments: {}", entry.arguments_json()),
    ];
    if let Some(result) = entry.result_json() {
        lines.push(format!("result: {result}"));
    }
    show(json, &entry, lines)
}

/// Awaits `work`, which changes an entry that is in one of the states `from`, and shows the entry.
/// A dry run only says whether the entry is in such a state.
async fn change(
    outbox: &Outbox,
    Target { key, dry_run, .. }: &Target,
    from: &[State],
    work: impl Future<Output = Result<Entry, OutboxError>>,
    json: bool,
) -> Exit {
    if *dry_run {
        let entry = existing_entry(outbox, key).await?;
        let would_change = from.contains(&entry.state);
        eprintln!(
            "dry run: the entry is {}, so this would {}change it",
            entry.state,
            if would_change { "" } else { "not " }
        );
        show(json, &entry, [entry_line(&entry)])?;
        return Ok(exit_code(would_change));
    }

    match work.await {
        Ok(entry) => {
            if entry.state == State::Cancelled && entry.in_doubt {
                eprintln!(
                    "warning: an earlier attempt may have taken effect; \
                     look the key up at the destination"
                );
            }
            show(json, &entry, [entry_line(&entry)])
        }
        Err(
            error @ (OutboxError::NotDead { .. }
            | OutboxError::UnderWay { .. }
            | OutboxError::ResultConflict { .. }),
        ) => refuse(json, &error),
        Err(error) => Err(error.into()),
    }
}

/// Formats an entry as one line. Texts are quoted, so that one from another system cannot control
/// the terminal.
fn entry_line(entry: &Entry) -> String {
    let Entry {
        id,
        key,
        action,
        state,
        attempts,
        ..
    } = entry;
    let doubt = if entry.in_doubt { "  in doubt" } else { "" };
    let error = entry
        .last_error
        .as_ref()
        .map(|error| format!("  {error:?}"))
        .unwrap_or_default();
    format!("{id}  {key:?}  {action:?}  {state}  attempts: {attempts}{doubt}{error}")
}
