//! The strategy that looks for a call's answer in the cache, and stores a new one there.
//!
//! A cache that fails costs a request, and never the run.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use structout_core::decode::Decoder;
use structout_core::evidence::StoredPlace;
use tokio::time::{Instant, timeout};

use super::ranker::REPLACED_NOTE;
use crate::cache::{Cache, Flight};
use crate::format::Version;
use crate::model::{AssistantTurn, ErrorKind, Failure, Message, ToolCall};
use crate::run::{Answer, CachedRun, Driver, Machine};
use crate::tool::ToolStatus;
use crate::{Confidence, Quotes};

/// The longest wait for the cache's database.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
/// A database that takes this long to fail is left alone for the `PAUSE`, so that it slows few calls.
const SLOW_FAILURE: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_secs(60);

/// A cache, and a call's key in it.
pub(crate) struct Caching {
    pub(crate) cache: Cache,
    pub(crate) key: String,
}

/// One call's use of the cache, from looking for its answer to storing a new one.
pub(super) struct Lookup<'a> {
    cache: &'a Cache,
    key: &'a str,
    /// The call's role among the equal calls that are under way. A stream has none, since it goes
    /// at its reader's speed, which no other call should have to wait for.
    flight: Option<Flight<'a>>,
    /// How many of the report's notes were made before the model was asked. They are not stored.
    earlier_notes: usize,
}

/// An accepted answer as the cache holds it. The fields' names are the stored format.
#[derive(Serialize, Deserialize)]
struct CachedAnswer {
    version: Version<1>,
    model: String,
    /// The answer as the model wrote it.
    answer: String,
    /// The turns that the run added to the history. `quoted` fields may cite their tool results.
    turns: Vec<Message>,
    /// The places where chunks found their values, which a search of the whole input cannot tell.
    places: Vec<StoredPlace>,
    confidence: Option<Confidence>,
    notes: Vec<String>,
}

impl Caching {
    pub(super) fn start(&self, driver: &Driver) -> Lookup<'_> {
        let Self { cache, key } = self;
        let flight = (!driver.is_streamed()).then(|| cache.join(key));
        Lookup {
            cache,
            key,
            flight,
            earlier_notes: 0,
        }
    }
}

impl Lookup<'_> {
    /// Returns the answer of an equal call, if there is one and it passes this call's checks.
    ///
    /// # Errors
    /// It fails if a check cannot run, which would end the run after a request too.
    pub(super) async fn find(&mut self, driver: &mut Driver) -> Result<Option<Answer>, Failure> {
        if let Some(entry) = self.read(driver).await
            && let Some(answer) = revalidate(driver, &entry).await?
        {
            if let Some(flight) = &self.flight {
                flight.share(&entry);
            }
            return Ok(Some(answer));
        }

        self.earlier_notes = driver.machine().report().notes.len();
        Ok(None)
    }

    async fn read(&mut self, driver: &mut Driver) -> Option<Arc<str>> {
        // The other half of the time is for a request of the call's own.
        if let Some(flight) = &mut self.flight
            && let Ok(Some(entry)) = timeout(driver.time_left() / 2, flight.wait()).await
        {
            return Some(entry);
        }
        or_note(driver, self.cache, "read", self.cache.get(self.key))
            .await
            .flatten()
    }

    /// Stores the answer that the run has accepted, and gives it to the equal calls that wait.
    /// If the ranker has had a say in that answer, the model's own is stored, with its confidence.
    pub(super) async fn store(
        self,
        driver: &mut Driver,
        quotes: &Quotes,
        of_model: Option<(String, Option<Confidence>)>,
    ) {
        let machine = driver.machine();
        if is_degraded(machine) {
            return;
        }

        let report = machine.report();
        let mut entry = CachedAnswer {
            version: Version,
            model: report.model.clone(),
            answer: machine.answer().to_owned(),
            turns: machine.added_turns(),
            places: quotes.stored_places(),
            confidence: report.confidence.clone(),
            notes: report
                .notes
                .iter()
                .skip(self.earlier_notes)
                .cloned()
                .collect(),
        };
        if let Some((answer, confidence)) = of_model {
            entry.turns = vec![Message::Assistant(AssistantTurn::new(&answer, Vec::new()))];
            entry.answer = answer;
            entry.confidence = confidence;
            entry.places.clear();
            entry.notes.retain(|note| !note.starts_with(REPLACED_NOTE));
        }
        let entry = serde_json::to_string(&entry).unwrap_or_default().into();

        if let Some(flight) = &self.flight {
            flight.share(&entry);
        }
        or_note(
            driver,
            self.cache,
            "written",
            self.cache.put(self.key, entry),
        )
        .await;
    }
}

