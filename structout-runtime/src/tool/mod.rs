//! Typed tools and their policies. The model proposes a call; the application decides whether it
//! runs. A *policy* is an authorizer or an approval rule, and a *write* is a tool with side
//! effects, or a call to one.

mod caller;
mod decision;
mod error;
mod execute;
mod proposal;
mod record;
#[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
pub(crate) mod redacted;
mod set;
pub(crate) mod turn;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use caller::{Call, Caller};
pub use decision::Decision;
pub use error::ToolError;
pub(crate) use proposal::AnyTool;
pub(crate) use record::STOPPED;
pub use record::{ToolRecord, ToolStatus};
use serde::Serialize;
pub use set::Tools;
use structout_core::output::contract;
use structout_core::schema::SharedContract;

use crate::model::BoxFuture;
use crate::schema::{Dialect, ToolDefinition};
use crate::{LlmOutput, Output};

/// The text that precedes a tool's own error. `testing/matching.rs` finds such an error in a stored
/// recording by this text, so it cannot be reworded.
pub(crate) const FAILED: &str = "The tool failed: ";
/// The text that the model reads in place of an error that is not meant for it.
pub(crate) const INTERNAL_ERROR: &str = "The tool failed: internal error";

/// A running tool body, which gives the text of its result.
type Work = BoxFuture<'static, Result<String, ToolError>>;
/// Starts a tool's body on arguments that have already been decoded.
type Start = Box<dyn FnOnce(Call) -> Work + Send>;
/// A synchronous function of the caller and the arguments: an authorizer, an approval rule or the
/// maker of an idempotency key.
type Callback<A, R> = Arc<dyn Fn(&Caller, &A) -> R + Send + Sync>;
/// An async authorizer or approval rule. It gives true if the call needs approval, so an authorizer
/// that allows a call gives false.
type AsyncPolicy<A> =
    Arc<dyn Fn(Caller, A) -> BoxFuture<'static, Result<bool, ToolError>> + Send + Sync>;

