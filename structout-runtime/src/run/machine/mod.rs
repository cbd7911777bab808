//! The run's decisions. A reply, a verdict or tool results go in, and the next step comes out.

mod misfires;
mod setup;
mod transitions;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::batch::Lane;
use super::history::drop_reasoning;
use super::job::Job;
use super::plan::{Phase, Plan};
use super::{History, Report, prompt};
use crate::check::Sources;
use crate::model::{
    Effort, ErrorKind, Failure, Message, Model, Origin, Profile, Request, ToolCall, ToolChoice,
};
use crate::schema::{Contract, fingerprint};
use crate::tool::turn::Ledger;

pub(super) enum Step {
    Send,
    /// Back off, then send. `shared` is set for a rate limit, which other runs would hit too.
    Wait {
        delay: Duration,
        shared: bool,
    },
    /// Check this answer.
    Judge(String),
    RunTools(Vec<ToolCall>),
    Done,
    Fail(Failure),
}

pub(super) struct Machine {
    pub(super) job: Job,
    pub(super) contract: Arc<Contract>,
    /// The model in use, then those that may take over.
    models: Vec<(Arc<dyn Model>, Plan)>,
    /// The next request. Its messages are the whole conversation.
    pub(super) request: Request,
    pub(super) progress: Progress,
    pub(super) report: Report,
}

/// How far a run has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The number of leading messages that are examples.
    examples: usize,
    /// The positions of rejected answers and of the feedback on them.
    rejected: Vec<usize>,
    reasks: u32,
    retries: u32,
    tool_turns: u32,
    asked_for_brevity: bool,
    closing: bool,
    /// The last reply was meant as a tool call, but the provider could not read it.
    #[serde(skip)]
    botched_call: bool,
    has_media: bool,
    pub(super) ledger: Ledger,
    pub(super) input_digest: String,
}

impl Machine {
    pub(super) fn model(&self) -> &Arc<dyn Model> {
        &self.models[0].0
    }

    fn profile(&self) -> &Profile {
        self.model().profile()
    }

    /// Whose rate limit the next request counts against.
    pub(super) fn lane(&self) -> Lane {
        let profile = self.profile();
        Lane {
            provider: profile.provider.clone(),
            server: profile.server.clone(),
            fallbacks: self.models.len() - 1,
        }
    }

