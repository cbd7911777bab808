//! The next request: what it offers and which model gets it.

use structout_core::fingerprint::fingerprint;

use super::{Machine, Phase};
use crate::model::{Effort, ErrorKind, Failure, Message, Origin, ToolChoice};
use crate::phrase::Phrase;
use crate::run::history::drop_reasoning;
use crate::run::plan::Stage;
use crate::run::{History, Report, prompt};
use crate::schema::ToolDefinition;
use crate::tool::{ToolRecord, ToolStatus};

impl Machine {
    /// The first required tool that has neither run nor been rejected by a person.
    pub(super) fn missing_lookup(&self) -> Option<&str> {
        let counts = |call: &ToolRecord| match call.status {
            ToolStatus::Skipped => self.task.is_dry_run && call.was_held_back(),
            status => status != ToolStatus::BadArguments,
        };
        let is_tried = |name: &&String| {
            self.report
                .tool_calls
                .iter()
                .any(|call| call.name == **name && counts(call))
        };
        self.task
            .settings
            .required_tools
            .iter()
            .find(|name| !is_tried(name))
            .map(String::as_str)
    }

    pub(super) fn is_open(&self) -> bool {
        let (limits, requests) = (&self.task.limits, self.report.attempts.len());
        let has_turns =
            self.progress.tool_turns < limits.tool_turns && requests + 1 < limits.requests as usize;
        !self.task.tools.is_empty() && !self.progress.closing && has_turns
    }

    fn shape_request(&mut self) {
        let (profile, plan) = (
            &self.chain.profiles[self.model_index],
            &self.plans[self.model_index],
        );
        let settings = &self.task.settings;
        let stage = match self.missing_lookup() {
            _ if !self.is_open() => Stage::Closing,
            // The model may have to ask before it can call the tool.
            Some(_) if self.progress.reasks == 0 && self.contract.has_prose() => Stage::Open,
            Some(name) => Stage::Lookup(name),
            None => Stage::Open,
        };
        // The instructions stay as they were, so that a provider's cache of them holds.
        let asked = self
            .progress
            .parts
            .as_ref()
            .map_or(&self.contract, |parts| &parts.contract);
        let offer = plan.offer(
            profile,
            asked,
            self.task.definitions(profile.dialect),
            &stage,
        );
        let offers_lookups = offer
            .tools
            .iter()
            .any(|tool| tool.name() != self.contract.name);
        if profile.binds_reasoning() && self.differs_from_before(&offer.tools) {
            drop_reasoning(&mut self.request.messages);
        }
        self.request.instructions =
            prompt::instructions(&self.task, &self.contract, offer.form, offers_lookups);
        if settings.phrases.has_instructions() {
            self.request.authored_bytes = self.request.instructions.len();
        }
        self.request.format = offer.format;
        self.request.tools = offer.tools;
        self.request.tool_choice = offer.choice;
        let is_reask = self.progress.reasks > 0 || self.progress.asked_for_brevity;
        let cap = settings
            .reask_max_tokens
            .filter(|_| is_reask)
            .or(settings.max_tokens);
        self.request.max_tokens =
            cap.map(|cap| cap.saturating_add(plan.reasoning.map_or(0, Effort::tokens)));
        self.request.reasoning = plan.reasoning;
        self.request.temperature = plan.temperature;
        self.request.probabilities = plan.probabilities;
        self.request.answer = self.contract.schema(profile.dialect).clone();
    }

    /// Returns true if earlier turns were written under other tools than these.
    fn differs_from_before(&self, tools: &[ToolDefinition]) -> bool {
        let schemas = |tools: &[ToolDefinition]| {
            fingerprint(tools.iter().map(|tool| tool.parameters().fingerprint()))
        };
        // A history's turns and a checkpoint's had all of the call's tools.
        let is_first = self.request.instructions.is_empty();
        tools.len() < self.task.tools.len()
            || (!is_first && schemas(tools) != schemas(&self.request.tools))
    }

