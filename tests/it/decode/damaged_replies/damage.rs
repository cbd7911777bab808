//! The ways in which models break a reply without changing what they meant to say. The fuzz target
//! uses this file too.

use fastrand::Rng;
use serde_json::{Value, json};

const DELIMITERS: [char; 5] = ['{', '}', '[', ']', '"'];

/// Returns the byte offsets of a reply's brackets, and of the quotes around its strings.
fn delimiter_offsets(reply: &str) -> Vec<usize> {
    let mut offsets = Vec::new();
    let mut in_string = false;
    let mut is_escaped = false;

    for (offset, c) in reply.char_indices() {
        if is_escaped {
            is_escaped = false;
            continue;
        }

        is_escaped = c == '\\';
        if c == '"' || (!in_string && DELIMITERS.contains(&c)) {
            offsets.push(offset);
            in_string ^= c == '"';
        }
    }

    offsets
}

/// Drops a bracket or a quote, swaps it for another, or adds one outside of the strings.
fn with_wrong_delimiter(reply: &str, rng: &mut Rng) -> String {
    let offsets = delimiter_offsets(reply);
    let mut reply = reply.to_owned();
    let (Some(&offset), Some(delimiter)) = (rng.choice(&offsets), rng.choice(DELIMITERS)) else {
        return reply;
    };

    // An odd count means that a quote at `offset` closes its string, so an insertion goes after it.
    let quotes_before = offsets
        .iter()
        .filter(|other| **other < offset && reply[**other..].starts_with('"'))
        .count();
    match rng.u8(..4) {
        0 => drop(reply.remove(offset)),
        1 => reply.replace_range(offset..=offset, &delimiter.to_string()),
        _ if reply[offset..].starts_with('"') => {
            reply.insert(offset + quotes_before % 2, delimiter)
        }
        // A bracket gets the new delimiter after it or before it.
        side => reply.insert(offset + usize::from(side == 2), delimiter),
    }
    reply
}

/// Wraps the reply, or a random part of it, in an object whose one key is `key`.
pub fn wrapped(reply: &str, key: &str, rng: &mut Rng) -> String {
    let mut whole: Value = serde_json::from_str(reply).unwrap();
    let mut pointer = String::new();
    while rng.u8(..3) > 0 {
        let steps: Vec<_> = match whole.pointer(&pointer).unwrap() {
            Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            Value::Object(members) => members
                .keys()
                .map(|key| key.replace('~', "~0").replace('/', "~1"))
                .collect(),
            _ => Vec::new(),
        };
        pointer.extend(rng.choice(steps).map(|step| format!("/{step}")));
    }

    let part = whole.pointer_mut(&pointer).unwrap();
    *part = json!({ key: part.take() });
    whole.to_string()
}

/// Returns the reply with each kind of damage: surrounding text, `alternative` as a second answer,
/// wrong delimiters and truncation. The last two are each applied `times` times, at random places.
pub fn all(reply: &str, alternative: &str, times: usize, rng: &mut Rng) -> Vec<String> {
    let mut all = vec![
        format!("As the text says [1], the answer is {reply}, and {{}} is not."),
        format!("Here it is:\n```json\n{reply}\n```\nSee [2]."),
        format!("{reply}\n{alternative}"),
        format!("{reply}, or perhaps {alternative}"),
        format!("```json\n{reply}\n```\nOr else {alternative} would do."),
    ];

    for _ in 0..times {
        let end = rng
            .choice(
                reply
                    .char_indices()
                    .map(|(offset, _)| offset)
                    .collect::<Vec<_>>(),
            )
            .unwrap_or_default();
        all.extend([
            with_wrong_delimiter(reply, rng),
            with_wrong_delimiter(reply, rng),
            reply[..end].to_owned(),
        ]);
        all.push(format!(
            "The answer is {}. Thanks!",
            with_wrong_delimiter(reply, rng)
        ));
    }

    all
}
