//! Custom validation functions (`rule`) on fields and on types, at any depth.

use std::collections::BTreeMap;

use serde_json::json;
use structout_runtime::{LlmOutput, Violation, ViolationKind, llm_output};

use super::{property_schema, violations_of};

#[llm_output(rule(is_ordered, description = "`end` is not before `start`."))]
#[derive(Clone, Debug)]
struct Shift {
    start: u8,
    #[llm(range(max = 24))]
    end: u8,
}

fn is_ordered(shift: &Shift) -> Result<(), Violation> {
    if shift.end < shift.start {
        Err(Violation::new("is before the start").at("end"))
    } else {
        Ok(())
    }
}

fn is_lowercase(text: &str) -> Result<(), Violation> {
    if text == text.to_lowercase() {
        Ok(())
    } else {
        Err(Violation::new(format!("{text} has capitals")))
    }
}

#[test]
fn a_type_rule_is_described_and_points_at_its_field() {
    assert!(
        Shift::schema()
            .as_json()
            .contains("`end` is not before `start`.")
    );
    assert!(Shift::parse(r#"{"start":9,"end":17}"#).is_ok());

    let violations = Shift::parse(r#"{"start":9,"end":8}"#).unwrap_err();
    assert_eq!(violations.to_string(), "end: is before the start");
    assert_eq!(
        (violations[0].kind(), violations[0].is_for_review()),
        (ViolationKind::Rule, false)
    );
}

#[test]
fn rules_run_despite_constraint_violations_but_not_after_a_type_error() {
    let both = [
        "end: must be at most 24, but is 30",
        "end: is before the start",
    ];

    assert_eq!(
        violations_of::<Shift>(&json!({ "start": 40, "end": 30 })),
        both
    );

    let undecodable = violations_of::<Shift>(&json!({ "start": 40, "end": null }));
    assert_eq!(undecodable, ["end: must be an integer, but is null"]);
}

#[test]
fn a_field_rule_is_described_runs_after_trim_and_skips_null() {
    #[llm_output]
    struct Label {
        #[llm(trim, rule(is_lowercase, description = "No capitals."))]
        name: String,
        #[llm(rule = is_lowercase)]
        short: Option<String>,
    }

    assert_eq!(
        property_schema::<Label>("name")["description"],
        "No capitals."
    );
    assert!(violations_of::<Label>(&json!({ "name": "bug", "short": null })).is_empty());

    let found = violations_of::<Label>(&json!({ "name": " Bug ", "short": "B" }));
    assert_eq!(found, ["name: Bug has capitals", "short: B has capitals"]);
}

#[test]
fn rules_run_once_at_any_depth() {
    #[llm_output]
    enum Cover {
        Swap { with: Box<Shift> },
    }

    #[llm_output]
    struct Rota {
        weeks: Vec<Vec<Option<Shift>>>,
        by_desk: BTreeMap<String, Shift>,
        pair: (bool, Shift),
        cover: Cover,
        #[serde(flatten)]
        own: Shift,
    }

    let backwards = Shift { start: 9, end: 8 };
    let rota = Rota {
        weeks: vec![vec![], vec![None, Some(backwards.clone())]],
        by_desk: BTreeMap::from([("front".to_owned(), backwards.clone())]),
        pair: (true, backwards.clone()),
        cover: Cover::Swap {
            with: Box::new(backwards.clone()),
        },
        own: backwards,
    };
    let shift = json!({ "start": 9, "end": 8 });
    let reply = json!({
        "weeks": [[], [null, shift]],
        "by_desk": [{ "key": "front", "value": shift }],
        "pair": { "item1": true, "item2": shift },
        "cover": { "Swap": { "with": shift } },
        "start": 9,
        "end": 8,
    });
    let parsed = Rota::parse(&reply.to_string()).map(drop).unwrap_err();

    for violations in [parsed, rota.check().unwrap_err()] {
        let mut paths: Vec<_> = violations.iter().map(Violation::path).collect();
        paths.sort_unstable();
        let expected = [
            "by_desk[0].value.end",
            "cover.Swap.with.end",
            "end",
            "pair.item2.end",
            "weeks[1][1].end",
        ];

        assert_eq!(paths, expected);
    }
}

#[test]
fn paths_in_a_wrapped_root_start_at_the_wrapper() {
    let expected = "items[0].end: is before the start";
    assert_eq!(
        violations_of::<Vec<Shift>>(&json!({ "items": [{ "start": 9, "end": 8 }] })),
        [expected]
    );
    assert_eq!(
        vec![Shift { start: 9, end: 8 }]
            .check()
            .unwrap_err()
            .to_string(),
        expected
    );
}

#[test]
fn a_rule_can_ask_for_review() {
    #[llm_output(rule = has_order)]
    #[derive(Debug)]
    struct Refund {
        order_id: Option<String>,
    }

    fn has_order(refund: &Refund) -> Result<(), Violation> {
        match refund.order_id {
            Some(_) => Ok(()),
            None => Err(Violation::new("is needed").at("order_id").needs_review()),
        }
    }

    let violations = Refund::parse(r#"{"order_id":null}"#).unwrap_err();
    assert_eq!(
        (violations[0].path(), violations[0].is_for_review()),
        ("order_id", true)
    );
}

#[test]
fn a_rules_message_does_not_leak_a_sensitive_value() {
    #[llm_output]
    #[derive(Debug)]
    struct Login {
        #[llm(sensitive, rule = is_lowercase)]
        phrase: String,
    }

    let expected = "phrase: [redacted] has capitals";
    assert_eq!(
        violations_of::<Login>(&json!({ "phrase": "Open Sesame" })),
        [expected]
    );
}

#[test]
fn a_list_of_the_wrong_length_has_one_violation_and_its_rules_still_run() {
    #[llm_output]
    #[derive(Debug)]
    struct Podium {
        #[llm(length(equal = 3), rule = is_sorted)]
        places: Vec<u8>,
    }

    fn is_sorted(places: &[u8]) -> Result<(), Violation> {
        if places.is_sorted() {
            Ok(())
        } else {
            Err(Violation::new("is not sorted"))
        }
    }

    let violation_text = |reply| Podium::parse(reply).unwrap_err().to_string();
    assert_eq!(
        violation_text(r#"{"places":[1,2]}"#),
        "places: must have at least 3 items, but has 2"
    );
    assert!(violation_text(r#"{"places":[2,1]}"#).ends_with("but has 2; places: is not sorted"));
    assert_eq!(<[u8; 3]>::parse("[1,2]").unwrap_err().len(), 1);
}
