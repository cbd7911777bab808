//! Types that already derive `validator::Validate` keep their constraints.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use structout_runtime::{LlmOutput, llm_output};
use validator::{Validate, ValidationError};

use super::{property_schema, violations_of};

static POST_CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[0-9]{5}$").unwrap());

#[llm_output]
#[derive(Validate)]
#[serde(rename_all = "camelCase")]
struct Signup {
    #[validate(length(min = 2, max = 20), custom(function = "not_reserved"))]
    user_name: String,
    #[validate(range(min = 18, max = 120))]
    age_years: u8,
    #[validate(email)]
    contact_email: String,
    #[validate(nested)]
    past_addresses: Vec<Address>,
}

#[llm_output]
#[derive(Validate)]
#[serde(rename_all = "camelCase")]
struct Address {
    #[validate(regex(path = *POST_CODE))]
    post_code: String,
    #[validate(contains(pattern = " ", message = "needs a house number"))]
    street_line: String,
}

fn not_reserved(name: &str) -> Result<(), ValidationError> {
    if name == "admin" {
        Err(ValidationError::new("reserved"))
    } else {
        Ok(())
    }
}

/// Returns a valid `Signup` as JSON, with `field` set to `value`.
fn signup_with(field: &str, value: Value) -> Value {
    let mut signup = json!({
        "userName": "user",
        "ageYears": 30,
        "contactEmail": "user@example.com",
        "pastAddresses": [],
    });
    signup[field] = value;
    signup
}

#[test]
fn validator_constraints_reach_the_schema() {
    assert_eq!(
        property_schema::<Signup>("userName"),
        json!({ "type": "string", "minLength": 2, "maxLength": 20 })
    );
    assert_eq!(
        property_schema::<Signup>("ageYears"),
        json!({ "type": "integer", "minimum": 18, "maximum": 120 })
    );
    assert_eq!(property_schema::<Signup>("contactEmail")["format"], "email");
    assert_eq!(
        property_schema::<Address>("postCode")["pattern"],
        "^[0-9]{5}$"
    );
}

#[test]
fn a_broken_constraint_is_reported_once() {
    assert!(violations_of::<Signup>(&signup_with("ageYears", json!(18))).is_empty());
    let found = violations_of::<Signup>(&signup_with("ageYears", json!(17)));
    assert_eq!(found, ["ageYears: must be at least 18, but is 17"]);
}

#[test]
fn a_custom_function_is_reported_under_the_wire_name() {
    let found = violations_of::<Signup>(&signup_with("userName", json!("admin")));
    assert_eq!(found, ["userName: fails the `reserved` check"]);
}

#[test]
fn nested_errors_keep_their_path_and_message() {
    let addresses = json!([
        { "postCode": "123", "streetLine": "1 Quay" },
        { "postCode": "12345", "streetLine": "Quay" },
    ]);
    let expected = [
        r#"pastAddresses[0].postCode: must be 5 digits, but is "123""#,
        "pastAddresses[1].streetLine: needs a house number",
    ];

    assert_eq!(
        violations_of::<Signup>(&signup_with("pastAddresses", addresses)),
        expected
    );
}

#[test]
fn check_and_validate_can_both_be_called_on_one_type() {
    let by_hand: Signup = serde_json::from_value(signup_with("userName", json!("admin"))).unwrap();
    assert!(by_hand.validate().is_err());
    assert_eq!(by_hand.check().unwrap_err()[0].path(), "userName");
}
