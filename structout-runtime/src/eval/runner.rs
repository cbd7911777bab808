//! Runs the cases, and keeps each result as it comes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;

use super::coverage::Coverage;
use super::fields::Fields;
use super::identity::identity;
use super::journal::Journal;
use super::saved::VERSION;
use super::score::Scoring;
use super::scorers::Scorers;
use super::{Bucket, Case, CaseResult, Cases, Comparer, EvalError, Price, Run};
use crate::schema::Dialect;
use crate::{Batch, Error, Extract, LlmOutput};

/// An evaluation that is ready to run.
///
/// ```
/// use structout_runtime::eval::{Cases, Eval, Gate};
/// use structout_runtime::llm_output;
/// use structout_runtime::testing::Scripted;
///
/// #[llm_output]
/// struct Review {
///     stars: u8,
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let cases = Cases::<Review>::from_csv("input,stars\nSuperb.,5\nAwful.,1")?;
/// let client = Scripted::texts([r#"{"stars": 5}"#; 2]).client();
/// let run = Eval::new("reviews", cases).run(|case| client.extract(&case.input)).await?;
///
/// assert_eq!(run.summary().metric("correct").unwrap().value, 0.5);
/// assert_eq!(run.failed_cases()[0].input, "Awful.");
/// assert!(!Gate::new().at_least("correct", 0.9).check(&run).passed());
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Eval<T> {
    name: String,
    cases: Cases<T>,
    scoring: Scoring,
    scorers: Scorers<T>,
    batch: Batch,
    runs_writes: bool,
    path: Option<PathBuf>,
    on_progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// How far an evaluation is. It prints as one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The finished cases, those kept from an interrupted run included.
    pub done: usize,
    /// How many of them failed.
    pub failed: usize,
    /// All the cases.
    pub total: usize,
}

impl<T: LlmOutput + Serialize + Send + Sync> Eval<T> {
    /// An evaluation that compares exactly, and runs eight cases at a time.
    pub fn new(name: impl Into<String>, cases: Cases<T>) -> Self {
        Self {
            name: name.into(),
            cases,
            scoring: Scoring::default(),
            scorers: Scorers::new(),
            batch: Batch::new(),
            runs_writes: false,
            path: None,
            on_progress: Box::new(|_| {}),
        }
    }

    /// Sets the comparer of the field at `path`, and of the fields within it. `path` is as in a violation, and
    /// an index in it stands for every item.
    pub fn compare(mut self, path: impl Into<String>, comparer: Comparer) -> Self {
        self.scoring.comparers.insert(path.into(), comparer);
        self
    }

    /// Sets the comparer of every field that has none of its own.
    pub fn compare_all(self, comparer: Comparer) -> Self {
        self.compare("", comparer)
    }

    /// Decides by a function of your own whether the field at `path` is right, in place of a comparer. It gets the
    /// label and the answer, in their serde form.
    pub fn judge(
        mut self,
        path: impl Into<String>,
        is_right: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.scoring.judges.insert(path.into(), Arc::new(is_right));
        self
    }

    /// Adds the metric `score.NAME`: the mean of what `score` gives each case's value, from 0 to 1. A case with no
    /// value gets 0. It has no part in `correct`.
    pub fn scorer(
        mut self,
        name: impl Into<String>,
        score: impl Fn(&Case, &T) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.scorers.by_name.insert(name.into(), Box::new(score));
        self
    }

    /// Names the field in which the model states its confidence, from 0 to 1, to measure its calibration.
    pub fn confidence(mut self, path: impl Into<String>) -> Self {
        self.scoring.confidence = Some(path.into());
        self
    }

    /// Scores a value that a rule or a threshold held for review like any other answer, instead of as a failed run.
    pub fn score_reviews(mut self, score: bool) -> Self {
        self.scoring.score_reviews = score;
        self
    }

    /// Really runs the calls' [writes](crate::Tool::write), as against a sandbox. By default they are checked,
    /// authorized and scored, and the model is told to answer as if they had been made.
    pub fn run_writes(mut self, run: bool) -> Self {
        self.runs_writes = run;
        self
    }

    /// Gives the price of `model`, which is `provider:model`.
    pub fn price(mut self, model: impl Into<String>, price: Price) -> Self {
        self.scoring.prices.insert(model.into(), price);
        self
    }

    /// Sets the concurrency and the rate limit.
    pub fn batch(mut self, batch: Batch) -> Self {
        self.batch = batch;
        self
    }

