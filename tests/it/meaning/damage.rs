//! The ways in which models break a reply. None of them changes what it means to say.

use fastrand::Rng;
use serde_json::{Value, json};

const MARKS: [char; 5] = ['{', '}', '[', ']', '"'];

/// The bytes at which a reply has its brackets, and the quotes round its strings.
fn marks(reply: &str) -> Vec<usize> {
    let (mut marks, mut is_quoted, mut is_escaped) = (Vec::new(), false, false);
    for (at, c) in reply.char_indices() {
        if !std::mem::take(&mut is_escaped) {
            is_escaped = c == '\\';
            if c == '"' || (!is_quoted && MARKS.contains(&c)) {
                marks.push(at);
                is_quoted ^= c == '"';
            }
        }
    }
    marks
}

/// Drops a bracket or a quote, swaps it for another, or adds one outside of the strings.
pub fn slipped(reply: &str, rng: &mut Rng) -> String {
    let (marks, mut reply) = (marks(reply), reply.to_owned());
    let (Some(&at), Some(mark)) = (rng.choice(&marks), rng.choice(MARKS)) else {
        return reply;
    };
    let quotes_before = marks
        .iter()
        .filter(|mark| **mark < at && reply[**mark..].starts_with('"'))
        .count();
    match rng.u8(..4) {
        0 => drop(reply.remove(at)),
        1 => reply.replace_range(at..=at, &mark.to_string()),
        _ if reply[at..].starts_with('"') => reply.insert(at + quotes_before % 2, mark),
        side => reply.insert(at + usize::from(side == 2), mark),
    }
    reply
}

/// Puts the reply, or one of its parts, under `key`.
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

/// The reply damaged in every way. Those that have a place are done at `times` places.
pub fn all(reply: &str, rival: &str, times: usize, rng: &mut Rng) -> Vec<String> {
    let mut all = vec![
        format!("As the text says [1], the answer is {reply}, and {{}} is not."),
        format!("Here it is:\n```json\n{reply}\n```\nSee [2]."),
        format!("{reply}\n{rival}"),
        format!("{reply}, or perhaps {rival}"),
        format!("```json\n{reply}\n```\nOr else {rival} would do."),
    ];
    for _ in 0..times {
        let end = rng
            .choice(reply.char_indices().map(|(at, _)| at).collect::<Vec<_>>())
            .unwrap_or_default();
        all.extend([
            slipped(reply, rng),
            slipped(reply, rng),
            reply[..end].to_owned(),
        ]);
        all.push(format!("The answer is {}. Thanks!", slipped(reply, rng)));
    }
    all
}
