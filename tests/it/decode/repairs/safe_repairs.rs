//! A repair is made only where it cannot change the meaning of the reply.

use serde_json::json;
use structout_runtime::RepairKind::{LoneItem, Spelling, Wrapper};
use structout_runtime::{LlmOutput, llm_output};

use super::{DOOR, OneField, Ticket, assert_rejects, assert_repairs, ticket};

/// Returns the expected value for a reply whose field is a list of these strings.
fn string_list(items: &[&str]) -> OneField<Vec<String>> {
    OneField {
        x: items.iter().map(|item| (*item).to_owned()).collect(),
    }
}

#[test]
fn only_a_key_with_no_meaning_of_its_own_is_removed_as_a_wrapper() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(tag = "kind")]
    enum Action {
        Refund,
        Replace,
    }

    assert_rejects::<OneField<Vec<String>>>(r#"{"x":{"free_from":["nuts"]}}"#, "x: must be a list");
    assert_rejects::<Vec<Ticket>>(&format!(r#"{{"rejected":[{DOOR}]}}"#), "must be a list");
    assert_rejects::<Ticket>(
        &format!(r#"{{"error":{DOOR}}}"#),
        "none of the expected fields",
    );
    assert_rejects::<OneField<Action>>(r#"{"x":{"never":{"kind":"Refund"}}}"#, "x: must be one of");

    for key in ["x", "items", "Result"] {
        assert_repairs(
            &json!({"x": {key: ["nuts"]}}).to_string(),
            string_list(&["nuts"]),
            &[("x", Wrapper)],
        );
    }

    assert_eq!(
        Vec::<Ticket>::parse(&format!(r#"{{"tickets":[{DOOR}]}}"#)).unwrap(),
        [ticket("Door sticks")]
    );
}

#[test]
fn a_lone_string_is_an_item_only_if_it_cannot_mean_several_or_none() {
    let several = [
        "花生；牛奶",
        "nuts | milk",
        "nuts/milk",
        "nuts and milk",
        "nuts+milk",
        "花生和牛奶",
        "a\tb",
        "nuts_and_milk",
        "nuts:milk",
    ];
    let none = [
        "none",
        "None.",
        "N/A",
        "-",
        "keine",
        "not_stated",
        "NoneListed",
        "N.D.",
        "无",
        "なし",
    ];

    for x in several.into_iter().chain(none) {
        assert_rejects::<OneField<Vec<String>>>(
            &json!({ "x": x }).to_string(),
            "x: must be a list",
        );
    }

    for x in [
        "nuts",
        "花生",
        "A-102",
        "ann@example.com",
        "https://example.com/a?b=c",
    ] {
        assert_repairs(
            &json!({ "x": x }).to_string(),
            string_list(&[x]),
            &[("x", LoneItem)],
        );
    }
}

#[test]
fn an_item_of_a_list_is_never_wrapped_in_an_inner_list() {
    assert_rejects::<Vec<Vec<f64>>>("[52.5,13.4]", "items[0]: must be a list");
    assert_rejects::<Vec<Option<Vec<f64>>>>("[[52.5],13.4]", "items[1]: must be a list");
}

#[test]
fn letter_case_is_repaired_only_where_it_carries_no_meaning() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Units {
        #[llm(one_of("kW", "MW"))]
        mixed: Option<String>,
        #[llm(one_of("MW", "MB", "USD"))]
        capitals: Option<String>,
        #[serde(rename = "MWh")]
        energy: Option<u8>,
    }

    #[llm_output]
    #[derive(Debug)]
    struct Symbols(
        #[llm(one_of("Mb", "Gb"))] String,
        #[llm(one_of("mg", "kg"))] String,
    );

    // In a unit, case has meaning: "Mb" is not "MB", and "mW" is not "MW".
    assert_eq!(Symbols::parse(r#"["MB","Mg"]"#).unwrap_err().len(), 2);

    // Each case is a field, and a value that differs from one of its choices only in case.
    for (field, written) in [
        ("mixed", "mW"),
        ("mixed", "mw"),
        ("capitals", "mW"),
        ("capitals", "Mb"),
    ] {
        assert_rejects::<Units>(&json!({ field: written }).to_string(), "must be one of");
    }

    assert_rejects::<Units>(
        r#"{"mixed":null,"capitals":null,"mWh":5}"#,
        "mWh: is not a field",
    );

    let usd = Units {
        mixed: None,
        capitals: Some("USD".into()),
        energy: None,
    };

    assert_repairs(
        r#"{"mixed":null,"capitals":"usd","MWh":null}"#,
        usd,
        &[("capitals", Spelling)],
    );
}

#[test]
fn an_unknown_field_is_not_dropped_if_it_names_a_known_one() {
    #[llm_output]
    #[derive(Debug)]
    struct Visit {
        ticket: Ticket,
        due: Option<String>,
    }

    let corrected = r#"{"title":"A","priority":2,"correction":{"priority":5}}"#;
    assert_rejects::<Ticket>(corrected, "correction: is not a field");
    assert_rejects::<Visit>(
        r#"{"ticket":{"title":"A","priority":2,"due":"Fri"}}"#,
        "ticket.due: is not a field here",
    );
}

#[test]
fn an_unknown_field_is_not_dropped_if_it_is_an_error_or_a_maps_entry() {
    assert_rejects::<Vec<Ticket>>(
        r#"{"items":[],"error":"I cannot read it"}"#,
        "error: is not a field",
    );
    assert_rejects::<OneField<String>>(
        r#"{"error":true,"x":"I cannot help"}"#,
        "error: is not a field",
    );
    assert!(OneField::<String>::parse(r#"{"error":null,"x":"Done"}"#).is_ok());
    assert_rejects::<crate::output::kinds::FlatMap>(
        r#"{"id":1,"extra":[{"key":"a","value":1}],"b":2}"#,
        "b: is not a field",
    );
}

#[test]
fn a_bare_word_is_read_as_a_variant_before_a_python_literal() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum Mood {
        Good,
        None,
    }

    assert_eq!(Mood::parse("None"), Ok(Mood::None));
}
