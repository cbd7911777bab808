//! `#[llm_output]` on a type that already has serde's derives, written above it. The comments and
//! the odd formatting on these types are part of the test, since the macro reads the source text.

use serde::{Deserialize, Serialize};
use structout_runtime::{LlmOutput, llm_output};

/// An existing type.
#[derive(Debug, Serialize, Deserialize)] // with a comment
#[serde(rename_all = "camelCase")]
// And another.
#[llm_output]
struct BothDerives {
    #[llm(range(max = 5))]
    star_count: u8,
    inner: Option<OneDerive>,
}

#[rustfmt::skip]
#[derive(
    Debug,
    serde::Deserialize,
)] #[llm_output]
struct OneDerive {
    next: Option<Box<NoDerive>>,
}
#[llm_output]
#[derive(Debug)]
struct NoDerive {
    both: Vec<BothDerives>,
    #[cfg(any())]
    gone: Missing,
}

#[test]
fn a_serde_derive_may_come_before_the_attribute_macro() {
    let text = r#"{"starCount":4,"inner":{"next":{"both":[]}}}"#;
    assert_eq!(
        serde_json::to_string(&BothDerives::parse(text).unwrap()).unwrap(),
        text
    );
    assert!(BothDerives::parse(&text.replace('4', "6")).is_err());
}

mod same_names {
    // This module stands in for another crate that has a derive named `Serialize`.
    mod miniserde {
        pub use Clone as Serialize;
    }

    #[derive(miniserde::Serialize)]
    #[structout_runtime::llm_output]
    pub struct Other {}
}

#[test]
fn another_crates_serialize_derive_is_not_mistaken_for_serdes() {
    assert_eq!(
        serde_json::to_string(&same_names::Other {}.clone()).unwrap(),
        "{}"
    );
}