    /// What `quoted` fields may cite. A quote may come from an attachment, so with one nothing is checked.
    pub(super) fn sources(&self) -> Option<Sources<'_>> {
        (!self.progress.has_media).then(|| Sources::new(self.request.sources()))
    }

    /// The first required tool that has not been tried with valid arguments.
    fn missing_lookup(&self) -> Option<&str> {
        use crate::tool::ToolStatus::BadArguments;
        let is_tried = |name: &&String| {
            self.report.tool_calls.iter().any(|call| call.name == **name && call.status != BadArguments)
        };
        self.job.settings.required_tools.iter().find(|name| !is_tried(name)).map(String::as_str)
    }

    fn is_open(&self) -> bool {
        let (limits, requests) = (&self.job.limits, self.report.attempts.len());
        let has_turns =
            self.progress.tool_turns < limits.tool_turns && requests + 1 < limits.requests as usize;
        !self.job.tools.is_empty() && !self.progress.closing && has_turns
    }

    fn shape_request(&mut self) {
        let ((model, plan), settings) = (&self.models[0], &self.job.settings);
        let profile = model.profile();
        let phase = match self.missing_lookup() {
            _ if !self.is_open() => Phase::Closing,
            Some(name) => Phase::Lookup(name),
            None => Phase::Open,
        };
        let tools = self.job.tools.iter().map(|tool| tool.traits().definition(profile.dialect)).collect();
        let offer = plan.offer(profile, &self.contract, tools, &phase);
        let offers_lookups = offer.tools.iter().any(|tool| tool.name() != self.contract.wire.name);
        self.request.instructions =
            prompt::instructions(&settings.instructions, &self.contract, offer.form, offers_lookups);
        (self.request.format, self.request.tools, self.request.tool_choice) =
            (offer.format, offer.tools, offer.choice);
        let is_reask = self.progress.reasks > 0 || self.progress.asked_for_brevity;
        let cap = settings.reask_max_tokens.filter(|_| is_reask).or(settings.max_tokens);
        self.request.max_tokens = cap.map(|cap| cap.saturating_add(plan.reasoning.map_or(0, Effort::tokens)));
        self.request.reasoning = plan.reasoning;
        self.request.temperature = plan.temperature;
        self.request.answer = self.contract.schema(profile.dialect).clone();
    }

    /// The next request, if the budget has room for one.
    fn send(&mut self) -> Step {
        let (limits, used) = (self.job.limits, self.report.usage.total());
        if self.report.attempts.len() >= limits.requests as usize {
            return over_budget(&format!("its {} requests; raise `max_requests`", limits.requests));
        }
        if let Some(limit) = limits.total_tokens.filter(|limit| used >= *limit) {
            return over_budget(&format!("{used} tokens of its {limit}; raise `max_total_tokens`"));
        }
        if self.missing_lookup().is_some() && !self.is_open() {
            return over_budget(
                "its tool turns before a required tool was called; raise `max_tool_turns` or `max_requests`",
            );
        }
        self.shape_request();
        self.progress.closing = !self.is_open();
        let cannot_force = self.request.tool_choice == ToolChoice::Auto && !self.job.tools.is_empty();
        if self.progress.closing
            && cannot_force
            && matches!(self.request.messages.last(), Some(Message::ToolResults(_)))
        {
            self.push_rejected(Message::user(Origin::Feedback, prompt::NO_MORE_CALLS));
        }
        Step::Send
    }

    fn push_rejected(&mut self, message: Message) {
        self.progress.rejected.push(self.request.messages.len());
        self.request.messages.push(message);
    }

    fn drop_rejected(&mut self) {
        for at in std::mem::take(&mut self.progress.rejected).into_iter().rev() {
            if at < self.request.messages.len() {
                self.request.messages.remove(at);
            }
        }
        drop_reasoning(&mut self.request.messages);
    }

    /// Ends the run, unless another model may take over after this kind of failure.
    fn give_up(&mut self, failure: Failure) -> Step {
        if self.models.len() == 1 || !self.job.client.falls_back_on(failure.kind) {
            return Step::Fail(failure);
        }
        let left = self.model().clone();
        self.skip_models(1);
        self.report.notes.push(format!(
            "{} took over from {} after {:?}",
            self.profile().id(),
            left.profile().id(),
            failure.kind
        ));
        // Tool calls and their results stay, so that the next model does not repeat them.
        self.request.messages.pop_if(|last| matches!(last, Message::Assistant(_)));
        self.drop_rejected();
        let progress = &mut self.progress;
        (progress.reasks, progress.retries, progress.asked_for_brevity, progress.closing) =
            (0, 0, false, false);
        self.adopt_model();
        self.send()
    }

    /// The call's own headers and body members were written for the first provider, and may hold its key.
    fn skip_models(&mut self, count: usize) {
        let first = self.model().clone();
        self.models.drain(..count);
        let (was, is) = (first.profile(), self.profile());
        if (&was.provider, &was.server) != (&is.provider, &is.server) {
            self.request.headers.clear();
            self.request.extra_body.clear();
        }
    }

    fn adopt_model(&mut self) {
        self.shape_request();
        let (model, plan) = &self.models[0];
        let examples =
            self.request.messages.iter().take(self.progress.examples).map(|message| match message {
                Message::User(turn) => turn.text.as_str(),
                Message::Assistant(turn) => &turn.text,
                Message::ToolResults(_) => "",
            });
        self.report.prompt_fingerprint = fingerprint(examples.chain([self.request.instructions.as_str()]));
        self.report.model = model.profile().id();
        self.report.mode = Some(plan.mode);
        self.contract
            .schema(model.profile().dialect)
            .fingerprint()
            .clone_into(&mut self.report.schema_fingerprint);
        for note in plan.notes.clone() {
            self.note(&note);
        }
    }

    fn note(&mut self, note: &str) {
        if !self.report.notes.iter().any(|known| known == note) {
            self.report.notes.push(note.to_owned());
        }
    }

    /// A hash of all that comes before the conversation.
    fn preamble(&self) -> String {
        let dialect = self.profile().dialect;
        let tools: Vec<_> = self.job.tools.iter().map(|tool| tool.traits().definition(dialect)).collect();
        let tools =
            tools.iter().flat_map(|tool| [tool.name(), tool.description(), tool.parameters().fingerprint()]);
        let Report { model, prompt_fingerprint, schema_fingerprint, .. } = &self.report;
        fingerprint(
            [model, prompt_fingerprint, schema_fingerprint].map(String::as_str).into_iter().chain(tools),
        )
    }

    pub(super) fn take_history(&mut self) -> History {
        if !self.progress.rejected.is_empty() {
            self.drop_rejected();
        }
        let first = self.progress.examples.min(self.request.messages.len());
        History::new(self.preamble(), self.request.messages.split_off(first))
    }
}

fn over_budget(what: &str) -> Step {
    Step::Fail(Failure::new(ErrorKind::Budget, format!("the run has used {what}")))
}
