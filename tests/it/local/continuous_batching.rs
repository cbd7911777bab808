//! Continuous batching and speculative decoding: requests share forward passes, and that changes
//! no reply.

use futures_util::StreamExt;
use futures_util::future::join_all;

use structout_runtime::{Batch, Client, ErrorKind, llm_output};

use super::child_process::isolated;
use super::{FindOrder, INPUTS, REAL_MODEL, Ticket, client, send_streamed};

/// Runs the same calls at three levels of concurrency, and compares their values and token counts.
async fn assert_batch_matches_single_calls(client: &Client, repeats: usize) {
    let inputs: Vec<String> = (0..repeats)
        .flat_map(|round| INPUTS.map(|input| format!("{input} {round}")))
        .collect();
    let calls = || {
        inputs
            .iter()
            .map(|input| client.extract::<Ticket>(input.as_str()).reasks(0))
    };

    let mut answers = Vec::new();
    // A call that runs alone has the longest drafts, and one among 64 has none.
    for concurrency in [1, 3, 64] {
        let results = Batch::new().concurrency(concurrency).run(calls());
        let results = results
            .map(|(_, result)| result.unwrap())
            .map(|run| (run.value, run.report.usage.output_tokens));
        answers.push(results.collect::<Vec<_>>().await);
    }

    assert_eq!(answers[0], answers[1]);
    assert_eq!(answers[0], answers[2]);
}

#[tokio::test]
async fn a_batch_answers_as_single_calls_do() {
    let Some(tiny) = isolated("continuous_batching::a_batch_answers_as_single_calls_do") else {
        return;
    };

    assert_batch_matches_single_calls(&client(&tiny), 8).await;
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_batch_answers_as_single_calls_do() {
    assert_batch_matches_single_calls(&Client::new(REAL_MODEL).unwrap(), 3).await;
}

#[tokio::test]
async fn a_request_neither_waits_for_a_long_one_nor_fails_with_another() {
    #[llm_output]
    struct Endless(#[llm(length(min = 100_000))] Vec<u32>);

    let Some(tiny) = isolated(
        "continuous_batching::a_request_neither_waits_for_a_long_one_nor_fails_with_another",
    ) else {
        return;
    };

    let client = client(&tiny);
    let long = client
        .extract::<Endless>("Count.")
        .max_tokens(3000)
        .reasks(0)
        .run();
    let others = async {
        let failing = client.extract::<FindOrder>("There is no order.").run();
        tokio::join!(failing, client.extract::<FindOrder>("Order A-1.").run())
    };

    tokio::select! {
        biased;
        _ = long => panic!("the short requests waited"),
        (failed, found) = others => {
            assert_eq!(failed.unwrap_err().kind(), ErrorKind::Invalid);
            assert_eq!(found.unwrap().value.id, "A-1");
        }
    }
}

#[tokio::test]
async fn each_stream_gets_its_own_reply() {
    let Some(tiny) = isolated("continuous_batching::each_stream_gets_its_own_reply") else {
        return;
    };

    let model = client(&tiny).model();
    let stream = async |input: &str| {
        let reply = send_streamed(&*model, input, 40).await;
        assert!(!reply.turn.text.is_empty());
    };

    join_all(INPUTS.map(stream)).await;
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_stops_when_its_caller_does() {
    #[llm_output]
    struct Endless {
        #[llm(length(min = 100_000))]
        numbers: Vec<u32>,
    }

    let client = Client::new(REAL_MODEL).unwrap();

    // These streams fill the batch. Unless they stop, the next request waits for 8,000 tokens.
    let mut streams = [(); 32].map(|()| {
        client
            .extract::<Endless>("Count.")
            .max_tokens(8000)
            .stream()
    });
    join_all(
        streams
            .iter_mut()
            .map(async |stream| drop(stream.next().await.unwrap().unwrap())),
    )
    .await;
    drop(streams);

    let next = client
        .extract::<bool>("Is ice cold?")
        .retries(0)
        .request_timeout(std::time::Duration::from_secs(60));
    next.await.unwrap();
}
