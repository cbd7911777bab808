//! Tests that the violations that a model is sent are short, in plain words, and actionable.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, Violation, llm_output};

use crate::output::kinds::{Internal, Part};

#[test]
fn an_invalid_decimal_or_char_is_one_violation_in_plain_words() {
    assert_eq!(
        rust_decimal::Decimal::parse(r#"{"value":"1.234,50"}"#)
            .unwrap_err()
            .to_string(),
        concat!(
            "value: must be a decimal number in a string: up to 28 digits and a point, ",
            r#"with no separators, but is "1.234,50""#,
        )
    );
    assert_eq!(char::parse(r#"{"value":"ab"}"#).unwrap_err().len(), 1);
}

#[test]
fn a_pattern_violation_describes_the_pattern_in_words() {
    #[llm_output]
    #[derive(Debug)]
    struct Codes {
        #[llm(pattern = r"^[A-C]-\d{2,4}$")]
        order: String,
        #[llm(pattern = r"^(INV|PO)\s?[^\s/]+")]
        invoice: String,
        #[llm(pattern = r"[A-Z]{2}(\.\d)*")]
        part: String,
    }

    let violations = Codes::parse(r#"{"order":"x","invoice":"x","part":"x"}"#).unwrap_err();
    assert_eq!(
        violations[0].message(),
        r#"must be 1 character out of A-C, then "-", then 2 to 4 digits, but is "x""#
    );
    assert!(violations[1].message().starts_with(
        r#"must start with ("INV" or "PO"), then optionally 1 character out of white space"#
    ));
    assert_eq!(
        violations[2].message(),
        r#"must contain 2 capital letters, then 0 or more times (".", then 1 digit), but is "x""#
    );
}

#[tokio::test]
async fn a_violation_names_only_the_nearest_of_thousands_of_choices() {
    let choices = (0..5000).map(|index| format!("category_{index:04}"));
    let misspelt = Vec::from_iter((0..30).map(|index| format!("catgory_{index:04}")));
    let reply = json!({ "items": misspelt }).to_string();
    let model = Scripted::texts([&reply; 2].map(String::clone));
    let call = model.client().extract::<Vec<String>>("text").reasks(1);

    let error = call.choices("items", choices).await.unwrap_err();

    let feedback = serde_json::to_string(&model.requests()[1].messages.last()).unwrap();
    assert!(
        feedback.len() < 10_000 && error.to_string().len() < 10_000,
        "{}",
        feedback.len()
    );
    assert!(
        error.violations()[7]
            .message()
            .contains(r#"5000 allowed values (the nearest are "category_0007""#)
    );
}

#[test]
fn a_rule_can_give_several_violations_and_a_long_one_is_truncated_for_display() {
    #[llm_output(rule = no_zeros)]
    #[derive(Debug)]
    struct Counts {
        all: Vec<u8>,
    }

    fn no_zeros(counts: &Counts) -> Vec<Violation> {
        let zeros = counts
            .all
            .iter()
            .enumerate()
            .filter(|(_, count)| **count == 0);
        zeros
            .map(|(index, _)| Violation::new("is zero".repeat(1000)).at(format!("all[{index}]")))
            .collect()
    }

    let violations = Counts::parse(r#"{"all":[0,1,0]}"#).unwrap_err();
    assert_eq!(
        Vec::from_iter(violations.iter().map(Violation::path)),
        ["all[0]", "all[2]"]
    );
    // Each of the two messages has 7,000 bytes, of which about 1,000 are shown.
    assert!(violations.to_string().len() < 2100);
    assert!(Counts::parse(r#"{"all":[1]}"#).is_ok());
}

#[test]
fn one_mistake_is_one_violation_that_names_it() {
    fn violation_text<T: LlmOutput + std::fmt::Debug>(reply: &str) -> String {
        T::parse(reply).unwrap_err().to_string()
    }

    assert_eq!(
        violation_text::<Part>(r#"{"sku":"A","untis":1}"#),
        "units: is missing, and `untis` is not a field; rename it"
    );
    assert_eq!(
        violation_text::<[u8; 2]>(r#"{"items":1}"#),
        "items: must have at least 2 items, but has 1"
    );
    assert!(
        violation_text::<Internal>(r#"{"value":{"kind":"Gift"}}"#)
            .ends_with(r#"but its "kind" is "Gift""#)
    );
    assert!(
        violation_text::<Vec<String>>(r#"["nuts" "milk"]"#).starts_with("the JSON is malformed")
    );
}
