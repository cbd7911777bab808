//! Any text gives a checked value or violations, and every way of reading it agrees.
#![no_main]

use std::collections::BTreeMap;
use std::fmt::Debug;

use libfuzzer_sys::fuzz_target;
use structout_runtime::{LlmOutput, llm_output};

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

fn read<T: LlmOutput + Debug + PartialEq>(text: &str) {
    let tolerant = T::parser().parse(text);
    let exact = T::parser().exact(true).parse(text);
    let unrepaired = tolerant.as_ref().ok().filter(|parsed| parsed.repairs.is_empty());
    assert_eq!(exact.as_ref().ok(), unrepaired);
    if exact.is_ok() {
        serde_json::from_str::<&serde_json::value::RawValue>(text).expect("an exact reply is JSON");
    }
    match &tolerant {
        Ok(parsed) => assert_eq!(parsed.value.check(), Ok(())),
        Err(violations) => assert!(!violations.is_empty()),
    }
    // A byte order mark keeps a reply off the fast path.
    if !text.starts_with('\u{feff}') {
        assert_eq!(T::parse(&format!("\u{feff}{text}")).ok(), T::parse(text).ok());
    }
}

fuzz_target!(|text: &str| {
    read::<Ticket>(text);
    read::<Vec<Part>>(text);
    read::<Part>(text);
});
