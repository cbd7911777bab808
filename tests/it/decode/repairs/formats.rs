//! Strings with a format of their own, such as decimals and dates, and unintended control
//! characters.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::RepairKind::{Format, Literal, Unquoted};
use structout_runtime::testing::samples;
use structout_runtime::{LlmOutput, llm_output};

use super::alignment::One;
use super::{assert_rejects, assert_repairs};

/// Returns the expected value, with `x` parsed from `text`.
fn one_from<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> One<T> {
    One {
        x: text.parse().unwrap(),
    }
}

#[test]
fn a_number_read_as_a_string_or_a_decimal_keeps_its_digits() {
    assert_eq!(
        One::<Decimal>::parse(r#"{"x":19.90}"#)
            .unwrap()
            .x
            .to_string(),
        "19.90"
    );
    assert_repairs(
        r#"{"x":.5}"#,
        one_from::<Decimal>("0.5"),
        &[("x", Literal), ("x", Unquoted), ("x", Format)],
    );

    for digits in ["80331", "1.10", "123456789012345678901234567890"] {
        assert_repairs(
            &format!(r#"{{"x":{digits}}}"#),
            one_from::<String>(digits),
            &[("x", Unquoted)],
        );
    }

    assert_rejects::<One<String>>(r#"{"x":true}"#, "must be a string");
}

#[test]
fn an_unambiguous_date_or_time_is_repaired() {
    let format = [("x", Format)];
    assert_repairs(
        r#"{"x":"08:00"}"#,
        one_from::<NaiveTime>("08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"08:00"}"#,
        one_from::<jiff::civil::Time>("08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-3-3"}"#,
        one_from::<NaiveDate>("2026-03-03"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-03-03 08:00:00"}"#,
        one_from::<NaiveDateTime>("2026-03-03T08:00:00"),
        &format,
    );
    assert_repairs(
        r#"{"x":"2026-03-03 08:00+01:00"}"#,
        one_from::<DateTime<Utc>>("2026-03-03T07:00:00Z"),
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
        assert_rejects::<One<NaiveDate>>(&json!({ "x": x }).to_string(), "as YYYY-MM-DD, but is");
        assert_rejects::<One<jiff::civil::Date>>(
            &json!({ "x": x }).to_string(),
            "as YYYY-MM-DD, but is",
        );
    }

    assert_rejects::<One<DateTime<Utc>>>(r#"{"x":"03-03-26T08:00:00Z"}"#, "YYYY-MM-DD");
    assert_rejects::<One<jiff::ZonedDateTime>>(r#"{"x":"2026-03-03[UTC]"}"#, "hh:mm:ss");

    for x in ["8:00", "08:00.5", "08:00 PM", "08:00+02:00"] {
        assert_rejects::<One<NaiveTime>>(&json!({ "x": x }).to_string(), "hh:mm:ss");
    }
}

#[test]
fn a_control_character_is_a_violation_unless_the_source_has_it() {
    // LaTeX with an unescaped backslash reads as a JSON escape, such as `\f` in `\frac`.
    for x in [
        r"$\frac{1}{2}$",
        r"a\u0000",
        r"\beta",
        r"$a \times b$",
        r"\text{a}",
        r"\rho",
        r"$a \neq b$",
        r"\nabla f",
        r"2 \times 3",
        r"$$x \to y$$",
    ] {
        assert_rejects::<One<String>>(
            &format!(r#"{{"x":"{x}"}}"#),
            "x: holds the control character",
        );
        assert_rejects::<One<serde_json::Value>>(
            &format!(r#"{{"x":["{x}"]}}"#),
            "x: holds the control character",
        );
        assert_rejects::<BTreeMap<String, u8>>(
            &format!(r#"{{"{x}":1}}"#),
            "key: holds the control character",
        );
    }

    // Tabs and line breaks are fine where they do not look like LaTeX.
    assert_repairs(
        r#"{"x":"a\tb\r\nc costs $5\td"}"#,
        one_from::<String>("a\tb\r\nc costs $5\td"),
        &[],
    );

    for x in ["echo $a\n\techo $b", "Tea\t$5\ncake\tlarge\t$6"] {
        assert_repairs(&json!({ "x": x }).to_string(), one_from::<String>(x), &[]);
    }

    let paged = One::<String>::parser().source("page\u{c}break");
    assert!(paged.parse(r#"{"x":"page\fbreak"}"#).is_ok() && paged.parse(r#"{"x":"\b"}"#).is_err());
}

#[test]
fn unique_compares_values_and_not_their_text() {
    #[llm_output]
    #[derive(Debug)]
    struct Distinct<T> {
        #[llm(unique)]
        x: Vec<T>,
    }

    let id = "6f1c2b9e-4d3a-4e8f-9b7a-2c5d8e1f0a34";
    assert_rejects::<Distinct<uuid::Uuid>>(
        &json!({"x": [id, id.to_uppercase()]}).to_string(),
        "x[1]: repeats item 0",
    );
    assert_rejects::<Distinct<Decimal>>(r#"{"x":["59","59.00"]}"#, "x[1]: repeats item 0");
    assert_rejects::<Distinct<f64>>(r#"{"x":[0.0,-0.0]}"#, "x[1]: repeats item 0");
    assert!(
        Distinct {
            x: vec![Decimal::new(590, 1), Decimal::new(59, 0)]
        }
        .check()
        .is_err()
    );
}

#[test]
fn a_range_supports_expressions_decimals_and_dates() {
    #[llm_output]
    #[derive(Debug)]
    struct Loan {
        #[llm(range(min = 1 << 4, max = 1 << 40))]
        bytes: u64,
        #[llm(range(exclusive_min = 0, max = 99.99))]
        rate: Decimal,
        #[llm(range(min = "2020-01-01", exclusive_max = "2030-01-01"))]
        due: Option<NaiveDate>,
    }

    let loan =
        |bytes: u64, rate, due| json!({"bytes": bytes, "rate": rate, "due": due}).to_string();
    assert!(Loan::parse(&loan(1 << 40, "99.990", "2020-01-01")).is_ok());
    assert_eq!(
        Loan::parse(&loan(15, "0.00", "2030-01-01"))
            .unwrap_err()
            .to_string(),
        concat!(
            "bytes: must be at least 16, but is 15; ",
            r#"rate: must be above 0, but is "0.00"; "#,
            r#"due: must be below 2030-01-01, but is "2030-01-01""#,
        )
    );

    let by_hand = Loan {
        bytes: 16,
        rate: Decimal::new(100, 0),
        due: NaiveDate::from_ymd_opt(2019, 12, 31),
    };

    assert_eq!(by_hand.check().unwrap_err().len(), 2);

    // A decimal is a string in the schema, so its bounds are only described.
    let rate = serde_json::to_value(Loan::schema()).unwrap()["properties"]["rate"].take();
    assert!(
        rate["description"]
            .as_str()
            .unwrap()
            .contains("at most 99.99")
            && rate.get("maximum").is_none()
    );
    assert!(
        samples::<Loan>(1)
            .take(20)
            .any(|sample| sample.value.due.is_some())
    );
}

#[test]
fn a_range_bound_that_is_not_a_date_is_a_schema_problem() {
    #[llm_output]
    struct BadBound {
        #[llm(range(min = "1 May"))]
        due: NaiveDate,
    }

    assert_eq!(
        BadBound::schema().problem(),
        Some("the bound 1 May of a `range` must be a date, as YYYY-MM-DD")
    );
}
