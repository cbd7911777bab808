//! [`Extract`], the builder of one call: how it is made, its setters, and how it is run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use structout_core::output::{contract, plain_to_wire, to_wire};

use super::job::{Job, ReplyMode};
use crate::client::defaults::{setters, shared_setters};
use crate::model::{BoxFuture, Failure, Media};
use crate::run::{
    CheckError, Checkpoint, Checks, Driver, Error, History, Input, Limits, Outcome, PromptVersion,
    Settings,
};
use crate::strategy::Strategies;
use crate::tool::{Caller, Tool, Tools};
use crate::{Client, IntoText, LlmOutput, Output, Violation, Violations};

/// One call, being set up. Await it for the value, or see [`Extract::run`] and [`Extract::stream`].
/// An invalid setting is a `Config` error before any request.
///
/// ```
/// use structout_runtime::{llm_output, testing::Scripted};
///
/// #[llm_output]
/// struct Review {
///     #[llm(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"stars": 10}"#, r#"{"stars": 5}"#]).client();
/// let call = client.extract::<Review>("Ten out of ten!").instructions("Rate the review.");
/// let outcome = call.run().await?;
///
/// assert_eq!(outcome.value.stars, 5);
/// let violation = &outcome.report.attempts[0].violations[0];
/// assert_eq!(violation.to_string(), "stars: must be at most 5, but is 10");
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until this is awaited, run or streamed"]
pub struct Extract<T> {
    /// The job is boxed, since each setter and each layer of the call's future would copy it.
    pub(super) job: Box<Job>,
    pub(super) checks: Checks<T>,
}

impl Client {
    /// Asks for a `T` drawn from `input`, which is a text or a `Document`. Nothing is sent until the call is awaited, run or
    /// streamed.
    #[doc(alias("response_model", "output_type", "structured_output", "classify"))]
    pub fn extract<T: LlmOutput + Send>(&self, input: impl IntoText) -> Extract<T> {
        Extract::new(Job::new(self.clone(), contract::<T>().clone(), input))
    }

    /// Asks for a value of an [`Output`], such as a JSON Schema that is known only at run time.
    /// Otherwise it is like [`Client::extract`].
    #[doc(alias("response_format", "json_schema"))]
    pub fn extract_as<T: LlmOutput + Send>(
        &self,
        output: &Output<T>,
        input: impl IntoText,
    ) -> Extract<T> {
        Extract::new(Job::new(self.clone(), output.contract.clone(), input))
    }

    /// Resumes a paused run. Add its tools, checks and headers again; its prompt, model and mode
    /// come from the checkpoint and cannot be changed. Its counts of requests and tokens continue,
    /// and its deadline starts anew.
    #[doc(alias = "human_in_the_loop")]
    pub fn resume<T: LlmOutput + Send>(&self, checkpoint: Checkpoint) -> Extract<T> {
        self.resume_as(&Output::new(), checkpoint)
    }

    /// Resumes a paused run that [`Client::extract_as`] began, as [`Client::resume`] does with any
    /// other.
    pub fn resume_as<T: LlmOutput + Send>(
        &self,
        output: &Output<T>,
        checkpoint: Checkpoint,
    ) -> Extract<T> {
        let mut job = Job::new(self.clone(), output.contract.clone(), String::new());
        checkpoint.restore_defaults(&mut job.task);
        job.resume = Some(Box::new(checkpoint));
        Extract::new(job)
    }
}

/// # The prompt
impl<T: LlmOutput + Send> Extract<T> {
    fn new(job: Job) -> Self {
        Self {
            job: Box::new(job),
            checks: Checks::new(),
        }
    }

    // The macros `setters!` and `shared_setters!` reach their fields through these four methods.
    fn input(&mut self) -> &mut Input {
        &mut self.job.input
    }

    fn settings(&mut self) -> &mut Settings {
        &mut self.job.task.settings
    }

    fn limits(&mut self) -> &mut Limits {
        &mut self.job.task.limits
    }

    fn tags(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.job.task.tags
    }

    /// Adds a labelled document, which the model reads as data and `quoted` fields may cite.
    #[doc(alias = "rag")]
    pub fn context(mut self, label: impl Into<String>, text: impl IntoText) -> Self {
        let text = self.job.take_text(text);
        self.job.input.documents.push((label.into(), text));
        self
    }

