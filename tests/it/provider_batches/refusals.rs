//! What a batch cannot do.

use futures_util::{StreamExt, stream};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Client, ErrorKind, Extract, Tool, ToolError};

use super::{Site, call, calls, calls_with, gather, kinds, open, right};
use crate::support::desk::{FindOrder, Ticket, connect};
use crate::support::formats::Wire;

#[tokio::test]
async fn one_call_that_cannot_be_batched_holds_back_all() {
    let site = Site::new(Wire::Anthropic, right).await;
    let last = || call(&site.client, 700);
    let write = Tool::write(|_: FindOrder, _| async { Ok::<_, ToolError>("done") });
    let cases: [(Extract<Ticket>, &str); 4] = [
        (last().tool(write.clone()), "a write"),
        (
            last().tool(write).chunked(Chunks::chars(500)),
            "chunked call cannot have tools",
        ),
        (last().header("x-tenant", "a"), "headers"),
        (
            call(&connect("anthropic", &site.server), 700),
            "another client",
        ),
    ];
    for (last, words) in cases {
        let all = calls(&site.client, 700).chain(stream::iter([(700, last)]));
        let error = site.open().await.submit(all).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(words),
            "{error}"
        );
    }
    assert_eq!(site.server.count(), 0);
    assert_eq!(site.submit(2).await.unwrap().running, 2);
}

#[tokio::test]
async fn every_model_needs_a_batch_service() {
    let site = Site::new(Wire::Chat, right).await;
    let clients: [(Client, &str); 5] = [
        (connect("groq", &site.server), "no batch service"),
        (connect("azure", &site.server), "no batch service"),
        (
            connect("vertex-anthropic", &site.server),
            "no batch service",
        ),
        (
            site.client.clone().fallback(connect("vllm", &site.server)),
            "vllm:m has no batch service",
        ),
        (Scripted::new([]).client(), "use a `Batch`"),
    ];
    for (client, words) in clients {
        let error = open(&client, &site.folder)
            .await
            .submit(calls(&client, 1))
            .await
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(words),
            "{error}"
        );
    }
    assert_eq!(site.server.count(), 0);
}

#[tokio::test]
async fn an_id_may_be_used_once() {
    let site = Site::new(Wire::Chat, right).await;
    for count in [2, 600] {
        let repeated = calls(&site.client, count).chain(calls(&site.client, 1));
        let error = site.open().await.submit(repeated).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            r#"two calls have the id "0"; give each its own"#
        );
    }
    assert_eq!(site.server.count(), 0);
}

#[tokio::test]
async fn a_call_that_has_changed_does_not_get_the_old_answer() {
    let site = Site::new(Wire::Chat, right).await;
    site.submit(1).await.unwrap();
    let changes: [fn(Extract<Ticket>) -> Extract<Ticket>; 4] = [
        |call| call.map_text(|_| "Fault no. 5.".to_owned()),
        |call| call.instructions("Be brief."),
        |call| call.context("Terms", "None"),
        |call| call.model("openai-chat:other"),
    ];
    for change in changes {
        let results = gather(
            site.open()
                .await
                .run(|| calls_with(&site.client, 1, change)),
        )
        .await
        .unwrap();
        assert!(
            results[&0]
                .as_ref()
                .unwrap_err()
                .to_string()
                .contains("was sent under this id")
        );
    }
    assert_eq!(
        (kinds(&site.run(1).await), site.service().sizes()),
        (vec![None], vec![1])
    );
}

#[tokio::test]
async fn a_bad_input_fails_alone_and_can_be_mended() {
    let site = Site::new(Wire::Chat, right).await;
    let with_empty = || calls(&site.client, 1).chain(stream::iter([(1, site.client.extract(" "))]));
    assert_eq!(
        kinds(&gather(site.open().await.run(with_empty)).await.unwrap()),
        [None, Some(ErrorKind::Config)]
    );
    assert_eq!(
        (kinds(&site.run(2).await), site.service().sizes()),
        (vec![None; 2], vec![1, 1])
    );
}
