//! Tests what one call's failure means for the other calls of its batch.

use std::time::Duration;

use futures_util::StreamExt;
use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Client, ErrorKind};

use crate::support::tickets::{VALID_REPLY, ask};

#[tokio::test(start_paused = true)]
async fn a_rate_limit_slows_a_batch_even_when_nothing_is_retried() {
    let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
    limited.retry_after = Some(Duration::from_secs(30));
    let client = Scripted::new([Err(limited), Ok(Reply::text(VALID_REPLY))]).client();
    let started = tokio::time::Instant::now();

    let results = Batch::new()
        .concurrency(1)
        .run([ask(&client).retries(0), ask(&client)]);

    assert_eq!(
        results
            .map(|(_, result)| result.is_ok())
            .collect::<Vec<_>>()
            .await,
        [false, true]
    );
    assert_eq!(started.elapsed().as_secs(), 30);
}

#[tokio::test]
async fn a_panic_in_one_call_of_a_batch_loses_no_other() {
    let client: Client = Scripted::texts([VALID_REPLY; 2]).client();

    let results = Batch::new().run([
        ask(&client).check(|_| panic!("a bug in a check")),
        ask(&client),
    ]);
    let kinds: Vec<_> = results
        .map(|(_, result)| result.err().map(|error| error.kind()))
        .collect()
        .await;

    assert_eq!(kinds, [Some(ErrorKind::CheckFailed), None]);
}
