//! What a caller has asked for, as data and with the output type erased.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use structout_core::check::mask::Mask;
use structout_core::contract::Contract;
use structout_core::document::Layout;
use structout_core::schema::SharedContract;
use structout_core::source::{Locale, Sources};

use super::policy_counts::PolicyCounts;
use super::settings::{ALLOWED_VOTES, ChoiceDescriptions, Choices, Limits, Settings};
use crate::model::{Failure, Request};
use crate::phrase::Phrase;
use crate::schema::{Dialect, ToolDefinition};
use crate::tool::{Caller, ToolSpec};

/// Returns the contract with each field of `choices` restricted to its allowed strings.
pub(super) fn narrowed(
    contract: &SharedContract,
    choices: &Choices,
    descriptions: &ChoiceDescriptions,
) -> Result<SharedContract, Failure> {
    if choices.is_empty() {
        return Ok(contract.clone());
    }

    let mut contract = Contract::clone(contract);
    for (path, allowed) in choices {
        let description = |name| descriptions.get(path)?.get(name).cloned();
        let described: Vec<_> = allowed
            .iter()
            .map(|name| (name.clone(), description(name).unwrap_or_default()))
            .collect();
        structout_core::decode::narrow(&mut contract, path, &described).map_err(Failure::config)?;
    }
    Ok(SharedContract::new(contract))
}

/// The data of one run: its contract, tools, settings and limits.
#[derive(Clone)]
pub(crate) struct Task {
    /// The answer's type, before the settings' choices narrow it.
    pub(crate) contract: SharedContract,
    pub(crate) tools: Vec<ToolSpec>,
    /// How many checks the call adds to the type's own. A resumed call may not have fewer.
    pub(crate) check_count: usize,
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    pub(crate) caller: Caller,
    pub(crate) tags: BTreeMap<String, String>,
    /// Writes (tool calls with side effects), and calls that need approval, are skipped.
    pub(crate) read_only: bool,
    /// Writes are recorded and count as made, but are not run, as in an evaluation or a shadow run.
    pub(crate) is_dry_run: bool,
    /// The call's own HTTP headers. They are never stored, since they may hold keys.
    pub(crate) headers: Vec<(String, String)>,
    /// The part of a long input that the run is shown, if it is a child that reads one.
    pub(crate) excerpt: Option<Excerpt>,
    /// The whole input, if the ranker has cut the conversation's down to an excerpt.
    pub(crate) whole_input: Option<WholeInput>,
    /// A reply that is cut off ends the run, whose input is then read in smaller pieces.
    pub(crate) may_be_split: bool,
    /// The run is a child that asks for its parent's answer anew, for a vote.
    pub(crate) is_sample: bool,
    pub(crate) run_id: String,
    /// The run was resumed, and has not yet carried out the turn that it had paused at.
    pub(crate) is_at_paused_turn: bool,
    /// The tools that lack an approval rule which they had when the run paused. Each call of one
    /// waits for a person.
    pub(crate) tools_without_rules: Vec<String>,
    /// The checks and policies that a resumed run had when it paused, for its next checkpoint.
    pub(crate) earlier_policies: PolicyCounts,
    /// The sensitive values that are known before any reply: those of a record that is updated.
    pub(crate) mask: Mask,
    /// The layouts of the documents among the input and its context.
    pub(crate) layouts: Vec<Arc<dyn Layout>>,
    /// Why each part of those documents that could not be read is missing. Any holds the answer.
    pub(crate) unread: Vec<String>,
}

/// The part of a long input that a child run is shown.
#[derive(Clone)]
pub(crate) struct Excerpt {
    /// The whole call's sources, restricted to the ranges that the model is shown.
    pub(crate) sources: Sources,
    /// The excerpt's byte range in the input, if it is one contiguous range.
    pub(crate) chunk: Option<Range<usize>>,
    /// The instruction that tells the model what it is shown.
    pub(crate) phrase: Phrase,
}

/// An input of which the model reads only some passages.
#[derive(Clone)]
pub(crate) struct WholeInput {
    /// The sources that have only this input.
    pub(crate) sources: Sources,
    /// The byte ranges that the model does not read.
    pub(crate) left_out: Vec<Range<usize>>,
}

impl Task {
    pub(crate) fn new(contract: SharedContract) -> Self {
        Self {
            contract,
            tools: Vec::new(),
            settings: Settings::default(),
            limits: Limits::default(),
            caller: Caller::default(),
            tags: BTreeMap::new(),
            read_only: false,
            is_dry_run: false,
            check_count: 0,
            is_at_paused_turn: false,
            tools_without_rules: Vec::new(),
            earlier_policies: PolicyCounts::default(),
            mask: Mask::default(),
            layouts: Vec::new(),
            unread: Vec::new(),
            headers: Vec::new(),
            excerpt: None,
            whole_input: None,
            may_be_split: false,
            is_sample: false,
            run_id: String::new(),
        }
    }

