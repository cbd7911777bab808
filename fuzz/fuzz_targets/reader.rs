//! Fuzzes the decoder. Any text must give either violations, or a checked value that holds all that
//! the text said. The exact, fast and tolerant paths must agree, and damage to an accepted reply
//! must give no other value.

#![no_main]

#[path = "../../tests/it/decode/damaged_replies/damage.rs"]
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

/// Returns the scalars of `value` and of the JSON in its strings, each in a canonical form that no
/// repair changes. With `with_keys`, the objects' keys count too.
fn canonical_scalars(value: &Value, with_keys: bool) -> Vec<String> {
    let recurse = |value| canonical_scalars(value, with_keys);
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(recurse).collect(),
        Value::Object(members) => {
            let mut scalars = Vec::new();
            if with_keys {
                for key in members.keys() {
                    scalars.extend(canonical_scalars(&key.as_str().into(), true));
                }
            }
            scalars.extend(members.values().flat_map(recurse));
            scalars
        }
        Value::String(text) => match (
            text.trim().parse::<f32>(),
            serde_json::from_str(text.trim()),
        ) {
            (Ok(number), _) => vec![format!("{:.4e}", number.abs())],
            (_, Ok(inner)) => canonical_scalars(&inner, with_keys),
            _ => vec![
                text.to_lowercase()
                    .chars()
                    .filter(|c| c.is_alphanumeric())
                    .collect(),
            ],
        },
        Value::Bool(flag) => vec![flag.to_string()],
        Value::Number(number) => canonical_scalars(&number.to_string().into(), false),
    }
}

/// Asserts that each scalar of `text` is still in the parsed value, if `text` is plain JSON.
fn assert_nothing_lost<T: Serialize>(text: &str, parsed: &Parsed<T>) {
    // These repairs drop what belongs to no field, or read strings that serde_json does not take
    // for JSON.
    let lossy_repairs = [
        RepairKind::ExtraField,
        RepairKind::Wrapper,
        RepairKind::NestedJson,
        RepairKind::Escape,
    ];
    let Ok(input) = serde_json::from_str(text) else {
        return;
    };
    if parsed
        .repairs
        .iter()
        .all(|repair| !lossy_repairs.contains(&repair.kind))
    {
        let kept = canonical_scalars(&serde_json::to_value(&parsed.value).unwrap(), true);
        assert_eq!(
            canonical_scalars(&input, false)
                .into_iter()
                .find(|scalar| !kept.contains(scalar)),
            None
        );
    }
}

/// Asserts that a damaged copy of `reply` gives the same value or is rejected. `other_answer` is a
/// different valid reply, which some kinds of damage mix in.
fn assert_damage_gives_no_other_value<T: LlmOutput + Debug + PartialEq>(
    reply: &str,
    other_answer: &str,
    seed: u64,
) {
    let Ok(value) = T::parse(reply) else {
        return;
    };
    let mut rng = Rng::with_seed(seed);

    for damaged in damage::all(reply, other_answer, 2, &mut rng) {
        let Ok(parsed) = T::parser().parse(&damaged) else {
            continue;
        };
        let is_valid_as_written = parsed
            .repairs
            .iter()
            .all(|repair| repair.kind == RepairKind::PlainForm);
        assert!(
            is_valid_as_written || parsed.value == value,
            "{damaged} gave {:?}",
            parsed.value
        );
    }

    // A wrapper whose key changes the meaning must not be dropped.
    let wrapped = damage::wrapped(reply, "free_from", &mut rng);
    assert!(
        T::parse(&wrapped)
            .iter()
            .all(|value| format!("{value:?}").contains("free_from")),
        "{wrapped}"
    );
}

/// Decodes `text` as `T` on each path, and asserts the properties in the module's documentation.
fn check_all_properties<T: LlmOutput + Serialize + Debug + PartialEq>(
    text: &str,
    other_answer: &str,
) {
    // Exact parsing accepts only the replies that need no repair.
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
            assert_damage_gives_no_other_value::<T>(
                &serde_json::to_string(&parsed.value).unwrap(),
                other_answer,
                seed,
            );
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
    check_all_properties::<Ticket>(text, r#"{"title":"Other","priority":2,"score":null}"#);
    check_all_properties::<Vec<Part>>(text, r#"[{"at":[7,true]}]"#);
    check_all_properties::<Part>(text, r#"{"at":[7,true]}"#);
});
