//! The schema diff finds each change to a type, and says whether it breaks old readers or old data.

use structout_runtime::schema::{Dialect, diff};
use structout_runtime::testing::assert_compatible;
use structout_runtime::{LlmOutput, llm_output};

use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};

/// What a change breaks: old code that reads new data, new code that reads old data, or both.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Breaks {
    Nothing,
    Readers,
    Data,
    Both,
}

/// Returns the path of each change from `Old` to `New`, and what it breaks.
fn changes<Old: LlmOutput, New: LlmOutput>(dialect: Dialect) -> Vec<(String, Breaks)> {
    let found = diff(
        Old::schema_for(dialect).as_json(),
        New::schema_for(dialect).as_json(),
    )
    .unwrap();
    let classified = found.changes.into_iter().map(|change| {
        let breaks = match (change.breaks_old_readers, change.breaks_old_data) {
            (false, false) => Breaks::Nothing,
            (true, false) => Breaks::Readers,
            (false, true) => Breaks::Data,
            (true, true) => Breaks::Both,
        };
        (change.path, breaks)
    });
    classified.collect()
}

/// Asserts that this is the only change from `Old` to `New`, and that undoing it swaps the effects
/// on readers and on data.
#[track_caller]
fn assert_change<Old: LlmOutput, New: LlmOutput>(path: &str, breaks: Breaks) {
    let undone = match breaks {
        Breaks::Readers => Breaks::Data,
        Breaks::Data => Breaks::Readers,
        same => same,
    };

    for dialect in [Dialect::OpenAi, Dialect::Standard] {
        assert_eq!(
            changes::<Old, New>(dialect),
            [(path.to_owned(), breaks)],
            "{dialect:?}"
        );
        assert_eq!(
            changes::<New, Old>(dialect),
            [(path.to_owned(), undone)],
            "{dialect:?}, undone"
        );
    }
}

#[llm_output]
struct OneField<T> {
    x: T,
}

#[llm_output]
struct TwoFields<T> {
    x: u8,
    y: T,
}

#[test]
fn a_schema_does_not_differ_from_itself() {
    fn property<T: Kind>() {
        for dialect in [Dialect::OpenAi, Dialect::Standard] {
            assert!(changes::<T, T>(dialect).is_empty());
        }
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[test]
fn a_new_field_breaks_old_data_unless_it_can_be_left_out() {
    #[llm_output]
    struct Defaulted {
        x: u8,
        #[serde(default)]
        y: bool,
    }

    assert_change::<OneField<u8>, TwoFields<bool>>("y", Breaks::Data);
    assert_change::<OneField<u8>, TwoFields<Option<bool>>>("y", Breaks::Nothing);
    assert_change::<OneField<u8>, Defaulted>("y", Breaks::Nothing);
}

#[test]
fn a_wider_type_breaks_old_readers() {
    assert_change::<OneField<u8>, OneField<u16>>("x", Breaks::Readers);
    assert_change::<OneField<i32>, OneField<f64>>("x", Breaks::Readers);
    assert_change::<OneField<Vec<OneField<u8>>>, OneField<Vec<OneField<u16>>>>(
        "x[].x",
        Breaks::Readers,
    );
    assert_change::<OneField<Vec<u8>>, OneField<Vec<Option<u8>>>>("x[]", Breaks::Readers);
}

#[test]
fn an_unrelated_type_breaks_readers_and_data() {
    assert_change::<OneField<u8>, OneField<String>>("x", Breaks::Both);
}

#[test]
fn a_new_constraint_breaks_old_data() {
    #[llm_output]
    struct Short {
        #[llm(length(max = 8))]
        x: String,
    }

    assert_change::<OneField<String>, Short>("x", Breaks::Data);
}

#[test]
fn a_constraint_that_is_only_described_breaks_old_data_too() {
    #[llm_output]
    struct Link {
        #[llm(url)]
        x: String,
    }

    for dialect in [Dialect::OpenAi, Dialect::Standard] {
        assert!(
            changes::<OneField<String>, Link>(dialect).contains(&("x".to_owned(), Breaks::Data)),
            "{dialect:?}"
        );
    }
}

#[test]
fn a_new_variant_breaks_old_readers() {
    #[llm_output]
    enum Old {
        Mail,
        Refund { cents: u32 },
    }

    #[llm_output]
    enum WithUnitVariant {
        Mail,
        Phone,
        Refund { cents: u32 },
    }

    #[llm_output]
    enum WithStructVariant {
        Mail,
        Replace { sku: String },
        Refund { cents: u32 },
    }

    assert_change::<OneField<Old>, OneField<WithUnitVariant>>("x", Breaks::Readers);
    assert_change::<OneField<Old>, OneField<WithStructVariant>>("x", Breaks::Readers);
}

#[test]
fn a_new_description_breaks_nothing() {
    #[llm_output]
    struct Described {
        /// How many.
        x: u8,
    }

    assert_change::<OneField<u8>, Described>("x", Breaks::Nothing);
}

#[test]
fn a_saved_schema_or_tool_can_be_compared() {
    assert_compatible::<TwoFields<Option<bool>>>(&format!("{:#}", <OneField<u8>>::schema()));
    assert_compatible::<TwoFields<Option<bool>>>(
        <OneField<u8>>::schema_for(Dialect::Standard).as_json(),
    );
    assert_compatible::<TwoFields<Option<bool>>>(
        &serde_json::to_string(<OneField<u8>>::tool()).unwrap(),
    );
}

#[test]
#[should_panic(expected = "y: the field was added (breaks old data)")]
fn assert_compatible_lists_the_changes() {
    assert_compatible::<TwoFields<bool>>(<OneField<u8>>::schema().as_json());
}

#[test]
fn text_that_is_not_a_schema_is_an_error() {
    assert!(
        diff("{", "{}")
            .unwrap_err()
            .to_string()
            .starts_with("the old schema is not JSON")
    );
    assert_eq!(
        diff("{}", "[]").unwrap_err().to_string(),
        "the new schema is not a JSON object"
    );
}

#[test]
fn a_changed_constant_breaks_old_readers_and_old_data() {
    let found = diff(r#"{"const": 1}"#, r#"{"const": 2}"#).unwrap();
    assert_eq!(
        found.to_string(),
        "(root): const changed from 1 to 2 (breaks old readers and old data)"
    );
}
