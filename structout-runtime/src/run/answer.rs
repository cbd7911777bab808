//! A validated answer, and the one way in which an answer is accepted.
//!
//! An [`Answer`] can only come from validation: of the model's own reply in [`Driver::converse`],
//! or of a text that a strategy has made in [`Driver::validate`]. [`Driver::accept`] then applies
//! the threshold, and gives the answer to the history and the stream.

use structout_core::decode::Decoder;
use structout_core::source::Sources;
use structout_core::tree::Tree;
use tokio::time::timeout;

use super::context::catch_panic;
use super::machine::needs_review;
use super::machine::{Event, Phase};
use super::{AnyValue, CachedRun, Driver, Unfinished};
use crate::model::{AssistantTurn, Failure, Message};
use crate::{Confidence, Quotes, Violation, ViolationKind};

/// An answer that has passed the run's validator.
pub(crate) struct Answer {
    pub(super) value: AnyValue,
    text: String,
    origin: AnswerOrigin,
    /// The sources that the answer may quote, and the places of its values in them.
    pub(crate) quotes: Quotes,
    pub(crate) confidence: Option<Confidence>,
    /// The answer as a tree with a confidence on each part, if one was measured. A child run hands
    /// it to its parent, which merges the chunks' confidences.
    pub(crate) scored_tree: Option<Tree>,
}

/// Where an answer's text comes from.
enum AnswerOrigin {
    /// The text is the run's last reply, which the machine has already.
    Reply,
    /// A strategy has made this text from the answers of child runs.
    Combined,
    /// The text is that of an earlier run.
    Cache(Box<CachedRun>),
}

/// Why a run or a strategy has no answer.
pub(crate) enum Stop {
    Failed(Failure),
    /// The run, or a child run, has left a request in the mailbox and needs its reply.
    Waiting,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Answer {
    pub(super) fn of_reply(value: AnyValue, text: &str, quotes: Quotes) -> Self {
        Self {
            value,
            text: text.to_owned(),
            origin: AnswerOrigin::Reply,
            quotes,
            confidence: None,
            scored_tree: None,
        }
    }

    /// Returns the answer's JSON, in the form in which the model writes it.
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Marks the answer as that of an earlier run, whose turns and notes the call then takes over.
    pub(crate) fn cached_from(self, run: CachedRun) -> Self {
        Self {
            origin: AnswerOrigin::Cache(Box::new(run)),
            ..self
        }
    }

    /// Returns the `provider:model` that gave the answer, if that is from the cache.
    pub(crate) fn cached_model(&self) -> Option<&str> {
        match &self.origin {
            AnswerOrigin::Cache(run) => Some(&run.model),
            _ => None,
        }
    }

    /// Returns this answer, which a strategy has made of an `earlier` one, as cached if that was.
    pub(crate) fn in_place_of(self, earlier: Self) -> Self {
        let AnswerOrigin::Cache(mut run) = earlier.origin else {
            return self;
        };
        run.answer.clone_from(&self.text);
        run.turns = vec![Message::Assistant(AssistantTurn::new(
            &self.text,
            Vec::new(),
        ))];
        self.cached_from(*run)
    }

    /// Returns a child run's answer as a tree.
    pub(super) fn into_tree(self) -> Tree {
        let decoded = || self.value.downcast().map(|tree| *tree).unwrap_or_default();
        self.scored_tree.unwrap_or_else(decoded)
    }
}

impl Driver {
    /// Validates a text that a strategy has made, and returns it as an answer or its violations.
    ///
    /// # Errors
    /// It fails if a check cannot run, or takes longer than a whole deadline.
    pub(crate) async fn validate(
        &self,
        text: &str,
        sources: &Sources,
    ) -> Result<Result<Answer, Vec<Violation>>, Failure> {
        // The size limit and `exact` are turned off, since they are meant for one reply. A
        // strategy's text may be made from many, and leaves out a field that keeps its default.
        let decoder = Decoder {
            exact: false,
            max_bytes: usize::MAX,
            ..self.machine.decoder(sources)
        };
        let validation = catch_panic(self.context.validator.validate(decoder, text));
        let Ok(decoded) = timeout(self.machine.task().limits.deadline, validation).await else {
            return Err(self.deadline_failure());
        };

        let (value, _) = match decoded??.into_result() {
            Ok(accepted) => accepted,
            Err(violations) => return Ok(Err(violations.0)),
        };
        let quotes = Quotes::of(self.machine.contract(), sources.clone(), text);
        Ok(Ok(Answer {
            origin: AnswerOrigin::Combined,
            ..Answer::of_reply(value, text, quotes)
        }))
    }

