//! `#[llm_output]` on a type that has its derives already.

use serde::{Deserialize, Serialize};
use structout_runtime::{LlmOutput, llm_output};

/// An existing type.
#[derive(Debug, Serialize, Deserialize)] // with a comment
#[serde(rename_all = "camelCase")]
// And another.
#[llm_output]
struct Both {
    #[llm(range(max = 5))]
    star_count: u8,
    inner: Option<One>,
}

#[rustfmt::skip]
#[derive(
    Debug,
    serde::Deserialize,
)] #[llm_output]
struct One {
    next: Option<Box<Neither>>,
}
#[llm_output]
#[derive(Debug)]
struct Neither {
    both: Vec<Both>,
    #[cfg(any())]
    gone: Missing,
}

#[test]
fn a_serde_derive_may_stand_above() {
    let text = r#"{"starCount":4,"inner":{"next":{"both":[]}}}"#;
    assert_eq!(
        serde_json::to_string(&Both::parse(text).unwrap()).unwrap(),
        text
    );
    assert!(Both::parse(&text.replace('4', "6")).is_err());
}

mod same_names {
    // Stands for another crate's derive of that name.
    mod miniserde {
        pub use Clone as Serialize;
    }

    #[derive(miniserde::Serialize)]
    #[structout_runtime::llm_output]
    pub struct Other {}
}

#[test]
fn another_crate_s_derive_is_not_taken_for_serde_s() {
    assert_eq!(
        serde_json::to_string(&same_names::Other {}.clone()).unwrap(),
        "{}"
    );
}
