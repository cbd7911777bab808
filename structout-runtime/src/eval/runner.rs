//! [`Eval`]: an evaluation's settings, and the loop that runs its cases and scores each as it ends.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;

use super::covered_fields::CoveredFields;
use super::dispatch::{Dispatch, PendingCase};
use super::fields::Fields;
use super::journal::Journal;
use super::journal_identity::journal_identity;
use super::results::Results;
use super::saved::VERSION;
use super::score::Scoring;
use super::scorers::Scorers;
use super::{Case, CaseResult, Cases, Comparer, EvalError, Price, Run, tool_arguments};
use crate::run::admission::BatchCapReached;
use crate::schema::Dialect;
use crate::{Batch, Error, Extract, LlmOutput, Outcome};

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
    dispatch: Dispatch,
    /// True if tools that have side effects really run.
    runs_writes: bool,
    /// True if the client's cache may answer.
    is_cached: bool,
    /// Where the run is saved, if it is.
    path: Option<PathBuf>,
    on_progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// How far an evaluation is. It prints as one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The finished cases, those kept from an interrupted run included.
    pub done: usize,
    /// The number of finished cases that failed.
    pub failed: usize,
    /// The number of all cases.
    pub total: usize,
}

impl<T: LlmOutput + Serialize + Send + Sync> Eval<T> {
    /// Returns an evaluation that compares exactly, and runs eight cases at a time.
    pub fn new(name: impl Into<String>, cases: Cases<T>) -> Self {
        Self {
            name: name.into(),
            cases,
            scoring: Scoring::default(),
            scorers: Scorers::new(),
            dispatch: Dispatch::Live(Batch::new()),
            runs_writes: false,
            is_cached: false,
            path: None,
            on_progress: Box::new(|_| {}),
        }
    }

    /// Sets the comparer of the field at `path`, and of the fields within it. `path` is as in a
    /// violation, and an index in it stands for every item.
    pub fn compare(mut self, path: impl Into<String>, comparer: Comparer) -> Self {
        self.scoring.comparers.insert(path.into(), comparer);
        self
    }

    /// Sets the comparer of every field that has none of its own.
    pub fn compare_all(self, comparer: Comparer) -> Self {
        self.compare("", comparer)
    }

    /// Decides by a function of your own whether the field at `path` is right, in place of a
    /// comparer. It gets the label and the answer, in their serde form.
    pub fn judge(
        mut self,
        path: impl Into<String>,
        is_right: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.scoring.judges.insert(path.into(), Arc::new(is_right));
        self
    }

    /// Adds the metric `score.NAME`: the mean of what `score` gives each case's value, from 0 to 1.
    /// A case with no value gets 0. It has no part in `correct`.
    pub fn scorer(
        mut self,
        name: impl Into<String>,
        score: impl Fn(&Case, &T) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.scorers.by_name.insert(name.into(), Box::new(score));
        self
    }

    /// Names the field in which the model states its confidence, from 0 to 1, to measure its
    /// calibration.
    pub fn confidence(mut self, path: impl Into<String>) -> Self {
        self.scoring.stated_confidence_path = Some(path.into());
        self
    }

    /// Scores a value that a rule or a threshold held for review like any other answer, instead of
    /// as a failed run.
    pub fn score_reviews(mut self, score: bool) -> Self {
        self.scoring.score_reviews = score;
        self
    }

    /// Really runs the calls' [writes](crate::Tool::write), for example in a sandbox. By default
    /// they are checked, authorized and scored, and the model is told to answer as if they had been
    /// made.
    pub fn run_writes(mut self, run: bool) -> Self {
        self.runs_writes = run;
        self
    }

    /// Lets the client's [cache](crate::Client::cache) answer the cases, so that they can be scored again
    /// without a request. The cost and the latency of a cached answer are zero.
    pub fn cached(mut self, is_cached: bool) -> Self {
        self.is_cached = is_cached;
        self
    }

    /// Gives the price of `model`, which is `provider:model`.
    pub fn price(mut self, model: impl Into<String>, price: Price) -> Self {
        self.scoring.prices.insert(model.into(), price);
        self
    }

    /// Sets the concurrency and the rate limit.
    pub fn batch(mut self, batch: Batch) -> Self {
        self.dispatch = Dispatch::Live(batch);
        self
    }

