//! The tolerant, incremental JSON reader: a state machine that finds and parses the JSON in a
//! reply.
//!
//! It looks at each character once and never goes back, so its time is linear and any chunking of a
//! text gives the same result. The submodules hold the transitions of its states.
//!
//! A candidate is a span of the reply that begins like JSON. A value is open from its first
//! character until its last has been read. A repair is an irregularity that is accepted and
//! recorded.

pub(crate) mod number;
mod prose;
mod reasoning;
mod repair;
mod shown_keys;
mod streaming;
mod string;
mod token;

use std::ops::Range;

pub use repair::{Repair, RepairKind};
pub(crate) use shown_keys::ShownKeys;
pub(crate) use token::to_half_width;

use crate::path::{push_index, push_name};
use crate::tree::{Tree, Value};

/// The deepest nesting of lists and objects that a reply may have.
pub(crate) const MAX_DEPTH: usize = 128;
/// The length at which a repair's path is cut short. Paths are made of the model's own keys, so
/// without a limit their memory would be out of proportion to the reply.
const MAX_PATH_BYTES: usize = 512;
/// How many repairs get a path. Later ones have none, to bound memory.
const MAX_LOCATED_REPAIRS: usize = 10_000;
/// How many of the latest repairs are searched for a duplicate of one that has no path.
const DUPLICATE_WINDOW: usize = 16;
/// The end of a candidate or a reasoning block that has not been closed.
const UNCLOSED: usize = usize::MAX;

/// A span of the reply that begins like JSON, and so may be the answer.
pub struct Candidate {
    /// The value. For a broken candidate, it holds all that was read before the syntax error.
    pub tree: Tree,
    /// The byte after the candidate. A broken one lasts until its brackets are closed, and has
    /// `UNCLOSED` until then.
    pub(crate) end: usize,
    /// The irregularities in its syntax.
    pub(crate) repairs: Vec<Repair>,
    /// The syntax error, if the candidate is broken.
    pub(crate) syntax_error: Option<String>,
}

impl Candidate {
    /// Returns true if the candidate's brackets are never closed.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.end == UNCLOSED
    }
}

/// A step of the reader's progress, for a stream to follow. A value is identified by the byte at
/// which it starts.
pub enum Event {
    /// A candidate begins at this byte.
    Candidate(usize),
    /// A value begins. Strings, lists and objects are still empty.
    Began {
        /// The value's first byte.
        start: usize,
        /// The value's path, made of the keys as the model wrote them.
        path: String,
    },
    /// The string that began last has grown by this text.
    Grew(String),
    /// A value is complete.
    Ended {
        /// The value's first byte.
        start: usize,
        /// How many levels below the candidate's root the value is.
        depth: usize,
    },
    /// All the text so far has turned out to be reasoning, so earlier events no longer count.
    Retracted,
}

/// Finds and parses the JSON values in a model's text, which may arrive in pieces.
#[derive(Default)]
pub struct JsonReader {
    /// The candidates that have ended or failed so far, in order.
    pub candidates: Vec<Candidate>,
    /// The bytes of each reasoning block, with its markers. The last may end at `UNCLOSED`.
    pub(crate) reasoning: Vec<Range<usize>>,
    /// The last characters outside of strings, in lower case, in which reasoning markers are looked
    /// for.
    recent: String,
    /// The bytes of the character being read.
    current: Range<usize>,
    /// True once the nesting has passed `MAX_DEPTH`, which ends the reading.
    pub(crate) too_deep: bool,
    /// The events that a stream has not taken yet. It is `None` if no stream wants them.
    events: Option<Vec<Event>>,
    state: State,
    /// The lists, objects and string that have begun and not ended, outermost first.
    open: Vec<Frame>,
    /// The repairs of the open candidate.
    repairs: Vec<Repair>,
    /// How many repairs the whole reply has needed, duplicates included.
    repairs_seen: usize,
    /// True if the open candidate is surely meant as JSON, unlike `{braces}` or a `[link]` in
    /// prose.
    is_surely_json: bool,
    /// The key or word being read.
    buffer: String,
    /// Decides which of the model's own keys may appear in paths.
    shown_keys: ShownKeys,
}

/// A list, an object or a string that has begun and not ended.
struct Frame {
    tree: Tree,
    /// The key whose value comes next.
    key: Option<String>,
    /// True for a list in parentheses, as Python writes a tuple.
    is_tuple: bool,
}

