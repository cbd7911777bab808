//! Replies that are rejected because a plausible repair could change what the model said.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::{LlmOutput, llm_output};

use super::{Ticket, assert_rejects};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Note {
    body: String,
    due: Option<String>,
}

#[test]
fn a_list_inside_or_beside_an_invalid_answer_is_not_taken_for_the_answer() {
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
