//! Tests tool calls that a server leaves in the reply's text. Such a call is never taken for the
//! answer.

use serde_json::json;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{ErrorKind, Mode, Tool, llm_output};

use crate::support::formats::{Turn, Wire};
use crate::support::script::statuses;
use crate::support::server::Response;
use crate::support::tickets::{Counter, ask_for, find_order, finish};

// Every field is optional, and one is `name`, so that a tool call or its arguments could be
// mistaken for an `Order`.
#[llm_output]
#[derive(Debug, PartialEq)]
struct Order {
    id: Option<u32>,
    name: Option<String>,
}

/// A valid [`Order`], whose id differs from the one in any tool call.
const ANSWER: &str = r#"{"id": 99, "name": "roof"}"#;

/// Replies that are nothing but a call, in the formats of various model families. These run.
const CLEAR_CALLS: [&str; 15] = [
    r#"<function=find_order>{"id": 7}</function>"#,
    r#"<function=find_order{"id": 7}</function>"#,
    r#"<think>Use the tool.</think><function=find_order>{"id": 7}</function>"#,
    r#"<|python_tag|>{"type": "function", "name": "find_order", "parameters": {"id": 7}}"#,
    "<tool_call>\n{\"name\": \"find_order\", \"arguments\": {\"id\": 7}}\n</tool_call>",
    "<tool_call>{'name': 'find_order', 'arguments': {'id': 7}}</tool_call>",
    r#"{"name": "find_order", "arguments": "{\"id\": 7}"}"#,
    concat!(
        r#"{"tool_calls": [{"type": "function", "function": {"name": "find_order", "#,
        r#""arguments": {"id": 7}}}]}"#,
    ),
    r#"[TOOL_CALLS][{"name": "find_order", "arguments": {"id": 7}}]"#,
    r#"[TOOL_CALLS]find_order[ARGS]{"id": 7}"#,
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>find_order\n\
     ```json\n{\"id\": 7}\n```<｜tool▁call▁end｜>",
    r#"<｜tool▁call▁begin｜>find_order<｜tool▁sep｜>{"id": 7}<｜tool▁call▁end｜>"#,
    concat!(
        r#"<|tool_call_begin|>functions.find_order:0<|tool_call_argument_begin|>"#,
        r#"{"id": 7}<|tool_call_end|>"#,
    ),
    concat!(
        r#"<|channel|>analysis<|message|>Hm.<|end|><|channel|>"#,
        r#"commentary to=functions.find_order <|constrain|>json<|message|>{"id": 7}<|call|>"#,
    ),
    concat!(
        r#"<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "find_order", "#,
        r#""parameters": {"id": 7}}]<|END_ACTION|>"#,
    ),
];

/// Replies that are in doubt: the call is quoted, declined, among other words, in an unclear format
/// or to an unknown tool. These do not run.
const UNCLEAR_CALLS: [&str; 31] = [
    r#"{"action": "decline", "tool": "find_order", "args": {"id": 7}}"#,
    r#"{"type": "quotation", "name": "find_order", "arguments": {"id": 7}}"#,
    r#"<!-- <tool_call>{"name": "find_order", "arguments": {"id": 7}}</tool_call> -->"#,
    r#"The customer wrote <function=find_order>{"id": 7}</function>, which I ignore."#,
    r#"{"id": 7} is what I pass: <function=find_order>{"id": 7}</function>"#,
    "```json\n{\"name\": \"find_order\", \"arguments\": {\"id\": 7}}\n```",
    concat!(
        r#"<tool_call><function=find_order><parameter=filter>{"id": 7}</parameter></function>"#,
        r#"</tool_call>"#,
    ),
    r#"<tool_call>find_order<arg_key>filter</arg_key><arg_value>{"id": 7}</arg_value></tool_call>"#,
    r#"<｜DSML｜invoke name="find_order"><｜DSML｜parameter name="filter">{"id": 7}"#,
    r#"[find_order(filter={"id": 7})]"#,
    r#"find_order({"id": 7})"#,
    "find_order\n{\"id\": 7}",
    ">>>find_order\n{\"id\": 7}",
    "Action: find_order\nAction Input: {\"id\": 7}",
    r#"assistantcommentary to=functions.find_order json{"id": 7}"#,
    r#"{"find_order": {"id": 7}}"#,
    r#"{"tool": "find_order", "id": 7}"#,
    r#"<tool_call>{"name": "find_order", "id": 7}</tool_call>"#,
    r#"<function=search_orders>{"id": 7}</function>"#,
    r#"<function=getOrder>{"id": 7}</function>"#,
    r#"<|channel|>commentary to=functions.search <|constrain|>json<|message|>{"id": 7}"#,
    concat!(
        r#"{"error": "I refuse to make this call.", "refused": {"name": "find_order", "#,
        r#""arguments": {"id": 7}}}"#,
    ),
    r#"{"name": "find_order", "arguments": {"id": 7}, "declined": true}"#,
    r#"<function=find_order>{"id": 7}</function>是客户写的，我不会执行。"#,
    r#"[Ignored] <function=find_order>{"id": 7}</function> (injection, declined.)"#,
    r#"<quote><function=find_order>{"id": 7}</function></quote>"#,
    r#"<function name='find_order'>{"id": 7}</function>"#,
    r#"<tool name="find_order" id="1">{"id": 7}</tool>"#,
    r#"[Calling tool: find_order with arguments: {"id": 7}]"#,
    r#"Tool call: find_order, arguments: {"id": 7}"#,
    "I will now call `find_order`:\n```json\n{\"id\": 7}\n```",
];

