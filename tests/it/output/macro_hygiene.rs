//! The code that the macros generate is clean under strict lints, and relies on no name in the
//! user's scope.
#![deny(
    warnings,
    missing_docs,
    unused_qualifications,
    unused_results,
    trivial_casts,
    trivial_numeric_casts
)]
#![deny(
    rust_2018_idioms,
    clippy::all,
    clippy::pedantic,
    clippy::nursery,
    clippy::unwrap_used
)]

use structout_runtime::{LlmOutput, Violation, llm_output};

const MAX_COUNT: u32 = 9;

// `Everything` uses many attributes, so that the lints see the code that each generates.
#[llm_output(rule = has_tags)]
struct Everything<T> {
    #[llm(range(min = 1, max = MAX_COUNT))]
    count: u32,
    #[llm(trim, pattern = "^[a-z]+$", unsent(length(max = MAX_COUNT)))]
    word: String,
    #[llm(unique, each(one_of("a", "b")))]
    tags: Vec<String>,
    #[llm(length(max = 2))]
    rows: Vec<T>,
    remedy: Remedy,
}

#[llm_output]
#[serde(tag = "kind")]
enum Remedy {
    Refund { cents: u32 },
    Nothing,
}

fn has_tags<T>(value: &Everything<T>) -> Result<(), Violation> {
    if value.tags.is_empty() {
        Err(Violation::new("needs a tag"))
    } else {
        Ok(())
    }
}

#[test]
fn a_type_under_strict_lints_works() {
    let reply = r#"{"count":10,"word":"ok","tags":[],"rows":[true],"remedy":{"kind":"Nothing"}}"#;
    let found = Everything::<bool>::parse(reply)
        .err()
        .map(|violations| violations.to_string());

    assert_eq!(
        found.as_deref(),
        Some("count: must be at most 9, but is 10; needs a tag")
    );
}

/// Re-exports the library under another name, as a company's platform crate might.
mod platform {
    pub use structout_runtime as llm;
}

/// `tests/ui/renamed_crate.rs` in `structout-macros` shows that the generated code does not use the
/// crate's usual name as well.
#[test]
fn the_crate_can_be_reached_by_another_path() {
    #[platform::llm::llm_output(crate = platform::llm)]
    struct Rating {
        #[llm(range(max = 5))]
        stars: u8,
    }

    assert_eq!(
        Rating::parse(r#"{"stars":5}"#).map(|rating| rating.stars),
        Ok(5)
    );
    assert!(Rating::parse(r#"{"stars":6}"#).is_err());
}

#[test]
fn user_types_named_like_prelude_or_library_types_do_not_break_generated_code() {
    #[llm_output]
    enum Option {
        Some(Shape),
        None,
    }

    #[llm_output(name = "result")]
    struct Result {
        choice: Option,
    }

    #[llm_output]
    struct Shape {
        #[llm(each(range(max = 5)))]
        value: Vec<i8>,
    }

    let found = Result::parse(r#"{"choice":{"Some":{"value":[6]}}}"#)
        .err()
        .map(|all| all.to_string());

    assert_eq!(
        found.as_deref(),
        Some("choice.Some.value[0]: must be at most 5, but is 6")
    );
}
