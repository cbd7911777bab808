//! Asking for reasoning, and telling it from the answer.

use serde_json::{Value, json};
use structout_runtime::Effort::{self, High, Low, Max, Medium, Off};
use structout_runtime::stream::Event;
use structout_runtime::{ErrorKind, LlmOutput, Mode, Report};

use crate::support::desk::{GOOD, Runs, Ticket, ask, find_order, finish, leak};
use crate::support::formats::{THOUGHT, Turn, Wire, event};
use crate::support::server::Response;
use crate::support::strict::{MODELS, strict};

async fn sent(model: &'static str, effort: Effort) -> (Value, Report) {
    let (server, client) = strict(model, [Turn::text(GOOD)]).await;
    let call = ask(&client)
        .reasoning(effort)
        .max_tokens(100)
        .temperature(0.2);
    let report = call
        .run()
        .await
        .unwrap_or_else(|error| panic!("{model} {effort:?}: {error}"))
        .report;
    (server.body(0), report)
}

#[tokio::test]
async fn an_effort_is_sent_in_each_providers_own_words() {
    let gemini = "/generationConfig/thinkingConfig";
    // The last item says whether the model lacks the effort, which the report has to tell.
    let cases = [
        (
            "openai:gpt-5.6",
            Off,
            "/reasoning/effort",
            json!("none"),
            false,
        ),
        (
            "openai:gpt-5.6",
            Max,
            "/reasoning/effort",
            json!("xhigh"),
            false,
        ),
        (
            "openai:gpt-5-mini",
            Off,
            "/reasoning/effort",
            json!("low"),
            true,
        ),
        (
            "openai:gpt-6.2-sol",
            Off,
            "/reasoning/effort",
            json!("low"),
            true,
        ),
        ("openai:gpt-4.1", High, "/reasoning", Value::Null, true),
        (
            "openai-chat:o3",
            Max,
            "/reasoning_effort",
            json!("high"),
            true,
        ),
        ("azure:desk", Low, "/reasoning/effort", json!("low"), false),
        (
            "anthropic:claude-opus-5",
            Max,
            "/output_config/effort",
            json!("max"),
            false,
        ),
        (
            "anthropic:claude-opus-5",
            Off,
            "/thinking",
            json!({"type": "disabled"}),
            false,
        ),
        (
            "anthropic:claude-opus-5-5",
            Off,
            "/output_config/effort",
            json!("low"),
            true,
        ),
        (
            "anthropic:claude-sonnet-5-5",
            Off,
            "/thinking",
            json!({"type": "between_tools"}),
            false,
        ),
        (
            "anthropic:claude-opus-4-7",
            Medium,
            "/thinking",
            json!({"type": "adaptive"}),
            false,
        ),
        (
            "anthropic:claude-haiku-4-5",
            Low,
            "/thinking",
            json!({"type": "enabled", "budget_tokens": 2048}),
            false,
        ),
        (
            "vertex-anthropic:claude-haiku-4-5@20251001",
            Low,
            "/output_config/effort",
            Value::Null,
            false,
        ),
        (
            "gemini:gemini-3.5-flash",
            Medium,
            gemini,
            json!({"thinkingLevel": "MEDIUM"}),
            false,
        ),
        (
            "gemini:gemini-3.7-flash",
            Off,
            gemini,
            json!({"thinkingLevel": "LOW"}),
            true,
        ),
        (
            "gemini:models/gemini-2.5-flash",
            Off,
            gemini,
            json!({"thinkingBudget": 0}),
            false,
        ),
        (
            "vertex:gemini-2.5-pro",
            Off,
            gemini,
            json!({"thinkingBudget": 2048}),
            true,
        ),
        (
            "deepseek:deepseek-flash",
            Off,
            "/thinking/type",
            json!("disabled"),
            false,
        ),
        (
            "deepseek:deepseek-flash",
            Medium,
            "/reasoning_effort",
            json!("high"),
            true,
        ),
        (
            "qwen:qwen3.5-plus",
            Off,
            "/enable_thinking",
            json!(false),
            false,
        ),
        (
            "qwen:qwen3.5-plus",
            High,
            "/enable_thinking",
            json!(true),
            false,
        ),
        (
            "groq:openai/gpt-oss-20b",
            Off,
            "/reasoning_effort",
            json!("low"),
            true,
        ),
        (
            "groq:qwen/qwen3-32b",
            High,
            "/reasoning_effort",
            json!("default"),
            true,
        ),
        (
            "mistral:mistral-small-latest",
            Low,
            "/reasoning_effort",
            json!("high"),
            true,
        ),
        (
            "openrouter:anthropic/claude-haiku-4.5",
            Medium,
            "/reasoning",
            json!({"effort": "medium"}),
            false,
        ),
        (
            "openrouter:openai/gpt-6-astra",
            Off,
            "/reasoning/effort",
            json!("low"),
            true,
        ),
        (
            "openrouter:openai/gpt-4o",
            Low,
            "/reasoning",
            Value::Null,
            true,
        ),
        (
            "bedrock:openai.gpt-6-astra",
            Off,
            "/reasoning/effort",
            json!("low"),
            true,
        ),
        (
            "bedrock:openai.gpt-oss-20b",
            Off,
            "/reasoning_effort",
            json!("low"),
            true,
        ),
        (
            "ollama:qwen3",
            Max,
            "/reasoning_effort",
            json!("max"),
            false,
        ),
        ("vllm:m", Off, "/reasoning_effort", json!("none"), false),
        (
            "llamacpp:m",
            Off,
            "/chat_template_kwargs/enable_thinking",
            json!(false),
            false,
        ),
        (
            "bedrock:openai.gpt-5.6",
            High,
            "/reasoning/effort",
            json!("high"),
            false,
        ),
    ];
    for (model, effort, pointer, wanted, is_other) in cases {
        let (body, report) = sent(model, effort).await;
        assert_eq!(
            body.pointer(pointer).unwrap_or(&Value::Null),
            &wanted,
            "{model} {effort:?}"
        );
        assert_eq!(
            report.notes.iter().any(|note| note.contains("effort")),
            is_other,
            "{model} {effort:?}"
        );
    }
}

