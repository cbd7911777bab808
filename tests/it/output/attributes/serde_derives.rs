//! The macros work on a type that already has some of serde's derives. The comments and the odd
//! formatting on the first types are part of the test, since the macro reads the source text.

use serde::{Deserialize, Serialize};
use serde_json::json;
use structout_runtime::{LlmOutput, llm_output};

use super::property_schema;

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

mod with_other_serialize {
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
        serde_json::to_string(&with_other_serialize::Other {}.clone()).unwrap(),
        "{}"
    );
}

#[test]
fn the_derive_needs_only_deserialize() {
    #[derive(Deserialize, LlmOutput)]
    #[llm(name = "rate")]
    struct Rating {
        #[llm(range(max = 5), example = 4)]
        stars: u8,
    }

    assert_eq!(Rating::tool().name(), "rate");
    assert_eq!(
        property_schema::<Rating>("stars")["description"],
        "Example: 4"
    );
    assert_eq!(Rating::parse(r#"{"stars":5}"#).unwrap().stars, 5);
}

#[test]
fn the_attribute_macro_adds_only_the_derives_that_are_missing() {
    #[llm_output]
    #[derive(serde::Deserialize)]
    struct Rating {
        stars: u8,
    }

    let rating = Rating::parse(r#"{"stars":5}"#).unwrap();
    assert_eq!(serde_json::to_value(rating).unwrap(), json!({ "stars": 5 }));
}

#[test]
fn the_derives_above_an_inner_attribute_are_another_items() {
    #[derive(Serialize, Deserialize)]
    struct Earlier;
    {
        #![allow(clippy::allow_attributes)]
        #[llm_output]
        struct Later {
            count: u8,
        }

        assert_eq!(
            json!((Earlier, Later { count: 1 })),
            json!([null, {"count": 1}])
        );
    }
}
