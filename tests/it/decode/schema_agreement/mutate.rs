//! Small random mutations of a reply. They ignore its type, so they reach values that valid samples
//! never do.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

/// Matches one JSON key or scalar.
pub static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*|true|false|null"#).unwrap()
});

/// Picks a value that is likely to sit at the edge of some type or constraint.
fn edge_value(rng: &mut Rng) -> Value {
    let values = json!([
        null,
        true,
        [],
        {},
        0,
        1,
        -1,
        100,
        255,
        256,
        65_536,
        0.5,
        1e300,
        i64::MIN,
        u64::MAX,
        "",
        "q",
        "mail",
        " padded ",
        "雪🧊",
        "{",
        "2031-02-30",
        "more than a few letters",
    ]);
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Replaces a key or a scalar. The fields stay in order, as the fast path needs them.
pub fn token(reply: &str, rng: &mut Rng) -> String {
    let tokens: Vec<_> = TOKEN.find_iter(reply).map(|token| token.range()).collect();
    let mut reply = reply.to_owned();
    if let Some(token) = rng.choice(tokens) {
        reply.replace_range(token, &edge_value(rng).to_string());
    }
    reply
}

/// Adds, removes, repeats or replaces a member of an object or a list. Sometimes it only sorts
/// the keys.
pub fn structure(reply: &str, rng: &mut Rng) -> String {
    let mut value: Value = serde_json::from_str(reply).unwrap();
    if rng.u8(..8) > 0 {
        mutate_in_place(&mut value, rng);
    }
    value.to_string()
}

/// Descends into the value at random, and makes one change where it stops.
fn mutate_in_place(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            let key = members
                .keys()
                .nth(rng.usize(..members.len()))
                .unwrap()
                .clone();
            match rng.u8(..8) {
                0 => drop(members.remove(&key)),
                1 => drop(members.insert("surplus".to_owned(), edge_value(rng))),
                _ => mutate_in_place(&mut members[&key], rng),
            }
        }
        Value::Array(items) if !items.is_empty() => {
            let index = rng.usize(..items.len());
            match rng.u8(..4) {
                0 => drop(items.remove(index)),
                1 => items.push(items[index].clone()),
                _ => mutate_in_place(&mut items[index], rng),
            }
        }
        _ => *value = edge_value(rng),
    }
}

/// Inserts, removes or replaces one character. The result is seldom valid JSON.
pub fn character(reply: &str, rng: &mut Rng) -> String {
    let mut characters: Vec<_> = reply.chars().collect();
    let index = rng.usize(..characters.len());
    let replacement = rng
        .choice([
            '{', '}', '[', ']', '"', ',', ':', '\\', '0', '-', '.', 'e', 'u', ' ', '\n',
        ])
        .unwrap();

    match rng.u8(..3) {
        0 => characters.insert(index, replacement),
        1 => characters[index] = replacement,
        _ => {
            characters.remove(index);
        }
    }

    characters.into_iter().collect()
}