#[tokio::test]
async fn reasoning_has_room_in_the_cap_and_leaves_the_schema_alone() {
    for model in MODELS.into_iter().filter(|model| !model.contains("gpt-4")) {
        let (body, report) = sent(model, High).await;
        let cap = [
            "/max_tokens",
            "/max_completion_tokens",
            "/max_output_tokens",
            "/generationConfig/maxOutputTokens",
        ];
        assert_eq!(
            cap.iter().find_map(|field| body.pointer(field)),
            Some(&json!(16_484)),
            "{model}"
        );
        assert_eq!(
            Wire::of(model).schema(&body).is_object(),
            report.mode == Some(Mode::Native),
            "{model}"
        );
        let refuses = ["claude", "gpt-5", "azure", "gemini:", "/gemini"]
            .iter()
            .any(|name| model.contains(name));
        assert_eq!(
            Wire::of(model).temperature(&body).is_none(),
            refuses,
            "{model}"
        );
        assert_eq!(
            report.notes.iter().any(|note| note.contains("temperature")),
            refuses,
            "{model}"
        );
    }
    let (body, _) = sent("openai:gpt-5.6", Off).await;
    assert_eq!(
        (&body["max_output_tokens"], &body["temperature"]),
        (&json!(100), &json!(0.2))
    );
}

#[tokio::test]
async fn claude_gets_a_cap_that_its_unasked_thinking_fits_in() {
    for (model, effort, streamed, cap) in [
        ("anthropic:claude-opus-5-5", None, false, 16_000),
        ("anthropic:claude-opus-5-5", None, true, 64_000),
        ("anthropic:claude-sonnet-5", Some(High), false, 32_384),
        ("anthropic:claude-haiku-4-5", None, true, 8_192),
        ("anthropic:claude-haiku-4-5", Some(Medium), false, 16_384),
    ] {
        let (server, client) = strict(model, [Turn::text(GOOD)]).await;
        finish(
            effort
                .into_iter()
                .fold(ask(&client), |call, effort| call.reasoning(effort)),
            streamed,
        )
        .await
        .unwrap();
        assert_eq!(server.body(0)["max_tokens"], cap, "{model}");
    }
}

