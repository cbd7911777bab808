//! Tool calls that a server has left in a reply's text, because it has no parser for the model's syntax or
//! because the call was faulty. Their arguments must never be read as the answer.

use crate::decode::document::{Place, Raw};
use crate::decode::reader::Reader;
use crate::model::ToolCall;
use crate::schema::wire::{Form, Wire};

/// What only a call has around it, in lower case.
const MARKERS: [&str; 11] = [
    "<function=",
    "<function_call",
    "<tool_call",
    "|tool_call",
    "[tool_calls]",
    "tool▁call",
    "```tool_code",
    "invoke name=",
    "<|python_tag|>",
    "<|start_action|>",
    "<|call|>",
];
/// What stands between a tool's name and its arguments, where those are one JSON object.
const SEPARATORS: [&str; 7] = [
    "[ARGS]",
    "<｜tool▁sep｜>",
    "<|tool_call_argument_begin|>",
    "<|constrain|>",
    "<|message|>",
    "```",
    "json",
];
const NAME_KEYS: [&str; 6] = ["name", "tool", "tool_name", "function", "action", "recipient_name"];
const ARGUMENT_KEYS: [&str; 6] = ["arguments", "parameters", "args", "input", "tool_input", "action_input"];
const MAX_CALLS: usize = 64;

pub(super) struct Written {
    /// The calls whose names and arguments can be read. There may have been others.
    pub(super) calls: Vec<ToolCall>,
    /// The reply is nothing but calls, and all can be read. Among words, a call may be only a quotation.
    pub(super) is_plain: bool,
}

/// `is_call` is set when the provider has said that the text was meant as a call.
pub(super) fn find(text: &str, tools: &[&str], answer: &Wire, is_call: bool) -> Option<Written> {
    let said = Reader::without_reasoning(text);
    let parts = split(&said);
    let has_marker = parts.iter().any(|(prose, _)| {
        let prose = prose.to_lowercase();
        MARKERS.iter().any(|marker| prose.contains(marker))
    });
    let mut search = Search { tools, answer, is_call: is_call || has_marker, calls: Vec::new(), unread: 0 };
    for &(prose, object) in &parts {
        if !search.prose(prose, object)
            && let Some((document, id)) = Reader::value(object)
        {
            search.json(document.place(id));
        }
    }
    let Search { mut calls, unread, .. } = search;
    // With no tool's name in it, a marker stands for a call to one that the model made up.
    if calls.is_empty() && unread == 0 && (!has_marker || said.contains(&answer.name)) {
        return None;
    }
    let start = said.trim_start();
    let starts_with_call = start.starts_with(['<', '[', '{']) || start.starts_with("functions.");
    let is_word =
        |word: &str| word.chars().all(char::is_alphabetic) && word != "json" && !tools.contains(&word);
    let has_words = parts.iter().any(|(prose, _)| prose.split_whitespace().any(is_word));
    let objects = parts.len() - 1;
    let is_plain =
        starts_with_call && !has_words && unread == 0 && (objects.max(1)..=MAX_CALLS).contains(&calls.len());
    calls.truncate(MAX_CALLS);
    Some(Written { calls, is_plain })
}

/// Each stretch of prose, with the braces that follow it.
fn split(text: &str) -> Vec<(&str, &str)> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find('{') {
        let (prose, braced) = rest.split_at(start);
        let (object, after) = braced.split_at(closing(braced).unwrap_or(braced.len()));
        parts.push((prose, object));
        rest = after;
    }
    parts.push((rest, ""));
    parts
}

