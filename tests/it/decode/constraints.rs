//! Constraints apply to the value that a reply decodes to, and not to the text of the reply.

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::testing::samples;
use structout_runtime::{LlmOutput, llm_output};

use super::assert_rejects;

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

    // The sampler can find a date within the bounds.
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

#[test]
fn a_default_has_to_meet_the_constraints() {
    #[llm_output]
    #[derive(Debug)]
    struct Line {
        #[serde(default)]
        #[llm(range(min = 1))]
        count: u8,
    }

    assert_rejects::<Line>(r#"{"count":null}"#, "count: must be at least 1");
}

#[test]
fn constraints_apply_to_the_value_after_its_conversion() {
    #[llm_output]
    #[derive(Clone, Debug)]
    #[serde(from = "String", into = "String")]
    struct Uppercase(String);

    impl From<String> for Uppercase {
        fn from(text: String) -> Self {
            Self(text.to_uppercase())
        }
    }

    impl From<Uppercase> for String {
        fn from(uppercase: Uppercase) -> Self {
            uppercase.0
        }
    }

    #[llm_output]
    #[derive(Debug)]
    struct Sign {
        #[llm(length(max = 4))]
        word: Uppercase,
    }

    // "groß" has four characters, and "GROSS" has five.
    assert_rejects::<Sign>(
        r#"{"word":"groß"}"#,
        "word: must have at most 4 characters, but has 5",
    );
}

#[test]
fn a_violation_shows_combining_marks_as_they_are_written() {
    #[llm_output]
    #[derive(Debug)]
    enum Greeting {
        #[serde(rename = "नमस्ते")]
        Hello,
        Other(u8),
    }

    assert_rejects::<Greeting>(r#"{"value": "สวัสดี"}"#, r#"must be one of "नमस्ते", "#);
    assert_rejects::<u8>(r#"{"value": "สวัสดี"}"#, r#"but is "สวัสดี""#);
}
