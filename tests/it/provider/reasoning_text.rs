//! How a model's reasoning is told apart from its answer.

use serde_json::json;
use structout_runtime::stream::Event;
use structout_runtime::{ErrorKind, LlmOutput};

use crate::support::formats::{THOUGHT, Turn, Wire, event};
use crate::support::server::Response;
use crate::support::tickets::{Counter, Ticket, VALID_REPLY, ask, find_order, finish, good_ticket};

/// The special tokens that open and close reasoning in each model family.
const TOKEN_MARKERS: [(&str, &str); 10] = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|channel>thought\n", "<channel|>"),
    (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    (
        "<|channel|>commentary<|message|>",
        "<|end|><|start|>assistant<|channel|>final <|constrain|>json<|message|>",
    ),
];

/// The ordinary words that open and close reasoning in other model families.
const WORD_MARKERS: [(&str, &str); 3] = [
    ("analysis", "assistantfinal"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
];

#[tokio::test]
async fn a_draft_between_any_familys_markers_is_never_the_value() {
    for (open, close) in TOKEN_MARKERS.into_iter().chain(WORD_MARKERS) {
        // A chat template may supply the opening marker, so that the reply has only the closing
        // one.
        for open in [open, ""] {
            let thought = format!("{open}Perhaps {THOUGHT}?{close}");
            assert!(
                Ticket::parse(&format!("{thought}I cannot help with that.")).is_err(),
                "{thought}"
            );
            assert_eq!(
                Vec::<u8>::parse(&format!("{thought}[]")),
                Ok(Vec::new()),
                "{thought}"
            );

            let refusal = Turn::text(&format!("{thought}I cannot help."));
            let (_server, client) = Wire::Chat
                .serve_turns([refusal, Turn::text(&format!("{thought}{VALID_REPLY}"))])
                .await;
            let mut stream = ask(&client).stream();
            let mut shown = String::new();

            while let Some(event) = stream.next().await {
                match event.unwrap() {
                    Event::Text { text, .. } => shown += &text,
                    Event::Restart => shown.clear(),
                    Event::Done(outcome) => {
                        assert_eq!(
                            (outcome.value, outcome.report.attempts.len()),
                            (good_ticket(), 2)
                        )
                    }
                    _ => {}
                }
            }

            assert_eq!(shown, "Leak", "{thought}");
        }

        // Markers inside a JSON string are only text.
        let with_markers = json!({"title": format!("{open}a{close}"), "priority": 2});
        assert_eq!(
            Ticket::parse(&format!("Here: {with_markers}"))
                .unwrap()
                .title,
            with_markers["title"]
        );
    }
}

#[test]
fn a_draft_in_unfinished_reasoning_is_never_the_value() {
    for (open, _) in TOKEN_MARKERS {
        assert!(
            Ticket::parse(&format!("{open}{THOUGHT}")).is_err(),
            "{open} never ends"
        );
    }

    // Ordinary words do not close reasoning that a special token opened.
    for (_, words) in WORD_MARKERS {
        assert!(
            Ticket::parse(&format!("<think>{words} {THOUGHT}. No, wait.")).is_err(),
            "{words}"
        );
        assert_eq!(
            Ticket::parse(&format!(
                "<think>{words} {{\"title\": \"dra</think>{VALID_REPLY}"
            )),
            Ok(good_ticket())
        );
    }
}

#[test]
fn a_bare_number_after_reasoning_is_the_answer() {
    assert_eq!(u8::parse("[THINK]Not 3.[/THINK] 4"), Ok(4));
}

#[tokio::test]
async fn an_answer_in_the_reasoning_field_is_used_only_if_it_is_the_whole_reply() {
    let drafted = format!("Perhaps {VALID_REPLY}");

    // Each case is the reasoning's field and text, the finish reason, whether the call has a tool,
    // and whether the reasoning is taken as the answer.
    for (field, reasoning, reason, with_tool, is_answer) in [
        ("reasoning_content", VALID_REPLY, "stop", false, true),
        ("reasoning", VALID_REPLY, "stop", false, true),
        ("reasoning_content", drafted.as_str(), "stop", false, false),
        ("reasoning_content", VALID_REPLY, "length", false, false),
        ("reasoning_content", VALID_REPLY, "stop", true, false),
    ] {
        let reply = |key: &str| {
            json!({
                "choices": [{key: {"content": "", field: reasoning}, "finish_reason": reason}],
            })
        };

        for (response, streamed) in [
            (Response::json(200, &reply("message")), false),
            (Response::events(event(&reply("delta"))), true),
        ] {
            let (_server, client) = Wire::Chat.serve_responses([response]).await;
            let call = if with_tool {
                ask(&client)
                    .tool(find_order(&Counter::default()))
                    .max_requests(9)
            } else {
                ask(&client)
            };

            let result = finish(call, streamed)
                .await
                .map(|outcome| outcome.value)
                .map_err(|error| error.kind());

            // The script has no second reply, so a re-ask ends in `BadRequest`.
            assert_eq!(
                result,
                if is_answer {
                    Ok(good_ticket())
                } else {
                    Err(ErrorKind::BadRequest)
                },
                "{reasoning} {reason}"
            );
        }
    }
}
