//! Tests `Client::probe`, which tells whether a model accepts and enforces a schema.

use serde_json::json;
use structout_runtime::model::{Failure, Format, Reply, Request, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Mode};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{Ticket, VALID_REPLY, ask, good_ticket};

#[tokio::test]
async fn the_probe_takes_one_request_and_tells_whether_the_schema_is_enforced() {
    for wire in WIRES {
        for (reply, enforced) in [
            (VALID_REPLY, true),
            ("Hello there.", false),
            (r#"{"other":1}"#, false),
        ] {
            let (server, client) = wire.serve_turns([Turn::text(reply)]).await;

            let probe = client.probe::<Ticket>().await.unwrap();

            assert_eq!(
                (probe.accepted, probe.enforced, probe.mode == Mode::Native),
                (true, enforced, enforced),
                "{reply}"
            );
            assert_eq!((server.count(), probe.usage.total()), (1, 15));
            let body = server.body(0);
            assert!(
                wire.schema(&body).is_object() && wire.max_tokens(&body).is_number(),
                "{body}"
            );
            assert!(
                !wire.instructions(&body).contains("priority"),
                "with the schema in the prompt, a model could follow it without enforcement"
            );
        }
    }
}

#[tokio::test]
async fn the_probe_reports_a_refused_schema_and_passes_other_failures_on() {
    let (server, client) = Wire::Chat
        .serve_responses([Wire::Chat.error(400), Wire::Chat.error(401)])
        .await;

    let probe = client.probe::<Ticket>().await.unwrap();
    assert_eq!(
        (probe.accepted, probe.enforced, server.count()),
        (false, false, 1)
    );
    assert!(
        probe.mode != Mode::Native && probe.detail.contains("scripted fault"),
        "{probe:?}"
    );

    assert_eq!(
        client.probe::<Ticket>().await.unwrap_err().kind(),
        ErrorKind::Auth
    );
}

#[tokio::test]
async fn the_mode_that_the_probe_names_works_where_the_native_one_does_not() {
    let model =
        Scripted::from_fn(
            |request: &Request| match (&request.format, request.tools.first()) {
                (Format::Schema(_), _) => {
                    Err(Failure::new(ErrorKind::BadRequest, "no schemas here"))
                }
                (_, Some(tool)) => Ok(Reply::calls([ToolCall::new(
                    "c1",
                    tool.name(),
                    VALID_REPLY,
                )])),
                _ => Ok(Reply::text(VALID_REPLY)),
            },
        );
    let client = model.client();

    let probe = client.probe::<Ticket>().await.unwrap();

    assert_eq!(ask(&client).mode(probe.mode).await.unwrap(), good_ticket());
}

#[tokio::test]
async fn the_probe_does_not_blame_the_schema_for_a_missing_model() {
    let body = json!({"error": {"code": "model_not_found", "message": "no such model"}});
    let (_server, client) = Wire::Responses
        .serve_responses([Response::json(400, &body)])
        .await;

    assert_eq!(
        client.probe::<u8>().await.unwrap_err().kind(),
        ErrorKind::BadRequest
    );
}