    /// Adds an image or a PDF file. Unless it comes [with its text](Media::with_text), a `quoted`
    /// value cannot be searched for in it, and a value that no other source has needs review.
    #[doc(alias("vision", "image", "pdf", "multimodal"))]
    pub fn attach(mut self, media: Media) -> Self {
        self.job.input.media.push(media);
        self
    }

    /// Adds a few-shot example.
    #[doc(alias = "few_shot")]
    pub fn example(self, input: impl IntoText, answer: &T) -> Self
    where
        T: Serialize,
    {
        let wire = to_wire(&self.job.task.contract, answer);
        self.push_example(input.into_text().0, wire)
    }

    /// Adds a few-shot example that was read from a file, as the JSON that serde writes for a `T`.
    pub fn example_json(self, input: impl IntoText, answer: &serde_json::Value) -> Self {
        let wire = plain_to_wire(&self.job.task.contract, &answer.to_string());
        self.push_example(input.into_text().0, wire)
    }

    /// Adds an example, or records the setup error if its answer is not valid.
    fn push_example(mut self, input: String, answer: Result<String, Violations>) -> Self {
        let number = self.job.input.examples.len() + 1;
        match answer {
            Ok(answer) => self.job.input.examples.push((input, answer)),
            Err(violations) => {
                self.job.setup_error.get_or_insert(Failure::config(format!(
                    "example {number} is not valid: {violations}"
                )));
            }
        }
        self
    }

    /// Reads an input of any length in overlapping chunks, and merges their answers into one `T`
    /// whose evidence is in the whole input. Context documents, examples and the history go with
    /// every chunk. See the [guide](crate::guide::documents).
    #[cfg(feature = "chunks")]
    #[doc(alias("map_reduce", "long_document"))]
    pub fn chunked(mut self, chunks: crate::Chunks) -> Self {
        self.job.chunks = Some(chunks);
        self
    }

    /// Past [`max_input_bytes`](Extract::max_input_bytes), leaves out the oldest turns of the
    /// history and then the ends of the longest texts, in place of failing. The report has
    /// `cut_bytes` and a note.
    #[doc(alias = "truncate")]
    pub fn cut_to_fit(mut self) -> Self {
        self.job.input.may_be_cut = true;
        self
    }

    /// Rewrites the input and the context documents, to redact them. The history, the
    /// attachments and a document's pages, which it cannot rewrite, are dropped.
    pub fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        let input = &mut self.job.input;
        for (label, text) in &mut input.documents {
            *label = rewrite(label);
            *text = rewrite(text);
        }
        input.text = rewrite(&input.text);
        input.history = History::default();
        input.media.clear();
        self.job.task.layouts.clear();
        self
    }

    setters! {
        /// Continues a conversation.
        #[doc(alias = "message_history")]
        history(history: History) => input.history = history;
        /// Keeps only the last `turns` turns of the history. A tool call is never separated from
        /// its result.
        window(turns: usize) => input.window = Some(turns);
        /// Names the prompt's version in the report and the audit record.
        prompt_version(version: PromptVersion) => settings.prompt_version = Some(version);
    }
}

/// # Settings and limits
impl<T: LlmOutput + Send> Extract<T> {
    shared_setters!();

    setters! {
        /// Asks this `provider:model` in place of the client's first. On one of the client's
        /// providers it uses that provider's address and key. A client made with
        /// [`Client::from_model`](crate::Client::from_model) asks its model for a
        /// [sibling](crate::model::Model::sibling), and without one it is a `Config` error.
        model(model: impl Into<String>) => settings.model = Some(model.into());
    }

    /// Neither reads nor fills the client's [cache](crate::Client::cache).
    pub fn uncached(mut self) -> Self {
        self.job.is_uncached = true;
        self
    }

    /// Merges a member into every request body. Objects merge, and null removes a member.
    pub fn extra_body(
        mut self,
        key: impl Into<String>,
        value: impl Into<serde_json::Value>,
    ) -> Self {
        self.job
            .task
            .settings
            .extra_body
            .insert(key.into(), value.into());
        self
    }

    /// Adds a header to every request. Like [`Extract::extra_body`], it does not go to a fallback
    /// on another provider.
    #[doc(alias = "extra_headers")]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.job.task.headers.push((name.into(), value.into()));
        self
    }
}

