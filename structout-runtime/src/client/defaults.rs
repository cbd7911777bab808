//! The settings that a client can give all of its calls, and that each call can change.

use std::collections::BTreeMap;
use std::fmt;

use crate::run::{Limits, Settings};

/// What every call of a client starts with: see [`Client::defaults`](crate::Client::defaults).
///
/// ```
/// use structout_runtime::{Defaults, Effort, testing::Scripted};
///
/// let defaults = Defaults::new().reasoning(Effort::Low).max_tokens(500).reasks(1);
/// let client = Scripted::texts(["{}"]).client().defaults(defaults);
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Defaults {
    pub(super) settings: Settings,
    pub(super) limits: Limits,
    pub(super) tags: BTreeMap<String, String>,
}

/// Defines setters, each from a line of the form `name(argument: Type) => accessor.field = value;`.
macro_rules! setters {
    ($(
        $(#[$doc:meta])*
        $name:ident($value:ident: $type:ty) => $part:ident.$field:ident = $stored:expr;
    )*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $value: $type) -> Self {
            self.$part().$field = $stored;
            self
        }
    )*};
}

/// Defines the methods that a call and [`Defaults`] share. Both have the accessors `settings`,
/// `limits` and `tags`.
macro_rules! shared_setters {
    () => {
        /// Adds to the system prompt. Users' text belongs in the input or in a context document,
        /// never here.
        #[doc(alias("system_prompt", "preamble"))]
        pub fn instructions(mut self, text: impl AsRef<str>) -> Self {
            let all = &mut self.settings().instructions;
            if !all.is_empty() {
                all.push_str("\n\n");
            }
            all.push_str(text.as_ref());
            self
        }

        /// Replaces one of the library's own instructions, or a piece of its feedback. An empty
        /// instruction is left out.
        pub fn phrase(mut self, phrase: $crate::Phrase, text: impl Into<String>) -> Self {
            self.settings().phrases.0.insert(phrase, text.into());
            self
        }

        /// Tells the model that the user's turns are requests, such as "refund my order". By
        /// default they are data, like documents and tool results, whose orders it is to ignore.
        pub fn chat(mut self) -> Self {
            self.settings().is_chat = true;
            self
        }

        /// Adds a tag to the audit record.
        pub fn tag(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
            self.tags().insert(key.into(), value.into());
            self
        }

        $crate::client::defaults::setters! {
            /// Fixes the output mode. The default is the model's best that can carry the type.
            mode(mode: $crate::Mode) => settings.mode = Some(mode);
            /// The sampling temperature. By default a self-hosted server gets 0, and others none.
            temperature(temperature: f64) => settings.temperature = Some(temperature);
            /// Samples only from the likeliest tokens that together have this share of the
            /// probability. A model that takes no temperature gets none, and the report says so.
            #[doc(alias = "nucleus")]
            top_p(share: f64) => settings.top_p = Some(share);
            /// The seed for sampling, where the provider takes one. Votes get neither it nor
            /// `top_p`, which would make them agree.
            seed(seed: u32) => settings.seed = Some(seed);
            /// How much the model reasons. It gets the nearest effort that it has, and the report
            /// says if that is another. The token cap grows to allow for the reasoning. The default
            /// is the provider's own.
            #[doc(alias("thinking", "reasoning_effort"))]
            reasoning(effort: $crate::Effort) => settings.reasoning = Some(effort);
            /// The cap on each reply's tokens. None is sent by default, except to Anthropic, which
            /// needs one.
            #[doc(alias("max_output_tokens", "max_completion_tokens"))]
            max_tokens(tokens: u32) => settings.max_tokens = Some(tokens);
            /// The cap on each reply's tokens once a reply has been rejected or cut off.
            reask_max_tokens(tokens: u32) => settings.reask_max_tokens = Some(tokens);
            /// How the input writes numbers and dates, such as `de-DE`. Where `1.234` or
            /// `03/04/2026` has two readings, a `quoted` field then takes only that country's. By
            /// default it takes either.
            locale(locale: impl Into<String>) => settings.locale = Some(locale.into());
            /// Has the provider keep the tools, instructions and fixed examples, which later
            /// requests then read at a fraction of the price. A re-ask is then for the whole
            /// answer, since asking for only its invalid parts changes the schema, and would miss
            /// that cache.
            #[doc(alias = "cache_control")]
            prompt_cache(keep: $crate::PromptCache) => settings.prompt_cache = keep;
            /// Turns off every automatic repair of a malformed reply, making each a violation.
            #[doc(alias = "strict")]
            exact(exact: bool) => settings.exact = exact;
            /// How often one model is asked again after an invalid answer. The default is 2.
            #[doc(alias("max_retries", "output_retries"))]
            reasks(count: u32) => limits.reasks = count;
            /// How often one request is sent again after a transient error. The default is 2.
            #[doc(alias = "max_retries")]
            retries(count: u32) => limits.retries = count;
            /// The wait before the first retry, unless the server names one. It doubles up to 16
            /// times this, less up to a quarter of jitter. The default is 500 ms.
            backoff(delay: std::time::Duration) => limits.backoff = delay;
            /// How many turns of tool calls the model gets before it has to answer. The default is
            /// 8.
            #[doc(alias("max_turns", "max_steps"))]
            max_tool_turns(turns: u32) => limits.tool_turns = turns;
            /// The run's budget of requests, over all its models. The default is 50.
            max_requests(count: u32) => limits.requests = count;
            /// No request is sent once the run has used this many tokens. There is no default.
            max_total_tokens(tokens: u64) => limits.total_tokens = Some(tokens);
            /// No request is sent once the run has cost this much, at the client's
            /// [prices](crate::Client::prices). A model with no price is then a `Config` error.
            #[doc(alias = "budget")]
            max_cost(amount: f64) => limits.cost = Some(amount);
            /// The time for the whole run, without loading a model. The default is 10 minutes.
            #[doc(alias = "timeout")]
            deadline(time: std::time::Duration) => limits.deadline = time;
            /// The time for one request. The default is 5 minutes.
            #[doc(alias = "timeout")]
            request_timeout(time: std::time::Duration) => limits.request_timeout = time;
            /// The longest silence in a stream. The default is 2 minutes.
            #[doc(alias("idle_timeout", "read_timeout"))]
            stall_timeout(time: std::time::Duration) => limits.stall_timeout = time;
            /// How long after a pause the pending calls can be approved. By default there is no
            /// end.
            approval_expiry(time: std::time::Duration) => limits.approval_expiry = Some(time);
            /// The most text to send: input, documents, history, examples and instructions. The
            /// default is 8 MiB.
            max_input_bytes(bytes: usize) => limits.input_bytes = bytes;
            /// The largest reply to read. The default is 8 MiB.
            max_reply_bytes(bytes: usize) => limits.reply_bytes = bytes;
        }
    };
}
pub(crate) use {setters, shared_setters};

impl Defaults {
    /// Returns the library's own defaults.
    pub fn new() -> Self {
        Self::default()
    }

    shared_setters!();

    fn settings(&mut self) -> &mut Settings {
        &mut self.settings
    }

    fn limits(&mut self) -> &mut Limits {
        &mut self.limits
    }

    fn tags(&mut self) -> &mut BTreeMap<String, String> {
        &mut self.tags
    }
}

impl fmt::Debug for Defaults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Defaults").finish_non_exhaustive()
    }
}
