//! The exact JSON that a model writes for each type that is rewritten for strict mode, and the
//! value that it converts back to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::json;
use structout_runtime::schema::Dialect;
use structout_runtime::testing::wire_json;
use structout_runtime::{LlmOutput, llm_output};

use super::{
    Adjacent, AnyJson, Channel, Defaults, Even, External, FlatMap, Internal, Kind, Renamed,
};

/// Asserts that `value` is written as `wire`, and that `wire` parses back to it with no repair.
#[track_caller]
fn assert_wire_form<T: Kind>(value: T, wire: &str) {
    assert_eq!(wire_json(&value).unwrap(), wire);
    assert_eq!(T::parser().exact(true).parse(wire).unwrap().value, value);
}

/// Returns the violations of a reply that must be rejected, as text.
#[track_caller]
fn violation_text<T: Kind>(wire: &str) -> String {
    T::parse(wire).unwrap_err().to_string()
}

#[test]
fn maps_are_lists_of_entries() {
    assert_wire_form(
        BTreeMap::from([(7_u8, true)]),
        r#"{"items":[{"key":7,"value":true}]}"#,
    );

    let repeated = r#"{"items":[{"key":7,"value":true},{"key":7,"value":false}]}"#;
    assert_eq!(
        violation_text::<BTreeMap<u8, bool>>(repeated),
        "items[1].key: repeats key 0; the keys must differ"
    );
}

#[test]
fn a_flattened_map_goes_under_its_field_name_and_cannot_shadow_another_field() {
    let value = FlatMap {
        id: 1,
        extra: BTreeMap::from([("a".to_owned(), 2)]),
    };

    assert_wire_form(value, r#"{"id":1,"extra":[{"key":"a","value":2}]}"#);
    assert!(
        violation_text::<FlatMap>(r#"{"id":1,"extra":[{"key":"id","value":2}]}"#)
            .starts_with("extra: repeats")
    );
}

#[test]
fn a_set_rejects_one_member_written_in_two_ways() {
    let id = "6f1c2b9e-4d3a-4e8f-9b7a-2c5d8e1f0a34";
    let reply = json!({ "items": [id, id.to_uppercase()] }).to_string();

    assert!(violation_text::<BTreeSet<uuid::Uuid>>(&reply).starts_with("items[1]: repeats"));
}

#[test]
fn tuples_are_objects_and_arrays_have_a_fixed_length() {
    assert_wire_form((1_u8, 'a'), r#"{"value":{"item1":1,"item2":"a"}}"#);
    assert_wire_form([1_u8, 2], r#"{"items":[1,2]}"#);
    assert_eq!(
        violation_text::<[u8; 2]>(r#"{"items":[1]}"#),
        "items: must have at least 2 items, but has 1"
    );
}

#[test]
fn a_json_value_is_written_as_a_string() {
    assert_wire_form(
        AnyJson {
            payload: json!({ "a": [1] }),
        },
        r#"{"payload":"{\"a\":[1]}"}"#,
    );
    assert_wire_form(
        AnyJson {
            payload: json!("1"),
        },
        r#"{"payload":"\"1\""}"#,
    );
    assert!(
        violation_text::<AnyJson>(r#"{"payload":"{\"a\":"}"#)
            .starts_with("payload: must hold valid JSON")
    );
}

#[test]
fn enums_keep_serdes_representation() {
    assert_wire_form(Channel::LiveChat, r#"{"value":"live_chat"}"#);
    assert_wire_form(
        External::Move(1, 2),
        r#"{"value":{"Move":{"item1":1,"item2":2}}}"#,
    );
    assert_wire_form(
        Internal::Refund { cents: 5 },
        r#"{"value":{"kind":"Refund","cents":5}}"#,
    );
    assert_wire_form(Adjacent::Code(5), r#"{"value":{"kind":"code","data":5}}"#);
    assert_wire_form(Adjacent::NoData, r#"{"value":{"kind":"no-data"}}"#);
}

#[test]
fn null_means_the_default_and_a_skipped_field_is_not_asked_for() {
    let parsed = Defaults::parser()
        .exact(true)
        .parse(r#"{"retries":null,"tags":null,"note":null}"#)
        .unwrap();

    assert_eq!(
        parsed.value,
        Defaults {
            retries: 3,
            tags: Vec::new(),
            note: None,
            cached: Duration::ZERO
        }
    );
    assert!(!Defaults::schema().as_json().contains("cached"));
}

#[test]
fn an_alias_is_read_but_not_offered() {
    let value = Renamed::parse(r#"{"type":"call","qty":2,"größe/cm":3}"#).unwrap();
    assert_wire_form(value, r#"{"type":"phone","unitCount":2,"größe/cm":3}"#);
    assert!(!Renamed::schema().as_json().contains("qty"));
}

#[test]
fn a_failed_conversion_is_a_violation_at_its_path() {
    let expected = "items[1]: is not valid: 3 is odd; items[2]: is not valid: 5 is odd";
    assert_eq!(
        violation_text::<Vec<Even>>(r#"{"items":[2,3,5]}"#),
        expected
    );
    assert!(
        violation_text::<chrono::NaiveDate>(r#"{"value":"2031-02-30"}"#)
            .ends_with("(input is out of range)")
    );
}

#[test]
fn a_decimal_is_never_rounded() {
    assert_wire_form(rust_decimal::Decimal::new(1990, 2), r#"{"value":"19.90"}"#);
    let too_precise = r#"{"value":"1234567890.1234567890123456789012345678"}"#;
    assert!(violation_text::<rust_decimal::Decimal>(too_precise).starts_with("value: "));
}

#[test]
fn a_span_is_an_iso_duration() {
    let span = jiff::Span::parse(r#"{"value":"P3DT2H"}"#).unwrap();
    assert_eq!((span.get_days(), span.get_hours()), (3, 2));
}

#[test]
fn untagged_variants_that_shadow_each_other_are_rejected() {
    // The macro cannot see that every `u64` is also an `f64`, so this is not a compile error.
    #[llm_output]
    #[derive(Debug, PartialEq)]
    #[serde(untagged)]
    enum Amount {
        Rough(f64),
        Exact(u64),
    }

    let expected = "serde reads `Exact` as the earlier `Rough`";
    assert!(
        Amount::schema_for(Dialect::Standard)
            .problem()
            .unwrap()
            .contains(expected)
    );
    assert!(violation_text::<Amount>(r#"{"value":1}"#).contains(expected));
}
