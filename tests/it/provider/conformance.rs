//! One suite that every wire format passes, both streamed and not.

use serde_json::json;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{AttemptOutcome, ErrorKind, Mode};

use super::wires_streamed_and_not;
use crate::support::formats::{Turn, Wire};
use crate::support::tickets::{
    Counter, INVALID_REPLY, KEY, VALID_REPLY, ask, find_order, finish, good_ticket, outcomes,
    tokens,
};

#[tokio::test]
async fn a_valid_reply_takes_one_request() {
    for (wire, streamed) in wires_streamed_and_not() {
        let (server, client) = wire.serve_turns([Turn::text(VALID_REPLY)]).await;

        let outcome = finish(ask(&client), streamed).await.unwrap();
        let report = &outcome.report;

        assert_eq!(outcome.value, good_ticket());
        assert_eq!(
            (server.count(), outcomes(report), tokens(report)),
            (1, vec![AttemptOutcome::Valid], (10, 5))
        );
        assert_eq!(report.model, format!("{}:m", wire.provider()));
        assert_eq!(report.mode, Some(Mode::Native));
        assert_eq!(report.attempts[0].raw.as_deref(), Some(VALID_REPLY));
        assert!(report.repairs().is_empty() && !report.schema_fingerprint.is_empty());

        if wire != Wire::Gemini {
            assert_eq!(report.attempts[0].request_id.as_deref(), Some("req_1"));
        }
    }
}

#[tokio::test]
async fn the_request_has_the_formats_url_path_key_header_and_schema() {
    for (wire, streamed) in wires_streamed_and_not() {
        let (server, client) = wire.serve_turns([Turn::text(VALID_REPLY)]).await;

        finish(ask(&client), streamed).await.unwrap();

        let (path, header, key) = match wire {
            Wire::Responses => ("/v1/responses", "authorization", format!("Bearer {KEY}")),
            Wire::Chat => (
                "/v1/chat/completions",
                "authorization",
                format!("Bearer {KEY}"),
            ),
            Wire::Anthropic => ("/v1/messages", "x-api-key", KEY.to_owned()),
            Wire::Gemini if streamed => (
                "/v1/models/m:streamGenerateContent?alt=sse",
                "x-goog-api-key",
                KEY.to_owned(),
            ),
            Wire::Gemini => (
                "/v1/models/m:generateContent",
                "x-goog-api-key",
                KEY.to_owned(),
            ),
        };
        let request = server.requests().remove(0);

        assert_eq!(
            (request.path.as_str(), request.header(header)),
            (path, Some(key.as_str()))
        );
        assert_eq!(
            request
                .headers
                .iter()
                .filter(|(_, value)| value.contains(KEY))
                .count(),
            1
        );
        assert_eq!(request.header("content-type"), Some("application/json"));
        assert_eq!(
            request.header("anthropic-version"),
            (wire == Wire::Anthropic).then_some("2023-06-01")
        );
        assert_eq!(
            wire.schema(&request.json())["required"],
            json!(["title", "priority"])
        );
    }
}

#[tokio::test]
async fn a_reask_names_every_violation_and_only_appends_to_the_conversation() {
    for (wire, streamed) in wires_streamed_and_not() {
        let wrong = r#"{"title":{"a":1},"priority":9}"#;
        let (server, client) = wire
            .serve_turns([Turn::text(wrong), Turn::text(VALID_REPLY)])
            .await;

        let outcome = finish(ask(&client), streamed).await.unwrap();

        assert_eq!(outcome.value, good_ticket());
        assert_eq!(
            outcomes(&outcome.report),
            [AttemptOutcome::Invalid, AttemptOutcome::Valid]
        );

        let paths: Vec<_> = outcome.report.attempts[0]
            .violations
            .iter()
            .map(|violation| violation.path())
            .collect();

        assert_eq!(paths, ["title", "priority"]);

        let first = server.body(0);
        let second = server.body(1);
        let before = wire.conversation(&first);
        let after = wire.conversation(&second);

        // The two new turns are the rejected reply and the feedback.
        assert!(
            after.starts_with(&before) && after.len() == before.len() + 2,
            "{after:?}"
        );
        assert_eq!(wire.instructions(&first), wire.instructions(&second));

        let feedback = wire.last_turn(&second);
        assert!(
            feedback.contains("title") && feedback.contains("priority"),
            "{feedback}"
        );
    }
}

