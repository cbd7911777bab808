//! Tool calls that a server has left in a reply's text, because it has no parser for the model's
//! syntax or because the call was malformed. Their arguments must never be read as the answer.

use structout_core::contract::{Contract, Form};
use structout_core::reader::JsonReader;
use structout_core::tree::{Member, Tree, Value};

use crate::model::ToolCall;

/// Markup that only a tool call has around it, in lower case.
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
/// Markup that stands between a tool's name and its arguments, where those are one JSON object.
const SEPARATORS: [&str; 7] = [
    "[ARGS]",
    "<｜tool▁sep｜>",
    "<|tool_call_argument_begin|>",
    "<|constrain|>",
    "<|message|>",
    "```",
    "json",
];
/// The keys under which a call in JSON has its tool's name.
const NAME_KEYS: [&str; 6] = [
    "name",
    "tool",
    "tool_name",
    "function",
    "action",
    "recipient_name",
];
/// The keys under which a call in JSON has its arguments.
const ARGUMENT_KEYS: [&str; 6] = [
    "arguments",
    "parameters",
    "args",
    "input",
    "tool_input",
    "action_input",
];
/// The keys that a call in JSON may have besides those of its name and arguments.
const ENVELOPE_KEYS: [&str; 9] = [
    "tool_calls",
    "tool_call",
    "function_call",
    "functionCall",
    "type",
    "id",
    "tool_call_id",
    "index",
    "role",
];
/// The words that markers are made of. Any other word is the model's own.
const MARKUP_WORDS: &str = "function functions tool tools call calls begin start end sep section \
    args argument python tag action json constrain message channel commentary use to assistant \
    eom eot im id";
/// The punctuation that markers are made of.
const MARKUP_MARKS: &str = "<>|[]/=:.,;_`｜▁";
/// The words by which prose leads from a tool's name to its arguments.
const LINKING_WORDS: &str = "with arguments parameters input";
/// Some models write this before a tool's name, as in `functions.get_weather`.
const NAME_PREFIX: &str = "functions.";
/// The most calls that are read from one reply.
const MAX_CALLS: usize = 64;

/// The tool calls that were found in a reply's text.
pub(super) struct TextCalls {
    /// The calls whose names and arguments can be read, with empty ids. There may have been others.
    pub(super) calls: Vec<ToolCall>,
    /// The reply is nothing but calls, and all can be read. Only then may they run, since a call
    /// that stands among words may be a quotation.
    pub(super) is_only_calls: bool,
}

/// Returns the tool calls in `text`, or `None` if it has none. `is_flagged` is set when the
/// provider has said that the text was meant as a call.
pub(super) fn find(
    text: &str,
    tools: &[&Contract],
    answer: &Contract,
    is_flagged: bool,
) -> Option<TextCalls> {
    let visible = JsonReader::without_reasoning(text);
    let start = visible.trim_start();
    let parts = split_at_objects(&visible);
    let object_count = parts.len() - 1;
    let has_marker = (is_flagged || !tools.is_empty())
        && (start.starts_with(NAME_PREFIX)
            || parts.iter().any(|(prose, _)| contains_marker(prose)));

    let mut search = Search {
        tools,
        answer,
        is_meant_as_call: is_flagged || has_marker,
        has_objects: object_count > 0,
        calls: Vec::new(),
        unreadable: 0,
        has_other_content: false,
    };
    for &(prose, object) in &parts {
        if !search.scan_prose(prose, object)
            && let Some(tree) = JsonReader::parse_value(object)
        {
            search.scan_json(&tree);
        }
    }

    // A marker in a text that names neither a tool nor the answer stands for a call to a tool that
    // the model made up.
    let names_answer = parts
        .iter()
        .any(|(prose, _)| mentions(prose, &answer.name).next().is_some())
        || visible.contains(&format!("\"{}\"", answer.name));
    if search.calls.is_empty() && search.unreadable == 0 && (!has_marker || names_answer) {
        return None;
    }

    // The calls may be run only if nothing but markup stands around them.
    let is_only_calls = (start.starts_with(['<', '[', '{']) || start.starts_with(NAME_PREFIX))
        && parts
            .iter()
            .all(|(prose, _)| is_markup(&search.without_tool_names(prose)))
        && !search.has_other_content
        && search.unreadable == 0
        && (object_count.max(1)..=MAX_CALLS).contains(&search.calls.len());
    let mut calls = search.calls;
    calls.truncate(MAX_CALLS);
    Some(TextCalls {
        calls,
        is_only_calls,
    })
}

/// Returns true if a reply's text, apart from its reasoning, has the name of this tool.
pub(super) fn names_tool(text: &str, name: &str) -> bool {
    let visible = JsonReader::without_reasoning(text);
    mentions(&visible, name).next().is_some()
}

