//! The queue through which a run's driver, which does its I/O, notifies a stream of what has
//! happened.
//!
//! The stream polls the driver only once it has emptied the queue, so a slow reader slows the
//! connection and nothing piles up.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use structout_core::decode::Decoder;
use structout_core::reader::RepairKind;
use structout_core::schema::SharedContract;
use structout_core::source::Sources;
use structout_core::tree::Tree;

use super::prose_stream::ProseStream;
use super::{AttemptOutcome, Machine};
use crate::model::Delta;
use crate::tool::{ToolRecord, ToolStatus};

/// The most characters in one [`Signal::Text`]. A whole reply in one piece would make the stream
/// queue all of its events at once.
const MAX_PIECE_CHARS: usize = 4096;

/// One message from the driver to the stream.
pub(crate) enum Signal {
    /// The reply's text starts over.
    Begin {
        /// The checks of a new request's reply. If this is `None`, the earlier checks still apply.
        checks: Option<ReplyChecks>,
        /// True if the run has made a request before, and the last one did not give tool calls. The
        /// stream then yields a restart even if it has shown nothing.
        is_retry: bool,
    },
    /// The reply has grown by this text.
    Text(String),
    /// A tool's body is about to run.
    ToolStarted { id: String, name: String },
    /// A tool call has been dealt with.
    Tool(Box<ToolRecord>),
    /// The run has accepted this answer. It is sent only if it may differ from what was streamed.
    Accepted(Tree),
}

impl Signal {
    /// Starts the text over within one reply.
    const START_OVER: Self = Self::Begin {
        checks: None,
        is_retry: false,
    };
}

/// What a stream needs in order to check a part of the reply.
pub(crate) struct ReplyChecks {
    pub(crate) contract: SharedContract,
    /// The texts that `quoted` fields may cite, if the type has any such field.
    pub(crate) sources: Option<Sources>,
    /// Repairs are off, so that each one is a violation.
    pub(crate) exact: bool,
}

/// The signals that the driver has sent and the stream has not yet taken.
#[derive(Default)]
pub(crate) struct StreamQueue(Mutex<State>);

#[derive(Default)]
struct State {
    signals: VecDeque<Signal>,
    part: ReplyPart,
    /// All the text that has come from `part`, to compare with the accepted answer.
    streamed: String,
    /// The reply's text, for as long as it may be prose that the answer's type has a place for.
    prose: Option<ProseStream>,
    waker: Option<Waker>,
}

impl State {
    /// Queues more of the reply's text, as the JSON that holds it if it is prose.
    fn push_text(&mut self, text: &str) {
        let Some(mut prose) = self.prose.take() else {
            return self.push_json(text);
        };
        if let Some(json) = prose.push(text) {
            self.prose = Some(prose);
            return self.push_json(&json);
        }

        if prose.has_begun() {
            self.start_over();
        }
        self.push_json(&prose.into_written());
    }

    fn push_json(&mut self, text: &str) {
        self.streamed.push_str(text);
        let mut rest = text;
        while !rest.is_empty() {
            let end = rest.char_indices().nth(MAX_PIECE_CHARS);
            let (piece, later) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
            rest = later;
            self.signals.push_back(Signal::Text(piece.to_owned()));
        }
    }

    fn start_over(&mut self) {
        self.streamed.clear();
        self.prose = None;
        self.signals.push_back(Signal::START_OVER);
    }
}

/// The part of the reply that is being followed.
#[derive(Clone, Copy, Default, PartialEq)]
enum ReplyPart {
    #[default]
    Nothing,
    Text,
    /// The arguments of the answer's tool call, which has this index among the reply's calls.
    Call(usize),
}

