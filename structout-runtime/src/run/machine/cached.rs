//! An accepted answer as a cache keeps it, and the key that it is kept under.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use structout_core::decode::Reading;
use structout_core::evidence::StoredPlace;
use structout_core::source::Sources;

use super::{Machine, Phase};
use crate::format::Version;
use crate::model::{Message, PromptCache, ToolCall};
use crate::run::history::drop_reasoning;
use crate::run::{Settings, stored};
use crate::tool::ToolStatus;
use crate::{Confidence, Quotes, Report};

// The fields' names are the stored format.
#[derive(Serialize, Deserialize)]
pub(in crate::run) struct Entry {
    version: Version<1>,
    model: String,
    /// As the model wrote it.
    pub(in crate::run) answer: String,
    /// What the run added to the history. `quoted` fields may cite its tool results.
    turns: Vec<Message>,
    /// Where chunks found their values, which a search of the whole input would not tell.
    pub(in crate::run) places: Vec<StoredPlace>,
    confidence: Option<Confidence>,
    notes: Vec<String>,
}

impl Entry {
    /// Returns the tool calls whose results the model read before it gave the answer.
    pub(in crate::run) fn successful_calls(&self) -> Vec<ToolCall> {
        let mut calls = Vec::new();
        for pair in self.turns.windows(2) {
            if let [Message::Assistant(turn), Message::ToolResults(results)] = pair {
                let has_result = |call: &&ToolCall| {
                    results
                        .iter()
                        .any(|result| result.citable && result.id == call.id)
                };
                calls.extend(turn.calls.iter().filter(has_result).cloned());
            }
        }
        calls
    }
}

impl Machine {
    /// A hash of all that shapes the requests of a run that has sent none.
    pub(in crate::run) fn cache_key(&self, chunks: Option<Value>) -> String {
        let (task, request) = (&self.task, &self.request);
        let answer = &request.answer;
        let settings = Settings {
            prompt_version: None,
            prompt_cache: PromptCache::Off,
            ..task.settings.clone()
        };
        let models: Vec<_> = self
            .lineup
            .profiles
            .iter()
            .map(|profile| {
                (
                    profile.id(),
                    profile.connection.as_deref().or(profile.server.as_deref()),
                )
            })
            .collect();
        let mut all = json!({
            "version": Version::<1>,
            "chunks": chunks,
            "scope": task.caller.key_scope(),
            // A tool may answer, or be allowed for, one caller alone.
            "caller": (!task.tools.is_empty()).then_some((&task.caller, task.read_only)),
            "models": models,
            "falls_back_on": self.lineup.falls_back_on,
            "mode": self.report.mode,
            "settings": stored::Settings::from(settings),
            "schema": [answer.name(), answer.fingerprint(), answer.structural_fingerprint()],
            "words": answer.authored_words(),
            "tool_turns": (!task.tools.is_empty()).then_some((task.limits.tool_turns, &request.tool_choice)),
            "tools": task.definitions(self.profile().dialect),
            "instructions": request.instructions,
            "messages": request.messages,
            "headers": request.headers,
        });
        all.sort_all_objects();
        structout_core::digest::sha256([all.to_string().as_str()])
    }

    /// Whether an outage or a limit took a lookup or the confidence from the answer, which the next call may well get.
    pub(in crate::run) fn is_degraded(&self) -> bool {
        use ToolStatus::{BadArguments, Ok, Unknown};
        let lost_lookup = self
            .report
            .tool_calls
            .iter()
            .any(|call| !matches!(call.status, Ok | BadArguments | Unknown));
        lost_lookup || (self.task.settings.confidence && self.report.confidence.is_none())
    }

    /// Of a run that is done. Its `earlier_notes` are from before it asked, and say nothing of the answer.
    pub(in crate::run) fn entry(&self, earlier_notes: usize, quotes: &Quotes) -> Entry {
        let mut turns = Vec::new();
        for (at, message) in self.request.messages.iter().enumerate().rev() {
            if message.starts_turn() {
                break;
            }
            if !self.progress.rejected.contains(&at) {
                turns.push(message.clone());
            }
        }
        turns.reverse();
        if !self.progress.rejected.is_empty() {
            drop_reasoning(&mut turns);
        }
        let Report {
            model,
            confidence,
            notes,
            ..
        } = &self.report;
        Entry {
            version: Version,
            model: model.clone(),
            answer: self.answer().to_owned(),
            turns,
            places: quotes.stored_places(),
            confidence: confidence.clone(),
            notes: notes.iter().skip(earlier_notes).cloned().collect(),
        }
    }

    /// What the entry's answer may cite.
    pub(in crate::run) fn sources_of(&self, entry: &Entry) -> Sources {
        let mut request = self.request.clone();
        request.messages.extend_from_slice(&entry.turns);
        let mut sources = request.searchable();
        sources.is_incomplete = self.progress.has_media;
        sources
    }

    /// Ends the run with an entry whose answer has passed the checks again.
    pub(in crate::run) fn take_cached(&mut self, entry: Entry) {
        if let Some(index) = self
            .lineup
            .profiles
            .iter()
            .position(|profile| profile.id() == entry.model)
        {
            self.turn_to(index);
            self.adopt_model();
        }
        let tree = Reading::reread(&self.contract, &entry.answer);
        self.report.confidence = entry
            .confidence
            .map(|stored| stored.with_paths_of(tree, self.contract.wrapper));
        self.report.is_cached = true;
        for note in &entry.notes {
            self.note(note);
        }
        self.request.messages.extend(entry.turns);
        self.merged = Some((entry.answer, Vec::new()));
        self.phase = Phase::Done;
    }
}
