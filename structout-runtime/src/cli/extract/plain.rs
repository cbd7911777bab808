//! Plain requests, several at a time, with a journal of their replies.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use indicatif::ProgressBar;
use structout_runtime::ErrorKind;

use super::inputs::Input;
use super::journal::{Journal, Journaled};
use super::printer::Printer;
use super::spending::{self, Spending};
use crate::asking::Asking;

/// Such an error may say nothing about the input, so the journal is kept for another try.
fn is_outage(error: &structout_runtime::Error) -> bool {
    use ErrorKind::{Auth, BadRequest, Budget, Quota, RateLimited, Timeout, Unavailable};
    matches!(
        error.kind(),
        Auth | BadRequest | Budget | Quota | RateLimited | Timeout | Unavailable
    )
}

/// Puts it round the client's model.
pub fn open_journal<'a>(
    asking: &mut Asking,
    files: impl Iterator<Item = &'a PathBuf>,
    bar: &ProgressBar,
) -> Option<Arc<Journal>> {
    let folder = std::env::current_dir().unwrap_or_default();
    let files: Vec<_> = files
        .map(|file| folder.join(file).to_string_lossy().into_owned())
        .collect();
    match Journal::open(&(asking.setup(), files)) {
        Ok((journal, earlier)) => {
            if earlier > 0 {
                let path = journal.path.display();
                bar.suspend(|| {
                    eprintln!("going on from an unfinished run; to start anew, delete {path}")
                });
            }
            let journal = Arc::new(journal);
            asking.wrap(|model| Journaled(model, journal.clone()));
            Some(journal)
        }
        Err(error) => {
            bar.suspend(|| eprintln!("warning: this run cannot be resumed: {error}"));
            None
        }
    }
}

pub async fn extract_all(
    mut asking: Asking,
    spending: &Spending,
    journal: Option<Arc<Journal>>,
    inputs: &[Input],
    printer: &mut Printer<'_>,
) -> Result<(), Box<dyn Error>> {
    asking.client = spending.limit(asking.client).await?;
    asking.count_requests(&printer.bar);
    let texts = inputs
        .iter()
        .enumerate()
        .filter_map(|(position, input)| Some((position, input.shown()?)));
    let calls = texts.map(|(position, text)| (position, asking.call(text)));
    let mut results = spending
        .stop(asking.batch())
        .ordered(false)
        .run_keyed(calls);
    let mut had_outage = false;
    let mut cost = Some(0.0);
    while let Some((position, result)) = results.next().await {
        had_outage |= result.as_ref().is_err_and(is_outage);
        let report = result
            .as_ref()
            .map_or_else(|error| error.report(), |outcome| &outcome.report);
        cost = spending::add(cost, report.cost());
        printer.add(position, &result)?;
    }
    printer.finish(
        "skipped",
        "the run had stopped before this input; the same command goes on",
    )?;
    if spending.has_prices() {
        eprintln!(
            "cost: {}",
            cost.map_or(
                "unknown, since a reply had no count of tokens".to_owned(),
                spending::amount
            )
        );
    }
    Ok(journal.map_or(Ok(()), |journal| journal.close(had_outage))?)
}
