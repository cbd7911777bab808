//! Tests re-asking for only the invalid parts of a large answer.

use serde_json::{Value, json};
use structout_runtime::model::{Format, Message, Reply, Request};
use structout_runtime::stream::{Event, Item};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Checkpoint, Decision, Extract, LlmOutput, Mode, Phrase, Tool, ToolError, Violation, llm_output,
};

use crate::support::script::{script, tool_calls};

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Order {
    #[llm(length(max = 10))]
    customer: String,
    lines: Vec<Line>,
}

#[llm_output(rule = is_stocked)]
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Line {
    sku: String,
    #[llm(range(min = 1))]
    count: u8,
}

fn is_stocked(line: &Line) -> Result<(), Violation> {
    if line.sku == "gone" {
        Err(Violation::new("is not stocked").at("sku"))
    } else {
        Ok(())
    }
}

/// Returns the valid line that an order has at `index`.
pub(super) fn line(index: usize) -> Line {
    Line {
        sku: format!("SKU-{index}"),
        count: 1,
    }
}

/// Returns the valid order. It is large enough that a re-ask asks only for its invalid parts.
fn order() -> Order {
    Order {
        customer: "Ada".to_owned(),
        lines: (0..200).map(line).collect(),
    }
}

/// Returns the order as a reply, with the value at each JSON pointer replaced.
pub(super) fn order_with(changes: &[(&str, Value)]) -> String {
    let mut order = json!(order());
    for (pointer, value) in changes {
        *order.pointer_mut(pointer).unwrap() = value.clone();
    }

    order.to_string()
}

/// Returns the order as a reply in which only line 57 is invalid.
fn reply_with_bad_line() -> String {
    order_with(&[("/lines/57/count", json!(0))])
}

/// Returns the reply that corrects line 57 when it is re-asked by itself.
fn fixed_line_reply() -> String {
    json!({ "fixed_lines_57": line(57) }).to_string()
}

/// Returns the text of the feedback that ends a re-ask.
fn feedback(request: &Request) -> String {
    match request.messages.last().unwrap() {
        Message::User(turn) => turn.text.clone(),
        Message::ToolResults(results) => results[0].content.clone(),
        _ => panic!("the request ends in no feedback"),
    }
}

/// Returns the required fields of the schema in a native-mode request.
fn requested_fields(request: &Request) -> Value {
    let Format::Schema(schema) = &request.format else {
        panic!("the request has no schema")
    };
    serde_json::from_str::<Value>(schema.as_json()).unwrap()["required"].take()
}

