//! The tolerant, incremental reader. It looks at each character once and never goes back, so its time is
//! linear and any chunking of a text gives the same result.

mod live;
mod prose;
mod reasoning;
mod string;
mod token;

use std::ops::Range;

pub(super) use token::narrow;

use super::{Repair, RepairKind};
use crate::contract::ShownKeys;
use crate::path::{push_index, push_name};
use crate::tree::{Tree, Value};

/// A path is made of the model's own keys, and one is kept for each repair. Past these limits it is cut short or
/// left out, so that memory stays in proportion to the reply.
const MAX_PATH_BYTES: usize = 512;
const MAX_LOCATED_REPAIRS: usize = 10_000;

/// A stretch of the reply that begins like JSON.
pub struct Candidate {
    /// Of a broken one, all that was read before the fault.
    pub tree: Tree,
    /// The byte after it. A broken one lasts until its brackets are closed, if they ever are.
    pub end: usize,
    pub repairs: Vec<Repair>,
    /// Why it is not a whole value.
    pub fault: Option<String>,
}

/// What a stream needs to know of the reader's progress. A value is known by the byte at which it starts.
pub enum Event {
    /// A candidate begins.
    Candidate(usize),
    /// A value begins at this path. Strings, lists and objects are still empty.
    Began { start: usize, path: String },
    /// The string that began last has grown by this text.
    Grew(String),
    /// A value that is this many levels below the root is whole.
    Ended { start: usize, depth: usize },
    /// Everything so far was reasoning.
    Retracted,
}

#[derive(Default)]
pub struct Reader {
    pub candidates: Vec<Candidate>,
    /// The bytes of each reasoning block, with its markers.
    pub reasoning: Vec<Range<usize>>,
    /// The last characters outside of strings, in lower case.
    recent: String,
    /// The bytes of the character being read.
    here: Range<usize>,
    pub(crate) too_deep: bool,
    /// Collected only when set.
    events: Option<Vec<Event>>,
    state: State,
    /// The lists, objects and string that have begun and not ended, outermost first.
    open: Vec<Frame>,
    repairs: Vec<Repair>,
    repairs_seen: usize,
    /// Whether the open candidate is surely meant as JSON, unlike `{braces}` or a `[link]` in prose.
    committed: bool,
    /// The key or word being read.
    buffer: String,
    shown_keys: ShownKeys,
}

struct Frame {
    tree: Tree,
    /// The key whose value comes next.
    key: Option<String>,
    /// It is a list in parentheses.
    is_tuple: bool,
}

impl Frame {
    fn add(&mut self, part: Tree) {
        match &mut self.tree.value {
            Value::List(items) => items.push(part),
            Value::Object(members) => members.extend(self.key.take().map(|key| (key.into(), part))),
            _ => {}
        }
    }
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
    pub fn read(text: &str) -> Self {
        Self::read_from(text, 0, ShownKeys::default())
    }

    /// Reads what comes after the byte `start`.
    pub(super) fn read_from(text: &str, start: usize, shown_keys: ShownKeys) -> Self {
        let mut reader = Self {
            here: start..start,
            shown_keys,
            ..Self::default()
        };
        reader.push(text.get(start..).unwrap_or_default());
        reader.finish();
        reader
    }

    /// Reads a text that is one JSON value of any kind and nothing else. Its spans mean nothing until it is placed.
    pub fn value(text: &str) -> Option<Tree> {
        let is_outside =
            |repair: &Repair| repair.path.is_empty() && repair.kind == RepairKind::TrailingComma;
        let mut reader = Self::default();
        // The reader looks for lists and objects, so a scalar needs a list round it.
        for part in ["[", text, "\n]"] {
            reader.push(part);
        }
        reader.finish();
        match &mut reader.candidates[..] {
            [
                Candidate {
                    tree:
                        Tree {
                            value: Value::List(items),
                            span,
                            ..
                        },
                    fault: None,
                    repairs,
                    ..
                },
            ] if *span == (0..reader.here.end)
                && items.len() == 1
                && !repairs.iter().any(is_outside) =>
            {
                items.pop()
            }
            _ => None,
        }
    }

    fn push(&mut self, mut text: &str) {
        let end = self.here.end + text.len();
        while !self.too_deep {
            if let State::String(quoted) = self.state {
                text = self.plain_run(quoted, text);
            }
            let mut chars = text.chars();
            let Some(c) = chars.next() else { break };
            self.here = end - text.len()..end - chars.as_str().len();
            text = chars.as_str();
            self.step(c);
            self.watch(c, self.here.end);
        }
        self.here = end..end;
    }