impl Frame {
    /// Appends a finished value as this list's next item, or as the value of the pending key.
    fn add(&mut self, part: Tree) {
        match &mut self.tree.value {
            Value::List(items) => items.push(part),
            Value::Object(members) => members.extend(self.key.take().map(|key| (key.into(), part))),
            _ => {}
        }
    }
}

/// The token that JSON's grammar allows next.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Value {
        after_comma: bool,
    },
    Key {
        after_comma: bool,
    },
    Colon,
    /// A comma or a closing bracket.
    Separator,
}

/// What the reader is in the middle of.
#[derive(Clone, Copy, Default)]
enum State {
    /// The reader is outside of JSON, and looks for an opening bracket.
    #[default]
    Prose,
    /// The reader is inside a reasoning block, and looks only for the marker that closes it.
    Reasoning,
    /// The reader is between two tokens of a candidate.
    Token(Expect),
    /// The reader is inside a number, a literal such as `true`, or a key without quotes.
    Word {
        is_key: bool,
    },
    String(string::OpenString),
    /// The reader is inside a comment, and goes back to this expectation after it.
    Comment(token::Comment, Expect),
    /// The reader passes over the rest of a broken candidate, so that the values in it are not
    /// taken for answers. `depth` counts the open brackets, and `escaped` is true after a backslash
    /// in a string.
    Skip {
        depth: usize,
        in_string: bool,
        escaped: bool,
    },
}

/// The open value that a path names.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    /// The innermost open list or object.
    Container,
    /// The newest item or member of the innermost open list or object.
    NewestValue,
}

/// Returns true if `text` starts with the bracket of a list or an object, after any white space.
pub(crate) fn starts_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

impl JsonReader {
    /// Reads a complete reply.
    pub fn read(text: &str) -> Self {
        Self::read_from(text, 0, ShownKeys::default())
    }

    /// Reads a complete reply from the byte `start` on, such as after a byte order mark.
    pub(crate) fn read_from(text: &str, start: usize, shown_keys: ShownKeys) -> Self {
        let mut reader = Self {
            current: start..start,
            shown_keys,
            ..Self::default()
        };
        reader.push(text.get(start..).unwrap_or_default());
        reader.finish();
        reader
    }

    /// Parses a text that is one JSON value of any kind and nothing else. The tree's spans mean
    /// nothing until the caller sets them.
    pub fn parse_value(text: &str) -> Option<Tree> {
        // The reader looks for lists and objects, so a scalar needs a list around it. The line
        // break ends any `//` comment, which would swallow the closing bracket.
        let mut reader = Self::default();
        for part in ["[", text, "\n]"] {
            reader.push(part);
        }
        reader.finish();

        let [list] = &mut reader.candidates[..] else {
            return None;
        };
        let spans_all = list.tree.span == (0..reader.current.end);
        // The list around the text would otherwise let `1,` pass as a value.
        let is_outer_comma =
            |repair: &Repair| repair.path.is_empty() && repair.kind == RepairKind::TrailingComma;
        if list.syntax_error.is_some() || !spans_all || list.repairs.iter().any(is_outer_comma) {
            return None;
        }

        match &mut list.tree.value {
            Value::List(items) if items.len() == 1 => items.pop(),
            _ => None,
        }
    }

    /// Reads the next piece of the reply.
    fn push(&mut self, mut text: &str) {
        let end = self.current.end + text.len();
        while !self.too_deep {
            if let State::String(string) = self.state {
                text = self.take_plain_run(string, text);
            }
            let mut chars = text.chars();
            let Some(c) = chars.next() else { break };
            self.current = end - text.len()..end - chars.as_str().len();
            text = chars.as_str();
            self.step(c);
            self.watch_for_markers(c, self.current.end);
        }
        self.current = end..end;
    }

    /// Ends the reply, and marks a candidate that is still open as cut off.
    fn finish(&mut self) {
        if let Some(root) = self.open.first() {
            let is_list = matches!(root.tree.value, Value::List(_));
            let has_items = is_list && (self.open.len() > 1 || !root.tree.items().is_empty());
            // A stray opening bracket after other JSON is prose, and no cut-off answer.
            self.is_surely_json |=
                has_items || matches!(self.state, State::String(_)) || self.candidates.is_empty();

            // A number that was cut off has lost digits, but shows that its list has another item.
            if let (State::Word { is_key: false }, Some(frame)) = (self.state, self.open.last_mut())
            {
                frame.add(Value::Unread.into());
            }
            self.abandon("the JSON is cut off before its end");
        }
    }