    /// Makes `answer` the run's result, if its confidence reaches the thresholds.
    ///
    /// Returns `None` if it does not, and the next model has taken over. The caller then has to
    /// get a new answer.
    pub(crate) fn accept(&mut self, mut answer: Answer) -> Result<Option<Answer>, Stop> {
        let doubts = self.clipped_values(&answer);
        if !doubts.is_empty() {
            let failure = needs_review(&doubts);
            self.decline(answer, doubts, failure);
            return Ok(None);
        }

        let is_streamed_already = matches!(answer.origin, AnswerOrigin::Reply);
        let confidence = answer.confidence.take();
        match std::mem::replace(&mut answer.origin, AnswerOrigin::Reply) {
            AnswerOrigin::Reply => self.machine.advance(Event::Scored(confidence)),
            AnswerOrigin::Combined => {
                let text = std::mem::take(&mut answer.text);
                self.machine.advance(Event::Combined(text));
                self.machine.advance(Event::Scored(confidence));
            }
            // The thresholds are in the cache's key, so this answer has reached them before.
            AnswerOrigin::Cache(run) => self.machine.advance(Event::CacheHit(run, confidence)),
        }

        match self.machine.phase() {
            Phase::Done => {}
            Phase::Failed(failure) => return Err(failure.clone().into()),
            _ => return Ok(None),
        }

        if let Some(stream_queue) = &self.context.stream_queue {
            if !is_streamed_already {
                stream_queue.replace(&self.machine);
            }
            stream_queue.accept(&self.machine);
        }
        Ok(Some(answer))
    }

    /// Returns true if nothing but a threshold could keep `answer` from being accepted.
    pub(crate) fn can_accept(&self, answer: &Answer) -> bool {
        self.machine.task().unread.is_empty() && self.clipped_values(answer).is_empty()
    }

    /// Returns a doubt for each value that a document's page does not show whole.
    fn clipped_values(&self, answer: &Answer) -> Vec<Violation> {
        // The search for evidence is spared where it can find no such value.
        let is_cached = matches!(answer.origin, AnswerOrigin::Cache(_));
        if is_cached || self.machine.task().layouts.is_empty() {
            return Vec::new();
        }

        let clipped = (answer.quotes.iter())
            .filter(|evidence| evidence.location().is_some_and(|location| location.clipped));
        let reason = "its end is cut off on the page, so a reader does not see all of it";
        clipped
            .map(|evidence| Violation::of(ViolationKind::Doubt, &evidence.path, reason))
            .map(Violation::needs_review)
            .collect()
    }

    /// Turns to the next model or ends the run, because a strategy has found that a valid `answer`
    /// cannot be accepted. The caller's error keeps it with its confidence and the `doubts`.
    ///
    /// The strategy then starts over: [`Driver::converse`] asks the next model, or returns
    /// `failure`.
    pub(crate) fn decline(&mut self, answer: Answer, doubts: Vec<Violation>, failure: Failure) {
        self.machine.advance(Event::Declined {
            text: answer.text,
            doubts,
            confidence: answer.confidence,
            failure,
        });
    }

    /// Ends the run because the text that a strategy has made is no answer. The caller's error
    /// keeps what was `unfinished` and, if it has violations, the text.
    pub(crate) fn reject(
        &mut self,
        text: String,
        violations: Vec<Violation>,
        failure: Failure,
        unfinished: Unfinished,
    ) -> Stop {
        self.unfinished = Some(Box::new(unfinished));
        self.machine.advance(Event::Rejected {
            text,
            violations,
            failure: failure.clone(),
        });
        failure.into()
    }
}
