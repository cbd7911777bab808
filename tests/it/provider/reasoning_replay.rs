//! When and how a model's reasoning and its signatures are sent back in later requests.

use serde_json::json;
use structout_runtime::{Mode, llm_output};

use super::wires_streamed_and_not;
use crate::support::formats::{Turn, Wire};
use crate::support::strict_server::serve_strictly;
use crate::support::tickets::{
    Counter, INVALID_REPLY, VALID_REPLY, ask, ask_for, find_order, finish, good_ticket,
};

#[tokio::test]
async fn thinking_is_not_sent_back_once_the_tools_have_changed() {
    #[llm_output]
    struct Counts {
        counts: Vec<u8>,
    }

    // One invalid item of 400 is re-asked by itself, which changes the output tool's schema.
    let mut counts = vec![100; 400];
    counts[57] = 300;
    let invalid = Turn::call("1", "Counts", &json!({ "counts": counts }).to_string())
        .signed("bound-to-the-tools");
    let correction = Turn::call("2", "Counts", r#"{"fixed_counts_57": 3}"#);
    let (server, client) = serve_strictly("anthropic:claude-opus-5-5", [invalid, correction]).await;

    assert_eq!(
        ask_for::<Counts>(&client)
            .mode(Mode::Tool)
            .await
            .unwrap()
            .counts[57],
        3
    );
    assert_ne!(server.body(0)["tools"], server.body(1)["tools"]);
    assert!(!server.requests()[1].body.contains("bound-to-the-tools"));
}

#[tokio::test]
async fn thinking_is_sent_back_while_the_tools_stay_the_same() {
    let tool_call = Turn::call("1", "find_order", r#"{"id": 7}"#).signed("bound-to-the-tools");
    let (server, client) = serve_strictly(
        "anthropic:claude-opus-5-5",
        [tool_call, Turn::text(VALID_REPLY)],
    )
    .await;

    ask(&client)
        .tool(find_order(&Counter::default()))
        .await
        .unwrap();

    assert!(server.requests()[1].body.contains("bound-to-the-tools"));
}

#[tokio::test]
async fn reasoning_goes_back_with_its_signature_and_is_not_the_answer() {
    // Signatures are opaque Base64.
    const FIRST_SIGNATURE: &str = "c2lnLTE=";
    const SECOND_SIGNATURE: &str = "c2lnLTI=";
    const THIRD_SIGNATURE: &str = "c2lnLTM=";

    for (wire, streamed) in wires_streamed_and_not() {
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed(FIRST_SIGNATURE);
        let turns = [
            call,
            Turn::answer(INVALID_REPLY).signed(SECOND_SIGNATURE),
            Turn::answer(VALID_REPLY).signed(THIRD_SIGNATURE),
        ];
        let (server, client) = wire.serve_turns(turns).await;

        let outcome = finish(ask(&client).tool(find_order(&Counter::default())), streamed)
            .await
            .unwrap();

        assert_eq!((outcome.value, server.count()), (good_ticket(), 3));

        let requests = server.requests();
        assert!(
            requests[1].body.contains(FIRST_SIGNATURE),
            "{}",
            requests[1].body
        );
        assert!(
            requests[2].body.contains(FIRST_SIGNATURE)
                && requests[2].body.contains(SECOND_SIGNATURE),
            "{}",
            requests[2].body
        );
        assert!(
            wire.conversation(&server.body(2))
                .starts_with(&wire.conversation(&server.body(1)))
        );
        assert_eq!(
            server.body(0)["tools"],
            server.body(2)["tools"],
            "a change of tools would invalidate the signatures"
        );

        if wire == Wire::Gemini {
            let parts = server.body(2)["contents"][1]["parts"].clone();
            let call = parts
                .as_array()
                .unwrap()
                .iter()
                .find(|part| part.get("functionCall").is_some())
                .unwrap();
            assert_eq!(call["thoughtSignature"], FIRST_SIGNATURE);
        }
    }
}
