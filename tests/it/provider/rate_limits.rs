//! A rate limit holds back only the provider that reported it.

use std::time::Duration;

use futures_util::StreamExt;
use structout_runtime::Batch;

use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{VALID_REPLY, ask, connect, good_ticket};

#[tokio::test]
async fn in_a_batch_only_the_provider_that_is_rate_limited_waits() {
    for fallback in ["anthropic", "openai-chat"] {
        let first = Server::always(Wire::Chat.error(429).header("retry-after", "3600")).await;
        let (second, _) = Wire::of(&format!("{fallback}:m"))
            .serve_turns([Turn::text(VALID_REPLY)])
            .await;
        let client = connect("openai-chat", &first).fallback(connect(fallback, &second));
        let mut results = Batch::new()
            .concurrency(1)
            .run([ask(&client), ask(&client)]);

        // A rate limit holds back the first provider for a minute, which is longer than this
        // timeout.
        let answered = tokio::time::timeout(Duration::from_secs(30), results.next()).await;
        let (_id, result) = answered.expect("the fallback should not wait").unwrap();
        assert_eq!(result.unwrap().value, good_ticket());

        assert!(
            tokio::time::timeout(Duration::from_millis(100), results.next())
                .await
                .is_err()
        );
        assert_eq!(
            first.count(),
            1,
            "the next call waits for the first provider"
        );
    }
}