fn contains_marker(prose: &str) -> bool {
    let lowercase = prose.to_lowercase();
    MARKERS.iter().any(|marker| lowercase.contains(marker))
}

/// Splits a text into spans of prose, each with the braced object that follows it. The last span
/// has an empty string for its object.
fn split_at_objects(text: &str) -> Vec<(&str, &str)> {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        let (prose, braced) = rest.split_at(start);
        let (object, after) = braced.split_at(closing_brace_end(braced).unwrap_or(braced.len()));
        parts.push((prose, object));
        rest = after;
    }
    parts.push((rest, ""));
    parts
}

/// Returns the offset after the brace that closes the one which `text` starts with.
fn closing_brace_end(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut escaped = false;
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

/// Returns true if the character can be in a tool's name.
fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Returns the texts before and after each place where `name` stands as a whole word.
fn mentions<'a>(prose: &'a str, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    (prose.match_indices(name))
        .map(move |(at, _)| (&prose[..at], &prose[at + name.len()..]))
        .filter(|(before, after)| {
            !before.ends_with(is_name_part) && !after.starts_with(is_name_part)
        })
}

/// Returns true if every word of the text is in one of the space-separated vocabularies.
fn is_made_of(text: &str, vocabularies: &[&str]) -> bool {
    let is_mark = |c: char| {
        c.is_ascii_punctuation() || c.is_ascii_digit() || c.is_whitespace() || "｜▁".contains(c)
    };
    let known = || {
        vocabularies
            .iter()
            .flat_map(|words| words.split_whitespace())
    };
    text.split(is_mark)
        .all(|word| word.is_empty() || known().any(|known| known.eq_ignore_ascii_case(word)))
}

/// Returns true if the text has nothing but the words and punctuation of markers.
fn is_markup(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || c.is_whitespace() || MARKUP_MARKS.contains(c))
        && is_made_of(text, &[MARKUP_WORDS])
}

fn is_call_key(key: &str) -> bool {
    NAME_KEYS.contains(&key) || ARGUMENT_KEYS.contains(&key) || ENVELOPE_KEYS.contains(&key)
}

/// Returns true if an object anywhere in the contract has a field of this name.
fn has_field(contract: &Contract, key: &str) -> bool {
    let mut pending: Vec<_> = contract.defs.iter().map(|def| &def.node).collect();
    while let Some(node) = pending.pop() {
        if let Form::Object(object) = &node.form
            && object.props.iter().any(|prop| prop.name == key)
        {
            return true;
        }
        pending.extend(node.children());
    }
    contract.wrapper == Some(key)
}

/// Returns true if `object` is JSON, and the tool has a field for each of its keys.
fn could_be_arguments(object: &str, tool: &Contract) -> bool {
    JsonReader::parse_value(object)
        .is_some_and(|tree| tree.members().iter().all(|(key, _)| has_field(tool, key)))
}

/// Returns true if the text has only what may stand between a tool's name and its arguments.
fn is_separator(mut text: &str) -> bool {
    loop {
        text = text.trim_start_matches(|c: char| {
            c.is_whitespace() || c.is_ascii_digit() || c == '>' || c == ':'
        });
        match SEPARATORS
            .iter()
            .find_map(|separator| text.strip_prefix(separator))
        {
            Some(rest) => text = rest,
            None => return text.is_empty(),
        }
    }
}

/// The state of the search through one reply.
struct Search<'a> {
    tools: &'a [&'a Contract],
    answer: &'a Contract,
    /// The provider or a marker says that the text is meant as a call.
    is_meant_as_call: bool,
    /// The text has at least one braced object.
    has_objects: bool,
    calls: Vec<ToolCall>,
    /// The number of calls whose arguments are not one JSON object.
    unreadable: usize,
    /// The JSON has keys or words that no call has.
    has_other_content: bool,
}

