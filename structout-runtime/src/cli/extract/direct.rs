//! Sends the requests directly, without a provider's batch service: several at a time, with a
//! journal of their replies, from which an interrupted command resumes.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use indicatif::ProgressBar;
use structout_runtime::ErrorKind;

use super::inputs::Input;
use super::journal::{Journal, JournaledModel};
use super::printer::Printer;
use super::spending::{self, SpendingArguments};
use crate::call_builder::CallBuilder;

/// Returns true if the error may have a cause other than the input, such as the provider, the key
/// or a spending cap. The journal is then kept for another try.
fn is_outage(error: &structout_runtime::Error) -> bool {
    use ErrorKind::{
        Auth, BadRequest, Budget, Busy, Internal, Quota, RateLimited, Storage, Timeout, Unavailable,
    };

    let is_local = matches!(error.kind(), Busy | Internal | Storage);
    let is_remote = matches!(
        error.kind(),
        Auth | BadRequest | Quota | RateLimited | Timeout | Unavailable
    );
    is_local || is_remote || error.kind() == Budget
}

/// Opens the command's journal, and wraps the client's model in it. If that fails, it prints a
/// warning and returns `None`, and the run cannot be resumed.
pub(super) fn open_journal<'a>(
    builder: &mut CallBuilder,
    files: impl Iterator<Item = &'a PathBuf>,
    bar: &ProgressBar,
) -> Option<Arc<Journal>> {
    let folder = std::env::current_dir().unwrap_or_default();
    let files: Vec<_> = files
        .map(|file| folder.join(file).to_string_lossy().into_owned())
        .collect();
    match Journal::open(&(builder.journal_identity(), files)) {
        Ok(journal) => {
            if journal.has_earlier_replies() {
                let path = journal.path.display();
                bar.suspend(|| {
                    eprintln!("going on from an unfinished run; to start anew, delete {path}")
                });
            }
            let journal = Arc::new(journal);
            builder.wrap_model(|model| JournaledModel {
                model,
                journal: journal.clone(),
            });
            Some(journal)
        }
        Err(error) => {
            bar.suspend(|| eprintln!("warning: this run cannot be resumed: {error}"));
            None
        }
    }
}

/// Extracts from every readable input, prints the lines, and closes the journal.
pub(super) async fn extract_all(
    mut builder: CallBuilder,
    spending: &SpendingArguments,
    journal: Option<Arc<Journal>>,
    inputs: &[Input],
    printer: &mut Printer<'_>,
) -> Result<(), Box<dyn Error>> {
    builder.client = spending.add_cache_and_rate_limits(builder.client).await?;
    builder.count_requests(&printer.bar);

    let calls = inputs.iter().enumerate().filter_map(|(position, input)| {
        Some((position, input.content.as_ref().ok()?.call(&builder)))
    });
    let mut results = spending
        .add_stop_conditions(builder.batch())
        .ordered(false)
        .run_keyed(calls);

    let mut had_outage = false;
    let mut cost = Some(0.0);
    while let Some((position, result)) = results.next().await {
        had_outage |= result.as_ref().is_err_and(is_outage);
        let report = result
            .as_ref()
            .map_or_else(|error| error.report(), |outcome| &outcome.report);
        cost = spending::add_costs(cost, report.cost());
        printer.add(position, &result)?;
    }
    printer.finish(
        "skipped",
        "the run had stopped before this input; the same command goes on",
    )?;

    if spending.has_prices() {
        let cost = match cost {
            Some(cost) => spending::format_cost(cost),
            None => "unknown, since a reply had no count of tokens".to_owned(),
        };
        eprintln!("cost: {cost}");
    }
    if let Some(journal) = journal {
        journal.close(had_outage)?;
    }
    Ok(())
}
