//! The tolerant, incremental reader. It looks at each character once and never goes back, so its time is
//! linear and any chunking of a text gives the same result.

mod prose;
mod reasoning;
mod string;
mod token;

use super::document::{Document, Id, Raw};
use super::{Repair, RepairKind};
use crate::contract::path::{push_index, push_name};

/// A path is made of the model's own keys, and one is kept for each repair. Past these limits it is cut short or
/// left out, so that memory stays in proportion to the reply.
const MAX_PATH_BYTES: usize = 512;
const MAX_LOCATED_REPAIRS: usize = 10_000;

/// A stretch of the reply that begins like JSON.
pub(crate) struct Candidate {
    pub(crate) root: Id,
    pub(crate) repairs: Vec<Repair>,
    /// Why it is not a whole value.
    pub(crate) fault: Option<String>,
}

/// What a stream needs to know of the reader's progress.
#[cfg_attr(not(feature = "client"), expect(dead_code, reason = "only streams read events"))]
pub(crate) enum Event {
    /// A candidate begins.
    Candidate(Id),
    /// A value begins at this path. Strings, lists and objects are still empty.
    Began { id: Id, path: String },
    /// The string that began last has grown by this range of its bytes.
    Grew { id: Id, range: std::ops::Range<usize> },
    /// A value that is this many levels below the root is whole.
    Ended { id: Id, depth: usize },
    /// Everything so far was reasoning.
    Retracted,
}

#[derive(Default)]
pub(crate) struct Reader {
    pub(crate) document: Document,
    pub(crate) candidates: Vec<Candidate>,
    /// The text outside of JSON and reasoning.
    pub(crate) prose: String,
    /// The bytes of each reasoning block, with its markers.
    pub(crate) reasoning: Vec<std::ops::Range<usize>>,
    /// How many brackets outside of reasoning turned out to be prose.
    pub(crate) strays: usize,
    /// The last characters outside of strings, in lower case.
    recent: String,
    bytes: usize,
    /// Whether the prose since the last candidate has a double quote.
    quote_since: bool,
    pub(crate) too_deep: bool,
    /// Collected only when set.
    pub(crate) events: Option<Vec<Event>>,
    state: State,
    open: Vec<Frame>,
    repairs: Vec<Repair>,
    repairs_seen: usize,
    /// Whether the open candidate is surely meant as JSON, unlike `{braces}` or a `[link]` in prose.
    committed: bool,
    /// The key or word being read.
    buffer: String,
}

struct Frame {
    id: Id,
    /// The key whose value comes next.
    key: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Value { after_comma: bool },
    Key { after_comma: bool },
    Colon,
    Separator,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Prose,
    Reasoning,
    /// Just past a candidate, where more members would show that it closed too early.
    Closed {
        comma: bool,
    },
    Token(Expect),
    Word {
        is_key: bool,
    },
    String(string::Quoted),
    Comment(token::Comment, Expect),
    /// Passing over the rest of a broken candidate, so that its parts are not taken for answers.
    Skip {
        depth: usize,
        quoted: bool,
        escaped: bool,
    },
}

impl Reader {
    #[cfg(feature = "client")]
    pub(crate) fn streaming() -> Self {
        Self { events: Some(Vec::new()), ..Self::default() }
    }

    pub(crate) fn read(text: &str) -> Self {
        let mut reader = Self::default();
        reader.push(text);
        reader.finish();
        reader
    }

    /// Reads a text that is one JSON value of any kind and nothing else.
    pub(crate) fn value(text: &str) -> Option<(Document, Id)> {
        let is_outside = |repair: &Repair| repair.path.is_empty() && repair.kind == RepairKind::TrailingComma;
        let mut reader = Self::default();
        // The reader looks for lists and objects, so a scalar needs a list round it.
        for part in ["[", text, "\n]"] {
            reader.push(part);
        }
        reader.finish();
        match (&reader.candidates[..], reader.document.values.first()) {
            ([Candidate { root: 0, fault: None, repairs }], Some(Raw::List(items)))
                if items.len() == 1 && reader.prose.is_empty() && !repairs.iter().any(is_outside) =>
            {
                let id = items[0];
                Some((reader.document, id))
            }
            _ => None,
        }
    }

    pub(crate) fn push(&mut self, mut text: &str) {
        self.bytes += text.len();
        while !self.too_deep {
            if let State::String(quoted) = self.state {
                text = self.plain_run(quoted, text);
            }
            let mut chars = text.chars();
            let Some(c) = chars.next() else { break };
            text = chars.as_str();
            self.step(c);
            self.watch(c, self.bytes - text.len());
        }
    }

