//! What the driver tells a stream. The stream polls the driver only once it has read all of this, so a slow
//! reader slows the connection and nothing piles up.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use structout_core::decode::{Reading, RepairKind};
use structout_core::schema::SharedContract;
use structout_core::source::Sources;
use structout_core::tree::Tree;

use crate::model::Delta;
use crate::run::AttemptOutcome;
use crate::run::machine::Machine;
use crate::tool::ToolRecord;

pub(crate) enum Signal {
    /// The text starts over. `again` is set if the last request came to nothing.
    Begin {
        expectation: Option<Expectation>,
        again: bool,
    },
    Text(String),
    Tool(Box<ToolRecord>),
    /// The answer, as it was accepted. It comes only where that may differ from what was streamed.
    Accepted(Tree),
}

/// What it takes to check a part of the reply.
pub(crate) struct Expectation {
    pub(crate) contract: SharedContract,
    pub(crate) sources: Option<Sources>,
    pub(crate) exact: bool,
}

#[derive(Default)]
pub(crate) struct Feed(Mutex<State>);

#[derive(Default)]
struct State {
    signals: VecDeque<Signal>,
    source: Source,
    /// All that has come from that source.
    streamed: String,
    waker: Option<Waker>,
}

/// The part of the reply that is being followed.
#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    Nothing,
    Text,
    Call(usize),
}

impl Feed {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn begin(&self, machine: &Machine) {
        let sources = machine.contract().has_quoted.then(|| machine.sources());
        let expectation = Some(Expectation {
            contract: machine.contract().clone(),
            sources,
            exact: machine.task().settings.exact,
        });
        let again = machine
            .report()
            .attempts
            .last()
            .is_some_and(|last| last.outcome != AttemptOutcome::ToolCalls);
        let mut state = self.state();
        state.source = Source::Nothing;
        state.streamed.clear();
        state
            .signals
            .push_back(Signal::Begin { expectation, again });
    }

    /// Follows the first call that gives the answer, and until then the text.
    pub(super) fn delta(&self, delta: Delta<'_>, answer_tool: &str) {
        let (source, text) = match delta {
            Delta::Text(text) => (Source::Text, text),
            Delta::Arguments { index, name, text } if name == answer_tool => {
                (Source::Call(index), text)
            }
            _ => return,
        };
        let mut state = self.state();
        match state.source {
            _ if text.is_empty() => return,
            Source::Call(_) if state.source != source => return,
            Source::Text if source != Source::Text => {
                state.streamed.clear();
                state.signals.push_back(Signal::Begin {
                    expectation: None,
                    again: false,
                });
            }
            _ => {}
        }
        state.source = source;
        state.streamed.push_str(text);
        // A whole reply in one piece would queue all of its events at once.
        let mut rest = text;
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(
                rest.char_indices()
                    .nth(4096)
                    .map_or(rest.len(), |(at, _)| at),
            );
            rest = later;
            state.signals.push_back(Signal::Text(piece.to_owned()));
        }
        // A model may call its sink from a thread of its own.
        if let Some(waker) = state.waker.take() {
            drop(state);
            waker.wake();
        }
    }

    /// The whole answer, which matters if the model did not stream it.
    pub(super) fn answer(&self, text: &str) {
        let is_unseen = self.state().source == Source::Nothing;
        if is_unseen {
            self.delta(Delta::Text(text), "");
        }
    }

    /// Starts over with the machine's answer, which is not the reply that has been streamed.
    pub(super) fn replace(&self, machine: &Machine) {
        self.begin(machine);
        // The text is written anew, since the report has no repairs that would correct it later.
        let contract = machine.contract();
        self.answer(&Reading::reread(contract, machine.answer()).to_reply(contract.wrapper));
    }

    pub(super) fn accept(&self, machine: &Machine) {
        let (contract, answer) = (machine.contract(), machine.answer());
        let is_as_streamed = self.state().streamed == answer;
        if !is_as_streamed || !machine.report().repairs().is_empty() || contract.has_trim {
            let tree = Reading::reread(contract, answer);
            let signals = &mut self.state().signals;
            // A repeated member has been streamed twice, though the reply so far holds it once.
            if machine
                .report()
                .repairs()
                .iter()
                .any(|repair| repair.kind == RepairKind::RepeatedKey)
            {
                signals.push_back(Signal::Begin {
                    expectation: None,
                    again: false,
                });
            }
            signals.push_back(Signal::Accepted(tree));
        }
    }

    pub(super) fn tools(&self, records: &[ToolRecord]) {
        self.state()
            .signals
            .extend(records.iter().cloned().map(Box::new).map(Signal::Tool));
    }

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