#[tokio::test]
async fn a_refusal_or_a_content_filter_is_not_retried() {
    for (wire, streamed) in wires_streamed_and_not() {
        for turn in [
            Turn::refusal(),
            Turn::text("").filtered(),
            Turn::text(VALID_REPLY).filtered(),
        ] {
            let (server, client) = wire.serve_turns([turn, Turn::text(VALID_REPLY)]).await;

            let error = finish(ask(&client), streamed).await.unwrap_err();

            assert_eq!((error.kind(), server.count()), (ErrorKind::Refused, 1));
            assert_eq!(
                (outcomes(error.report()), tokens(error.report())),
                (vec![AttemptOutcome::Refused], (10, 5))
            );
        }
    }
}

#[tokio::test]
async fn a_truncated_reply_gets_one_more_try_and_is_never_repaired_into_an_answer() {
    let partial_json = r#"{"priority":2,"title":"Roof le"#;
    for (wire, streamed) in wires_streamed_and_not() {
        let (server, client) = wire
            .serve_turns(vec![Turn::text(partial_json).truncated(); 3])
            .await;

        let error = finish(ask(&client), streamed).await.unwrap_err();

        assert_eq!((error.kind(), server.count()), (ErrorKind::Truncated, 2));
        assert_eq!(
            outcomes(error.report()),
            [AttemptOutcome::Truncated, AttemptOutcome::Truncated]
        );
        assert_eq!(
            error.report().attempts[1].raw.as_deref(),
            Some(partial_json)
        );
        assert_ne!(
            wire.last_turn(&server.body(0)),
            wire.last_turn(&server.body(1)),
            "the second request asks for a shorter reply"
        );
    }
}

#[tokio::test]
async fn the_second_try_after_a_truncated_reply_can_succeed() {
    for (wire, streamed) in wires_streamed_and_not() {
        let (_server, client) = wire
            .serve_turns([Turn::text("").truncated(), Turn::text(VALID_REPLY)])
            .await;

        let outcome = finish(ask(&client), streamed).await.unwrap();

        assert_eq!(
            outcomes(&outcome.report),
            [AttemptOutcome::Truncated, AttemptOutcome::Valid]
        );
    }
}

#[tokio::test]
async fn a_rate_limit_is_retried_with_the_same_request() {
    for (wire, streamed) in wires_streamed_and_not() {
        let good = if streamed {
            wire.stream(&Turn::text(VALID_REPLY))
        } else {
            wire.reply(&Turn::text(VALID_REPLY))
        };
        let (server, client) = wire.serve_responses([wire.error(429), good]).await;

        let outcome = finish(ask(&client), streamed).await.unwrap();

        assert_eq!(
            outcomes(&outcome.report),
            [
                AttemptOutcome::Failed(ErrorKind::RateLimited),
                AttemptOutcome::Valid
            ]
        );
        assert_eq!((server.count(), server.body(0)), (2, server.body(1)));
    }
}