    /// Gives the answer and the tools the descriptions that a bundle pins. The empty name stands
    /// for the answer.
    pub(crate) fn apply_pinned_descriptions(&mut self) {
        for (name, pinned) in &self.settings.pinned_descriptions {
            let contract = match self.tools.iter_mut().find(|tool| tool.name() == name) {
                Some(tool) => &mut tool.contract,
                None if name.is_empty() => &mut self.contract,
                None => continue,
            };
            if let Some(described) = contract.with_descriptions(pinned) {
                *contract = SharedContract::new(described);
            }
        }
    }

    /// Returns the answer's contract, with fields restricted to the call's `choices`.
    pub(crate) fn narrowed_contract(&self) -> Result<SharedContract, Failure> {
        narrowed(
            &self.contract,
            &self.settings.choices,
            &self.settings.descriptions,
        )
    }

    pub(super) fn tool(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name() == name)
    }

    /// Returns the definitions of the tools, without the one that gives the answer.
    pub(crate) fn definitions(&self, dialect: Dialect) -> Vec<ToolDefinition> {
        self.tools
            .iter()
            .map(|tool| tool.definition(dialect))
            .collect()
    }

    /// Fails if the task could never work, whatever its input.
    pub(crate) fn validate(&self) -> Result<(), Failure> {
        let own_error = self.contract.config_error.as_deref();
        if let Some(error) =
            own_error.or_else(|| self.tools.iter().find_map(ToolSpec::config_error))
        {
            return Err(Failure::config(error));
        }
        self.validate_tool_names()?;
        self.validate_settings()
    }

    /// Fails if two tools, or a tool and the answer, have one name, or if a required tool is
    /// missing.
    fn validate_tool_names(&self) -> Result<(), Failure> {
        let mut names = vec![self.contract.name.as_str()];
        for name in self.tools.iter().map(ToolSpec::name) {
            if names.contains(&name) {
                return Err(Failure::config(format!(
                    "two tools, or a tool and the answer, are named `{name}`; rename one with \
                     `name = \"..\"`"
                )));
            }
            names.push(name);
        }

        if let Some(name) = self
            .settings
            .required_tools
            .iter()
            .find(|name| self.tool(name).is_none())
        {
            return Err(Failure::config(format!(
                "the required tool `{name}` is not among the call's tools; add it"
            )));
        }
        Ok(())
    }

    fn validate_settings(&self) -> Result<(), Failure> {
        if let Some(problem) = self.settings.phrases.problem() {
            return Err(Failure::config(problem));
        }
        if let Some(locale) = &self.settings.locale {
            Locale::new(locale).map_err(Failure::config)?;
        }
        if self
            .settings
            .temperature
            .is_some_and(|temperature| !(0.0..f64::INFINITY).contains(&temperature))
        {
            return Err(Failure::config(
                "the temperature must be a number, and not below zero",
            ));
        }
        if self
            .settings
            .top_p
            .is_some_and(|share| !(share > 0.0 && share <= 1.0))
        {
            return Err(Failure::config("`top_p` must be above 0, and at most 1"));
        }
        if !ALLOWED_VOTES.contains(&self.settings.votes()) {
            return Err(Failure::config(format!(
                "the number of votes must be from {} to {}",
                ALLOWED_VOTES.start(),
                ALLOWED_VOTES.end()
            )));
        }
        Ok(())
    }

    /// Refuses a write whose default idempotency key would be the same for every user who asks for
    /// the same arguments.
    pub(crate) fn check_idempotency_keys(&self) -> Result<(), Failure> {
        if self.read_only || self.is_dry_run || !self.caller.key_scope().is_empty() {
            return Ok(());
        }

        match self
            .tools
            .iter()
            .find(|tool| tool.writes && !tool.has_own_key)
        {
            Some(tool) => Err(Failure::config(format!(
                "`{}` is a write, and with no caller its idempotency key would be the same for \
                 every user; give the call a `caller`, or the tool an `idempotency_key`",
                tool.name()
            ))),
            None => Ok(()),
        }
    }

    /// Returns the text that goes into each default idempotency key, to keep callers' keys apart.
    pub(super) fn key_scope(&self) -> &str {
        match self.caller.key_scope() {
            // A stored run may have no caller, and must not share a key with another such run.
            "" => &self.run_id,
            scope => scope,
        }
    }

    /// Returns a request that has the task's fixed settings, and no messages yet.
    pub(crate) fn blank_request(&self, dialect: Dialect) -> Request {
        let mut request = Request::blank(self.contract.schema(dialect).clone());
        request.prompt_cache = self.settings.prompt_cache;
        request.extra_body = self.settings.extra_body.clone();
        request.headers = self.headers.clone();
        request.max_reply_bytes = self.limits.reply_bytes;
        request.stall_timeout = self.limits.stall_timeout;
        request.authored_bytes = self.settings.instructions.len();
        request.locale = self.locale();
        request
    }

    pub(crate) fn locale(&self) -> Option<Locale> {
        Locale::new(self.settings.locale.as_deref()?).ok()
    }
}
