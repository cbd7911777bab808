//! Measures the time that a client adds to a loopback call, above bare reqwest.

use std::hint::black_box;

use rstructor::LLMClient;
use serde_json::json;
use structout_runtime::LlmOutput;
use tokio::runtime::Runtime;

use crate::loopback::{self, Loopback, Turn};
use crate::measure::{ensure, medians, row, runtime};
use crate::stacks::{API_KEY, MODEL, QUESTION, REPLY, hand_made, structout};
use crate::{Fallible, stacks};

/// The number of calls in one timed block.
const CALLS: usize = 200;
const ROUNDS: usize = 61;

pub fn run() -> Fallible {
    let response = loopback::reply(&Turn::text(REPLY));
    let loopback = Loopback::start(move |_| response.clone())?;
    let base_url = loopback.server.url();
    let runtime = runtime()?;
    let _context = runtime.enter();

    let http = reqwest::Client::new();
    let url = reqwest::Url::parse(&format!("{base_url}/chat/completions"))?;
    let body = request_body();
    let bare_call = || async {
        let request = http
            .post(url.clone())
            .bearer_auth(API_KEY)
            .header("content-type", "application/json");
        request
            .body(body.clone())
            .send()
            .await?
            .error_for_status()?
            .bytes()
            .await
    };
    let our_client = structout::client(&base_url)?;
    let their_client = stacks::rstructor::client(&base_url)?;
    let hand_client = hand_made::client(&base_url);

    let times = medians(
        ROUNDS,
        [
            &mut || run_calls(&runtime, bare_call),
            &mut || {
                run_calls(&runtime, || {
                    structout::extract(&our_client, QUESTION).into_future()
                })
            },
            &mut || {
                run_calls(&runtime, || {
                    their_client.materialize::<stacks::rstructor::Ticket>(QUESTION)
                })
            },
            &mut || run_calls(&runtime, || hand_made::extract(&hand_client, QUESTION)),
        ],
    )?;
    ensure(
        loopback.server.count() == times.len() * ROUNDS * CALLS,
        "a call took more than one request",
    )?;

    let [bare, ours, theirs, by_hand] = times.map(|time| time / CALLS as f64 * 1e6);
    let better_peer = theirs.min(by_hand) - bare;
    let cell = |time: f64| {
        format!(
            "{:.2}x ({:+.0} µs)",
            (time - bare) / better_peer,
            time - bare
        )
    };

    let work = format!("Time per call above bare reqwest ({bare:.0} µs), against the better peer");
    row(&work, &[ours, theirs, by_hand].map(cell));
    Ok(())
}

/// Makes [`CALLS`] calls, one after another.
fn run_calls<F, T, E>(runtime: &Runtime, call: impl Fn() -> F) -> Fallible
where
    F: Future<Output = Result<T, E>>,
    E: std::fmt::Display,
{
    runtime.block_on(async {
        for _ in 0..CALLS {
            black_box(call().await.map_err(|error| error.to_string())?);
        }
        Ok(())
    })
}

/// Returns the baseline's request body. It is as large as the clients' own, so that the server and
/// the kernel do the same work for it.
fn request_body() -> String {
    let schema = json!({ "name": "Ticket", "strict": true, "schema": structout::Ticket::schema() });
    let format = json!({ "type": "json_schema", "json_schema": schema });
    let messages = json!([{ "role": "user", "content": QUESTION }]);
    json!({ "model": MODEL, "messages": messages, "response_format": format }).to_string()
}
