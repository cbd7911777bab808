//! Replies with a tempting reading that would change what the model said.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::{LlmOutput, llm_output};

use super::{Ticket, assert_refuses};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Note {
    body: String,
    due: Option<String>,
}

#[test]
fn a_stray_list_does_not_stand_in_for_the_answer() {
    assert_refuses::<Vec<Ticket>>(
        r#"[{"title":"A","priority":"soon"}] I'd give [] if none"#,
        "items[0].priority",
    );
    assert_refuses::<Vec<Ticket>>("[Ticket(title='A', tags=[])]", "JSON");
    assert_refuses::<Vec<String>>(r#"["a"] Actually: ["a","b"#, "exactly one");
    assert_refuses::<Vec<u8>>("[1] Actually: [1, 2,", "cut off");
    assert_eq!(
        Vec::<Ticket>::parse("<think>[x] none</think>There are none: []").unwrap(),
        []
    );
}

#[test]
fn a_field_named_like_the_wrapper_is_not_taken_for_it() {
    #[llm_output]
    #[derive(Debug)]
    struct Order {
        id: u32,
        items: Vec<String>,
    }
    assert_refuses::<Vec<Order>>(r#"{"id":7,"items":[]}"#, "two ways");
    assert_refuses::<Value>(r#"{"value":"{broken"}"#, "valid JSON");
}

#[test]
fn a_variant_is_never_dropped_switched_or_made_up() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum Filter {
        Eq { to: u8 },
        Snooze(Option<u32>),
        Close,
    }
    assert_refuses::<Filter>(r#"{"value":{"Not":{"Eq":{"to":1}}}}"#, "must be one of");
    assert!(Filter::parse(r#"{"value":{}}"#).is_err());
    assert_eq!(
        Filter::parse(r#"{"filter":{"Eq":{"to":1}}}"#).unwrap(),
        Filter::Eq { to: 1 }
    );

    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Payment {
        Card { amount: u32, last4: u16 },
        Cash { amount: u32 },
    }
    assert_refuses::<Payment>(
        r#"{"value":{"amount":5,"last4":"abcd","note":"x"}}"#,
        "last4",
    );
}

#[test]
fn a_string_is_never_cut_or_merged() {
    assert_refuses::<Note>(r#"{"body":"type "}" to close","due":"Fri"}"#, "malformed");
    assert_refuses::<Note>(r#"{"body":“Leak", "due":“Fri”}"#, "curly");
}

#[test]
fn strings_in_a_plain_map_stay_strings() {
    let map = BTreeMap::<String, Value>::parse(r#"{"zip":"12345","version":"1.10"}"#).unwrap();
    assert_eq!(json!(map), json!({"zip": "12345", "version": "1.10"}));
    assert_eq!(Value::parse(r#"{"value":"1,"}"#).unwrap(), "1,");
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
    assert_refuses::<Line>(r#"{"count":null}"#, "count: must be at least 1");
}

#[test]
fn a_variant_keeps_its_struct_s_refusal_of_unknown_fields() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        x: u8,
    }
    #[llm_output]
    #[derive(Debug)]
    #[serde(tag = "kind")]
    enum Holder {
        A(Strict),
    }
    assert_refuses::<Holder>(r#"{"kind":"A","x":1,"bogus":2}"#, "bogus");
}

#[test]
fn a_variant_that_serde_reads_as_an_earlier_one_is_refused() {
    #[llm_output]
    #[serde(untagged)]
    enum FromList {
        One(Note),
        Many(Vec<String>),
    }
    #[llm_output]
    #[serde(untagged)]
    enum FromMap {
        Known { name: String },
        Other(BTreeMap<String, String>),
    }
    #[llm_output]
    #[serde(untagged)]
    enum FromText {
        Text(String),
        Other(Value),
    }
    for schema in [
        FromList::schema_for(Dialect::OpenAi),
        FromMap::schema(),
        FromText::schema(),
    ] {
        assert!(
            schema
                .problem()
                .is_some_and(|problem| problem.contains("as the earlier")),
            "{schema}"
        );
    }
}

#[test]
fn what_is_kept_of_repairs_stays_in_proportion() {
    let key = "k".repeat(128);
    let nested = format!(
        "{}[{}]{}",
        format!("{{\"{key}\":").repeat(100),
        "'',".repeat(30_000),
        "}".repeat(100)
    );
    let parsed = Note::parser()
        .parse(&format!(r#"{{"body":"","due":null,"extra":{nested}}}"#))
        .unwrap();
    let kept: usize = parsed
        .repairs
        .iter()
        .map(|repair| repair.path.len() + 1)
        .sum();
    assert!(kept < 8 << 20, "{kept}");
}

#[test]
fn readings_that_multiply_are_refused() {
    #[llm_output]
    #[derive(Debug)]
    struct Node {
        name: Option<String>,
        children: Vec<Node>,
    }
    let leaf = format!(r#"{{"name":"{}","children":[]}}"#, "x".repeat(200_000));
    let reply = format!(
        "{}{leaf}{}",
        r#"{"children":{"children":["#.repeat(30),
        "]}}".repeat(30)
    );
    assert_refuses::<Node>(&reply, "nested too deeply");
}