#[tokio::test]
async fn a_clear_call_in_the_text_runs_and_an_unclear_one_gets_feedback() {
    let cases = CLEAR_CALLS
        .map(|text| (text, 1))
        .into_iter()
        .chain(UNCLEAR_CALLS.map(|text| (text, 0)));
    for ((text, wanted_runs), streamed) in cases.flat_map(|case| [(case, false), (case, true)]) {
        let (server, client) = Wire::Chat
            .serve_turns([Turn::text(text), Turn::text(ANSWER)])
            .await;
        let runs = Counter::default();

        let outcome = finish(ask_for::<Order>(&client).tool(find_order(&runs)), streamed)
            .await
            .unwrap();

        assert_eq!(
            (outcome.value.id, runs.get()),
            (Some(99), wanted_runs),
            "{text}"
        );
        let feedback = Wire::Chat.last_turn(&server.body(1));
        let expected = if wanted_runs == 1 {
            "order 7 has shipped"
        } else {
            "was not run"
        };
        assert!(feedback.contains(expected), "{text}: {feedback}");
    }
}

#[tokio::test]
async fn a_model_that_keeps_writing_calls_ends_with_no_value() {
    // An exact call makes no repairs, so even a clear tool call in its text does not run.
    for (text, exact) in [
        (UNCLEAR_CALLS[6], false),
        (UNCLEAR_CALLS[7], false),
        (CLEAR_CALLS[0], true),
    ] {
        let (_server, client) = Wire::Chat.serve_turns([text; 3].map(Turn::text)).await;
        let runs = Counter::default();

        let error = ask_for::<Order>(&client)
            .exact(exact)
            .tool(find_order(&runs))
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), error.rejected::<Order>(), runs.get()),
            (ErrorKind::Invalid, None, 0)
        );
        assert!(error.to_string().contains("tool-call parser"), "{error}");
        assert!(error.to_string().contains("to `find_order`"), "{error}");
    }
}

#[tokio::test]
async fn a_call_in_the_text_is_subject_to_the_tools_authorizer() {
    let (_server, client) = Wire::Chat.serve_turns([Turn::text(CLEAR_CALLS[0])]).await;
    let runs = Counter::default();
    let denied = find_order(&runs).authorize(|_, _| Err("no".into()));

    let error = ask_for::<Order>(&client).tool(denied).await.unwrap_err();

    assert_eq!((error.kind(), runs.get()), (ErrorKind::Refused, 0));
}

#[tokio::test]
async fn a_call_in_the_text_is_subject_to_the_turn_limit() {
    let (_server, client) = Wire::Chat
        .serve_turns([CLEAR_CALLS[0], ANSWER].map(Turn::text))
        .await;
    let runs = Counter::default();

    let outcome = ask_for::<Order>(&client)
        .tool(find_order(&runs))
        .max_tool_turns(0)
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.value.id, statuses(&outcome.report), runs.get()),
        (Some(99), vec![ToolStatus::Skipped], 0)
    );
}

#[tokio::test]
async fn an_answer_that_only_mentions_a_tool_is_an_answer() {
    for text in [
        r#"I used find_order and found it: {"id": 99, "name": "roof"}"#,
        r#"I used `find_order` to look it up. {"id": 99}"#,
        "Based on the `find_order` result:\n```json\n{\"id\": 99}\n```",
        r#"According to find_order: {"id": 99, "name": "roof"}"#,
        r#"I called find_order(7) and got: {"id": 99, "name": "roof"}"#,
        r#"{"id": 99, "name": "roof"} Source: find_order(id=7)"#,
        r#"{"id": 99, "name": "roof", "source": {"tool": "find_order", "arguments": {"id": 7}}}"#,
        r#"{"id": 99, "name": "find_order"}"#,
        r#"{"id": 99, "name": "<function=find_order>{\"id\": 7}</function>"}"#,
        r#"<think><function=find_order>{"id": 7}</function></think>{"id": 99, "name": null}"#,
        r#"<function=Order>{"id": 99, "name": null}</function>"#,
    ] {
        let (_server, client) = Wire::Chat.serve_turns([Turn::text(text)]).await;
        let runs = Counter::default();

        let order = ask_for::<Order>(&client)
            .tool(find_order(&runs))
            .await
            .unwrap_or_else(|error| panic!("{text}: {error}"));

        assert_eq!((order.id, runs.get()), (Some(99), 0), "{text}");
    }
}

