//! A fragment of a broken document, or of a sentence, is never taken for the answer.

use structout_runtime::RepairKind::{PlainForm, Series, Surroundings};
use structout_runtime::{LlmOutput, llm_output};

use super::{OneField, assert_rejects, assert_repairs};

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
        assert_rejects::<Vec<u32>>(reply, "no JSON");
    }

    assert_rejects::<Note>("I cannot fill {} in.", "no JSON");
    assert_rejects::<Vec<u32>>("[1, 2]\nOr it may be [3] alone.", "two different answers");
}

#[test]
fn a_list_that_is_set_apart_from_the_prose_is_the_answer() {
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
        r#"So: {"items":[1]}"#,
    ] {
        assert_eq!(Vec::<u32>::parse(reply), Ok(vec![1]), "{reply}");
    }
}

#[test]
fn a_fragment_of_a_broken_document_is_rejected_in_any_quoting_style() {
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
            assert_rejects::<Vec<Item>>(&reply, "JSON is malformed");
            assert_rejects::<Item>(&reply, "JSON is malformed");
        }
    }
}

#[test]
fn a_whole_object_is_found_despite_an_extra_brace_or_a_template_before_it() {
    for reply in [
        r#"{"id":3}}"#,
        r#"In the form {"id": ...} it is: {"id":3}"#,
        r#"For "pump": {"id":3}"#,
    ] {
        assert_repairs(reply, Item { id: 3 }, &[("", Surroundings)]);
    }
}

#[test]
fn consecutive_objects_are_read_as_a_list() {
    for separator in ["\n", ",\n", "\r\n"] {
        let reply = [r#"{"id":1}"#, r#"{"id":1}"#, r#"{"id":2}"#].join(separator);
        let items = Vec::from([1, 1, 2].map(|id| Item { id }));

        assert_repairs(
            &reply,
            items,
            &[("", Surroundings), ("", Series), ("", PlainForm)],
        );
    }

    assert_rejects::<Vec<Item>>("{\"id\":\"x\"}\n{\"id\":2}", "items[0].id");
    assert_rejects::<Vec<Item>>("{\"id\":1}\n{\"id\":2", "cut off");
    assert_rejects::<Vec<Item>>(
        "{\"items\":[]}\n{\"items\":[{\"id\":2}]}",
        "two different answers",
    );
}

#[test]
fn one_item_is_not_the_list_when_there_may_be_more() {
    for reply in [
        r#"{"id":"x"} And: {"id":2}"#,
        r#"{"id":2} Again: {"id":2}"#,
        r#"{"id":2},"#,
    ] {
        assert_rejects::<Vec<Item>>(reply, "in no list");
    }
}

#[test]
fn adjacent_json_that_could_belong_to_the_answer_is_not_dropped() {
    use crate::output::kinds::{External, Lists, Part};

    let part = r#"{"sku":"A","units":1}"#;
    let lists =
        format!(r#"{{"parts":[{part}],"grid":[],"triple":[1,2,3],"channels":[],"names":[]}}"#);

    assert_rejects::<Lists>(&format!("{lists} {part}"), "and then a faulty one");
    assert_rejects::<Part>(
        &format!(r#"{part} Correction: {{"untis":2}}"#),
        "and then a faulty one",
    );
    assert_rejects::<Part>(&format!(r#"{part}, note: "b""#), "outside of its brackets");
    assert_rejects::<Vec<String>>("[\"a\"]\n\"b\"", "two different answers");
    assert_rejects::<Vec<u32>>(
        "[1,2]\nActually [1,2,\"3\"] is right.",
        "two different answers",
    );
    assert_rejects::<Vec<Part>>(&format!("[]\n[{part}]"), "two different answers");
    assert_rejects::<External>("\"Nothing\"\n{\"Code\":1}", "two different answers");
    assert_rejects::<Vec<Part>>(
        &format!("None found. OneField would look like {part}."),
        "within a sentence",
    );
}

#[test]
fn consecutive_objects_whose_one_field_is_a_list_are_read_as_a_list() {
    let items = Vec::<OneField<Vec<u8>>>::parse("{\"x\":[1]}\n{\"x\":[2]}").unwrap();
    assert_eq!(
        items.into_iter().map(|item| item.x).collect::<Vec<_>>(),
        [[1], [2]]
    );
}
