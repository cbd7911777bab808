//! The start of a run, new or resumed.

use super::{Machine, Progress, Step};
use crate::digest::sha256;
use crate::model::{Failure, Format, Message, Request, ToolChoice};
use crate::run::history::drop_reasoning;
use crate::run::job::{Job, within};
use crate::run::plan::{Plan, accepts};
use crate::run::{Checkpoint, Report, prompt};
use crate::schema::Dialect;

fn text_bytes(message: &Message) -> usize {
    match message {
        Message::User(turn) => turn.text.len(),
        Message::Assistant(turn) => {
            turn.text.len() + turn.calls.iter().map(|call| call.arguments.len()).sum::<usize>()
        }
        Message::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
    }
}

impl Job {
    pub(in crate::run) fn blank_request(&mut self, dialect: Dialect) -> Request {
        Request {
            instructions: String::new(),
            messages: Vec::new(),
            format: Format::Text,
            tools: Vec::new(),
            tool_choice: ToolChoice::Auto,
            temperature: None,
            max_tokens: None,
            reasoning: None,
            extra_body: self.settings.extra_body.clone(),
            headers: std::mem::take(&mut self.headers),
            max_reply_bytes: self.limits.reply_bytes,
            stall_timeout: self.limits.stall_timeout,
            answer: self.contract.schema(dialect).clone(),
            authored_bytes: self.settings.instructions.len(),
        }
    }
}

impl Machine {
    /// A machine with no model yet. Only [`Machine::start`] may follow.
    pub(in crate::run) fn new(mut job: Job) -> Self {
        if let Some(checkpoint) = &job.resume {
            job.settings = checkpoint.settings.clone();
        }
        let report = Report {
            model: job.settings.model.clone().unwrap_or_else(|| job.client.model().profile().id()),
            prompt_version: job.settings.prompt_version.clone(),
            ..Report::default()
        };
        let mut progress = Progress::default();
        if job.client.audits() || !job.tools.is_empty() {
            progress.input_digest =
                sha256(job.input.texts().chain(job.input.media.iter().map(|media| media.payload())));
        }
        Self {
            contract: job.contract.clone(),
            models: Vec::new(),
            request: job.blank_request(job.client.model().profile().dialect),
            progress,
            report,
            job,
        }
    }

    pub(in crate::run) fn start(&mut self, streamed: bool) -> Result<Step, Failure> {
        self.job.vet()?;
        self.contract = self.job.narrowed()?;
        for model in self.job.client.line_up(self.job.settings.model.as_deref())? {
            let plan = Plan::choose(model.profile(), &self.contract, &self.job.settings, streamed)?;
            self.models.push((model, plan));
        }
        let step = match self.job.resume.take() {
            Some(checkpoint) => self.resume(*checkpoint)?,
            None => self.begin()?,
        };
        let media = self
            .request
            .messages
            .iter()
            .flat_map(|message| if let Message::User(turn) = message { &turn.media[..] } else { &[] });
        for media in media {
            self.models.iter().try_for_each(|(model, _)| accepts(model.profile(), media))?;
            if !std::mem::replace(&mut self.progress.has_media, true)
                && (self.contract.wire.has_quoted || !self.job.tools.is_empty())
            {
                self.report
                    .notes
                    .push("`quoted` was not checked, because it cannot see into attachments".into());
            }
        }
        Ok(step)
    }

    fn begin(&mut self) -> Result<Step, Failure> {
        self.request.messages = prompt::examples(std::mem::take(&mut self.job.input.examples));
        self.progress.examples = self.request.messages.len();
        self.adopt_model();
        let history = std::mem::take(&mut self.job.input.history);
        if !history.messages().is_empty() {
            let earlier = history.window(self.job.input.window.unwrap_or(usize::MAX), &self.preamble());
            self.request.messages.extend(earlier);
        }
        let own_bytes =
            self.job.input.texts().map(str::len).sum::<usize>() + self.job.settings.instructions.len();
        within(
            own_bytes + self.request.messages.iter().map(text_bytes).sum::<usize>(),
            self.job.limits.input_bytes,
        )?;
        self.request.messages.push(prompt::input_turn(&mut self.job.input));
        Ok(self.send())
    }

    fn resume(&mut self, checkpoint: Checkpoint) -> Result<Step, Failure> {
        if checkpoint.structure != self.structure() {
            return Err(Failure::config(
                "the checkpoint was made for a type with another structure; resume it with that type",
            ));
        }
        let is_known = |name: &str| self.job.tools.iter().any(|tool| tool.traits().name() == name);
        if let Some(call) = checkpoint.pending().into_iter().find(|call| !is_known(&call.name)) {
            return Err(Failure::config(format!(
                "the checkpoint waits for the tool `{}`; add it to the resumed call",
                call.name
            )));
        }
        (self.request.messages, self.progress, self.report) =
            (checkpoint.messages, checkpoint.progress, checkpoint.report);
        // The paused turn is vetted again from the start.
        self.report.tool_calls.truncate(checkpoint.settled_calls);
        let paused_on = self.models.iter().position(|(model, _)| model.profile().id() == self.report.model);
        self.skip_models(paused_on.unwrap_or(0));
        self.adopt_model();
        if self.preamble() != checkpoint.preamble {
            drop_reasoning(&mut self.request.messages);
        }
        match self.lookups() {
            calls if calls.is_empty() => {
                Err(Failure::config("the checkpoint is damaged: it has no call to decide on"))
            }
            calls => Ok(Step::RunTools(calls)),
        }
    }

    fn structure(&self) -> &str {
        self.job.contract.schema(Dialect::OpenAi).structural_fingerprint()
    }

    pub(in crate::run) fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            version: Default::default(),
            structure: self.structure().to_owned(),
            preamble: self.preamble(),
            settings: self.job.settings.clone(),
            limits: self.job.limits,
            caller: self.job.caller.clone(),
            tags: self.job.tags.clone(),
            messages: self.request.messages.clone(),
            progress: self.progress.clone(),
            report: self.report.clone(),
            settled_calls: self.report.tool_calls.len().saturating_sub(self.lookups().len()),
            decisions: Default::default(),
        }
    }
}
