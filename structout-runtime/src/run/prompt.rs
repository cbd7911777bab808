//! Builds the instructions, turns and feedback that a model is sent. The `tool` module writes a
//! tool call's result.

use structout_core::digest::sha256;
use structout_core::schema::SharedContract;
use structout_core::violation::feedback_on_answer;

use super::{Input, Settings, Task};
use crate::Violation;
use crate::model::{AssistantTurn, Message, Origin};
use crate::phrase::{Phrase, Phrases};

pub(super) const NO_SUCH_TOOL: &str = "There is no tool of that name.";

/// How the model is told to give its answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AnswerForm {
    /// The answer is JSON, whose schema the provider shows to the model.
    Schema,
    /// The answer is JSON, and the instructions have an outline of its type.
    Outline,
    /// The answer is a tool call.
    Call,
}

/// Returns the system prompt: the caller's instructions, and then the library's own.
pub(super) fn instructions(
    task: &Task,
    contract: &SharedContract,
    form: AnswerForm,
    has_tools: bool,
) -> String {
    let Settings {
        instructions: own,
        phrases,
        ..
    } = &task.settings;

    let has_null = contract.has_null || task.tools.iter().any(|tool| tool.contract.has_null);
    let ground_rules = if task.settings.is_chat {
        Phrase::ChatRules
    } else {
        Phrase::GroundRules
    };
    let rules = [
        (ground_rules, true),
        (Phrase::UseNull, has_null),
        (Phrase::CallTools, has_tools),
    ];
    let rules = rules.map(|(phrase, applies)| if applies { phrases.get(phrase) } else { "" });

    let excerpt = task
        .excerpt
        .as_ref()
        .map_or("", |excerpt| phrases.get(excerpt.phrase));
    let last = match form {
        AnswerForm::Schema => phrases.render(Phrase::AnswerInJson, ""),
        AnswerForm::Outline => phrases.render(Phrase::AnswerInOutline, contract.outline()),
        AnswerForm::Call => phrases.render(Phrase::AnswerByCall, &contract.name),
    };

    joined(
        "\n\n",
        &[own, &joined("\n", &[&joined(" ", &rules), excerpt, &last])],
    )
}

/// Joins the parts that are not empty.
fn joined(separator: &str, parts: &[&str]) -> String {
    let capacity = parts.iter().map(|part| separator.len() + part.len()).sum();
    let mut text = String::with_capacity(capacity);
    for part in parts.iter().filter(|part| !part.is_empty()) {
        if !text.is_empty() {
            text.push_str(separator);
        }
        text.push_str(part);
    }
    text
}

/// Returns the feedback on an invalid answer.
pub(super) fn reask(phrases: &Phrases, phrase: Phrase, violations: &[Violation]) -> String {
    phrases.render(phrase, &feedback_on_answer(violations))
}

/// Returns the violation of an answer that came before a required tool was called.
pub(super) fn call_first(tool: &str) -> Violation {
    Violation::new(format!("call `{tool}` before you answer"))
}

/// Returns the feedback on a malformed call's arguments. The call has no id to answer, so the
/// feedback names its tool.
pub(super) fn bad_arguments(phrases: &Phrases, tool: &str, violations: &str) -> String {
    format!(
        "`{tool}`: {}",
        phrases.render(Phrase::BadArguments, violations)
    )
}

/// Returns the feedback on a turn of malformed calls.
pub(super) fn malformed_call(phrases: &Phrases, reasons: &[String], may_call: bool) -> String {
    let why = if reasons.is_empty() {
        "It could not be read as a tool call."
    } else {
        &reasons.join("\n")
    };
    let next = phrases.get(if may_call {
        Phrase::CallAgain
    } else {
        Phrase::NoMoreCalls
    });
    format!("That call was not run. {why}\n{next}")
}

/// Turns each example into a user's turn and the model's answer.
pub(super) fn examples(examples: Vec<(String, String)>) -> Vec<Message> {
    let pair = |(input, text)| {
        [
            Message::user(Origin::Example, input),
            Message::Assistant(AssistantTurn::new(text, Vec::new())),
        ]
    };
    examples.into_iter().flat_map(pair).collect()
}

/// Makes the user's turn: the documents, each between tags, and then the input.
pub(super) fn input_turn(input: &mut Input) -> Message {
    let media = std::mem::take(&mut input.media);
    if input.documents.is_empty() {
        return Message::input(std::mem::take(&mut input.text), Vec::new(), media);
    }

    // The spans are the byte ranges of the caller's own texts, without the tags.
    let mut text = String::new();
    let mut spans = Vec::new();
    let mut push = |before: &str, own: &str, after: &str| {
        let start = text.len() + before.len();
        spans.push((start, start + own.len()));
        text.extend([before, own, after]);
    };

    let tag = document_tag(input);
    for (label, document) in &input.documents {
        let label = serde_json::Value::from(label.as_str());
        push(
            &format!("<{tag} label={label}>\n"),
            document,
            &format!("\n</{tag}>\n\n"),
        );
    }
    push("", &input.text, "");
    Message::input(text, spans, media)
}

/// Returns a name for the documents' tags that none of the input's texts can close.
fn document_tag(input: &Input) -> String {
    // A model reads a tag in any case and spacing, so any angle bracket may start one.
    let collides = input
        .texts()
        .any(|text| text.contains(['<', '＜', '‹', '〈', '⟨']) || text.contains("&lt;"));
    if collides {
        format!("document-{:.16}", sha256(input.texts()))
    } else {
        "document".to_owned()
    }
}
