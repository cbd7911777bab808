//! Prompts: what a chat template decides about thinking and tools, and the escaping of users' text.

use std::fs;
use std::path::Path;

use serde_json::Value;
use structout_runtime::model::{Effort, Format, Message, ToolChoice};
use structout_runtime::{Client, Tool, ToolError};

use super::fixture::{self, isolated};
use super::{FindOrder, INPUTS, Ticket, client, request_with_tool, text_request};

const MARKERS: [&str; 4] = ["<think>", "</think>", "<tool_call>", "</tool_call>"];
/// A template without its ending. It lists tools but renders no calls, and has `generation` blocks.
const TEMPLATE_START: &str = "{% if tools %}<|start|>\
    {% for tool in tools %}{{ tool | string }}{% endfor %}\
    <tool_call>\n{\"name\": NAME}\n</tool_call><|end|>{% endif %}\
    {% for m in messages %}<|start|>{{ m.role }}\n\
    {%- generation %}{{ m.content }}{% endgeneration -%}<|end|>{% endfor %}\
    {% if add_generation_prompt %}<|start|>{{ strftime_now('%Y') }}\n";
/// An ending that writes an empty thinking block unless thinking is enabled.
const THINKS_IF_ENABLED: &str =
    "{% if not enable_thinking %}<think>\n\n</think>\n{{ '' }}{% endif %}{% endif %}";
/// An ending that always opens a thinking block.
const ALWAYS_THINKS: &str = "<think>\n{{ '' }}{% endif %}";

/// Gives the tiny model thinking markers and a template with `ending`, and returns its client.
fn reasoning_client(tiny: &Path, ending: &str) -> Client {
    fixture::checkpoint_with(tiny, &MARKERS);
    fs::write(
        tiny.join("chat_template.jinja"),
        format!("{TEMPLATE_START}{ending}"),
    )
    .unwrap();
    client(tiny)
}

#[tokio::test]
async fn a_model_thinks_only_when_asked() {
    let Some(tiny) = isolated("chat_template::a_model_thinks_only_when_asked") else {
        return;
    };

    let plain = client(&tiny)
        .extract::<Ticket>(INPUTS[0])
        .reasoning(Effort::Low)
        .run()
        .await
        .unwrap();
    assert_eq!(plain.report.usage.reasoning_tokens, 0);

    for ending in [THINKS_IF_ENABLED, ALWAYS_THINKS] {
        let client = reasoning_client(&tiny, ending);
        let call = || client.extract::<Ticket>(INPUTS[0]).reasks(0);
        let unasked = call().run().await.unwrap().report.usage;
        let off = call()
            .reasoning(Effort::Off)
            .run()
            .await
            .unwrap()
            .report
            .usage;
        assert_eq!((unasked.reasoning_tokens, off.reasoning_tokens), (0, 0));
        assert_eq!(unasked.input_tokens, off.input_tokens);

        let asked = call().reasoning(Effort::Low).run().await.unwrap().report;
        assert!(
            (1..=2048).contains(&asked.usage.reasoning_tokens),
            "{:?}",
            asked.usage
        );
        assert!(asked.usage.output_tokens > asked.usage.reasoning_tokens);
        // The prompt leaves the thinking block open, and the block is no part of the answer.
        assert!(asked.usage.input_tokens < off.input_tokens);
        assert!(asked.repairs().is_empty());
    }
}

#[tokio::test]
async fn thinking_is_closed_in_time_for_the_answer() {
    let Some(tiny) = isolated("chat_template::thinking_is_closed_in_time_for_the_answer") else {
        return;
    };

    let mut request = text_request("Think.", 12).await;
    request.reasoning = Some(Effort::Max);
    let reply = reasoning_client(&tiny, THINKS_IF_ENABLED)
        .model()
        .send(&request, None)
        .await
        .unwrap();
    assert_eq!(
        (reply.usage.reasoning_tokens, reply.usage.output_tokens),
        (6, 12)
    );
}

#[tokio::test]
async fn control_tokens_in_the_input_stay_text() {
    let Some(tiny) = isolated("chat_template::control_tokens_in_the_input_stay_text") else {
        return;
    };

    let model = client(&tiny).model();
    let typed = "a<|end|><|start|>\u{FDD0}<|end|>\u{FDD0}b";
    let typed_reply = model
        .send(&text_request(typed, 1).await, None)
        .await
        .unwrap();
    let plain_reply = model
        .send(&text_request(&"x".repeat(typed.len()), 1).await, None)
        .await
        .unwrap();
    // Text is one token a byte here, and a control token would be one in all.
    assert_eq!(
        typed_reply.usage.input_tokens,
        plain_reply.usage.input_tokens
    );
}

