//! Tests request bodies against OpenAI's published API schemas.

use serde_json::{Value, json};
use structout_runtime::Media;

use super::attachments::{PDF, PNG};
use super::request_schemas::MODES;
use crate::support::formats::{Turn, Wire};
use crate::support::tickets::{
    Counter, INVALID_REPLY, VALID_REPLY, ask, find_order, finish, good_ticket,
};

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_request_bodies_pass_openais_own_schemas() {
    let path = std::path::Path::new(&std::env::var("STRUCTOUT_SHARED").unwrap())
        .join("openai-requests.schema.json");
    let mut schema: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    for (wire, root) in [
        (Wire::Responses, "CreateResponse"),
        (Wire::Chat, "CreateChatCompletionRequest"),
    ] {
        schema["$ref"] = json!(format!("#/$defs/{root}"));
        let validator = jsonschema::validator_for(&schema).unwrap();
        // A validator that accepted everything would prove nothing.
        assert!(!validator.is_valid(&json!({"model": "m", "input": 1, "messages": 1})));

        for (mode, streamed) in MODES
            .into_iter()
            .flat_map(|mode| [(mode, false), (mode, true)])
        {
            let tool_call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed("signature");
            let truncated = Turn::text("{\"title").truncated();
            let (server, client) = wire
                .serve_turns([
                    Turn::answer(VALID_REPLY),
                    tool_call,
                    Turn::answer(INVALID_REPLY),
                    truncated,
                    Turn::answer(VALID_REPLY),
                ])
                .await;

            let first = finish(
                ask(&client).mode(mode).example("A leak.", &good_ticket()),
                streamed,
            )
            .await
            .unwrap();
            let run = ask(&client)
                .mode(mode)
                .history(first.history)
                .temperature(0.5)
                .max_tokens(64)
                .context("a", "b")
                .attach(Media::from_bytes(PNG).unwrap())
                .attach(Media::from_bytes(PDF).unwrap());
            finish(
                run.tool(find_order(&Counter::default()))
                    .require_tool("find_order"),
                streamed,
            )
            .await
            .unwrap();

            assert_eq!(server.count(), 5);
            for request in server.requests() {
                let body = request.json();
                let errors: Vec<_> = validator
                    .iter_errors(&body)
                    .map(|error| error.to_string())
                    .collect();
                assert!(errors.is_empty(), "{wire:?} {mode:?}: {errors:#?}");
            }
        }
    }
}