    /// Marks a candidate that is still open as cut off.
    pub(crate) fn finish(&mut self) {
        if !self.open.is_empty() {
            let has_items =
                matches!(self.document.place(self.open[0].id).raw(), Raw::List(items) if !items.is_empty());
            self.committed |=
                has_items || matches!(self.state, State::String(_)) || self.candidates.is_empty();
            self.abandon("the JSON is cut off before its end");
        }
    }

    fn step(&mut self, c: char) {
        match self.state {
            State::Prose => self.prose(c),
            State::Reasoning => {}
            State::Closed { comma } => self.closed(c, comma),
            State::Token(expect) => self.token(c, expect),
            State::Word { is_key } => self.word(c, is_key),
            State::String(quoted) => self.string(c, quoted),
            State::Comment(comment, expect) => self.comment(c, comment, expect),
            State::Skip { depth, quoted, escaped } => self.skip(c, depth, quoted, escaped),
        }
    }

    fn emit(&mut self, event: impl FnOnce(&Self) -> Event) {
        if self.events.is_some() {
            let event = event(self);
            if let Some(events) = &mut self.events {
                events.push(event);
            }
        }
    }

    /// The path of the innermost open container, or with `into` of its newest member.
    fn path(&self, into: bool) -> String {
        let mut path = String::new();
        for frame in &self.open[..self.open.len().saturating_sub(usize::from(!into))] {
            match (&frame.key, self.document.values.get(frame.id)) {
                (Some(key), _) => push_name(&mut path, key),
                (None, Some(Raw::Object(members))) => {
                    if let Some((key, _)) = members.last() {
                        push_name(&mut path, key);
                    }
                }
                (None, Some(Raw::List(items))) if !items.is_empty() => push_index(&mut path, items.len() - 1),
                _ => {}
            }
            if path.len() > MAX_PATH_BYTES {
                return path + "...";
            }
        }
        path
    }

    fn repair(&mut self, kind: RepairKind, into: bool) {
        self.repairs_seen += 1;
        let has_room = self.repairs_seen <= MAX_LOCATED_REPAIRS;
        let repair = Repair { path: if has_room { self.path(into) } else { String::new() }, kind };
        if !self.repairs.iter().rev().take(if has_room { 1 } else { 16 }).any(|known| *known == repair) {
            self.repairs.push(repair);
        }
    }

    fn begin(&mut self, raw: Raw) -> Id {
        let id = self.document.values.len();
        self.document.values.push(raw);
        match self.open.last_mut().map(|frame| (frame.key.take(), &mut self.document.values[frame.id])) {
            Some((Some(key), Raw::Object(members))) => members.push((key, id)),
            Some((_, Raw::List(items))) => items.push(id),
            _ => self.emit(|_| Event::Candidate(id)),
        }
        self.emit(|reader| Event::Began { id, path: reader.path(true) });
        id
    }

    fn end(&mut self, id: Id) {
        self.emit(|reader| Event::Ended { id, depth: reader.open.len() });
        self.state = State::Token(Expect::Separator);
        if self.open.is_empty() {
            self.candidates.push(Candidate {
                root: id,
                repairs: std::mem::take(&mut self.repairs),
                fault: None,
            });
            self.state = State::Closed { comma: false };
            self.quote_since = false;
        }
    }

    /// Gives up on the open candidate at `c`, which is read again as whatever comes next.
    fn fail(&mut self, c: char, fault: &str) {
        let quoted = matches!(self.state, State::String(quoted) if quoted.closer == '"');
        self.state = if self.committed {
            State::Skip { depth: self.open.len(), quoted, escaped: false }
        } else {
            State::Prose
        };
        let path = self.path(true);
        self.abandon(&format!(
            "the JSON is malformed{}{path}: {fault}",
            if path.is_empty() { "" } else { " near " }
        ));
        self.step(c);
    }

    fn abandon(&mut self, fault: &str) {
        match self.open.first() {
            Some(root) if self.committed => {
                self.candidates.push(Candidate {
                    root: root.id,
                    repairs: Vec::new(),
                    fault: Some(fault.to_owned()),
                });
            }
            _ => self.strays += 1,
        }
        self.open.clear();
        self.repairs.clear();
        self.buffer.clear();
    }
}