impl Search<'_> {
    /// Finds the tools that `prose` calls, and returns true if `object` holds the arguments of one.
    fn scan_prose(&mut self, prose: &str, object: &str) -> bool {
        let mut is_taken = false;
        for tool in self.tools {
            for (before, after) in mentions(prose, &tool.name).take(MAX_CALLS) {
                if !self.is_called(tool, before, after, object) {
                    continue;
                }
                if !is_taken && is_separator(after) && JsonReader::parse_value(object).is_some() {
                    self.calls.push(ToolCall::new("", &tool.name, object));
                    is_taken = true;
                } else {
                    self.unreadable += 1;
                }
            }
        }
        is_taken
    }

    /// Returns true if a tool's name between these two texts is being called, and is not a word of
    /// a sentence.
    fn is_called(&self, tool: &Contract, before: &str, after: &str, object: &str) -> bool {
        if self.is_meant_as_call || after.starts_with(['<', '>', '[']) {
            return true;
        }
        if after.starts_with('(') || after.starts_with(".call(") {
            // If the reply has JSON outside of the parentheses, that is the answer, and the tool's
            // name only says where it came from.
            return !self.has_objects || !after.contains(')');
        }

        let is_addressed = [NAME_PREFIX, "=", "call:"]
            .iter()
            .any(|address| before.ends_with(address));
        let leads_to_object =
            !object.is_empty() && is_made_of(after, &[MARKUP_WORDS, LINKING_WORDS]);
        let starts_line = || {
            is_made_of(
                before.rsplit('\n').next().unwrap_or_default(),
                &[MARKUP_WORDS],
            )
        };
        is_addressed || (leads_to_object && (starts_line() || could_be_arguments(object, tool)))
    }

    fn is_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    fn without_tool_names(&self, prose: &str) -> String {
        let words = prose.split_inclusive(|c| !is_name_part(c));
        words
            .filter(|word| !self.is_tool(word.trim_end_matches(|c| !is_name_part(c))))
            .collect()
    }

    /// Returns true if a member holds words that the model wrote itself, such as a `"thought"`. An
    /// object with such a member is more than a call.
    fn is_own_text(&self, (key, value): &Member) -> bool {
        // A call's arguments, ids and name may be any text.
        let is_free = ARGUMENT_KEYS.contains(&key.as_ref()) || key.ends_with("id");
        let text = value
            .text()
            .unwrap_or_default()
            .trim_start_matches(NAME_PREFIX);
        !is_free && key != "name" && !self.is_tool(text) && !is_markup(text)
    }

    /// Finds calls that are JSON as a whole. A member for which the answer's type has a field is
    /// taken as the answer's, and any other is foreign.
    fn scan_json(&mut self, tree: &Tree) {
        if let Value::List(items) = &tree.value {
            return items.iter().for_each(|item| self.scan_json(item));
        }

        let members = tree.members();
        let foreign: Vec<_> = members
            .iter()
            .filter(|(key, _)| !has_field(self.answer, key))
            .collect();
        let is_envelope = members.iter().all(|(key, _)| is_call_key(key));
        self.has_other_content |=
            !is_envelope || members.iter().any(|member| self.is_own_text(member));

        if let Some(name) = self.called_name(tree, &foreign, is_envelope) {
            match arguments_of(tree).and_then(object_text) {
                Some(arguments) => self.calls.push(ToolCall::new("", name, arguments)),
                None => self.unreadable += 1,
            }
            return;
        }

        // The object is no call itself, but its foreign members may hold calls.
        let is_answer = foreign.len() < members.len();
        for (key, value) in foreign {
            if self.is_tool(key) {
                // A member with a tool's name may be a call or a wrapper around the answer, so it
                // is not run.
                self.unreadable += 1;
            } else if !is_answer || is_call_key(key) {
                self.scan_json(value);
            }
        }
    }

    /// Returns the name of the tool that this object calls, which may be one that does not exist.
    /// `is_envelope` means that the object has only keys that a call may have.
    fn called_name<'t>(
        &self,
        object: &'t Tree,
        foreign: &[&Member],
        is_envelope: bool,
    ) -> Option<&'t str> {
        let arguments = arguments_of(object);
        let has_foreign_arguments = foreign
            .iter()
            .any(|(key, _)| ARGUMENT_KEYS.contains(&key.as_ref()));

        NAME_KEYS.iter().find_map(|key| {
            let name = object.get(key)?.text()?.trim_start_matches(NAME_PREFIX);
            let is_known = self.is_tool(name) && (self.is_meant_as_call || !foreign.is_empty());
            // If the answer has a field `name`, then `{"name": "made_up", "arguments": {..}}` would
            // pass for an answer.
            let would_be_misread = is_envelope
                && has_foreign_arguments
                && has_field(self.answer, key)
                && arguments.and_then(object_text).is_some();
            let is_made_up = would_be_misread || (self.is_meant_as_call && arguments.is_some());
            (is_known || (is_made_up && name != self.answer.name)).then_some(name)
        })
    }
}

fn arguments_of(call: &Tree) -> Option<&Tree> {
    ARGUMENT_KEYS.iter().find_map(|key| call.get(key))
}

/// Returns the JSON text of arguments that are an object, or a string that holds one.
fn object_text(arguments: &Tree) -> Option<String> {
    let text = match arguments.text() {
        Some(text) => text.to_owned(),
        None => arguments.to_plain_lossless()?.to_string(),
    };
    text.trim_start().starts_with('{').then_some(text)
}