impl StreamQueue {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts the reply to a new request.
    pub(super) fn begin(&self, machine: &Machine) {
        let sources = machine.contract().has_quoted.then(|| machine.sources());
        let checks = Some(ReplyChecks {
            contract: machine.contract().clone(),
            sources,
            exact: machine.task().settings.exact,
        });
        let is_retry = machine
            .report()
            .attempts
            .last()
            .is_some_and(|last| last.outcome != AttemptOutcome::ToolCalls);

        let mut state = self.state();
        state.part = ReplyPart::Nothing;
        state.streamed.clear();
        state.prose =
            ProseStream::new(machine.contract()).filter(|_| !machine.task().settings.exact);
        state.signals.push_back(Signal::Begin { checks, is_retry });
    }

    /// Queues a piece of the reply. The stream follows the first call to `answer_tool`, and until
    /// then the reply's text.
    pub(super) fn push_delta(&self, delta: Delta<'_>, answer_tool: &str) {
        let (part, text) = match delta {
            Delta::Text(text) => (ReplyPart::Text, text),
            Delta::Arguments { index, name, text } if name == answer_tool => {
                (ReplyPart::Call(index), text)
            }
            _ => return,
        };

        let mut state = self.state();
        match state.part {
            _ if text.is_empty() => return,
            ReplyPart::Call(_) if state.part != part => return,
            ReplyPart::Text if part != ReplyPart::Text => state.start_over(),
            _ => {}
        }

        state.part = part;
        match part {
            ReplyPart::Text => state.push_text(text),
            _ => state.push_json(text),
        }

        // The stream has to be woken, since a model may call its sink from a thread of its own.
        if let Some(waker) = state.waker.take() {
            drop(state);
            waker.wake();
        }
    }

    /// Queues the whole answer, if the model has streamed none of it.
    pub(super) fn push_if_unstreamed(&self, text: &str) {
        let is_unseen = self.state().part == ReplyPart::Nothing;
        if is_unseen {
            self.push_delta(Delta::Text(text), "");
        }
    }

    /// Starts over with the run's current answer, which is not the reply that has been streamed.
    pub(super) fn replace(&self, machine: &Machine) {
        self.begin(machine);
        // The answer is streamed in its repaired form. The report lists no repairs for it, so
        // `accept` could not tell that it needs correcting.
        let contract = machine.contract();
        self.push_if_unstreamed(
            &Decoder::realigned_tree(contract, machine.answer()).to_reply(contract.wrapper),
        );
    }

    /// Queues the accepted answer, if it may differ from what was streamed.
    pub(super) fn accept(&self, machine: &Machine) {
        let contract = machine.contract();
        let answer = machine.answer();
        let repairs = machine.report().repairs();
        let is_as_streamed = {
            let mut state = self.state();
            if let Some(prose) = state.prose.take().filter(ProseStream::has_begun) {
                state.push_json(&prose.finish());
            }
            state.streamed == answer
        };
        if is_as_streamed && repairs.is_empty() && !contract.has_trim {
            return;
        }

        let tree = Decoder::realigned_tree(contract, answer);
        let signals = &mut self.state().signals;
        // The stream starts over after a repeated key, because that member has been streamed twice
        // and the answer holds it once.
        if repairs
            .iter()
            .any(|repair| repair.kind == RepairKind::RepeatedKey)
        {
            signals.push_back(Signal::START_OVER);
        }
        signals.push_back(Signal::Accepted(tree));
    }

    /// Announces those of a turn's calls whose tools are about to run.
    pub(super) fn push_started_tools(&self, records: &[ToolRecord]) {
        let started = records
            .iter()
            .filter(|record| record.status == ToolStatus::Started);
        self.state()
            .signals
            .extend(started.map(|record| Signal::ToolStarted {
                id: record.id.clone(),
                name: record.name.clone(),
            }));
    }

    pub(super) fn push_tool_records(&self, records: &[ToolRecord]) {
        self.state()
            .signals
            .extend(records.iter().cloned().map(Box::new).map(Signal::Tool));
    }

    /// Takes the next signal. If there is none, `waker` is woken when text comes.
    pub(crate) fn take(&self, waker: &Waker) -> Option<Signal> {
        let mut state = self.state();
        let signal = state.signals.pop_front();
        if signal.is_none() {
            state.waker = Some(waker.clone());
        }
        signal
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.state().signals.is_empty()
    }
}
