//! Replies that are rejected because the tempting interpretation would change what the model said.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::{LlmOutput, llm_output};

use super::{Ticket, assert_rejects};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Note {
    body: String,
    due: Option<String>,
}

#[test]
fn a_stray_list_does_not_stand_in_for_the_answer() {
    assert_rejects::<Vec<Ticket>>(
        r#"[{"title":"A","priority":"soon"}] I'd give [] if none"#,
        "items[0].priority",
    );
    assert_rejects::<Vec<Ticket>>("[Ticket(title='A', tags=[])]", "JSON");
    assert_rejects::<Vec<String>>(r#"["a"] Actually: ["a","b"#, "exactly one");
    assert_rejects::<Vec<u8>>("[1] Actually: [1, 2,", "cut off");
    assert_eq!(
        Vec::<Ticket>::parse("<think>[x] none</think>There are none: []").unwrap(),
        []
    );
}

#[test]
fn a_field_named_like_the_root_wrapper_is_not_mistaken_for_it() {
    #[llm_output]
    #[derive(Debug)]
    struct Order {
        id: u32,
        items: Vec<String>,
    }

    assert_rejects::<Vec<Order>>(r#"{"id":7,"items":[]}"#, "two ways");
    assert_rejects::<Value>(r#"{"value":"{broken"}"#, "valid JSON");
}

#[test]
fn a_variant_is_never_dropped_or_invented() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    enum Filter {
        Eq { to: u8 },
        Snooze(Option<u32>),
        Close,
    }

    assert_rejects::<Filter>(r#"{"value":{"Not":{"Eq":{"to":1}}}}"#, "must be one of");
    assert!(Filter::parse(r#"{"value":{}}"#).is_err());
    assert_eq!(
        Filter::parse(r#"{"filter":{"Eq":{"to":1}}}"#).unwrap(),
        Filter::Eq { to: 1 }
    );
}

#[test]
fn an_invalid_field_does_not_switch_to_a_variant_without_it() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(untagged)]
    enum Payment {
        Card { amount: u32, last4: u16 },
        Cash { amount: u32 },
    }

    assert_rejects::<Payment>(
        r#"{"value":{"amount":5,"last4":"abcd","note":"x"}}"#,
        "last4",
    );
}

#[test]
fn a_string_is_never_cut_or_merged() {
    assert_rejects::<Note>(r#"{"body":"type "}" to close","due":"Fri"}"#, "malformed");
    assert_rejects::<Note>(r#"{"body":“Leak", "due":“Fri”}"#, "curly");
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

    assert_rejects::<Line>(r#"{"count":null}"#, "count: must be at least 1");
}

#[test]
fn a_variant_keeps_its_structs_deny_unknown_fields() {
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

    assert_rejects::<Holder>(r#"{"kind":"A","x":1,"bogus":2}"#, "bogus");
}

#[test]
fn a_variant_that_serde_reads_as_an_earlier_one_is_a_schema_problem() {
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
fn the_memory_for_repair_paths_is_bounded() {
    // Each of the 30,000 strings needs a repair, at a path of about 13,000 bytes.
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
fn a_reply_with_exponentially_many_interpretations_is_rejected() {
    #[llm_output]
    #[derive(Debug)]
    struct Node {
        name: Option<String>,
        children: Vec<Node>,
    }

    // At each level, the object under `children` could be a lone item or a wrapper.
    let leaf = format!(r#"{{"name":"{}","children":[]}}"#, "x".repeat(200_000));
    let reply = format!(
        "{}{leaf}{}",
        r#"{"children":{"children":["#.repeat(30),
        "]}}".repeat(30)
    );

    assert_rejects::<Node>(&reply, "nested too deeply");
}
