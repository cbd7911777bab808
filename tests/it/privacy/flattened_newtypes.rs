//! Tests that the attributes of a newtype's field still apply when serde merges the newtype into
//! another object.

use std::collections::BTreeMap;

use structout_runtime::{LlmOutput, llm_output};

const SECRET: &str = "hunter2secret";

#[llm_output]
#[derive(Debug)]
struct Pins(#[llm(sensitive)] BTreeMap<String, u8>);

#[llm_output]
#[derive(Debug)]
struct EachPin(#[llm(each(sensitive))] BTreeMap<String, u8>);

#[llm_output]
#[derive(Debug)]
struct Card {
    pin: u8,
}

#[llm_output]
#[derive(Debug)]
struct SecretCard(#[llm(sensitive)] Card);

#[llm_output]
#[derive(Debug)]
struct Flattened<T> {
    #[serde(flatten)]
    inner: T,
}

#[llm_output]
#[derive(Debug)]
#[serde(tag = "kind")]
enum Tagged {
    Card(SecretCard),
}

/// Puts [`SECRET`] in place of the word `SECRET` in `reply`, where an integer belongs. Asserts that
/// the reply is rejected, and that the violation does not show the secret.
#[track_caller]
fn assert_violation_hides_secret<T: LlmOutput + std::fmt::Debug>(reply: &str) {
    let violations = T::parse(&reply.replace("SECRET", SECRET))
        .unwrap_err()
        .to_string();
    assert!(
        violations.contains("must be an integer") && !violations.contains(SECRET),
        "{violations}"
    );
}

#[test]
fn a_flattened_newtype_keeps_its_sensitive_attribute() {
    let entries = r#"{"inner": [{"key": "a", "value": "SECRET"}]}"#;
    assert_violation_hides_secret::<Flattened<Pins>>(entries);
    assert_violation_hides_secret::<Flattened<EachPin>>(entries);
    assert_violation_hides_secret::<Flattened<SecretCard>>(r#"{"pin": "SECRET"}"#);
    assert_violation_hides_secret::<Tagged>(r#"{"value": {"kind": "Card", "pin": "SECRET"}}"#);
}

#[test]
fn a_flattened_newtype_keeps_its_constraints() {
    #[llm_output]
    #[derive(Debug)]
    struct Prices(#[llm(each(quoted, range(max = 9)))] BTreeMap<String, u8>);

    let parse = |price: u8| {
        let reply = format!(r#"{{"inner": [{{"key": "tea", "value": {price}}}]}}"#);
        Flattened::<Prices>::parser()
            .source("Tea costs 3, and cake 12.")
            .parse(&reply)
    };

    assert_eq!(parse(3).unwrap().quotes.iter().count(), 1);

    // The source does not have 4, and 12 is out of range.
    assert!(parse(4).is_err());
    assert!(parse(12).is_err());
}
