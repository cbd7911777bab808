//! The answer is found among prose, code fences and reasoning, provided that there is exactly one.

use structout_runtime::{LlmOutput, RepairKind, ViolationKind};

use super::{DOOR, DRAFT, Ticket, assert_rejects, assert_repairs, ticket};

#[test]
fn the_answer_is_found_in_surrounding_text() {
    for reply in [
        format!("```json\n{DOOR}\n```"),
        format!("\u{c}{DOOR}"),
        format!("Here's the ticket: {DOOR} Anything else?"),
        format!("I filled in {{title}} as [the guide](https://example.com) says [1].\n{DOOR} :-}}"),
        format!(r#"With the settings {{"verbose":true}}, I get: {DOOR}"#),
        format!("Sure! {DOOR}"),
        format!("I read it twice. {DOOR}"),
        format!("**Answer:** `{DOOR}`."),
        format!("The ticket is\n{DOOR}\nand that is all."),
        format!("It is ```json {DOOR}``` as asked."),
        format!("<answer>{DOOR}</answer>"),
        format!("工单：{DOOR}。"),
        format!("<think>First try: {DRAFT}. Too high.</think>\n{DOOR}"),
        format!("First try: {DRAFT}. Too high.</think>\n{DOOR}"),
        format!("First try: {{\"title\": oops</think>{DOOR}"),
        format!("<Reasoning>{{[\"</Reasoning>{DOOR}"),
        format!("{DOOR}\nOnce more: {DOOR}"),
    ] {
        assert_repairs(
            &reply,
            ticket("Door sticks"),
            &[("", RepairKind::Surroundings)],
        );
    }
}

#[test]
fn two_different_answers_are_a_violation() {
    for reply in [
        format!("{DRAFT}\n{DOOR}"),
        format!("```\n{DRAFT}\n```\nor\n```\n{DOOR}\n```"),
    ] {
        assert_rejects::<Ticket>(&reply, "two different answers");
    }
}

#[test]
fn an_answer_is_not_trusted_when_its_correction_is_cut_off() {
    assert_rejects::<Ticket>(
        &format!(r#"{DRAFT} Sorry, I meant {{"title":"Door st"#),
        "give exactly one",
    );
}

#[test]
fn a_draft_in_unfinished_reasoning_is_not_an_answer() {
    assert_rejects::<Ticket>(&format!("<think>Perhaps {DRAFT}"), "no JSON");
}

#[test]
fn a_reply_without_json_is_a_syntax_violation() {
    for reply in ["", " \n", "I cannot help with that.", "```json\n```"] {
        assert_eq!(
            Ticket::parse(reply).unwrap_err()[0].kind(),
            ViolationKind::Syntax,
            "{reply:?}"
        );
        assert!(
            String::parse(reply).is_err(),
            "{reply:?} is no string either"
        );
    }
}

#[test]
fn json_inside_a_running_sentence_is_no_answer() {
    for reply in [
        format!("I cannot answer {DOOR} because the receipt is missing."),
        format!("I cannot answer `{DOOR}`."),
        format!("I cannot answer: {DOOR} would be a guess."),
        format!("{DOOR} is what I would say if I knew."),
        format!("{DOOR}, but only if the door is the problem."),
        format!("Did you mean: {DOOR}?"),
        format!("Send me a ticket, e.g. {DOOR}"),
        format!("我不能回答{DOOR}。"),
    ] {
        assert_rejects::<Ticket>(&reply, "within a sentence");
    }
}

#[test]
fn an_example_and_an_answer_that_is_taken_back_are_no_answer() {
    for reply in [
        format!("Send me a ticket. For example: {DOOR}"),
        format!("A ticket would look like this:\n```json\n{DOOR}\n```"),
        format!("I can’t help with that. The format is\n```json\n{DOOR}\n```"),
        format!("Here is a template you can fill in:\n{DOOR}"),
        format!("{DOOR}\n\nThese are dummy values."),
        format!("Please paste it. I will return JSON like this:\n{DOOR}"),
        format!("{DOOR}\n\nPlease replace these values with your own."),
        format!("Here is a mock response:\n{DOOR}"),
        format!("{DOOR}\n\nApologies, the correct priority is 3."),
        format!("Zum Beispiel:\n{DOOR}"),
        format!("{DOOR}\nWait, the priority should be 3."),
        format!("```json\n{DOOR}\n```\nThat is the ticket. **Correction:** it is a window."),
    ] {
        assert_rejects::<Ticket>(&reply, "give the JSON by itself");
    }
}

#[test]
fn an_answer_that_holds_only_under_a_condition_is_no_answer() {
    for reply in [
        format!("If the manager signed it: {DOOR}"),
        format!("It is unclear. Assuming that it is the door:\n```json\n{DOOR}\n```"),
        format!("With a signature: {DOOR} Otherwise it is no ticket."),
        format!("{DOOR}\nIf not, there is no ticket."),
        format!("如果经理签字：{DOOR}"),
    ] {
        assert_rejects::<Ticket>(&reply, "give the JSON by itself");
    }

    for reply in [
        format!("{DOOR}\nIf you need more, say so."),
        format!("Simple enough: {DOOR}"),
    ] {
        assert_eq!(Ticket::parse(&reply), Ok(ticket("Door sticks")), "{reply}");
    }
}

#[test]
fn a_list_that_is_said_to_lack_items_is_no_answer() {
    for reply in [
        "[\"a\" /* 38 more rows */]",
        "[\"a\",\n// ... remaining 40 omitted\n]",
        "[\"a\"]\n... and 40 others",
        "[\"a\"]\n\n...and 47 more.",
        "[\"a\"]\nI stopped here due to length limits.",
        "Part 1 of 3:\n[\"a\"]",
        "Here are a few of them:\n[\"a\"]",
        "[\"a\"\n// etc.\n]",
        "Here are the first 2 of 40:\n[\"a\", \"b\"]",
    ] {
        assert_rejects::<Vec<String>>(reply, "leaves items out");
    }
    assert!(Vec::<String>::parse(r#"["more rows"]"#).is_ok());
}

#[test]
fn the_details_of_a_failure_are_no_answer() {
    for reply in [
        "I could not open the file. Error: []",
        "Error:\n[]",
        "No document was provided.\n[]",
        "The file is corrupted.\n```json\n[]\n```",
        "I could not open the file.\n[]",
        "I could not open the file:\n```json\n[]\n```",
        "[]\nI was unable to read it.",
        "The file is locked. Output: []",
        "I can’t read it: []",
        "Die Datei fehlt. Ergebnis: []",
        r#"Error: {"items": []}"#,
        r#"Error: ["not found"]"#,
    ] {
        assert_rejects::<Vec<String>>(reply, "within a sentence");
    }

    for reply in [
        "[]",
        "No errors found: []",
        "I read it all. There are none:\n[]",
        "I could not find any:\n```json\n[]\n```",
    ] {
        assert_eq!(Vec::<String>::parse(reply), Ok(vec![]), "{reply}");
    }
    assert_eq!(
        Vec::<u8>::parse("Sorry for the error. Here they are: [1, 2]"),
        Ok(vec![1, 2])
    );
}

#[test]
fn an_object_that_is_labelled_as_a_failure_is_no_answer() {
    for reply in [
        format!("Error: {DOOR}"),
        format!("The request failed:\n```json\n{DOOR}\n```"),
    ] {
        assert_rejects::<Ticket>(&reply, "within a sentence");
    }

    for lead_in in [
        "Here is the error:",
        "I could not find a date, so I left it out:",
    ] {
        let reply = format!("{lead_in} {DOOR}");
        assert_eq!(Ticket::parse(&reply), Ok(ticket("Door sticks")), "{reply}");
    }
}

#[test]
fn a_string_is_not_picked_out_of_prose() {
    for reply in [
        "Use this:\n```json\n{\"value\": \"off\"}\n```\nThen restart.",
        "Use this:\n{\"value\": \"off\"}\nThen restart.",
    ] {
        assert_rejects::<String>(reply, "prose that shows JSON");
    }

    assert_eq!(
        String::parse("```json\n{\"value\": \"off\"}\n```").unwrap(),
        "off"
    );
}
