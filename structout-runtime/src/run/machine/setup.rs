//! The start of a run: a plan of how to ask each model, its first messages, and the checks that
//! need no request.

use structout_core::decode::Decoder;
use structout_core::source::Sources;
use structout_core::violation::list_violations;

use super::{Audited, FallbackChain, Machine, Phase, Progress};
use crate::Violation;
use crate::model::{Failure, Media, Message};
use crate::run::history::drop_reasoning;
use crate::run::input::check_input_size;
use crate::run::plan::check_media_support;
use crate::run::shorten::{shorten_history, text_bytes};
use crate::run::{Checkpoint, Input, Plan, Report, Task, prompt};

/// How a run starts.
pub(crate) enum Start {
    Begin(Box<Input>),
    Resume(Box<Checkpoint>),
    /// The call cannot work.
    Refuse(Failure),
}

impl Machine {
    /// Returns a state machine at its first phase, which is `Failed` if the call cannot work.
    pub(crate) fn new(
        task: Task,
        chain: FallbackChain,
        start: Start,
        input_digest: String,
    ) -> Self {
        let mut machine = Self::blank(task, chain);
        machine.progress.input_digest = input_digest;
        machine.phase = machine.start(start).unwrap_or_else(Phase::Failed);
        machine
    }

    /// Returns a machine that has no plans and no messages yet.
    pub(super) fn blank(task: Task, chain: FallbackChain) -> Self {
        let first = &chain.profiles[0];
        let report = Report {
            model: task.settings.model.clone().unwrap_or_else(|| first.id()),
            run_id: task.run_id.clone(),
            prompt_version: task.settings.prompt_version.clone(),
            left_out: (task.whole_input.as_ref())
                .map_or_else(Vec::new, |whole| whole.left_out.clone()),
            ..Report::default()
        };

        Self {
            contract: task.contract.clone(),
            plans: Vec::new(),
            model_index: 0,
            phase: Phase::Ask,
            request: task.blank_request(first.dialect),
            instructed: None,
            progress: Progress::default(),
            decisions: Default::default(),
            paused_calls: Vec::new(),
            report,
            tokens: Vec::new(),
            answer_override: None,
            child_attempts: Vec::new(),
            audited: Audited::default(),
            stopped_turn_start: None,
            expires_unix_ms: None,
            chain,
            task,
        }
    }

    /// Begins or resumes the run, and returns its first phase.
    fn start(&mut self, start: Start) -> Result<Phase, Failure> {
        let phase = match start {
            Start::Refuse(failure) => return Err(failure),
            Start::Begin(input) => {
                self.make_plans()?;
                self.begin(*input)?
            }
            Start::Resume(checkpoint) => {
                self.make_plans()?;
                self.resume(*checkpoint)?
            }
        };
        self.check_media()?;

        let lacks_text = self.media().any(|media| media.text().is_none());
        self.progress.has_media_without_text |= lacks_text;
        Ok(phase)
    }

    /// Restricts the contract's fields to the strings that the call allows (`choices`), and plans
    /// how to ask each model.
    fn make_plans(&mut self) -> Result<(), Failure> {
        self.contract = self.task.narrowed_contract()?;

        for profile in &self.chain.profiles {
            self.plans.push(Plan::choose(
                profile,
                &self.contract,
                &self.task.settings,
                self.chain.streamed,
            )?);
        }
        Ok(())
    }

    /// Builds the first request from the examples, the history and the input.
    fn begin(&mut self, mut input: Input) -> Result<Phase, Failure> {
        self.add_examples(&mut input);
        self.prepare_for_model();

        let history = std::mem::take(&mut input.history);
        let mut earlier = Vec::new();
        if !history.messages().is_empty() {
            earlier = history.window(
                input.window.unwrap_or(usize::MAX),
                &self.prefix_fingerprint(),
            );
        }

        if input.may_be_cut {
            self.cut_to_fit(&mut input, &mut earlier);
        }
        self.request.messages.extend(earlier);

        let own_bytes =
            input.texts().map(str::len).sum::<usize>() + self.task.settings.instructions.len();
        let earlier_bytes = text_bytes(&self.request.messages);
        check_input_size(own_bytes + earlier_bytes, self.task.limits.input_bytes)?;

        self.request.messages.push(prompt::input_turn(&mut input));
        Ok(self.next_request())
    }