/// Returns a stored entry as an answer, if this call's authorizers and checks still allow it.
async fn revalidate(driver: &mut Driver, entry: &str) -> Result<Option<Answer>, Failure> {
    let Ok(entry) = serde_json::from_str::<CachedAnswer>(entry) else {
        driver.note("the cache's answer is damaged, so the model was asked");
        return Ok(None);
    };

    let sources = driver.machine().sources_after(&entry.turns);
    if !driver
        .authorizes(&successful_calls(&entry.turns), &sources)
        .await
    {
        driver.note(
            "the cache's answer rests on a lookup that is not allowed now, so the model was asked",
        );
        return Ok(None);
    }

    let Ok(mut answer) = driver.validate(&entry.answer, &sources).await? else {
        driver.note("the cache's answer does not pass the checks now, so the model was asked");
        return Ok(None);
    };

    let contract = driver.machine().contract();
    answer.quotes = Quotes::restored(contract, sources, &entry.answer, &entry.places);
    answer.confidence = entry.confidence.map(|stored| {
        stored.with_plain_paths_from(
            Decoder::realigned_tree(contract, &entry.answer),
            contract.wrapper,
        )
    });
    let run = CachedRun {
        model: entry.model,
        answer: entry.answer,
        turns: entry.turns,
        notes: entry.notes,
    };
    Ok(Some(answer.cached_from(run)))
}

/// Returns the tool calls whose results the model read in these turns.
fn successful_calls(turns: &[Message]) -> Vec<ToolCall> {
    let mut calls = Vec::new();
    for pair in turns.windows(2) {
        if let [Message::Assistant(turn), Message::ToolResults(results)] = pair {
            let has_result = |call: &&ToolCall| {
                results
                    .iter()
                    .any(|result| result.citable && result.id == call.id)
            };
            calls.extend(turn.calls.iter().filter(has_result).cloned());
        }
    }
    calls
}

/// Returns true if an outage or a limit has cost the answer a tool's result or its confidence. The
/// next call may well get those, so such an answer is not stored.
fn is_degraded(machine: &Machine) -> bool {
    use ToolStatus::{BadArguments, Ok, Unknown};

    let report = machine.report();
    let lost_result = report
        .tool_calls
        .iter()
        .any(|call| !matches!(call.status, Ok | BadArguments | Unknown));
    let lost_confidence = machine.task().settings.confidence && report.confidence.is_none();
    lost_result || lost_confidence
}

/// Awaits a read or a write of the cache. If that fails or takes too long, the report gets a note.
async fn or_note<T>(
    driver: &mut Driver,
    cache: &Cache,
    verb: &str,
    access: impl Future<Output = Result<T, Failure>>,
) -> Option<T> {
    let paused_until = || {
        cache
            .paused_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    let started = Instant::now();
    if paused_until().is_some_and(|until| started < until) {
        driver.note(&format!(
            "the cache could not be {verb}: its database has just failed"
        ));
        return None;
    }

    let limit = DATABASE_TIMEOUT.min(driver.machine().task().limits.deadline / 2);
    let failure = match timeout(limit, access).await {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(failure)) => failure,
        Err(_) => Failure::new(ErrorKind::Timeout, "it took too long"),
    };
    if started.elapsed() >= SLOW_FAILURE {
        *paused_until() = Some(Instant::now() + PAUSE);
    }
    driver.note(&format!("the cache could not be {verb}: {failure}"));
    None
}