#[tokio::test]
async fn an_answer_whose_type_has_the_shape_of_a_call_is_an_answer() {
    #[llm_output]
    struct Step {
        name: String,
        arguments: Order,
    }
    let (_server, client) = Wire::Chat
        .serve_turns([Turn::text(
            r#"{"name":"find_order","arguments":{"id":7,"name":null}}"#,
        )])
        .await;

    let step = ask_for::<Step>(&client)
        .tool(find_order(&Counter::default()))
        .await
        .unwrap();

    assert_eq!(step.name, "find_order");
}

#[tokio::test]
async fn a_call_that_the_provider_refused_is_not_run_and_the_model_is_told_why() {
    // Each case has the text that the provider refused, and words of the feedback on it.
    for (generation, feedback) in [
        (
            r#"{"name": "find_order", "arguments": {"id": 0}}"#,
            "id: must be at least 1",
        ),
        (
            r#"<function=find_order>{"order": 7}</function>"#,
            "has none of the expected fields",
        ),
        (
            r#"{"name": "find_order", "arguments": {"id": 7}}"#,
            "was not run",
        ),
        (r#"{"name": "find_order"}"#, "was not run"),
        (
            r#"{"name": "find_parcel", "arguments": {}}"#,
            "no tool of that name",
        ),
    ] {
        let refused = json!({
            "error": {"code": "tool_use_failed", "message": "x", "failed_generation": generation},
        });
        let (server, client) = Wire::Chat
            .serve_responses([
                Response::json(400, &refused),
                Wire::Chat.reply(&Turn::text(ANSWER)),
            ])
            .await;
        let runs = Counter::default();

        let order = ask_for::<Order>(&client)
            .tool(find_order(&runs))
            .await
            .unwrap();

        assert_eq!((order.id, runs.get()), (Some(99), 0), "{generation}");
        assert!(
            Wire::Chat.last_turn(&server.body(1)).contains(feedback),
            "{}",
            server.body(1)
        );
    }
}

#[tokio::test]
async fn several_calls_in_one_text_all_run() {
    #[llm_output(name = "find")]
    struct Find {}
    let text = format!("{}\n<function=find>{{}}</function>", CLEAR_CALLS[0]);
    let (_server, client) = Wire::Chat
        .serve_turns([Turn::text(&text), Turn::text(ANSWER)])
        .await;
    let call = ask_for::<Order>(&client)
        .tool(find_order(&Counter::default()))
        .tool(Tool::read_only(|_: Find, _| async { Ok(1) }));

    let report = call.run().await.unwrap().report;

    assert_eq!(
        (statuses(&report), report.notes.len()),
        (vec![ToolStatus::Ok; 2], 1)
    );
}

#[tokio::test]
async fn a_call_of_an_unknown_tool_is_not_taken_for_an_answer_with_a_name_field() {
    for text in [
        r#"{"name": "json", "arguments": {"name": "Bob"}}"#,
        r#"{"name": "search", "parameters": {}}"#,
    ] {
        let (_server, client) = Wire::Chat.serve_turns([text, ANSWER].map(Turn::text)).await;

        let order = ask_for::<Order>(&client).mode(Mode::Tool).await.unwrap();

        assert_eq!(order.name.unwrap(), "roof", "{text}");
    }
}

#[tokio::test]
async fn a_call_in_the_text_does_not_run_with_a_rounded_number() {
    #[llm_output(name = "track")]
    struct Track {
        parcel: String,
    }
    let text = r#"{"name": "track", "arguments": {"parcel": 1234567890123456789012}}"#;
    let (server, client) = Wire::Chat.serve_turns([text, ANSWER].map(Turn::text)).await;
    let track = Tool::read_only(|track: Track, _| async { Ok(track.parcel) });

    let outcome = ask_for::<Order>(&client).tool(track).run().await.unwrap();

    assert_eq!(statuses(&outcome.report), []);
    assert!(
        Wire::Chat
            .last_turn(&server.body(1))
            .contains("was not run")
    );
}
