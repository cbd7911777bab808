//! Tests the spans and `faulty` flags of an aligned tree, which the public API does not show. A
//! part is any value within the tree, and is faulty if it does not have its type.

use std::collections::BTreeMap;

use super::Decoder;
use crate::output::contract;
use crate::path::parse_path;

type Rows = Vec<(u8, BTreeMap<String, Vec<bool>>)>;

/// Returns the text that `reply` has at `path`, and true if that part is faulty.
fn written_at<'t>(reply: &'t str, path: &str) -> (&'t str, bool) {
    let tree = Decoder::new(contract::<Rows>()).align(reply).tree;
    let part = tree
        .find(&parse_path(path))
        .unwrap_or_else(|| panic!("nothing at {path}"));
    (&reply[part.span.clone()], part.faulty)
}

#[test]
fn each_part_keeps_its_span_and_a_faulty_part_leaves_its_siblings_intact() {
    let reply = "\u{feff}好的：{'items': [{item1: 7, item2: [{key: \"雪\", value: [True]}]}, \
                 {item1: \"x\", item2: []}]}";
    assert_eq!(written_at(reply, "[0].item1"), ("7", false));
    assert_eq!(written_at(reply, "[0].item2[0].key"), ("\"雪\"", false));
    assert_eq!(written_at(reply, "[0].item2[0].value[0]"), ("True", false));
    assert_eq!(written_at(reply, "[1].item1"), ("\"x\"", true));
    assert_eq!(written_at(reply, "[1].item2"), ("[]", false));
    assert_eq!(
        written_at(reply, "[1]"),
        ("{item1: \"x\", item2: []}", true)
    );
}

#[test]
fn a_part_of_json_inside_a_string_has_the_span_of_that_string() {
    let reply = r#"{"items": ["[1, []]"]}"#;
    assert_eq!(written_at(reply, "[0].item1"), (r#""[1, []]""#, false));
}