    /// Prepares the next request.
    pub(super) fn send(&mut self) -> Phase {
        if self.missing_lookup().is_some() && !self.is_open() {
            return over_budget(
                "its tool turns before a required tool was called; raise `max_tool_turns` or `max_requests`",
            );
        }
        self.shape_request();
        self.progress.closing = !self.is_open();
        let cannot_force =
            self.request.tool_choice == ToolChoice::Auto && !self.task.tools.is_empty();
        if self.progress.closing
            && cannot_force
            && matches!(self.request.messages.last(), Some(Message::ToolResults(_)))
        {
            self.push_rejected(Message::user(
                Origin::Feedback,
                self.phrase(Phrase::NoMoreCalls),
            ));
        }
        Phase::Ask
    }

    pub(super) fn push_rejected(&mut self, message: Message) {
        self.progress.rejected.push(self.request.messages.len());
        self.request.messages.push(message);
    }

    pub(super) fn drop_rejected(&mut self) {
        for at in std::mem::take(&mut self.progress.rejected)
            .into_iter()
            .rev()
        {
            if at < self.request.messages.len() {
                self.request.messages.remove(at);
            }
        }
        drop_reasoning(&mut self.request.messages);
    }

    /// Ends the run, unless another model may take over after this kind of failure.
    pub(super) fn give_up(&mut self, failure: Failure) -> Phase {
        if !self.has_fallback() || !self.chain.falls_back_on.contains(&failure.kind) {
            return Phase::Failed(failure);
        }
        let left = self.profile().id();
        self.turn_to(self.model_index + 1);
        self.report.notes.push(format!(
            "{} took over from {left} after {:?}",
            self.profile().id(),
            failure.kind
        ));
        // Tool calls and their results stay, so that the next model does not repeat them.
        self.request
            .messages
            .pop_if(|last| matches!(last, Message::Assistant(_)));
        self.drop_rejected();
        self.progress.reasks = 0;
        self.progress.retries = 0;
        self.progress.asked_for_brevity = false;
        self.progress.closing = false;
        self.progress.parts = None;
        self.progress.needs_whole = false;
        self.merged = None;
        self.report.confidence = None;
        self.adopt_model();
        self.send()
    }

    /// The call's own headers and body members were written for the first provider, and may hold its key.
    pub(super) fn turn_to(&mut self, model_index: usize) {
        let (was, is) = (
            &self.chain.profiles[self.model_index],
            &self.chain.profiles[model_index],
        );
        self.model_index = model_index;
        if (&was.provider, &was.server) != (&is.provider, &is.server) {
            self.request.headers.clear();
            self.request.extra_body.clear();
        }
    }

    pub(super) fn adopt_model(&mut self) {
        self.shape_request();
        let (profile, plan) = (
            &self.chain.profiles[self.model_index],
            &self.plans[self.model_index],
        );
        let fixed = self.progress.examples.saturating_sub(self.progress.picked);
        self.request.picked = fixed..self.progress.examples;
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

    pub(in crate::run) fn note(&mut self, note: &str) {
        if !self.report.notes.iter().any(|known| known == note) {
            self.report.notes.push(note.to_owned());
        }
    }

    /// A hash of all that comes before the conversation.
    pub(super) fn preamble(&self) -> String {
        let tools = self.task.definitions(self.profile().dialect);
        let tools = tools.iter().flat_map(|tool| {
            [
                tool.name(),
                tool.description(),
                tool.parameters().fingerprint(),
            ]
        });
        let Report {
            model,
            prompt_fingerprint,
            schema_fingerprint,
            examples,
            ..
        } = &self.report;
        let prompt = [model, prompt_fingerprint, schema_fingerprint]
            .into_iter()
            .chain(examples);
        fingerprint(prompt.map(String::as_str).chain(tools))
    }

    pub(in crate::run) fn take_history(&mut self) -> History {
        if !self.progress.rejected.is_empty() {
            self.drop_rejected();
        }
        // The next call has all of its tools again.
        if self.profile().binds_reasoning() && self.request.tools.len() < self.task.tools.len() {
            drop_reasoning(&mut self.request.messages);
        }
        let first = self.progress.examples.min(self.request.messages.len());
        History::of(self.preamble(), self.request.messages.split_off(first))
    }
}

pub(super) fn over_budget(what: &str) -> Phase {
    Phase::Failed(Failure::new(
        ErrorKind::Budget,
        format!("the run has used {what}"),
    ))
}
