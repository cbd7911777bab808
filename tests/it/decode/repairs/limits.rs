//! Replies that are too large or too deep are rejected, and never overflow the stack.

use serde_json::Value;
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

use super::{DOOR, Ticket};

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
fn many_violations_are_all_kept_but_print_briefly() {
    let reply = format!(r#"{{"items":[{}null]}}"#, "null,".repeat(999));
    let violations = <Vec<u8>>::parse(&reply).unwrap_err();
    assert_eq!(violations.len(), 1000);
    assert!(violations.to_string().ends_with("and 970 more"));
}