/// Where the brace that `text` starts with has been closed.
fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' if !quoted => depth += 1,
            b'}' if !quoted && depth == 1 => return Some(at + 1),
            b'}' if !quoted => depth -= 1,
            _ => {}
        }
    }
    None
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Whether a name between these two texts is being called, and is not a word of a sentence.
fn is_called(before: &str, after: &str, has_object: bool) -> bool {
    if before.ends_with(is_name_part) || after.starts_with(is_name_part) {
        return false;
    }
    let opens = ["<", ">", "(", "[", "\">", ".call("].iter().any(|opening| after.starts_with(opening));
    let is_addressed = ["functions.", "=", "call:"].iter().any(|address| before.ends_with(address));
    let starts_line = !before.trim_end_matches(' ').ends_with(char::is_alphanumeric);
    let ends_line =
        after.trim_start_matches([' ', ':']).chars().next().is_none_or(|c| matches!(c, '\n' | '\r' | '`'));
    opens || is_addressed || (after.is_empty() && has_object) || (starts_line && ends_line && has_object)
}

fn is_separator(mut text: &str) -> bool {
    loop {
        text = text
            .trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || c == '>' || c == ':');
        match SEPARATORS.iter().find_map(|separator| text.strip_prefix(separator)) {
            Some(rest) => text = rest,
            None => return text.is_empty(),
        }
    }
}

struct Search<'a> {
    tools: &'a [&'a str],
    answer: &'a Wire,
    is_call: bool,
    calls: Vec<ToolCall>,
    /// The calls whose arguments are not one JSON object.
    unread: usize,
}

impl Search<'_> {
    /// Finds the tools that `prose` calls, and says whether `object` belongs to one.
    fn prose(&mut self, prose: &str, object: &str) -> bool {
        let mut is_taken = false;
        for name in self.tools {
            for (at, _) in prose.match_indices(name) {
                let (before, after) = (&prose[..at], &prose[at + name.len()..]);
                if !is_called(before, after, !object.is_empty()) {
                    continue;
                }
                if !is_taken && is_separator(after) && Reader::value(object).is_some() {
                    self.calls.push(ToolCall::new("", *name, object));
                    is_taken = true;
                } else {
                    self.unread += 1;
                }
            }
        }
        is_taken
    }

    /// Finds calls that are JSON as a whole. What the answer's type has a field for is the answer's.
    fn json(&mut self, place: Place<'_>) {
        if let Raw::List(items) = place.raw() {
            return items.iter().for_each(|item| self.json(place.to(*item)));
        }
        let foreign: Vec<_> = place.members().iter().filter(|(key, _)| !self.is_field(key)).collect();
        let arguments = ARGUMENT_KEYS.iter().find_map(|key| place.get(key));
        let names = NAME_KEYS.iter().filter_map(|key| place.get(key)?.text());
        let name = names.map(|name| name.trim_start_matches("functions.")).find(|name| {
            let is_made_up = self.is_call && arguments.is_some() && *name != self.answer.name;
            is_made_up || (self.tools.contains(name) && (self.is_call || !foreign.is_empty()))
        });
        if let Some(name) = name {
            match arguments.and_then(object_text) {
                Some(arguments) => self.calls.push(ToolCall::new("", name, arguments)),
                None => self.unread += 1,
            }
            return;
        }
        for (key, id) in foreign {
            if self.tools.contains(&key.as_str()) {
                // This may as well be a wrapper around the answer, so it is not run.
                self.unread += 1;
            } else {
                self.json(place.to(*id));
            }
        }
    }

    fn is_field(&self, key: &str) -> bool {
        let mut pending: Vec<_> = self.answer.defs.iter().map(|def| &def.node).collect();
        while let Some(node) = pending.pop() {
            if matches!(&node.form, Form::Object(object) if object.props.iter().any(|prop| prop.name == key))
            {
                return true;
            }
            pending.extend(node.children());
        }
        self.answer.wrapper == Some(key)
    }
}

/// Arguments that are an object, or a string that holds one.
fn object_text(arguments: Place<'_>) -> Option<String> {
    let mut lossy = false;
    let text = match arguments.text() {
        Some(text) => text.to_owned(),
        None => arguments.to_json(&mut lossy).to_string(),
    };
    (!lossy && text.trim_start().starts_with('{')).then_some(text)
}