    /// Starts the conversation with the fixed examples, followed by those picked for this input.
    fn add_examples(&mut self, input: &mut Input) {
        // In an evaluation, the case under test must not be its own example.
        if let Some(hidden) = &input.held_out {
            input
                .examples
                .retain(|(example, _)| !hidden.has_input(example));
        }
        self.request.messages = prompt::examples(std::mem::take(&mut input.examples));

        let picked = std::mem::take(&mut input.picked);
        self.progress.picked = picked.examples.len() * 2;
        self.request
            .messages
            .extend(prompt::examples(picked.examples));
        self.progress.examples = self.request.messages.len();
        self.report.examples = picked.ids;
        self.report.notes.extend(picked.note);
    }

    /// Shortens the history and the input to fit the limit. The history keeps up to half of the
    /// available bytes, so that one long message does not push out the whole conversation.
    fn cut_to_fit(&mut self, input: &mut Input, earlier: &mut Vec<Message>) {
        let fixed = self.task.settings.instructions.len() + text_bytes(&self.request.messages);
        let room = self.task.limits.input_bytes.saturating_sub(fixed);
        let own: usize = input.texts().map(str::len).sum();

        let dropped = shorten_history(earlier, room.saturating_sub(own).max(room / 2));
        if dropped > 0 {
            drop_reasoning(earlier);
            self.note(&format!(
                "{dropped} bytes of the history were left out to fit the limit"
            ));
        }

        let cut = input.shorten(room - text_bytes(earlier));
        if cut > 0 {
            self.note(&format!(
                "{cut} bytes were cut from the end of the input or its documents to fit the limit"
            ));
        }
        self.report.cut_bytes = dropped + cut;
    }

    /// Notes each fixed example that would be rejected as an answer to its own input. `validate`
    /// applies the type's rules.
    pub(in crate::run) fn check_examples(
        &mut self,
        validate: &dyn Fn(Decoder<'_>, &str) -> Vec<Violation>,
    ) {
        let contract = &self.contract;
        // The examples' types and constraints were checked when they were added, which leaves only
        // rules, `quoted` fields and choices.
        if !contract.has_rules && !contract.has_quoted && self.task.settings.choices.is_empty() {
            return;
        }

        let mut notes = Vec::new();
        for (index, example) in self.request.fixed_messages().chunks(2).enumerate() {
            let [Message::User(input), Message::Assistant(answer)] = example else {
                continue;
            };
            let sources = Sources::of_input(&input.text, self.request.locale);
            let mut violations = validate(
                Decoder {
                    sources: Some(&sources),
                    ..Decoder::new(contract)
                },
                &answer.text,
            );
            // A person wrote the example, and so has settled what its input leaves open.
            violations.retain(|violation| !violation.is_unverified_quote());
            if !violations.is_empty() {
                notes.push(format!(
                    "example {} was sent, but would be refused as an answer: {}",
                    index + 1,
                    list_violations(&violations, "; ")
                ));
            }
        }

        notes.iter().for_each(|note| self.note(note));
    }

    /// Returns the attachments of the whole conversation.
    fn media(&self) -> impl Iterator<Item = &Media> {
        self.request
            .messages
            .iter()
            .flat_map(|message| match message {
                Message::User(turn) => &turn.media[..],
                _ => &[],
            })
    }

    /// Fails unless every model that may yet be asked takes every attachment.
    fn check_media(&self) -> Result<(), Failure> {
        for media in self.media() {
            for profile in &self.chain.profiles[self.model_index..] {
                check_media_support(profile, media)?;
            }
        }
        Ok(())
    }
}
