//! Tests of which calls share a cached answer.

use structout_runtime::model::Profile;
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Cache, Caller, Chunks, Client, Media, Mode, PromptCache, llm_output};

use super::{caching_client, is_cached, valid_model};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{Counter, INPUT, VALID_REPLY, ask, connect, find_order, good_ticket};

#[tokio::test]
async fn only_the_settings_that_can_change_an_answer_are_in_the_key() {
    let cache = Cache::in_memory();
    let client = valid_model().client().cache(cache.clone());

    let history = ask(&client).run().await.unwrap().history;
    let other = valid_model()
        .with_profile(Profile::new("scripted", "other"))
        .client();
    let picture =
        |last: u8| Media::from_bytes([b"\x89PNG\r\n\x1a\n", &[last][..]].concat()).unwrap();
    let differing_calls = [
        client.extract("Another leak"),
        ask(&client).instructions("Be terse."),
        ask(&client).context("lease", "Ours."),
        ask(&client).example("A drip", &good_ticket()),
        ask(&client).history(history),
        ask(&client).attach(picture(0)),
        ask(&client).attach(picture(1)),
        ask(&client).choices("title", ["Leak", "Fire"]),
        ask(&client).mode(Mode::Json),
        ask(&client).temperature(0.5),
        ask(&client).max_tokens(99),
        ask(&client).extra_body("seed", 1),
        ask(&client).header("x-beta", "1"),
        ask(&client).votes(2),
        ask(&client).chunked(Chunks::chars(500)),
        ask(&client).tool(find_order(&Counter::default()).cacheable()),
        ask(&client)
            .tool(find_order(&Counter::default()).cacheable())
            .max_tool_turns(0),
        ask(&client).caller(Caller::new("ada")),
        ask(&client).caller(Caller::new("ada").scope("north")),
        ask(&other.cache(cache)),
    ];

    for (index, call) in differing_calls.into_iter().enumerate() {
        assert!(
            !is_cached(call.clone()).await && is_cached(call).await,
            "call {index}"
        );
    }

    // Tags, retries and prompt caching are not in the key, and callers of one scope share answers.
    assert!(
        is_cached(
            ask(&client)
                .tag("a", "b")
                .retries(9)
                .prompt_cache(PromptCache::Long)
        )
        .await
    );
    assert!(is_cached(ask(&client).caller(Caller::new("bob").scope("north"))).await);
    assert!(!is_cached(ask(&client).uncached()).await);
}

#[tokio::test]
async fn the_base_url_and_the_extra_body_are_in_the_key_and_the_api_key_is_not() {
    let cache = Cache::in_memory();
    let reply = Wire::Chat.reply(&Turn::text(VALID_REPLY));
    let one = Server::always(reply.clone()).await;
    let two = Server::always(reply).await;
    let with_extra_body = Client::builder("vllm:m")
        .base_url(one.url())
        .extra_body("seed", 1)
        .build()
        .unwrap();
    let with_other_api_key = Client::builder("vllm:m")
        .base_url(one.url())
        .api_key("another")
        .build()
        .unwrap();

    for (client, is_hit) in [
        (connect("vllm", &one), false),
        (connect("vllm", &two), false),
        (with_extra_body, false),
        (with_other_api_key, true),
    ] {
        assert_eq!(is_cached(ask(&client.cache(cache.clone()))).await, is_hit);
    }
}

#[tokio::test]
async fn a_wrapped_models_base_url_is_in_the_key() {
    let cache = Cache::in_memory();
    let folder = tempfile::tempdir().unwrap();
    let reply = Wire::Chat.reply(&Turn::text(VALID_REPLY));

    for server in &[
        Server::always(reply.clone()).await,
        Server::always(reply).await,
    ] {
        let recorder = Recorder::new(
            connect("vllm", server).model(),
            folder.path().join("run.json"),
        );

        assert!(!is_cached(ask(&Client::from_model(recorder).cache(cache.clone()))).await);
    }
}

#[tokio::test]
async fn types_that_differ_only_in_their_names_share_nothing() {
    #[llm_output]
    struct Spam {
        answer: bool,
    }

    #[llm_output]
    struct Urgent {
        answer: bool,
    }

    let client = caching_client(&Scripted::texts([
        r#"{"answer": true}"#,
        r#"{"answer": false}"#,
    ]));

    assert!(client.extract::<Spam>(INPUT).await.unwrap().answer);
    assert!(!client.extract::<Urgent>(INPUT).await.unwrap().answer);
}
