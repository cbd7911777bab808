//! Strings with a format of their own, such as decimals and dates.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::LlmOutput;
use structout_runtime::RepairKind::{Format, Literal, Unquoted};

use super::{OneField, assert_rejects, assert_repairs};

/// Returns the expected value, with `x` parsed from `text`.
fn parsed_field<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> OneField<T> {
    OneField {
        x: text.parse().unwrap(),
    }
}

#[test]
fn a_number_read_as_a_string_or_a_decimal_keeps_its_digits() {
    assert_eq!(
        OneField::<Decimal>::parse(r#"{"x":19.90}"#)
            .unwrap()
            .x
            .to_string(),
        "19.90"
    );
    assert_repairs(
        r#"{"x":.5}"#,
        parsed_field::<Decimal>("0.5"),
        &[("x", Literal), ("x", Unquoted), ("x", Format)],
    );

    for digits in ["80331", "1.10", "123456789012345678901234567890"] {
        assert_repairs(
            &format!(r#"{{"x":{digits}}}"#),
            parsed_field::<String>(digits),
            &[("x", Unquoted)],
        );
    }

    assert_rejects::<OneField<String>>(r#"{"x":true}"#, "must be a string");
}

#[test]
fn an_unambiguous_date_or_time_is_repaired() {
    let format = [("x", Format)];
    assert_repairs(
        r#"{"x":"08:00"}"#,
        parsed_field::<NaiveTime>("08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"08:00"}"#,
        parsed_field::<jiff::civil::Time>("08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-3-3"}"#,
        parsed_field::<NaiveDate>("2026-03-03"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-03-03 08:00:00"}"#,
        parsed_field::<NaiveDateTime>("2026-03-03T08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-03-03 08:00+01:00"}"#,
        parsed_field::<DateTime<Utc>>("2026-03-03T07:00:00Z"),
        &format,
    );
}

#[test]
fn an_ambiguous_or_lossy_date_or_time_is_rejected() {
    for x in [
        "03-03-26",
        "3-3-2026",
        "26-03-03",
        "2026-03-03T08:00:00",
        "2026--3",
        "2026-02-30",
    ] {
        assert_rejects::<OneField<NaiveDate>>(
            &json!({ "x": x }).to_string(),
            "as YYYY-MM-DD, but is",
        );
        assert_rejects::<OneField<jiff::civil::Date>>(
            &json!({ "x": x }).to_string(),
            "as YYYY-MM-DD, but is",
        );
    }

    assert_rejects::<OneField<DateTime<Utc>>>(r#"{"x":"03-03-26T08:00:00Z"}"#, "YYYY-MM-DD");
    assert_rejects::<OneField<jiff::ZonedDateTime>>(r#"{"x":"2026-03-03[UTC]"}"#, "hh:mm:ss");

    for x in ["8:00", "08:00.5", "08:00 PM", "08:00+02:00"] {
        assert_rejects::<OneField<NaiveTime>>(&json!({ "x": x }).to_string(), "hh:mm:ss");
    }
}
