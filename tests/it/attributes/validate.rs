//! Types that already derive `validator::Validate`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use structout_runtime::{LlmOutput, llm_output};
use validator::{Validate, ValidationError};

use super::{complaints, property};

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

fn signup(field: &str, value: Value) -> Value {
    let mut signup = json!({ "userName": "user", "ageYears": 30, "contactEmail": "user@example.com", "pastAddresses": [] });
    signup[field] = value;
    signup
}

#[test]
fn its_limits_reach_the_schema() {
    assert_eq!(
        property::<Signup>("userName"),
        json!({ "type": "string", "minLength": 2, "maxLength": 20 })
    );
    assert_eq!(
        property::<Signup>("ageYears"),
        json!({ "type": "integer", "minimum": 18, "maximum": 120 })
    );
    assert_eq!(property::<Signup>("contactEmail")["format"], "email");
    assert_eq!(property::<Address>("postCode")["pattern"], "^[0-9]{5}$");
}

#[test]
fn a_broken_limit_is_reported_once() {
    assert!(complaints::<Signup>(&signup("ageYears", json!(18))).is_empty());
    let found = complaints::<Signup>(&signup("ageYears", json!(17)));
    assert_eq!(found, ["ageYears: must be at least 18, but is 17"]);
}

#[test]
fn a_custom_function_is_reported_under_the_wire_name() {
    let found = complaints::<Signup>(&signup("userName", json!("admin")));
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
        complaints::<Signup>(&signup("pastAddresses", addresses)),
        expected
    );
}

#[test]
fn check_and_validate_are_in_scope_together() {
    let by_hand: Signup = serde_json::from_value(signup("userName", json!("admin"))).unwrap();
    assert!(by_hand.validate().is_err());
    assert_eq!(by_hand.check().unwrap_err()[0].path(), "userName");
}
