//! Measures streaming a 100 KB reply in 4-byte deltas over loopback.

use std::hint::black_box;

use futures_util::StreamExt;
use rstructor::{LLMClient, OpenAIClient, StreamedObject};
use structout_runtime::Client;
use structout_runtime::stream::Update;

use crate::in_process::{DELTA_BYTES, article, paragraphs};
use crate::loopback::{self, Loopback, Turn};
use crate::measure::{ensure, medians, row, runtime};
use crate::stacks::QUESTION;
use crate::{Fallible, stacks};

const ROUNDS: usize = 3;

/// The size of the server's writes. rstructor shifts its buffer for each line, so larger chunks
/// would cost it more.
const CHUNK_BYTES: usize = 4096;

pub fn run() -> Fallible {
    let expected = paragraphs(100);
    let response =
        loopback::streamed(&Turn::text(&article(&expected)), DELTA_BYTES).chunks([CHUNK_BYTES]);
    let loopback = Loopback::start(move |_| response.clone())?;
    let runtime = runtime()?;
    let _context = runtime.enter();
    let our_client = stacks::structout::client(&loopback.server.url())?;
    let their_client = stacks::rstructor::client(&loopback.server.url())?;
    let confirm = |read: Vec<String>| ensure(read == expected, "a stream ended in the wrong value");

    let [ours, theirs] = medians(
        ROUNDS,
        [
            &mut || confirm(runtime.block_on(with_structout(&our_client))?),
            &mut || confirm(runtime.block_on(with_rstructor(&their_client))?),
        ],
    )?;

    let cell = |time: f64| format!("{:.0}x ({:.0} ms)", time / ours, time * 1e3);
    // The last column is that of the hand-made stack, which parses only a whole reply.
    row(
        "Stream 100 KB in 4-byte deltas",
        &[cell(ours), cell(theirs), "no partial values".to_owned()],
    );
    Ok(())
}

/// Streams an article, and returns its paragraphs. This looks into the typed partial value at every
/// update, since rstructor hands one over at every delta.
pub async fn with_structout(client: &Client) -> Fallible<Vec<String>> {
    let mut stream = client
        .extract::<stacks::structout::Article>(QUESTION)
        .reasks(0)
        .partials();
    while let Some(event) = stream.next().await {
        if let Update::Done(outcome) = event? {
            return Ok(outcome.value.paragraphs);
        }
        black_box(
            stream
                .value()
                .is_some_and(|partial| partial.paragraphs.is_some()),
        );
    }
    Err("structout's stream ended with no value".into())
}

async fn with_rstructor(client: &OpenAIClient) -> Fallible<Vec<String>> {
    let mut stream = client.materialize_stream::<stacks::rstructor::Article>(QUESTION);
    while let Some(object) = stream.next().await {
        match object? {
            StreamedObject::Complete(article) => return Ok(article.paragraphs),
            StreamedObject::Partial(partial) => black_box(partial.get("paragraphs").is_some()),
        };
    }
    Err("rstructor's stream ended with no value".into())
}