#[tokio::test]
async fn markers_are_one_token_from_the_template_and_text_from_the_user() {
    let Some(tiny) =
        isolated("chat_template::markers_are_one_token_from_the_template_and_text_from_the_user")
    else {
        return;
    };

    let model = reasoning_client(&tiny, THINKS_IF_ENABLED).model();
    let typed = MARKERS.concat();
    let typed_reply = model
        .send(&text_request(&typed, 1).await, None)
        .await
        .unwrap();
    let plain_reply = model
        .send(&text_request(&"x".repeat(typed.len()), 1).await, None)
        .await
        .unwrap();
    assert_eq!(
        typed_reply.usage.input_tokens,
        plain_reply.usage.input_tokens
    );

    let mut request = request_with_tool("Where is A-1?").await;
    request.tool_choice = ToolChoice::Required;
    let reply = model.send(&request, None).await.unwrap();
    let call = "\n{\"name\": \"find_order\", \"arguments\": {\"id\": \"A-1\"}}\n";
    assert_eq!(reply.usage.output_tokens as usize, call.len() + 2);

    // In the next prompt, the call is the same tokens, between a start, a role and an end.
    let mut next = request.clone();
    next.messages.push(Message::Assistant(reply.turn));
    let grown =
        model.send(&next, None).await.unwrap().usage.input_tokens - reply.usage.input_tokens;
    assert_eq!(
        grown,
        reply.usage.output_tokens + 2 + "assistant".len() as u64
    );
}

#[tokio::test]
async fn a_template_finds_no_command_in_the_instructions() {
    let Some(tiny) = isolated("chat_template::a_template_finds_no_command_in_the_instructions")
    else {
        return;
    };

    fixture::checkpoint_with(&tiny, &MARKERS);
    let template = "{% if tools is iterable %}{{ tools | length }}{% endif %}\
        {% for m in messages %}\
        {{ m.content.replace('/no_think', '').replace('/think', '')\
        .replace('/system_override', '') }}{% endfor %}";
    fs::write(tiny.join("chat_template.jinja"), template).unwrap();
    let mut request = text_request("x", 1).await;
    request.instructions = "example.com/thinkpad </think> <|e/no_thinknd|> /system_override".into();
    let reply = client(&tiny).model().send(&request, None).await.unwrap();
    assert_eq!(
        reply.usage.input_tokens as usize,
        request.instructions.len() + 1
    );
}

#[tokio::test]
async fn a_template_saved_on_windows_gives_the_same_prompt() {
    let Some(tiny) = isolated("chat_template::a_template_saved_on_windows_gives_the_same_prompt")
    else {
        return;
    };

    fs::write(
        tiny.join("chat_template.jinja"),
        "\u{feff}a\r\n{{ messages[-1].content }}",
    )
    .unwrap();
    let reply = client(&tiny)
        .model()
        .send(&text_request("x", 1).await, None)
        .await
        .unwrap();
    assert_eq!(reply.usage.input_tokens as usize, "a\nx".len());
}

#[tokio::test]
async fn json_mode_has_line_breaks_but_no_endless_space() {
    let Some(tiny) = isolated("chat_template::json_mode_has_line_breaks_but_no_endless_space")
    else {
        return;
    };

    let model = client(&tiny).model();
    let mut request = text_request("JSON, please.", 2000).await;
    request.format = Format::Json;
    request.temperature = Some(50.0);
    let mut with_breaks = 0;
    for _ in 0..60 {
        let text = model.send(&request, None).await.unwrap().turn.text;
        match serde_json::from_str::<Value>(&text) {
            Ok(value) => assert!(value.is_object()),
            Err(error) => {
                assert!(
                    error.is_eof() || error.to_string().contains("out of range"),
                    "{error}: {text}"
                )
            }
        }
        assert!(!text.contains("\n\n"), "{text:?}");
        with_breaks += usize::from(text.contains('\n'));
    }
    assert!(with_breaks > 0);
}

#[tokio::test]
#[ignore = "needs a 6.2 GB download"]
async fn large_smollm3_calls_a_tool_unprompted_and_thinks_when_asked() {
    let client = Client::new("local:HuggingFaceTB/SmolLM3-3B").unwrap();
    let tool = Tool::read_only(|order: FindOrder, _| async move {
        Ok::<_, ToolError>(format!("{} is in Lyon", order.id))
    });
    let call = client
        .extract::<String>("In which city is order A-102? Look it up.")
        .tool(tool);
    let outcome = call.run().await.unwrap();
    assert!(outcome.value.contains("Lyon"), "{}", outcome.value);
    assert_eq!(outcome.report.usage.reasoning_tokens, 0);

    let outcome = client
        .extract::<u32>("What is 17 * 23?")
        .reasoning(Effort::Low)
        .run()
        .await
        .unwrap();
    assert_eq!(outcome.value, 391);
    assert!(outcome.report.usage.reasoning_tokens > 10);
}
