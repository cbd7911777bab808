//! Tests of the calls and clients that a provider batch rejects.

use futures_util::{StreamExt, stream};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Client, ErrorKind, Extract, Tool, ToolError};

use super::{
    Fixture, call, calls, collect_results, error_kinds, error_message, open, valid_ticket,
};
use crate::support::formats::Wire;
use crate::support::tickets::{FindOrder, Ticket, connect};

#[tokio::test]
async fn nothing_is_sent_if_one_call_cannot_be_batched() {
    let fixture = Fixture::new(Wire::Anthropic, valid_ticket).await;

    // The 700 valid calls before the last one fill several of the pages in which calls are read.
    let last_call = || call(&fixture.client, 700);
    let write = Tool::write(|_: FindOrder, _| async { Ok::<_, ToolError>("done") });
    let cases: [(Extract<Ticket>, &str); 4] = [
        (last_call().tool(write.clone()), "a write"),
        (
            last_call().tool(write).chunked(Chunks::chars(500)),
            "chunked call cannot have tools",
        ),
        (last_call().header("x-tenant", "a"), "headers"),
        (
            call(&connect("anthropic", &fixture.server), 700),
            "another client",
        ),
    ];

    for (last, message) in cases {
        let all = calls(&fixture.client, 700).chain(stream::iter([(700, last)]));
        let error = fixture.open().await.submit(all).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(message),
            "{error}"
        );
    }

    assert_eq!(fixture.server.count(), 0);
    assert_eq!(fixture.submit(2).await.unwrap().running, 2);
}

#[tokio::test]
async fn every_model_needs_a_batch_service() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let clients: [(Client, &str); 5] = [
        (connect("groq", &fixture.server), "no batch service"),
        (connect("azure", &fixture.server), "no batch service"),
        (
            connect("vertex-anthropic", &fixture.server),
            "no batch service",
        ),
        (
            fixture
                .client
                .clone()
                .fallback(connect("vllm", &fixture.server)),
            "vllm:m has no batch service",
        ),
        (Scripted::new([]).client(), "use a `Batch`"),
    ];

    for (client, message) in clients {
        let error = open(&client, &fixture.folder)
            .await
            .submit(calls(&client, 1))
            .await
            .unwrap_err();

        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(message),
            "{error}"
        );
    }

    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn a_duplicate_id_is_rejected() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;

    // With 600 calls, the two that share an id are read in different pages.
    for count in [2, 600] {
        let repeated = calls(&fixture.client, count).chain(calls(&fixture.client, 1));
        let error = fixture.open().await.submit(repeated).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"two calls have the id "0"; give each its own"#
        );
    }

    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn a_call_that_has_changed_does_not_get_the_old_answer() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    fixture.submit(1).await.unwrap();
    let changes: [fn(Extract<Ticket>) -> Extract<Ticket>; 4] = [
        |call| call.map_text(|_| "Fault no. 5.".to_owned()),
        |call| call.instructions("Be brief."),
        |call| call.context("Terms", "None"),
        |call| call.model("openai-chat:other"),
    ];

    for change in changes {
        let results = fixture.run_with(1, change).await;
        assert!(error_message(&results, 0).contains("was sent under this id"));
    }

    assert_eq!(error_kinds(&fixture.run(1).await), [None]);
    assert_eq!(fixture.service().sizes(), [1]);
}

#[tokio::test]
async fn a_bad_input_fails_alone_and_can_be_corrected() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    let with_empty =
        || calls(&fixture.client, 1).chain(stream::iter([(1, fixture.client.extract(" "))]));

    assert_eq!(
        error_kinds(
            &collect_results(fixture.open().await.run(with_empty))
                .await
                .unwrap()
        ),
        [None, Some(ErrorKind::Config)]
    );
    assert_eq!(error_kinds(&fixture.run(2).await), [None; 2]);
    assert_eq!(fixture.service().sizes(), [1, 1]);
}
