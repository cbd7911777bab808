//! A piece of a broken document, or of a sentence, is never the answer.

use structout_runtime::RepairKind::{PlainForm, Series, Surroundings};
use structout_runtime::{LlmOutput, llm_output};

use super::{assert_mends, assert_refuses};

#[llm_output]
#[derive(Debug, PartialEq)]
struct Item {
    id: u8,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Note {
    due: Option<String>,
}

#[test]
fn brackets_inside_a_sentence_are_prose() {
    for reply in [
        "I found no order numbers in the text [1].",
        "I found none.\nSource: [1]",
        "[1] names no order.",
        "None of the sources [1, 2] has one.",
        "Note: [1, 2] are pages, not orders.",
        "I would give `[]` if I could read it.",
        "- [ ] find the orders",
    ] {
        assert_refuses::<Vec<u32>>(reply, "no JSON");
    }
    assert_refuses::<Note>("I cannot fill {} in.", "no JSON");
    assert_refuses::<Vec<u32>>("[1, 2]\nOr it may be [3] alone.", "two different answers");
}

#[test]
fn a_list_that_is_set_apart_is_the_answer() {
    for reply in [
        "They are: [1, 2].",
        "Orders:\n[1, 2]\nin all",
        "Here: [1, 2] Anything else?",
        "订单：**[1, 2]**。",
    ] {
        assert_eq!(Vec::<u32>::parse(reply), Ok(vec![1, 2]), "{reply}");
    }
    for reply in [
        "[1]",
        "Only one:\n```json\n[1]\n```",
        "<think>Just one.</think>[1]",
        r#"So {"items":[1]} it is."#,
    ] {
        assert_eq!(Vec::<u32>::parse(reply), Ok(vec![1]), "{reply}");
    }
}

#[test]
fn a_piece_of_a_broken_document_is_no_answer_whatever_its_quotes() {
    for reply in [
        r#"[{"id":1},{"id":2}},{"id":3}]"#,
        r#"[{"id":1},{"id":2}},{"id":3}"#,
        r#"[{"id":1}],{"id":3}]"#,
        r#"{"id":1},{"id":3}]"#,
        r#"{"id":3}]"#,
        r#"[oops {"id":3}]"#,
        r#""best":{"id":3}}"#,
        r#""rejected":{"id":3}"#,
        r#"{"id":3},"more":true"#,
        r#"{"id":3} {"#,
    ] {
        for reply in [
            reply.to_owned(),
            reply.replace('"', "'"),
            reply.replace("\"id\"", "id"),
        ] {
            assert_refuses::<Vec<Item>>(&reply, "JSON is malformed");
            assert_refuses::<Item>(&reply, "JSON is malformed");
        }
    }
}

#[test]
fn a_whole_object_survives_a_spare_brace_or_a_sketch_before_it() {
    for reply in [
        r#"{"id":3}}"#,
        r#"In the form {"id": ...} it is {"id":3}"#,
        r#"For "pump": {"id":3}"#,
    ] {
        assert_mends(reply, Item { id: 3 }, &[("", Surroundings)]);
    }
}

#[test]
fn objects_that_follow_each_other_are_a_list() {
    for gap in ["\n", ",\n", "\r\n"] {
        let reply = [r#"{"id":1}"#, r#"{"id":1}"#, r#"{"id":2}"#].join(gap);
        let items = Vec::from([1, 1, 2].map(|id| Item { id }));
        assert_mends(
            &reply,
            items,
            &[("", Surroundings), ("", Series), ("", PlainForm)],
        );
    }
    assert_refuses::<Vec<Item>>("{\"id\":\"x\"}\n{\"id\":2}", "items[0].id");
    assert_refuses::<Vec<Item>>("{\"id\":1}\n{\"id\":2", "cut off");
    assert_refuses::<Vec<Item>>(
        "{\"items\":[]}\n{\"items\":[{\"id\":2}]}",
        "two different answers",
    );
}

#[test]
fn one_item_is_not_the_list_when_there_may_be_more() {
    for reply in [
        r#"{"id":"x"} and {"id":2}"#,
        r#"{"id":2} and again {"id":2}"#,
        r#"{"id":2},"#,
    ] {
        assert_refuses::<Vec<Item>>(reply, "in no list");
    }
}

#[test]
fn what_stands_beside_an_answer_and_could_belong_to_it_is_not_dropped() {
    use crate::kinds::{External, Lists, Part};
    let part = r#"{"sku":"A","units":1}"#;
    let lists =
        format!(r#"{{"parts":[{part}],"grid":[],"triple":[1,2,3],"channels":[],"names":[]}}"#);
    assert_refuses::<Lists>(&format!("{lists} {part}"), "and then a faulty one");
    assert_refuses::<Part>(
        &format!(r#"{part} Correction: {{"untis":2}}"#),
        "and then a faulty one",
    );
    assert_refuses::<Part>(&format!(r#"{part}, note: "b""#), "outside of its brackets");
    assert_refuses::<Vec<String>>("[\"a\"]\n\"b\"", "two different answers");
    assert_refuses::<Vec<u32>>(
        "[1,2]\nActually [1,2,\"3\"] is right.",
        "two different answers",
    );
    assert_refuses::<Vec<Part>>(&format!("[]\n[{part}]"), "two different answers");
    assert_refuses::<External>("\"Nothing\"\n{\"Code\":1}", "two different answers");
    assert_refuses::<Vec<Part>>(
        &format!("None found. One would look like {part}."),
        "in no list",
    );
}

#[test]
fn objects_whose_one_field_is_a_list_can_follow_each_other() {
    let read = Vec::<super::aligning::One<Vec<u8>>>::parse("{\"x\":[1]}\n{\"x\":[2]}").unwrap();
    assert_eq!(
        read.into_iter().map(|one| one.x).collect::<Vec<_>>(),
        [[1], [2]]
    );
}
