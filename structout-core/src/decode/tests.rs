//! Tests the spans and faults of an aligned tree, which the public API does not show.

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
fn each_part_has_its_bytes_and_the_good_ones_survive_the_bad() {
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
fn the_parts_of_json_in_a_string_have_the_string_s_bytes() {
    let reply = r#"{"items": ["[1, []]"]}"#;
    assert_eq!(written_at(reply, "[0].item1"), (r#""[1, []]""#, false));
}