    /// Saves the run at `path`. Until it finishes, results go to that name with `.partial` added, and a later
    /// run resumes from there.
    pub fn save(mut self, path: impl Into<PathBuf>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Calls `show` after each case.
    pub fn on_progress(mut self, show: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Box::new(show);
        self
    }

    /// Runs the extraction that `extract` builds for each case. A case that fails is a result, not an error.
    ///
    /// A resumed run also builds the extractions of its finished cases, to see that their settings are still the
    /// same, but does not send them.
    ///
    /// # Errors
    /// If a setting does not fit the type, a file cannot be written, an unfinished run used another set-up, or a
    /// case ends as `Auth`, `Quota` or `Config`, which would fail all the others too. A run that is
    /// to be saved also fails, and stays unfinished, if an outage took more than one case and more than a tenth.
    pub async fn run(self, extract: impl Fn(&Case) -> Extract<T>) -> Result<Run, EvalError> {
        let Self {
            name,
            cases,
            scoring,
            mut scorers,
            batch,
            runs_writes,
            path,
            on_progress,
        } = self;
        scorers.find_trivial(&cases);
        let fields = Fields::of(&cases.output);
        let schema = cases.output.schema(Dialect::Standard);
        EvalError::any(scoring.problems(&fields))?;
        let cases_fingerprint = cases.fingerprint();
        let mut coverage = Coverage::of(&cases.entries, &fields);
        let mut journal: Option<Journal> = None;
        let mut kept = BTreeMap::<String, (String, CaseResult)>::new();
        if let Some(path) = &path {
            let type_fingerprint = fields.contract.journal_fingerprint(Dialect::Standard);
            let scorers: Vec<&str> = scorers.by_name.keys().map(String::as_str).collect();
            let identity = identity(
                &name,
                &cases_fingerprint,
                type_fingerprint,
                &scoring,
                &scorers,
            );
            let (opened, lines) = Journal::open(path, identity)?;
            for (settings, result) in lines {
                kept.insert(result.case.id.clone(), (settings, result));
            }
            journal = Some(opened);
        }

        let mut pending = Vec::new();
        let mut results = BTreeMap::<String, CaseResult>::new();
        let mut among_examples = 0;
        for (at, entry) in cases.entries.iter().enumerate() {
            let in_case = |problem: &dyn fmt::Display| {
                EvalError::new(format!("the case `{}`: {problem}", entry.case.id))
            };
            let mut call = entry
                .case
                .dress(extract(&entry.case).uncached())
                .map_err(|error| in_case(&error))?;
            if !runs_writes {
                call = call.dry_run();
            }
            let tools = call.tool_contracts();
            if let Some(problem) = super::arguments::problem(&entry.case, &tools) {
                return Err(in_case(&problem));
            }
            among_examples += usize::from(call.hide(&entry.case.id, &entry.case.input));
            let settings = call.settings_digest();
            if let Some(journal) = &journal
                && let Some((earlier, result)) = kept.remove(&entry.case.id)
            {
                if earlier != settings {
                    return Err(journal.changed_setup());
                }
                results.insert(entry.case.id.clone(), result);
            } else {
                pending.push(((at, settings, call.prompt_digest(), tools), call));
            }
        }
        let mut failed = results
            .values()
            .filter(|result| !result.is_correct())
            .count();
        let batch = batch.ordered(false);
        let mut outcomes = batch.run_keyed(pending);
        while let Some(((at, settings, prompt_digest, tools), outcome)) = outcomes.next().await {
            let entry = &cases.entries[at];
            let id = &entry.case.id;
            let outcome = match outcome {
                Err(error) if error.kind().affects_all_calls() => {
                    let problem = format!("the evaluation stopped at `{id}`: {error}");
                    return Err(EvalError::new(problem).caused_by(error));
                }
                outcome => outcome,
            };
            let mut result = scoring
                .score(entry, &fields, &coverage.fields, &tools, &outcome)
                .map_err(|error| {
                    let problem =
                        format!("the value for `{id}` cannot be written as JSON: {error}");
                    EvalError::new(problem).caused_by(error)
                })?;
            result.setup.prompt_digest = prompt_digest;
            let held = outcome
                .as_ref()
                .err()
                .filter(|_| result.answered)
                .and_then(Error::rejected);
            let value = outcome
                .as_ref()
                .ok()
                .map(|outcome| &outcome.value)
                .or(held.as_ref());
            result.scores = scorers.score(&entry.case, value)?;
            // An outage is not kept, so that a resumed run tries the case again.
            if let Some(journal) = &mut journal
                && result.failure != Some(Bucket::Dependency)
            {
                journal.append(&settings, &result)?;
            }
            failed += usize::from(!result.is_correct());
            results.insert(entry.case.id.clone(), result);
            on_progress(Progress {
                done: results.len(),
                failed,
                total: cases.entries.len(),
            });
        }

        let mut notes = cases.notes().to_vec();
        if !scoring.prices.is_empty()
            && let Some(result) = results.values().find(|result| result.cost.is_none())
        {
            notes.push(format!(
                "there is no cost, because `{}` or a model asked before it has no price",
                result.setup.model
            ));
        }
        if let count @ 1.. = results
            .values()
            .filter(|result| !result.is_labelled())
            .count()
        {
            notes.push(format!(
                "{count} of the cases have no label, and are left out of `correct`"
            ));
        }
        if among_examples > 0 {
            notes.push(format!(
                "{among_examples} of the cases are also fixed examples, and were not shown their own"
            ));
        }
        if results
            .values()
            .all(|result| result.setup.confidence.is_none())
        {
            coverage = Coverage::default();
        }
        notes.extend(coverage.notes);
        if let missing @ 1.. = cases.entries.len() - results.len() {
            return Err(EvalError::new(format!(
                "the batch stopped with {missing} of the cases not run"
            )));
        }
        let run = Run {
            version: VERSION,
            name,
            unix_ms: SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_millis() as u64,
            schema_name: schema.name().to_owned(),
            schema_fingerprint: schema.fingerprint().to_owned(),
            cases_fingerprint,
            scoring: scoring.describe(),
            notes,
            covered: coverage.fields,
            misspelt: cases.misspelt.clone(),
            results: cases
                .iter()
                .filter_map(|case| results.remove(&case.id))
                .collect(),
        };
        if let (Some(path), Some(journal)) = (path, journal) {
            if let Some(outage) = run.outage() {
                let problem = format!(
                    "the run is unfinished and was not saved: {outage}; run it again to go on"
                );
                return Err(EvalError::new(problem).within(&path));
            }
            run.save(path)?;
            journal.remove()?;
        }
        Ok(run)
    }
}

impl<T> fmt::Debug for Eval<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval")
            .field("name", &self.name)
            .field("cases", &self.cases)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} cases, {} failed",
            self.done, self.total, self.failed
        )
    }
}
