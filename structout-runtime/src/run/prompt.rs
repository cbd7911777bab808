//! Puts together what a model is told. Violations word themselves, and `tool` words a call's result.

use structout_core::check::feedback_on_answer;
use structout_core::digest::sha256;
use structout_core::schema::SharedContract;

use super::{Input, Settings, Task};
use crate::Violation;
use crate::model::{AssistantTurn, Message, Origin};
use crate::phrase::{Phrase, Phrases};

pub(super) const NO_SUCH_TOOL: &str = "There is no tool of that name.";

/// How the model is told to give its answer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The provider shows it the schema.
    Shown,
    /// The prompt has to.
    Outlined,
    Call,
}

pub(super) fn instructions(
    task: &Task,
    contract: &SharedContract,
    form: Form,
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
        Form::Shown => phrases.say(Phrase::AnswerInJson, ""),
        Form::Outlined => phrases.say(Phrase::AnswerInOutline, contract.outline()),
        Form::Call => phrases.say(Phrase::AnswerByCall, &contract.name),
    };
    joined(
        "\n\n",
        &[own, &joined("\n", &[&joined(" ", &rules), excerpt, &last])],
    )
}

fn joined(separator: &str, parts: &[&str]) -> String {
    parts
        .iter()
        .copied()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(separator)
}

pub(super) fn reask(phrases: &Phrases, phrase: Phrase, violations: &[Violation]) -> String {
    phrases.say(phrase, &feedback_on_answer(violations))
}

pub(super) fn call_first(tool: &str) -> Violation {
    Violation::new(format!("call `{tool}` before you answer"))
}

/// For a call that has no id to answer, so that the feedback has to name its tool.
pub(super) fn bad_arguments(phrases: &Phrases, tool: &str, violations: &str) -> String {
    format!(
        "`{tool}`: {}",
        phrases.say(Phrase::BadArguments, violations)
    )
}

pub(super) fn misfire(phrases: &Phrases, reasons: &[String], may_call: bool) -> String {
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

pub(super) fn examples(examples: Vec<(String, String)>) -> Vec<Message> {
    let pair = |(input, text)| {
        [
            Message::user(Origin::Example, input),
            Message::Assistant(AssistantTurn::new(text, Vec::new())),
        ]
    };
    examples.into_iter().flat_map(pair).collect()
}

/// The documents, each between tags that none of the texts can close, and then the input.
pub(super) fn input_turn(input: &mut Input) -> Message {
    let (mut text, mut spans) = (String::new(), Vec::new());
    if input.documents.is_empty() {
        text = std::mem::take(&mut input.text);
    } else {
        // A model reads a tag in any case and spacing, so any angle bracket may start one.
        let collides = input
            .texts()
            .any(|text| text.contains(['<', '＜', '‹', '〈', '⟨']) || text.contains("&lt;"));
        let tag = if collides {
            format!("document-{:.16}", sha256(input.texts()))
        } else {
            "document".to_owned()
        };
        let mut push = |before: &str, own: &str, after: &str| {
            spans.push((
                text.len() + before.len(),
                text.len() + before.len() + own.len(),
            ));
            text.extend([before, own, after]);
        };
        for (label, document) in &input.documents {
            push(
                &format!(
                    "<{tag} label={}>\n",
                    serde_json::Value::from(label.as_str())
                ),
                document,
                &format!("\n</{tag}>\n\n"),
            );
        }
        push("", &input.text, "");
    }
    Message::input(text, spans, std::mem::take(&mut input.media))
}
