//! Builds the next request: its instructions, format, tools and token cap.

use structout_core::fingerprint::fingerprint;

use super::{Machine, Phase};
use crate::model::{Effort, ErrorKind, Failure, Message, Origin, ToolChoice};
use crate::phrase::Phrase;
use crate::run::history::drop_reasoning;
use crate::run::plan::RequestPurpose;
use crate::run::prompt;
use crate::schema::ToolDefinition;

impl Machine {
    /// Sets the request's members for the model in use and for what the request has to do.
    fn build_request(&mut self) {
        let profile = &self.chain.profiles[self.model_index];
        let plan = &self.plans[self.model_index];

        // A partial re-ask has the contract of the parts of the answer that it asks for. The
        // instructions stay as they were, so that a provider's cache of them stays valid.
        let asked_for = match &self.progress.parts {
            Some(parts) => &parts.contract,
            None => &self.contract,
        };
        let tools = self.task.definitions(profile.dialect);
        let next = plan.request_parts(profile, asked_for, tools, &self.stage());
        if profile.binds_reasoning() && self.have_tools_changed(&next.tools) {
            drop_reasoning(&mut self.request.messages);
        }

        let offers_tools = next
            .tools
            .iter()
            .any(|tool| tool.name() != self.contract.name);
        if self.instructed != Some((next.form, offers_tools)) {
            self.instructed = Some((next.form, offers_tools));
            self.request.instructions =
                prompt::instructions(&self.task, &self.contract, next.form, offers_tools);
            // Recordings are matched by the caller's part of the instructions. A replaced phrase is
            // the caller's text amid the library's, so all of the instructions then count.
            if self.task.settings.phrases.has_instructions() {
                self.request.authored_bytes = self.request.instructions.len();
            }
        }

        self.request.format = next.format;
        self.request.tools = next.tools;
        self.request.tool_choice = next.choice;
        self.request.max_tokens = self.token_cap(plan.reasoning);
        self.request.reasoning = plan.reasoning;
        self.request.temperature = plan.temperature;
        self.request.top_p = plan.top_p;
        self.request.seed = plan.seed;
        self.request.probabilities = plan.probabilities;
        self.request.answer = self.contract.schema(profile.dialect).clone();
    }

    /// Returns whether the next request has to call a required tool, may call tools, or has to
    /// answer.
    fn stage(&self) -> RequestPurpose<'_> {
        if !self.may_call_tools() {
            return RequestPurpose::AnswerOnly;
        }
        match self.missing_required_tool() {
            // The model may have to ask the user something before it can call the tool.
            Some(_) if self.progress.reasks == 0 && self.contract.has_prose() => {
                RequestPurpose::ToolsOrAnswer
            }
            Some(name) => RequestPurpose::RequiredTool(name),
            None => RequestPurpose::ToolsOrAnswer,
        }
    }

    /// Returns the next reply's token cap, plus the tokens for reasoning.
    fn token_cap(&self, reasoning: Option<Effort>) -> Option<u32> {
        let settings = &self.task.settings;
        let is_reask = self.progress.reasks > 0 || self.progress.asked_for_brevity;
        let cap = match settings.reask_max_tokens {
            Some(cap) if is_reask => cap,
            _ => settings.max_tokens?,
        };
        Some(cap.saturating_add(reasoning.map_or(0, Effort::tokens)))
    }

    /// Returns true if earlier turns were written under other tools than these.
    fn have_tools_changed(&self, tools: &[ToolDefinition]) -> bool {
        let schemas = |tools: &[ToolDefinition]| {
            fingerprint(tools.iter().map(|tool| tool.parameters().fingerprint()))
        };
        // No instructions means that no request has been built yet.
        let is_first = self.request.instructions.is_empty();
        // The turns from a history or a checkpoint were written with all of the call's tools.
        tools.len() < self.task.tools.len()
            || (!is_first && schemas(tools) != schemas(&self.request.tools))
    }

    /// Prepares the next request, or fails if a required tool can no longer be called.
    pub(super) fn next_request(&mut self) -> Phase {
        if self.missing_required_tool().is_some() && !self.may_call_tools() {
            return over_budget(
                "its tool turns before a required tool was called; raise `max_tool_turns` or \
                 `max_requests`",
            );
        }

        self.build_request();
        self.progress.tools_withdrawn = !self.may_call_tools();

        // If the request's tool choice cannot forbid further calls, a message forbids them.
        let cannot_forbid_calls =
            self.request.tool_choice == ToolChoice::Auto && !self.task.tools.is_empty();
        if self.progress.tools_withdrawn
            && cannot_forbid_calls
            && matches!(self.request.messages.last(), Some(Message::ToolResults(_)))
        {
            self.push_rejected(Message::user(
                Origin::Feedback,
                self.phrase(Phrase::NoMoreCalls),
            ));
        }
        Phase::Ask
    }

    /// Adds a message that is left out of the history: a rejected answer, or feedback on one.
    pub(super) fn push_rejected(&mut self, message: Message) {
        self.progress.rejected.push(self.request.messages.len());
        self.request.messages.push(message);
    }

    /// Removes the rejected messages. The reasoning blocks go too, since a provider accepts them
    /// only after the messages that they followed.
    pub(super) fn drop_rejected(&mut self) {
        for index in std::mem::take(&mut self.progress.rejected)
            .into_iter()
            .rev()
        {
            if index < self.request.messages.len() {
                self.request.messages.remove(index);
            }
        }
        drop_reasoning(&mut self.request.messages);
    }

    /// Builds the request for the model in use, and puts its id, mode and fingerprints in the
    /// report.
    pub(super) fn prepare_for_model(&mut self) {
        self.build_request();
        let profile = &self.chain.profiles[self.model_index];
        let plan = &self.plans[self.model_index];

        let fixed = self.progress.examples.saturating_sub(self.progress.picked);
        self.request.picked_examples = fixed..self.progress.examples;

        let examples = self
            .request
            .messages
            .iter()
            .take(fixed)
            .map(|message| match message {
                Message::User(turn) => turn.text.as_str(),
                Message::Assistant(turn) => &turn.text,
                _ => "",
            });
        let prompt = examples.chain([self.request.instructions.as_str()]);
        self.report.prompt_fingerprint =
            fingerprint(prompt.chain(self.task.settings.pool.as_deref()));

        self.report.model = profile.id();
        self.report.mode = Some(plan.mode);
        self.contract
            .schema(profile.dialect)
            .fingerprint()
            .clone_into(&mut self.report.schema_fingerprint);

        for note in plan.notes.clone() {
            self.note(&note);
        }
    }

    /// Adds a note to the report, unless it has that note already.
    pub(in crate::run) fn note(&mut self, note: &str) {
        if !self.report.notes.iter().any(|known| known == note) {
            self.report.notes.push(note.to_owned());
        }
    }
}

/// Ends the run with a message that continues "the run has used".
pub(super) fn over_budget(what: &str) -> Phase {
    Phase::Failed(Failure::new(
        ErrorKind::Budget,
        format!("the run has used {what}"),
    ))
}