    /// Passes one character to the current state's transition.
    fn step(&mut self, c: char) {
        match self.state {
            State::Prose => self.step_prose(c),
            State::Reasoning => {}
            State::Token(expect) => self.step_token(c, expect),
            State::Word { is_key } => self.step_word(c, is_key),
            State::String(string) => self.step_string(c, string),
            State::Comment(comment, expect) => self.step_comment(c, comment, expect),
            State::Skip {
                depth,
                in_string,
                escaped,
            } => self.step_skip(c, depth, in_string, escaped),
        }
    }

    /// Queues an event. The event is built only if a stream wants it.
    fn emit(&mut self, event: impl FnOnce(&Self) -> Event) {
        if self.events.is_some() {
            let event = event(self);
            if let Some(events) = &mut self.events {
                events.push(event);
            }
        }
    }

    /// Builds the path of `target` from the open values.
    fn path(&self, target: Target) -> String {
        let depth = match target {
            Target::Container => self.open.len().saturating_sub(1),
            Target::NewestValue => self.open.len(),
        };

        let mut path = String::new();
        for (index, frame) in self.open[..depth].iter().enumerate() {
            let has_open_part = index + 1 < self.open.len();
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

    /// Records a repair of `target`, unless the same one was just recorded.
    fn repair(&mut self, kind: RepairKind, target: Target) {
        self.repairs_seen += 1;
        let is_located = self.repairs_seen <= MAX_LOCATED_REPAIRS;
        let path = if is_located {
            self.path(target)
        } else {
            String::new()
        };
        let repair = Repair { path, kind };

        // Repairs with no path differ only in kind, so looking further back keeps them few.
        let window = if is_located { 1 } else { DUPLICATE_WINDOW };
        let mut latest = self.repairs.iter().rev().take(window);
        if !latest.any(|known| *known == repair) {
            self.repairs.push(repair);
        }
    }

    /// Opens a value at the byte `start`. With no other value open, it starts a candidate.
    fn begin_value(&mut self, value: Value, start: usize) {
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
            path: reader.path(Target::NewestValue),
        });
    }

    /// Ends the value that began last, before the byte `end`.
    fn end_value(&mut self, end: usize) {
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
            syntax_error: None,
        });
        self.state = State::Prose;
    }

    /// Moves each open value into its parent, so that the outermost holds all that has been read.
    fn nest(&mut self) {
        for index in (1..self.open.len()).rev() {
            let part = std::mem::take(&mut self.open[index].tree);
            self.open[index - 1].add(part);
        }
    }

    /// Gives up on the open candidate because of a syntax error at `c`, which is then read again in
    /// the next state.
    fn fail(&mut self, c: char, message: &str) {
        // `State::Skip` follows only double quotes, braces and square brackets, so other strings
        // and tuples do not count.
        let in_string = matches!(self.state, State::String(string) if string.closer == '"');
        let depth = self
            .open
            .iter()
            .filter(|frame| frame.tree.text().is_none() && !frame.is_tuple)
            .count();
        self.state = if self.is_surely_json {
            State::Skip {
                depth,
                in_string,
                escaped: false,
            }
        } else {
            State::Prose
        };

        let path = self.path(Target::NewestValue);
        let near = if path.is_empty() { "" } else { " near " };
        self.abandon(&format!("the JSON is malformed{near}{path}: {message}"));
        self.step(c);
    }

    /// Ends the open candidate as a broken one with this error `message`, or drops it if it was
    /// only prose.
    fn abandon(&mut self, message: &str) {
        // A key is kept without its value, since it can show that the candidate was meant as an
        // answer.
        if let Some(frame) = self.open.last_mut().filter(|frame| frame.key.is_some()) {
            frame.add(Tree {
                span: self.current.start..self.current.start,
                ..Value::Unread.into()
            });
        }
        self.nest();

        // A stream may still have events for what turns out to be prose.
        let is_kept = self.is_surely_json || self.events.is_some();
        if is_kept && let Some(root) = self.open.first_mut() {
            self.candidates.push(Candidate {
                tree: std::mem::take(&mut root.tree),
                end: UNCLOSED,
                repairs: Vec::new(),
                syntax_error: Some(message.to_owned()),
            });
        }

        self.open.clear();
        self.repairs.clear();
        self.buffer.clear();
    }
}