/// A function that a model may call. Its name, description, schema and argument checks come from
/// `A`.
///
/// ```
/// use structout_runtime::model::{Reply, ToolCall};
/// use structout_runtime::{Tool, llm_output, testing::Scripted};
///
/// /// Tells where an order is.
/// #[llm_output(name = "find_order")]
/// struct FindOrder {
///     id: u32,
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let find_order = Tool::read_only(|order: FindOrder, _| async move {
///     Ok(format!("order {} has shipped", order.id))
/// });
///
/// let mut reply = Reply::default();
/// reply.turn.calls.push(ToolCall::new("c1", "find_order", r#"{"id": 7}"#));
/// let client = Scripted::new([Ok(reply), Ok(Reply::text(r#"{"value": true}"#))]).client();
/// let outcome = client.extract::<bool>("Has order 7 shipped?").tool(find_order).run().await?;
///
/// assert!(outcome.value);
/// assert_eq!(outcome.report.tool_calls[0].result, "order 7 has shipped");
/// # Ok(())
/// # }
/// ```
#[must_use]
#[doc(alias = "function calling", alias = "FunctionTool")]
pub struct Tool<A> {
    spec: ToolSpec,
    body: Arc<dyn Fn(A, Call) -> Work + Send + Sync>,
    authorizers: Vec<Callback<A, Result<(), String>>>,
    approval_rules: Vec<Callback<A, bool>>,
    async_authorizers: Vec<AsyncPolicy<A>>,
    async_approval_rules: Vec<AsyncPolicy<A>>,
    /// Makes the idempotency key, if the tool does not use the default one.
    key: Option<Callback<A, String>>,
}

/// A tool's schema and settings, without its body and policies.
#[derive(Clone)]
pub(crate) struct ToolSpec {
    /// The contract of the arguments, which is their type as it looks in JSON. It also gives the
    /// tool its name.
    pub(crate) contract: SharedContract,
    /// The description that replaces the contract's own.
    description: Option<String>,
    timeout: Duration,
    max_result_bytes: usize,
    /// True if the tool has side effects.
    pub(crate) writes: bool,
    /// The number of authorizers, sync and async. A checkpoint keeps this count, `approval_rules`,
    /// `writes` and `has_own_key`, so that `run/policy_counts.rs` notices a tool that is resumed
    /// with fewer safeguards.
    pub(crate) authorizers: usize,
    /// The number of approval rules, sync and async.
    pub(crate) approval_rules: usize,
    /// True if the tool makes its own idempotency keys.
    pub(crate) has_own_key: bool,
    /// True if the user called [`Tool::cacheable`].
    is_marked_cacheable: bool,
}

impl<A: LlmOutput + Send> Tool<A> {
    /// Returns a read-only tool, which changes nothing and may run any number of times, also in
    /// evaluations and shadow traffic. A result that is a string goes to the model as it is, and
    /// any other as JSON.
    pub fn read_only<R, F>(body: impl Fn(A, Call) -> F + Send + Sync + 'static) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let mut tool = Self::write(body);
        tool.spec.writes = false;
        tool
    }

    /// Returns a tool that has a side effect. Within a run, a repeat gets the first result. Across
    /// runs, pass [`Call::idempotency_key`] to the outbox or to the service that acts.
    ///
    /// Once a call has ended with an unknown outcome, the tool's further calls in that run wait for
    /// approval.
    pub fn write<R, F>(body: impl Fn(A, Call) -> F + Send + Sync + 'static) -> Self
    where
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let spec = ToolSpec {
            contract: contract::<A>().clone(),
            description: None,
            timeout: Duration::from_secs(60),
            max_result_bytes: 64 << 10,
            writes: true,
            authorizers: 0,
            approval_rules: 0,
            has_own_key: false,
            is_marked_cacheable: false,
        };

        let body = move |arguments, call| -> Work {
            let work = body(arguments, call);
            Box::pin(async move {
                let json = serde_json::to_string(&work.await?).map_err(|error| {
                    ToolError::fatal(format!("its result is not JSON: {error}"))
                })?;
                // A string goes to the model without its quotes.
                Ok(serde_json::from_str::<String>(&json).unwrap_or(json))
            })
        };

        Self {
            spec,
            body: Arc::new(body),
            authorizers: Vec::new(),
            approval_rules: Vec::new(),
            async_authorizers: Vec::new(),
            async_approval_rules: Vec::new(),
            key: None,
        }
    }

    /// Like [`Tool::read_only`], for a body that needs shared state, such as a pool or an `Arc`. Each
    /// call gets a clone of `state`.
    #[doc(alias("deps", "RunContext"))]
    pub fn read_only_with<S, R, F>(
        state: S,
        body: impl Fn(S, A, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::read_only(move |arguments, call| body(state.clone(), arguments, call))
    }

    /// Like [`Tool::write`], for a body that needs shared state. Each call gets a clone of `state`.
    pub fn write_with<S, R, F>(
        state: S,
        body: impl Fn(S, A, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        R: Serialize,
        F: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::write(move |arguments, call| body(state.clone(), arguments, call))
    }

    /// Takes the tool's name, description, schema and checks from an [`Output`], such as a JSON
    /// Schema that is known only at run time. The body and the policies then get a checked
    /// `serde_json::Value`.
    pub fn arguments(mut self, output: &Output<A>) -> Self {
        self.spec.contract = output.contract.clone();
        self
    }

    /// Replaces the description that `A`'s doc comment gives.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.spec.description = Some(description.into());
        self
    }

    /// Sets how long one call may take. The default is 60 s. A read-only tool is also stopped at
    /// the run's deadline, and a write is not.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = timeout;
        self
    }

    /// Sets how much of a result the model gets. The rest is cut, and the cut is marked. The
    /// default is 64 KiB.
    pub fn max_result_bytes(mut self, bytes: usize) -> Self {
        self.spec.max_result_bytes = bytes;
        self
    }

    /// Lets the [response cache](crate::Cache) keep answers that rest on this read-only tool. Its
    /// result must depend only on its arguments and the caller, and may be as old as the cache's
    /// expiry. Its authorizers still run on a hit.
    ///
    /// A call is cached only if all of its tools are cacheable. A write never is, nor a tool with
    /// an approval rule.
    pub fn cacheable(mut self) -> Self {
        self.spec.is_marked_cacheable = true;
        self
    }

    /// Adds an authorizer, which decides whether a caller may make a call. An `Err` ends the run as
    /// `Refused`, and no call of that turn runs. With several authorizers, each has to agree.
    pub fn authorize(
        mut self,
        authorize: impl Fn(&Caller, &A) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.spec.authorizers += 1;
        self.authorizers.push(Arc::new(authorize));
        self
    }

    /// Adds an authorizer that has to wait, such as for a database. It denies a call with
    /// [`ToolError::denied`]. Any other error, or the tool's [`timeout`](Tool::timeout), ends the
    /// run as `CheckFailed`, and no call of that turn runs.
    pub fn authorize_async<F>(
        mut self,
        authorize: impl Fn(Caller, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        self.spec.authorizers += 1;
        self.async_authorizers
            .push(Arc::new(move |caller, arguments| {
                let verdict = authorize(caller, arguments);
                Box::pin(async { verdict.await.map(|()| false) })
            }));
        self
    }

    /// Adds a rule that says which calls wait for a person. Such a call ends the run as `Paused`,
    /// with a [`Checkpoint`](crate::Checkpoint). With several rules, any one is enough.
    #[doc(alias = "requires_approval", alias = "human-in-the-loop")]
    pub fn needs_approval(mut self, needs: impl Fn(&A) -> bool + Send + Sync + 'static) -> Self {
        self.spec.approval_rules += 1;
        self.approval_rules
            .push(Arc::new(move |_, arguments| needs(arguments)));
        self
    }

    /// Adds an approval rule that sees the caller and may wait. Its errors are handled like an
    /// [authorizer's](Tool::authorize_async).
    pub fn needs_approval_async<F>(
        mut self,
        needs: impl Fn(Caller, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<bool, ToolError>> + Send + 'static,
    {
        self.spec.approval_rules += 1;
        self.async_approval_rules
            .push(Arc::new(move |caller, arguments| {
                Box::pin(needs(caller, arguments))
            }));
        self
    }

    /// Names the business intent, such as `refund/A-102`, and makes the tool a write. The default
    /// key of a write is a hash of the caller's scope, the tool's name and the canonical arguments,
    /// so it needs a [`Caller`].
    pub fn idempotency_key(
        mut self,
        key: impl Fn(&Caller, &A) -> String + Send + Sync + 'static,
    ) -> Self {
        self.spec.writes = true;
        self.spec.has_own_key = true;
        self.key = Some(Arc::new(key));
        self
    }
}

impl<A> Clone for Tool<A> {
    fn clone(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            body: self.body.clone(),
            authorizers: self.authorizers.clone(),
            approval_rules: self.approval_rules.clone(),
            async_authorizers: self.async_authorizers.clone(),
            async_approval_rules: self.async_approval_rules.clone(),
            key: self.key.clone(),
        }
    }
}

impl<A> fmt::Debug for Tool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.spec.name())
            .finish_non_exhaustive()
    }
}

impl ToolSpec {
    pub(crate) fn name(&self) -> &str {
        &self.contract.name
    }

    /// Returns true if a call may act or wait for a person, which neither a cache nor a provider's
    /// batch can stand in for.
    pub(crate) fn writes_or_pauses(&self) -> bool {
        self.writes || self.approval_rules > 0
    }

    /// Returns true if the response cache may keep an answer that used this tool.
    pub(crate) fn is_cacheable(&self) -> bool {
        self.is_marked_cacheable && !self.writes_or_pauses()
    }

    /// Returns the configuration error that makes the argument type unusable, if there is one.
    pub(crate) fn config_error(&self) -> Option<&str> {
        self.contract.config_error.as_deref()
    }

    pub(crate) fn description(&self) -> &str {
        self.description
            .as_deref()
            .unwrap_or(&self.contract.description)
    }

    /// Returns the definition that a provider is sent, with the schema in its dialect.
    pub(crate) fn definition(&self, dialect: Dialect) -> ToolDefinition {
        let definition = self.contract.tool(dialect);
        match &self.description {
            Some(description) => definition.with_description(description),
            None => definition.clone(),
        }
    }
}