#[tokio::test]
async fn one_invalid_item_in_200_is_reasked_by_itself_in_every_mode() {
    for mode in [Mode::Native, Mode::Tool, Mode::Json, Mode::Prompt] {
        let model = Scripted::from_fn(|request| {
            let text = if request.messages.len() == 1 {
                reply_with_bad_line()
            } else {
                fixed_line_reply()
            };
            Ok(match request.tools.first() {
                Some(tool) => tool_calls(&[("1", tool.name(), &text)]),
                None => Reply::text(text),
            })
        });

        let outcome = model
            .client()
            .extract::<Order>("An order.")
            .mode(mode)
            .run()
            .await
            .unwrap();

        assert_eq!(outcome.value, order(), "{mode:?}");

        let reask = &outcome.report.attempts[1];
        assert_eq!(reask.parts, Some(fixed_line_reply()));
        assert_eq!(Order::parse(reask.raw.as_ref().unwrap()).unwrap(), order());

        let request = &model.requests()[1];
        assert!(
            feedback(request).contains(r#"`fixed_lines_57` replaces lines[57], which is now {"#)
        );

        match mode {
            Mode::Native => assert_eq!(requested_fields(request), json!(["fixed_lines_57"])),
            Mode::Tool => assert!(
                json!(request.tools[0])
                    .to_string()
                    .contains("fixed_lines_57")
            ),
            _ => assert_eq!(
                feedback(request).matches("fixed_lines_57").count(),
                2,
                "the field is in the feedback's outline too"
            ),
        }

        // The history has the whole corrected answer, and not the exchange about its parts.
        let history = serde_json::to_string(&outcome.history).unwrap();
        assert!(
            history.contains("SKU-199") && !history.contains("fixed_lines"),
            "{mode:?}"
        );
    }
}

#[tokio::test]
async fn several_invalid_parts_are_reasked_together_and_a_wrong_fix_is_reasked() {
    let first = order_with(&[
        ("/customer", json!("Augusta Ada King")),
        ("/lines/3", json!("three")),
        ("/lines/9/count", json!(999)),
    ]);
    let not_stocked = json!({"sku": "gone", "count": 1});
    let second =
        json!({"fixed_customer": "Ada", "fixed_lines_3": line(3), "fixed_lines_9": not_stocked});
    let model = Scripted::texts([
        first,
        second.to_string(),
        json!({"fixed_lines_9": line(9)}).to_string(),
    ]);

    assert_eq!(
        model.client().extract::<Order>("An order.").await.unwrap(),
        order()
    );
    assert_eq!(
        requested_fields(&model.requests()[1]),
        json!(["fixed_customer", "fixed_lines_3", "fixed_lines_9"])
    );
    assert_eq!(
        requested_fields(&model.requests()[2]),
        json!(["fixed_lines_9"])
    );
}

#[tokio::test]
async fn a_null_fix_removes_the_item_and_the_report_says_so() {
    let model = Scripted::texts([
        reply_with_bad_line(),
        r#"{"fixed_lines_57": null}"#.to_owned(),
    ]);

    let outcome = model
        .client()
        .extract::<Order>("An order.")
        .run()
        .await
        .unwrap();

    assert_eq!(
        outcome.value.lines,
        (0..200)
            .filter(|index| *index != 57)
            .map(line)
            .collect::<Vec<_>>()
    );
    assert_eq!(
        outcome.report.notes,
        ["the model took back lines[57], which was not valid"]
    );
}

#[tokio::test]
async fn a_whole_answer_is_accepted_in_place_of_the_parts() {
    let whole = json!(order()).to_string();
    let model = Scripted::texts([reply_with_bad_line(), whole]);

    assert_eq!(
        model.client().extract::<Order>("An order.").await.unwrap(),
        order()
    );
}

#[tokio::test]
async fn an_unusable_reply_for_the_parts_leads_to_a_reask_for_the_whole_answer() {
    let whole = json!(order()).to_string();
    let only_the_part = json!({"customer": "Ada", "lines": [line(57)]}).to_string();
    for reply in [&only_the_part, "{}", "Sorry.", r#"{"fixed_lines_57": "#] {
        let model = Scripted::texts([&reply_with_bad_line(), reply, &whole]);
        assert_eq!(
            model.client().extract::<Order>("An order.").await.unwrap(),
            order(),
            "{reply}"
        );
        assert_eq!(
            requested_fields(&model.requests()[2]),
            json!(["customer", "lines"])
        );
    }
}

#[tokio::test]
async fn the_whole_answer_is_reasked_where_parts_are_unsuitable() {
    let small =
        json!({"customer": "Ada", "lines": [{"sku": "a", "count": 0}, line(1), line(2), line(3)]});
    let many_invalid = reply_with_bad_line().replacen(r#""count":1"#, r#""count":0"#, 40);

    type Configure = fn(Extract<Order>) -> Extract<Order>;
    let cases: [(String, Configure); 5] = [
        // The answer is small.
        (small.to_string(), |call| call),
        // Too many of the answer's parts are invalid.
        (many_invalid, |call| call),
        // The call is exact.
        (reply_with_bad_line(), |call| call.exact(true)),
        // The caller has worded the re-ask.
        (reply_with_bad_line(), |call| {
            call.phrase(Phrase::Reask, "Encore : {violations}")
        }),
        // The violation comes from a call's check, which sees the whole answer.
        (order_with(&[("/customer", json!("Bo"))]), |call| {
            call.check(|order| {
                if order.customer == "Bo" {
                    Err(Violation::new("no").at("customer"))
                } else {
                    Ok(())
                }
            })
        }),
    ];

    for (first, configure) in cases {
        let model = Scripted::texts([first, json!(order()).to_string()]);
        assert_eq!(
            configure(model.client().extract("An order."))
                .await
                .unwrap(),
            order()
        );
        assert_eq!(
            requested_fields(&model.requests()[1]),
            json!(["customer", "lines"])
        );
    }
}

#[tokio::test]
async fn an_event_stream_ends_with_the_whole_corrected_answer() {
    let model = Scripted::texts([reply_with_bad_line(), fixed_line_reply()]);
    let mut stream = model.client().extract::<Order>("An order.").stream();

    let mut skus = String::new();
    while let Some(event) = stream.next().await {
        match event.unwrap() {
            Event::Text { path, text } if path.ends_with("sku") => skus += &text,
            Event::Restart => skus.clear(),
            _ => {}
        }
    }

    assert_eq!(
        skus,
        order()
            .lines
            .iter()
            .map(|line| &*line.sku)
            .collect::<String>()
    );
}

#[tokio::test]
async fn an_item_stream_ends_with_the_whole_corrected_list() {
    let list = reply_with_bad_line().replace(r#""customer":"Ada","lines""#, r#""items""#);
    let model = Scripted::texts([list, fixed_line_reply().replace("lines", "items")]);
    let mut items = model.client().extract::<Vec<Line>>("An order.").items();

    let mut lines = Vec::new();
    while let Some(item) = items.next().await {
        match item.unwrap() {
            Item::Valid { value, .. } => lines.push(value),
            Item::Restart => lines.clear(),
            _ => {}
        }
    }

    assert_eq!(lines, order().lines);
}

#[tokio::test]
async fn a_run_that_pauses_during_a_reask_for_parts_keeps_the_valid_rest() {
    #[llm_output]
    struct Restock {}

    let tool = || {
        Tool::read_only(|_: Restock, _| async { Ok::<_, ToolError>("done") })
            .needs_approval(|_| true)
    };
    let model = script([
        Reply::text(reply_with_bad_line()),
        tool_calls(&[("1", "Restock", "{}")]),
    ]);
    let paused = model
        .client()
        .extract::<Order>("An order.")
        .tool(tool())
        .await
        .unwrap_err();

    let stored = serde_json::to_string(paused.checkpoint().unwrap()).unwrap();
    let mut checkpoint: Checkpoint = serde_json::from_str(&stored).unwrap();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();

    let resumed = Scripted::texts([fixed_line_reply()])
        .client()
        .resume::<Order>(checkpoint)
        .tool(tool());

    assert_eq!(resumed.await.unwrap(), order());
}

#[tokio::test]
async fn a_sensitive_part_stays_out_of_the_report() {
    #[llm_output]
    struct Pin {
        #[llm(sensitive, length(equal = 4))]
        pin: String,
    }

    let mut pins = vec![json!({"pin": "1111"}); 200];
    pins[5] = json!({"pin": "22222"});
    let model = Scripted::texts([
        json!({ "items": pins }).to_string(),
        r#"{"fixed_items_5":{"pin":"7391"}}"#.into(),
    ]);

    let outcome = model
        .client()
        .extract::<Vec<Pin>>("Pins.")
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value[5].pin, "7391");

    let shown: String = outcome
        .report
        .attempts
        .iter()
        .map(|attempt| format!("{:?}", (&attempt.raw, &attempt.parts, &attempt.violations)))
        .collect();
    assert!(
        !["1111", "22222", "7391"]
            .iter()
            .any(|pin| shown.contains(pin)),
        "{shown}"
    );
}
