//! Sends the requests directly, without a provider's batch service. Their replies are stored as they
//! come, so that an interrupted command resumes.

use std::error::Error;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;
use structout_runtime::ErrorKind;

use super::content::Input;
use super::journal::{self, Journal};
use super::line::{report_of, status_of};
use super::run::Run;
use super::{Arguments, replay};
use crate::call_builder::CallBuilder;
use crate::files::json_hash;
use crate::job::{Job, Status};
use crate::spending::{add_costs, format_cost};

/// Opens the job in the user's cache folder, which has the replies of all runs without `--job`.
pub(super) fn open_cached_job() -> Result<Job, Box<dyn Error>> {
    let caches = std::env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let job = Job::create(&caches.ok_or("there is no home folder")?.join("structout"))?;
    job.expire_replies()?;
    Ok(job)
}

/// The stored replies and the spending of one run's inputs.
struct Resumption<'a> {
    job: &'a Job,
    /// What comes before an input's hash in the tables. In the cache folder, it keeps commands apart.
    prefix: String,
}

impl Resumption<'_> {
    /// Takes the lock of the runs with these options and inputs, and returns its file's name with it.
    fn lock_equal_runs(&self) -> Result<(File, String), Box<dyn Error>> {
        let mut digest = Sha256::new_with_prefix(&self.prefix);
        let database = self.job.database();
        for hash in database
            .prepare("SELECT DISTINCT hash FROM queue ORDER BY hash")?
            .query_map([], |row| row.get::<_, String>(0))?
        {
            digest.update(hash?);
        }
        let name = format!("{}.lock", hex(&digest.finalize()));
        Ok((self.job.lock(&name)?, name))
    }

    /// Puts the inputs that have replies first, so that their cost counts before anything new is sent.
    /// Returns true if there are any.
    fn replay_first(&self) -> rusqlite::Result<bool> {
        let sql = "UPDATE queue SET turn = turn - (SELECT max(position) FROM queue)
            WHERE turn IS NOT NULL AND EXISTS (SELECT 1 FROM replies WHERE input = ?1 || hash)";
        Ok(self.job.database().execute(sql, [&self.prefix])? > 0)
    }

    /// Returns what an unfinished run has paid for the replies that are not replayed.
    fn spent(&self) -> rusqlite::Result<f64> {
        let sql = "SELECT total(cost) FROM spending WHERE input IN (SELECT ?1 || hash FROM queue)";
        self.job
            .database()
            .query_row(sql, [&self.prefix], |row| row.get(0))
    }

    /// Deletes the rows of the run's inputs from a table.
    fn clear(&self, table: &'static str) -> rusqlite::Result<()> {
        let sql = format!("DELETE FROM {table} WHERE input IN (SELECT ?1 || hash FROM queue)");
        self.job.database().execute(&sql, [&self.prefix]).map(drop)
    }
}

/// Extracts from every input that has no answer yet, and prints the lines.
pub(super) async fn extract_all(
    mut builder: CallBuilder,
    arguments: &Arguments,
    run: &Run<'_>,
) -> Result<(), Box<dyn Error>> {
    let spending = &arguments.spending;
    let job = &run.queue.job;
    let is_kept = run.keeper.is_some();
    let is_cached = !is_kept && job.folder.is_dir();
    let prefix = if is_kept {
        String::new()
    } else {
        json_hash(&builder.full_identity())
    };
    let resumption = Resumption { job, prefix };

    let lock = is_cached
        .then(|| resumption.lock_equal_runs())
        .transpose()?;
    let journal_path =
        is_cached.then(|| journal::path(&job.folder, &builder, arguments.input_paths()));
    let journal = Arc::new(Mutex::new(
        journal_path
            .as_deref()
            .map(Journal::read)
            .unwrap_or_default(),
    ));
    if resumption.replay_first()? && is_cached {
        eprintln!(
            "going on from an unfinished run; to start anew, delete {}",
            job.folder.display()
        );
    }

    builder.client = spending.add_cache_and_rate_limits(builder.client).await?;
    builder.count_requests(&run.bar);
    builder
        .prepare_and_start_bar(&run.bar, run.queue.len()?)
        .await?;

    let key = |input: &Input| format!("{}{}", resumption.prefix, input.hash);
    let calls = run.calls(|input| {
        let (client, has_replies) = replay::client_for(&builder.client, job, key(input), &journal)?;
        // An answer from the cache would not count toward the spending cap, as the replies do.
        Ok(input
            .call(&builder, &client)
            .map(|call| if has_replies { call.uncached() } else { call }))
    });
    let batch = spending
        .add_stop_conditions(builder.batch())
        .having_spent(resumption.spent()?);
    let mut results = batch.ordered(false).run_stream(calls);

    let (mut has_failed, mut is_capped) = (false, false);
    let mut cost = Some(0.0);
    while let Some((input, result)) = results.next().await {
        cost = add_costs(cost, report_of(&result).cost());
        // A job keeps an invalid answer for a person, and otherwise it is asked for again.
        if let Err(error) = &result
            && (status_of(&result) == Status::Failed
                || (!is_kept && error.kind() == ErrorKind::Invalid))
        {
            has_failed = true;
            is_capped |= error.kind() == ErrorKind::Budget;
            replay::discard_wrong_replies(job, &key(&input), error)?;
        }
        run.add(&input, &result, &builder.output)?;
        run.print_ready()?;
    }

    let has_run_all = run.finish(
        "skipped",
        "the run had stopped before this input; the same command goes on",
    )?;
    if has_run_all && !is_capped {
        resumption.clear("spending")?;
        // The journal's replies are in the job now. There may have been none.
        let _ = journal_path.map(std::fs::remove_file);
        if !has_failed {
            resumption.clear("replies")?;
        }
    }
    if let Some((_file, name)) = lock {
        let _ = std::fs::remove_file(job.folder.join(name));
    }

    if spending.has_prices() {
        let unknown = "unknown, since a reply had no count of tokens";
        eprintln!("cost: {}", cost.map_or(unknown.to_owned(), format_cost));
    }
    Ok(())
}
