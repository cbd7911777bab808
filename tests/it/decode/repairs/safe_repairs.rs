//! A repair is made only where it cannot change the meaning of the reply.

use serde_json::json;
use structout_runtime::RepairKind::{LoneItem, Spelling, Wrapper};
use structout_runtime::{LlmOutput, Violation, llm_output};

use super::alignment::One;
use super::{DOOR, Ticket, assert_rejects, assert_repairs, ticket};

fn words(all: &[&str]) -> One<Vec<String>> {
    One {
        x: all.iter().map(|word| (*word).to_owned()).collect(),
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

    assert_rejects::<One<Vec<String>>>(r#"{"x":{"free_from":["nuts"]}}"#, "x: must be a list");
    assert_rejects::<Vec<Ticket>>(&format!(r#"{{"rejected":[{DOOR}]}}"#), "must be a list");
    assert_rejects::<Ticket>(
        &format!(r#"{{"error":{DOOR}}}"#),
        "none of the expected fields",
    );
    assert_rejects::<One<Action>>(r#"{"x":{"never":{"kind":"Refund"}}}"#, "x: must be one of");

    for key in ["x", "items", "Result"] {
        assert_repairs(
            &json!({"x": {key: ["nuts"]}}).to_string(),
            words(&["nuts"]),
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
        assert_rejects::<One<Vec<String>>>(&json!({ "x": x }).to_string(), "x: must be a list");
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
            words(&[x]),
            &[("x", LoneItem)],
        );
    }
}

#[test]
fn an_item_is_never_made_a_list_of_its_own() {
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

#[test]
fn many_rows_may_each_omit_many_fields_up_to_a_limit() {
    macro_rules! row {
        ($($field:ident)*) => {
            #[llm_output]
            #[derive(Debug)]
            struct Row { sku: String, $($field: Option<u8>),* }
        };
    }

    row!(
        a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
        c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8 d9
    );

    let rows = |count| format!("[{}]", vec![r#"{"sku":"A1"}"#; count].join(","));
    assert_eq!(Vec::<Row>::parse(&rows(2500)).unwrap().len(), 2500);
    assert_rejects::<Vec<Row>>(&rows(26_000), "leaves out more than 1000000 fields");
}

#[test]
fn constraints_apply_to_the_value_after_its_conversion() {
    #[llm_output]
    #[derive(Clone, Debug)]
    #[serde(from = "String", into = "String")]
    struct Loud(String);

    impl From<String> for Loud {
        fn from(text: String) -> Self {
            Self(text.to_uppercase())
        }
    }

    impl From<Loud> for String {
        fn from(loud: Loud) -> Self {
            loud.0
        }
    }

    #[llm_output]
    #[derive(Debug)]
    struct Sign {
        #[llm(length(max = 4))]
        word: Loud,
    }

    // "groß" has four characters, and "GROSS" has five.
    assert_rejects::<Sign>(
        r#"{"word":"groß"}"#,
        "word: must have at most 4 characters, but has 5",
    );
}

#[test]
fn an_unknown_field_is_not_dropped_if_it_is_an_error_or_a_maps_entry() {
    assert_rejects::<Vec<Ticket>>(
        r#"{"items":[],"error":"I cannot read it"}"#,
        "error: is not a field",
    );
    assert_rejects::<One<String>>(
        r#"{"error":true,"x":"I cannot help"}"#,
        "error: is not a field",
    );
    assert!(One::<String>::parse(r#"{"error":null,"x":"Done"}"#).is_ok());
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