    /// Sends the cases through a provider's batch service, at half the price, in place of a
    /// [`Batch`].
    ///
    /// The calls have to be made with the client that `batch` was opened with. Its folder keeps the
    /// replies under the cases' ids, so give each evaluation a folder of its own.
    #[cfg(feature = "provider-batch")]
    pub fn provider_batch(mut self, batch: crate::ProviderBatch) -> Self {
        self.dispatch = Dispatch::ProviderBatch(Box::new(batch));
        self
    }

    /// Saves the run at `path`. Until it finishes, results go to that name with `.partial` added,
    /// and a later run resumes from there.
    pub fn save(mut self, path: impl Into<PathBuf>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// Calls `show` after each case.
    pub fn on_progress(mut self, show: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Box::new(show);
        self
    }

    /// Runs the extraction that `extract` builds for each case. A case that fails is a result, not
    /// an error.
    ///
    /// A resumed run also builds the extractions of its finished cases, to see that their settings
    /// are still the same, but does not send them.
    ///
    /// # Errors
    /// It fails if a setting does not fit the type, a file cannot be written, an unfinished run
    /// used another set-up, or a case ends in a way that all others would, such as `Auth`, `Quota`
    /// or `Config`. A run that is to be saved also fails, and stays unfinished, if an outage took
    /// all the cases, or more than one and more than a tenth.
    pub async fn run(mut self, extract: impl Fn(&Case) -> Extract<T>) -> Result<Run, EvalError> {
        self.scorers.set_majority_baseline(&self.cases);
        let fields = Fields::of(&self.cases.output);
        EvalError::fail_if_any(self.scoring.problems(&fields))?;
        let covered = CoveredFields::of(&self.cases.entries, &fields);

        let mut results = self.earlier_results(&fields)?;
        let pending = self.pending_calls(extract, &mut results)?;
        let spent = results.by_id.values().filter_map(|result| result.cost);
        let mut outcomes = self.dispatch.outcomes(pending, spent.sum());
        while let Some(next) = outcomes.next().await {
            let (case, outcome) = next.map_err(|error| {
                EvalError::new(format!("the provider's batch stopped: {error}")).caused_by(error)
            })?;
            // The batch's spending cap kept the case from running, so it counts as missing.
            if outcome
                .as_ref()
                .is_err_and(|error| BatchCapReached::is_source_of(error))
            {
                continue;
            }

            let result = self.score(&case, outcome, &fields, &covered)?;
            results.add(&case.settings_digest, result)?;
            (self.on_progress)(Progress {
                done: results.by_id.len(),
                failed: results.failed,
                total: self.cases.entries.len(),
            });
        }
        drop(outcomes);

        let journal = results.journal.take();
        let run = self.assemble(results, covered)?;
        if let Some(journal) = journal {
            self.save_run(&run, journal)?;
        }
        Ok(run)
    }

    /// Opens the journal, if the run is to be saved, and returns what an interrupted run left
    /// there.
    fn earlier_results(&self, fields: &Fields) -> Result<Results, EvalError> {
        let mut results = Results::default();
        let Some(path) = &self.path else {
            return Ok(results);
        };

        let type_fingerprint = fields.contract.journal_fingerprint(Dialect::Standard);
        let scorers: Vec<&str> = self.scorers.by_name.keys().map(String::as_str).collect();
        let identity = journal_identity(
            &self.name,
            &self.cases.fingerprint(),
            type_fingerprint,
            &self.scoring,
            &scorers,
        );
        let (journal, lines) = Journal::open(path, identity)?;

        results.journal = Some(journal);
        for (settings_digest, result) in lines {
            results
                .journaled
                .insert(result.case.id.clone(), (settings_digest, result));
        }
        Ok(results)
    }

    /// Builds each case's call, and returns those that have no result in the journal.
    fn pending_calls(
        &self,
        extract: impl Fn(&Case) -> Extract<T>,
        results: &mut Results,
    ) -> Result<Vec<(PendingCase, Extract<T>)>, EvalError> {
        let mut pending = Vec::new();
        for (index, entry) in self.cases.entries.iter().enumerate() {
            let case = &entry.case;
            let in_case = |problem: &dyn fmt::Display| {
                EvalError::new(format!("the case `{}`: {problem}", case.id))
            };

            let mut call = case
                .add_history_and_context(extract(case))
                .map_err(|error| in_case(&error))?;
            if !self.is_cached {
                call = call.uncached();
            }
            if !self.runs_writes {
                call = call.dry_run();
            }
            let tools = call.tool_contracts();
            if let Some(problem) = tool_arguments::label_problem(case, &tools) {
                return Err(in_case(&problem));
            }
            results.among_examples += usize::from(call.hold_out(&case.id, &case.input));

            let settings_digest = call.settings_digest();
            if !results.restore(&case.id, &settings_digest)? {
                let prompt_digest = call.prompt_digest();
                pending.push((
                    PendingCase {
                        index,
                        id: case.id.clone(),
                        settings_digest,
                        prompt_digest,
                        tools,
                    },
                    call,
                ));
            }
        }
        Ok(pending)
    }

    /// Scores one case. Fails, which stops the evaluation, if the call ended in an error that all
    /// the others would get too, or if its value cannot be scored.
    fn score(
        &self,
        case: &PendingCase,
        outcome: Result<Outcome<T>, Error>,
        fields: &Fields,
        covered: &CoveredFields,
    ) -> Result<CaseResult, EvalError> {
        let PendingCase {
            index, id, tools, ..
        } = case;
        let outcome = match outcome {
            Err(error) if error.kind().affects_all_calls() => {
                let problem = format!("the evaluation stopped at `{id}`: {error}");
                return Err(EvalError::new(problem).caused_by(error));
            }
            outcome => outcome,
        };

        let entry = &self.cases.entries[*index];
        let scored = self
            .scoring
            .score(entry, fields, &covered.fields, tools, &outcome);
        let mut result = scored.map_err(|error| {
            let problem = format!("the value for `{id}` cannot be written as JSON: {error}");
            EvalError::new(problem).caused_by(error)
        })?;
        result.setup.prompt_digest.clone_from(&case.prompt_digest);
        result.is_batched = !matches!(self.dispatch, Dispatch::Live(_));

        // A value that was held for review counts as answered only with `score_reviews`.
        let value = match outcome {
            Ok(outcome) => Some(outcome.value),
            Err(error) if result.answered => error.rejected(),
            Err(_) => None,
        };
        result.scores = self.scorers.score(&entry.case, value.as_ref())?;
        Ok(result)
    }

    /// Builds the run from the results. Fails if a case has none.
    fn assemble(&self, mut results: Results, mut covered: CoveredFields) -> Result<Run, EvalError> {
        if let missing @ 1.. = self.cases.entries.len() - results.by_id.len() {
            return Err(EvalError::new(format!(
                "the batch stopped with {missing} of the cases not run"
            )));
        }

        // Without confidences there can be no threshold, so notes on what it covers would mislead.
        if results
            .by_id
            .values()
            .all(|result| result.setup.confidence.is_none())
        {
            covered = CoveredFields::default();
        }
        let notes = [
            self.cases.notes().to_vec(),
            self.notes_on(&results),
            covered.notes,
        ]
        .concat();

        let schema = self.cases.output.schema(Dialect::Standard);
        Ok(Run {
            version: VERSION,
            name: self.name.clone(),
            unix_ms: crate::clock::unix_ms(),
            schema_name: schema.name().to_owned(),
            schema_fingerprint: schema.fingerprint().to_owned(),
            cases_fingerprint: self.cases.fingerprint(),
            scoring: self.scoring.describe(),
            notes,
            covered: covered.fields,
            misspelt: self.cases.misspelt.clone(),
            results: self
                .cases
                .iter()
                .filter_map(|case| results.by_id.remove(&case.id))
                .collect(),
        })
    }

    /// Returns what a reader of the scores has to know about these results.
    fn notes_on(&self, results: &Results) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.scoring.prices.is_empty()
            && let Some(result) = results.by_id.values().find(|result| result.cost.is_none())
        {
            let model = &result.setup.model;
            notes.push(format!(
                "there is no cost, because `{model}` or a model asked before it has no price"
            ));
        }
        if let count @ 1.. = results
            .by_id
            .values()
            .filter(|result| !result.is_labelled())
            .count()
        {
            notes.push(format!(
                "{count} of the cases have no label, and are left out of `correct`"
            ));
        }
        if let count @ 1.. = results.among_examples {
            notes.push(format!(
                "{count} of the cases are also fixed examples, and were not shown their own"
            ));
        }
        notes.extend(super::opinions::comparison(results.by_id.values()));
        notes
    }

    /// Saves the run and deletes its journal. Fails, and keeps the journal, if an outage took too
    /// many cases.
    fn save_run(&self, run: &Run, journal: Journal) -> Result<(), EvalError> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        if let Some(outage) = run.outage() {
            let advice = self.dispatch.advice_after_outage();
            let problem = format!("the run is unfinished and was not saved: {outage}; {advice}");
            return Err(EvalError::new(problem).in_file(path));
        }

        run.save(path)?;
        journal.remove()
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
