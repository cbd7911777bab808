//! Decoding takes bounded stack, memory and time, however large or deep the reply is.

use serde_json::Value;
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

use super::{DOOR, Ticket, assert_rejects};

#[llm_output]
#[derive(Debug)]
struct Chain {
    next: Option<Box<Chain>>,
}

/// Returns a valid `Chain` reply that is `depth` levels deep.
fn chain(depth: usize) -> String {
    format!("{}null{}", r#"{"next":"#.repeat(depth), "}".repeat(depth))
}

#[test]
fn the_size_limit_is_exact_and_stated_in_the_violation() {
    assert!(
        Ticket::parser()
            .max_reply_bytes(DOOR.len())
            .parse(DOOR)
            .is_ok()
    );

    let violations = Ticket::parser()
        .max_reply_bytes(DOOR.len() - 1)
        .parse(DOOR)
        .unwrap_err();

    assert_eq!(violations[0].kind(), ViolationKind::Limit);
    assert_eq!(
        violations[0].message(),
        "the reply has 36 bytes, and the limit is 35"
    );
}

#[test]
fn the_default_size_limit_is_8_mib() {
    let violations = Ticket::parse(&format!("{DOOR}{}", " ".repeat(8 << 20))).unwrap_err();
    assert!(
        violations[0].message().ends_with("the limit is 8388608"),
        "{violations}"
    );
}

#[test]
fn both_decoders_stop_after_128_levels_of_nesting() {
    // Text before the JSON keeps a reply off the fast path.
    for prose in ["", "Here: "] {
        assert!(Chain::parse(&format!("{prose}{}", chain(128))).is_ok());

        for depth in [129, 100_000] {
            let violations = Chain::parse(&format!("{prose}{}", chain(depth))).unwrap_err();
            assert_eq!(violations[0].kind(), ViolationKind::Limit, "{violations}");
        }
    }
}

#[test]
fn a_long_run_of_opening_delimiters_is_rejected() {
    for opener in [
        "[", "{", "{\"a\":", "[{", "｛", "\"", "<think>", "```", "{/*",
    ] {
        assert!(Ticket::parse(&opener.repeat(20_000)).is_err(), "{opener}");
    }
}

#[test]
fn nesting_inside_a_string_is_bounded_too() {
    let deep = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
    assert!(Value::parse(&format!(r#"{{"value":"{deep}"}}"#)).is_err());
    assert!(Chain::parse(&format!(r#"{{"next":"{deep}"}}"#)).is_err());
}

#[test]
fn a_lone_item_is_not_wrapped_forever_in_a_recursive_list() {
    #[llm_output]
    #[derive(Debug)]
    struct Nest(Vec<Nest>);

    assert_eq!(
        Nest::parse(r#"{"items":1}"#).unwrap_err()[0].path(),
        "items"
    );
}

#[test]
fn many_violations_are_all_kept_but_only_the_first_30_are_printed() {
    let reply = format!(r#"{{"items":[{}null]}}"#, "null,".repeat(999));

    let violations = <Vec<u8>>::parse(&reply).unwrap_err();

    assert_eq!(violations.len(), 1000);
    assert!(violations.to_string().ends_with("and 970 more"));
}

#[test]
fn the_memory_for_repair_paths_is_bounded() {
    #[llm_output]
    struct Note {
        body: String,
        due: Option<String>,
    }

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
    let path_bytes: usize = parsed
        .repairs
        .iter()
        .map(|repair| repair.path.len() + 1)
        .sum();

    assert!(path_bytes < 8 << 20, "{path_bytes}");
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

    // Each row omits 40 fields, so 26,000 rows omit more than a million.
    let rows = |count| format!("[{}]", vec![r#"{"sku":"A1"}"#; count].join(","));
    assert_eq!(Vec::<Row>::parse(&rows(2500)).unwrap().len(), 2500);
    assert_rejects::<Vec<Row>>(&rows(26_000), "leaves out more than 1000000 fields");
}