/// # Checks and tools
impl<T: LlmOutput + Send> Extract<T> {
    /// Adds a check. It runs whenever the answer decodes, so the value may still break a
    /// constraint.
    #[doc(alias("validator", "output_validator"))]
    pub fn check(
        self,
        check: impl Fn(&T) -> Result<(), Violation> + Send + Sync + 'static,
    ) -> Self {
        self.check_all(move |value| check(value).err().into_iter().collect())
    }

    /// Adds a check that can find several violations at once.
    pub fn check_all(
        mut self,
        check: impl Fn(&T) -> Vec<Violation> + Send + Sync + 'static,
    ) -> Self {
        self.checks.sync_checks.push(Arc::new(check));
        self
    }

    /// Adds a check that has to wait, such as for a database. It gets its own copy of the value.
    pub fn check_async<F>(mut self, check: impl Fn(T) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), CheckError>> + Send + 'static,
    {
        self.checks
            .async_checks
            .push(Arc::new(move |value| Box::pin(check(value))));
        self
    }

    /// Lets the model call a tool before it answers.
    #[doc(alias = "function_calling")]
    pub fn tool<A: LlmOutput + Send>(self, tool: Tool<A>) -> Self {
        self.tools(&Tools::new().with(tool))
    }

    /// Lets the model call each tool of a set.
    pub fn tools(mut self, tools: &Tools) -> Self {
        for tool in &tools.0 {
            self.job.task.tools.push(tool.spec().clone());
            self.job.tools.push(tool.clone());
        }
        self.job.task.apply_pinned_descriptions();
        self
    }

    /// Accepts no answer until this tool has run, or a person has rejected its call, and forces the
    /// call where the provider can. An answer that is only [`Prose`](crate::Prose) does not wait
    /// for it.
    #[doc(alias = "tool_choice")]
    pub fn require_tool(mut self, name: impl Into<String>) -> Self {
        self.job.task.settings.required_tools.push(name.into());
        self
    }

    /// Turns side effects off: writes, and calls that need approval, are skipped.
    pub fn read_only(mut self) -> Self {
        self.job.task.read_only = true;
        self
    }

    /// Sets who the run acts for, as authorizers, idempotency keys and the cache see it.
    pub fn caller(mut self, caller: Caller) -> Self {
        self.job.task.caller = caller;
        self
    }
}

/// # Running
impl<T: LlmOutput + Send> Extract<T> {
    /// Finds the errors in the settings that no input would fix, and sends nothing.
    ///
    /// # Errors
    /// The `Config` error that running the call would give.
    #[doc(alias = "validate")]
    pub fn vet(&self) -> Result<(), Error> {
        Ok(self.job.vet()?)
    }

    /// Runs to the value, with the report and the history.
    ///
    /// # Errors
    /// See [`ErrorKind`](crate::ErrorKind).
    pub async fn run(self) -> Result<Outcome<T>, Error> {
        Box::pin(self.drive(ReplyMode::Whole)).await
    }

    /// Runs a live call to its end. A call in a provider's batch uses `step` instead.
    pub(super) async fn drive(mut self, delivery: ReplyMode) -> Result<Outcome<T>, Error> {
        self.job.task.check_count = self.checks.count();
        let outcome = self.job.run(Arc::new(self.checks), delivery).await?;
        outcome.downcast()
    }

    /// Turns the call into its driver, which does the run's I/O, and its strategies, such as
    /// caching and chunking.
    pub(super) fn start(mut self, delivery: ReplyMode) -> (Box<Driver>, Strategies) {
        self.job.task.check_count = self.checks.count();
        self.job.start(Arc::new(self.checks), delivery)
    }
}

impl<T: LlmOutput + Send> IntoFuture for Extract<T> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { Ok(self.drive(ReplyMode::Whole).await?.value) })
    }
}

impl<T> Clone for Extract<T> {
    fn clone(&self) -> Self {
        Self {
            job: self.job.clone(),
            checks: self.checks.clone(),
        }
    }
}

impl<T> fmt::Debug for Extract<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extract")
            .field("schema", &self.job.task.contract.name)
            .finish_non_exhaustive()
    }
}