#[tokio::test]
async fn parallel_tool_calls_and_an_answer_take_two_requests() {
    for (wire, streamed) in wires_streamed_and_not() {
        let calls = Turn::call("c1", "find_order", r#"{"id":7}"#).and_call(
            "c2",
            "find_order",
            r#"{"id":8}"#,
        );
        let (server, client) = wire.serve_turns([calls, Turn::answer(VALID_REPLY)]).await;
        let runs = Counter::default();

        let outcome = finish(ask(&client).tool(find_order(&runs)), streamed)
            .await
            .unwrap();

        assert_eq!(
            (outcome.value, server.count(), runs.get()),
            (good_ticket(), 2, 2)
        );
        assert_eq!(
            outcomes(&outcome.report),
            [AttemptOutcome::ToolCalls, AttemptOutcome::Valid]
        );
        assert!(
            outcome
                .report
                .tool_calls
                .iter()
                .all(|call| call.status == ToolStatus::Ok)
        );
        assert!(
            wire.tool_names(&server.body(0))
                .contains(&"find_order".to_owned())
        );

        let expected = [("c1", 7), ("c2", 8)]
            .map(|(id, order)| (id.to_owned(), format!("order {order} has shipped")));
        assert_eq!(wire.tool_results(&server.body(1)), expected);
    }
}

#[tokio::test]
async fn each_invalid_call_to_the_output_tool_gets_a_result_before_any_other_turn() {
    for (wire, streamed) in wires_streamed_and_not() {
        let calls = Turn::call("c1", "Ticket", INVALID_REPLY).and_call(
            "c2",
            "Ticket",
            r#"{"title":"Drip","priority":0}"#,
        );
        let (server, client) = wire.serve_turns([calls, Turn::answer(VALID_REPLY)]).await;

        assert_eq!(
            finish(ask(&client).mode(Mode::Tool), streamed)
                .await
                .unwrap()
                .value,
            good_ticket()
        );

        let body = server.body(1);
        assert_eq!(wire.answered_ids(&body), ["c1", "c2"]);

        if wire == Wire::Chat {
            let roles: Vec<_> = wire
                .conversation(&body)
                .iter()
                .map(|turn| turn["role"].clone())
                .collect();
            assert_eq!(roles[..4], ["user", "assistant", "tool", "tool"]);
        }
    }
}

#[tokio::test]
async fn no_tool_call_of_a_truncated_reply_is_run() {
    for (wire, streamed) in wires_streamed_and_not() {
        let truncated = Turn::call("c1", "find_order", r#"{"id":7}"#)
            .and_call("c2", "find_order", "")
            .truncated();
        let (server, client) = wire.serve_turns(vec![truncated; 2]).await;
        let runs = Counter::default();

        let error = finish(ask(&client).tool(find_order(&runs)), streamed)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), server.count(), runs.get()),
            (ErrorKind::Truncated, 2, 0)
        );
    }
}

#[tokio::test]
async fn an_empty_reply_is_reasked_without_replaying_an_empty_turn() {
    for (wire, streamed) in wires_streamed_and_not() {
        let (server, client) = wire
            .serve_turns([Turn::text(""), Turn::text(VALID_REPLY)])
            .await;
        assert_eq!(
            finish(ask(&client), streamed).await.unwrap().value,
            good_ticket()
        );

        for turn in wire.conversation(&server.body(1)) {
            let content = turn.get("parts").unwrap_or(&turn["content"]);
            let empty = [
                json!(null),
                json!(""),
                json!([]),
                json!([{"text": ""}]),
                json!([{"type": "text", "text": ""}]),
            ];

            assert!(!empty.contains(content), "{turn}");
        }
    }
}

#[tokio::test]
async fn a_messy_reply_is_repaired_in_one_request_unless_exact() {
    // This reply has a draft in its reasoning, a code fence, single quotes, a number in a string
    // and a trailing comma.
    let messy = "<think>{\"title\":\"draft\",\"priority\":5}</think>\n\
        ```json\n{'title': 'Leak', \"priority\": \"2\",}\n```";
    for (wire, streamed) in wires_streamed_and_not() {
        let (server, client) = wire
            .serve_turns([Turn::text(messy), Turn::text(messy)])
            .await;
        let outcome = finish(ask(&client), streamed).await.unwrap();
        assert_eq!((outcome.value, server.count()), (good_ticket(), 1));
        assert!(!outcome.report.repairs().is_empty());

        let error = finish(ask(&client).exact(true).reasks(0), streamed)
            .await
            .unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
}
