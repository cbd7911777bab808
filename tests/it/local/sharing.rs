//! What requests share: passes, and the prefixes that they have in common.

use std::sync::Mutex;

use futures_util::StreamExt;
use futures_util::future::join_all;
use structout_runtime::model::{Delta, Model};
use structout_runtime::{Batch, Client, ErrorKind, llm_output};

use super::fixture::isolated;
use super::{FindOrder, INPUTS, REAL, Ticket, client, text_request};

async fn a_batch_answers_as_single_calls_do(client: &Client, repeats: usize) {
    let inputs: Vec<String> = (0..repeats)
        .flat_map(|round| INPUTS.map(|input| format!("{input} {round}")))
        .collect();
    let calls = || {
        inputs
            .iter()
            .map(|input| client.extract::<Ticket>(input.as_str()).reasks(0))
    };
    let mut answers = Vec::new();
    // Alone, a call has the most guesses. With this many, it has none.
    for at_once in [1, 3, 64] {
        let results = Batch::new().concurrency(at_once).run(calls());
        let results = results
            .map(|(_, result)| result.unwrap())
            .map(|run| (run.value, run.report.usage.output_tokens));
        answers.push(results.collect::<Vec<_>>().await);
    }
    assert_eq!(answers[0], answers[1]);
    assert_eq!(answers[0], answers[2]);
}

#[tokio::test]
async fn a_batch_of_noise_answers_as_single_calls_do() {
    let Some(tiny) = isolated("sharing::a_batch_of_noise_answers_as_single_calls_do") else {
        return;
    };
    a_batch_answers_as_single_calls_do(&client(&tiny), 8).await;
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_batch_answers_as_single_calls_do() {
    a_batch_answers_as_single_calls_do(&Client::new(REAL).unwrap(), 3).await;
}

async fn cached_tokens(model: &dyn Model, text: &str) -> u64 {
    model
        .send(&text_request(text, 2).await, None)
        .await
        .unwrap()
        .usage
        .cached_tokens
}

#[tokio::test]
async fn a_prefix_is_read_once_by_requests_that_come_together() {
    let Some(tiny) = isolated("sharing::a_prefix_is_read_once_by_requests_that_come_together")
    else {
        return;
    };
    let model = client(&tiny).model();
    let texts: Vec<String> = (0..10)
        .map(|index| format!("{}{index}", "word ".repeat(200)))
        .collect();
    let cached = join_all(texts.iter().map(|text| cached_tokens(&*model, text))).await;
    assert_eq!(
        cached.iter().filter(|cached| **cached < 990).count(),
        1,
        "{cached:?}"
    );
}

#[tokio::test]
async fn a_few_prefixes_are_kept_whatever_runs_between() {
    let Some(tiny) = isolated("sharing::a_few_prefixes_are_kept_whatever_runs_between") else {
        return;
    };
    let model = client(&tiny).model();
    let text = |prompt: usize, input: usize| format!("{}{input}", format!("{prompt} ").repeat(100));
    for prompt in 0..4 {
        assert!(cached_tokens(&*model, &text(prompt, 0)).await < 20);
    }
    for input in 1..20 {
        assert!(cached_tokens(&*model, &text(3, input)).await > 200);
    }
    for prompt in 0..3 {
        assert!(cached_tokens(&*model, &text(prompt, 1)).await > 200);
    }
    for prompt in 10..18 {
        cached_tokens(&*model, &text(prompt, 0)).await;
    }
    assert!(cached_tokens(&*model, &text(3, 0)).await < 20);
}

#[tokio::test]
async fn a_request_neither_waits_for_a_long_one_nor_fails_with_another() {
    #[llm_output]
    struct Endless(#[llm(length(min = 100_000))] Vec<u32>);

    let Some(tiny) =
        isolated("sharing::a_request_neither_waits_for_a_long_one_nor_fails_with_another")
    else {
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
    let Some(tiny) = isolated("sharing::each_stream_gets_its_own_reply") else {
        return;
    };
    let model = client(&tiny).model();
    let stream = async |input: &str| {
        let streamed = Mutex::new(String::new());
        let sink = |delta: Delta<'_>| match delta {
            Delta::Text(text) => streamed.lock().unwrap().push_str(text),
            other => panic!("{other:?}"),
        };
        let reply = model
            .send(&text_request(input, 40).await, Some(&sink))
            .await
            .unwrap();
        assert!(!reply.turn.text.is_empty());
        assert_eq!(*streamed.lock().unwrap(), reply.turn.text);
    };
    join_all(INPUTS.map(stream)).await;
}