    /// Marks a candidate that is still open as cut off.
    fn finish(&mut self) {
        if let Some(root) = self.open.first() {
            let is_list = matches!(root.tree.value, Value::List(_));
            let has_items = is_list && (self.open.len() > 1 || !root.tree.items().is_empty());
            self.committed |=
                has_items || matches!(self.state, State::String(_)) || self.candidates.is_empty();
            self.abandon("the JSON is cut off before its end");
        }
    }

    fn step(&mut self, c: char) {
        match self.state {
            State::Prose => self.prose(c),
            State::Reasoning => {}
            State::Token(expect) => self.token(c, expect),
            State::Word { is_key } => self.word(c, is_key),
            State::String(quoted) => self.string(c, quoted),
            State::Comment(comment, expect) => self.comment(c, comment, expect),
            State::Skip {
                depth,
                quoted,
                escaped,
            } => self.skip(c, depth, quoted, escaped),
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
        let frames = &self.open[..self.open.len().saturating_sub(usize::from(!into))];
        for (at, frame) in frames.iter().enumerate() {
            let has_open_part = at + 1 < self.open.len();
            let items = frame.tree.items().len() + usize::from(has_open_part);
            let last_key = frame.tree.members().last().map(|(key, _)| key.as_ref());
            match frame.key.as_deref().or(last_key) {
                Some(key) => push_name(&mut path, self.shown_keys.show(key)),
                None if items > 0 => push_index(&mut path, items - 1),
                None => {}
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
        let repair = Repair {
            path: if has_room {
                self.path(into)
            } else {
                String::new()
            },
            kind,
        };
        if !self
            .repairs
            .iter()
            .rev()
            .take(if has_room { 1 } else { 16 })
            .any(|known| *known == repair)
        {
            self.repairs.push(repair);
        }
    }

    fn begin(&mut self, value: Value, start: usize) {
        if self.open.is_empty() {
            self.emit(|_| Event::Candidate(start));
        }
        let tree = Tree {
            value,
            span: start..start,
            ..Tree::default()
        };
        self.open.push(Frame {
            tree,
            key: None,
            is_tuple: false,
        });
        self.emit(|reader| Event::Began {
            start,
            path: reader.path(true),
        });
    }

    /// Ends the value that began last, before the byte `end`.
    fn end(&mut self, end: usize) {
        let Some(Frame { mut tree, .. }) = self.open.pop() else {
            return;
        };
        tree.span.end = end;
        self.emit(|reader| Event::Ended {
            start: tree.span.start,
            depth: reader.open.len(),
        });
        self.state = State::Token(Expect::Separator);
        if let Some(parent) = self.open.last_mut() {
            return parent.add(tree);
        }
        self.candidates.push(Candidate {
            tree,
            end,
            repairs: std::mem::take(&mut self.repairs),
            fault: None,
        });
        self.state = State::Prose;
    }

    /// Moves each open value into its parent.
    fn nest(&mut self) {
        for at in (1..self.open.len()).rev() {
            let part = std::mem::take(&mut self.open[at].tree);
            self.open[at - 1].add(part);
        }
    }

    /// Gives up on the open candidate at `c`, which is read again as whatever comes next.
    fn fail(&mut self, c: char, fault: &str) {
        let quoted = matches!(self.state, State::String(quoted) if quoted.closer == '"');
        let depth = self
            .open
            .iter()
            .filter(|frame| frame.tree.text().is_none() && !frame.is_tuple)
            .count();
        self.state = if self.committed {
            State::Skip {
                depth,
                quoted,
                escaped: false,
            }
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
        // A key tells what was being attempted, even without its value.
        if let Some(frame) = self.open.last_mut().filter(|frame| frame.key.is_some()) {
            frame.add(Tree {
                span: self.here.start..self.here.start,
                ..Value::Unread.into()
            });
        }
        self.nest();
        // A stream may still have events for what turns out to be prose.
        let is_kept = self.committed || self.events.is_some();
        if let Some(root) = self.open.first_mut().filter(|_| is_kept) {
            let (tree, fault) = (std::mem::take(&mut root.tree), Some(fault.to_owned()));
            self.candidates.push(Candidate {
                tree,
                end: usize::MAX,
                repairs: Vec::new(),
                fault,
            });
        }
        self.open.clear();
        self.repairs.clear();
        self.buffer.clear();
    }
}
