//! Any text gives violations, or a checked value that holds all it said. Every way of reading it agrees, and damage
//! to an accepted reply gives no other value.
#![no_main]

#[path = "../../tests/it/meaning/damage.rs"]
mod damage;

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use libfuzzer_sys::fuzz_target;
use serde::Serialize;
use serde_json::Value;
use structout_runtime::{LlmOutput, Parsed, RepairKind, llm_output};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Ticket {
    #[llm(trim, length(max = 20))]
    title: String,
    #[llm(range(min = 1, max = 5))]
    priority: u8,
    score: Option<f32>,
    #[serde(default)]
    #[llm(unique)]
    parts: Vec<Part>,
}

#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Part {
    NotKnown,
    At(i64, bool),
    Votes(BTreeMap<String, u64>),
    Json(serde_json::Value),
    Linked(Box<Ticket>),
}

/// The scalars of a value and of the JSON in its strings, each without what a repair may respell.
fn gist(value: &Value, with_keys: bool) -> Vec<String> {
    let of = |value| gist(value, with_keys);
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(of).collect(),
        Value::Object(members) => {
            let keys = members
                .keys()
                .filter(|_| with_keys)
                .flat_map(|key| gist(&key.as_str().into(), true));
            keys.chain(members.values().flat_map(of)).collect()
        }
        Value::String(text) => match (
            text.trim().parse::<f32>(),
            serde_json::from_str(text.trim()),
        ) {
            (Ok(number), _) => vec![format!("{:.4e}", number.abs())],
            (_, Ok(inner)) => gist(&inner, with_keys),
            _ => vec![
                text.to_lowercase()
                    .chars()
                    .filter(|c| c.is_alphanumeric())
                    .collect(),
            ],
        },
        Value::Bool(flag) => vec![flag.to_string()],
        Value::Number(number) => gist(&number.to_string().into(), false),
    }
}

fn assert_nothing_lost<T: Serialize>(text: &str, parsed: &Parsed<T>) {
    // These leave out what is about no field, or read strings that are not JSON to the judge.
    let excused = [
        RepairKind::ExtraField,
        RepairKind::Wrapper,
        RepairKind::NestedJson,
        RepairKind::Escape,
    ];
    let Ok(said) = serde_json::from_str(text) else {
        return;
    };
    if parsed
        .repairs
        .iter()
        .all(|repair| !excused.contains(&repair.kind))
    {
        let kept = gist(&serde_json::to_value(&parsed.value).unwrap(), true);
        assert_eq!(
            gist(&said, false)
                .into_iter()
                .find(|scalar| !kept.contains(scalar)),
            None
        );
    }
}

fn assert_damage_shows<T: LlmOutput + Debug + PartialEq>(reply: &str, rival: &str, seed: u64) {
    let (Ok(value), mut rng) = (T::parse(reply), Rng::with_seed(seed)) else {
        return;
    };
    for damaged in damage::all(reply, rival, 2, &mut rng) {
        let Ok(parsed) = T::parser().parse(&damaged) else {
            continue;
        };
        let is_whole = parsed
            .repairs
            .iter()
            .all(|repair| repair.kind == RepairKind::PlainForm);
        assert!(
            is_whole || parsed.value == value,
            "{damaged} gave {:?}",
            parsed.value
        );
    }
    let wrapped = damage::wrapped(reply, "free_from", &mut rng);
    assert!(
        T::parse(&wrapped)
            .iter()
            .all(|value| format!("{value:?}").contains("free_from")),
        "{wrapped}"
    );
}

fn read<T: LlmOutput + Serialize + Debug + PartialEq>(text: &str, rival: &str) {
    let tolerant = T::parser().parse(text);
    let exact = T::parser().exact(true).parse(text);
    let unrepaired = tolerant
        .as_ref()
        .ok()
        .filter(|parsed| parsed.repairs.is_empty());
    assert_eq!(exact.as_ref().ok(), unrepaired);
    if exact.is_ok() {
        serde_json::from_str::<&serde_json::value::RawValue>(text).expect("an exact reply is JSON");
    }
    match &tolerant {
        Ok(parsed) => {
            assert_eq!(parsed.value.check(), Ok(()));
            assert_nothing_lost(text, parsed);
            let seed = text.bytes().map(u64::from).sum();
            assert_damage_shows::<T>(&serde_json::to_string(&parsed.value).unwrap(), rival, seed);
        }
        Err(violations) => assert!(!violations.is_empty()),
    }
    // A byte order mark keeps a reply off the fast path.
    if !text.starts_with('\u{feff}') {
        assert_eq!(
            T::parse(&format!("\u{feff}{text}")).ok(),
            T::parse(text).ok()
        );
    }
}

fuzz_target!(|text: &str| {
    read::<Ticket>(text, r#"{"title":"Rival","priority":2,"score":null}"#);
    read::<Vec<Part>>(text, r#"[{"at":[7,true]}]"#);
    read::<Part>(text, r#"{"at":[7,true]}"#);
});