#[tokio::test]
async fn each_model_of_a_run_gets_its_own_words_for_the_effort() {
    let (_first, client) = Wire::Responses.respond([Wire::Responses.error(503)]).await;
    let (server, next) = strict("deepseek:deepseek-flash", [Turn::text(GOOD)]).await;
    ask(&client.fallback(next))
        .retries(0)
        .reasoning(Low)
        .temperature(0.2)
        .await
        .unwrap();
    let body = server.body(0);
    assert_eq!(
        (
            &body["reasoning_effort"],
            body.get("reasoning"),
            &body["temperature"]
        ),
        (&json!("low"), None, &json!(0.2))
    );
}

const MARKERS: [(&str, &str); 13] = [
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
    ("analysis", "assistantfinal"),
    ("Here is my thought process:", "Here is my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
];

#[tokio::test]
async fn a_draft_between_any_familys_markers_is_never_the_value() {
    for (open, close) in MARKERS {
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
                .say([refusal, Turn::text(&format!("{thought}{GOOD}"))])
                .await;
            let (mut stream, mut shown) = (ask(&client).stream(), String::new());
            while let Some(event) = stream.next().await {
                match event.unwrap() {
                    Event::Text { text, .. } => shown += &text,
                    Event::Restart => shown.clear(),
                    Event::Done(outcome) => {
                        assert_eq!((outcome.value, outcome.report.attempts.len()), (leak(), 2))
                    }
                    _ => {}
                }
            }
            assert_eq!(shown, "Leak", "{thought}");
        }
        let within = json!({"title": format!("{open}a{close}"), "priority": 2});
        assert_eq!(
            Ticket::parse(&format!("Here: {within}")).unwrap().title,
            within["title"]
        );
    }
    for (open, _) in &MARKERS[..10] {
        assert!(
            Ticket::parse(&format!("{open}{THOUGHT}")).is_err(),
            "{open} never ends"
        );
    }
    for (_, words) in &MARKERS[10..] {
        assert!(
            Ticket::parse(&format!("<think>{words} {THOUGHT}. No, wait.")).is_err(),
            "{words}"
        );
        assert_eq!(
            Ticket::parse(&format!("<think>{words} {{\"title\": \"dra</think>{GOOD}")),
            Ok(leak())
        );
    }
    assert_eq!(u8::parse("[THINK]Not 3.[/THINK] 4"), Ok(4));
}

#[tokio::test]
async fn an_answer_that_a_server_filed_as_reasoning_is_read_only_if_it_is_all_there_is() {
    let drafted = format!("Perhaps {GOOD}");
    for (field, reasoning, reason, with_tool, is_answer) in [
        ("reasoning_content", GOOD, "stop", false, true),
        ("reasoning", GOOD, "stop", false, true),
        ("reasoning_content", drafted.as_str(), "stop", false, false),
        ("reasoning_content", GOOD, "length", false, false),
        ("reasoning_content", GOOD, "stop", true, false),
    ] {
        let reply = |key: &str| json!({"choices": [{key: {"content": "", field: reasoning}, "finish_reason": reason}]});
        for (response, streamed) in [
            (Response::json(200, &reply("message")), false),
            (Response::events(event(&reply("delta"))), true),
        ] {
            let (_server, client) = Wire::Chat.respond([response]).await;
            let call = if with_tool {
                ask(&client)
                    .tool(find_order(&Runs::default()))
                    .max_requests(9)
            } else {
                ask(&client)
            };
            let result = finish(call, streamed)
                .await
                .map(|outcome| outcome.value)
                .map_err(|error| error.kind());
            // The script has no second reply.
            assert_eq!(
                result,
                if is_answer {
                    Ok(leak())
                } else {
                    Err(ErrorKind::BadRequest)
                },
                "{reasoning} {reason}"
            );
        }
    }
}
