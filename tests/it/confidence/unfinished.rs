//! Tests that a held or failed run keeps the confidence of its values.

use structout_runtime::{Chunks, Error, ErrorKind, llm_output};

use super::{last_input, logprobs_model, reply_from_tokens};
use crate::support::evaluations::assert_close;

#[llm_output]
#[derive(Debug)]
struct Booking {
    name: String,
    #[llm(range(max = 8))]
    people: u8,
}

fn booking(people: u8) -> String {
    format!(r#"{{"name": "|Ada@0.6|", "people": |{people}|}}"#)
}

fn confidence_of_name(error: &Error) -> f64 {
    let confidence = error.unfinished().unwrap().confidence.as_ref().unwrap();
    confidence.get("name").unwrap()
}

#[tokio::test]
async fn a_run_that_is_invalid_or_below_its_threshold_keeps_its_confidence() {
    for (people, kind) in [(9, ErrorKind::Invalid), (2, ErrorKind::NeedsReview)] {
        let model = logprobs_model("m", move |_| reply_from_tokens(&booking(people)));

        let call = model.client().extract::<Booking>("A table.");
        let error = call.review_below(0.9).await.unwrap_err();

        assert_eq!(error.kind(), kind);
        assert_close(confidence_of_name(&error), 0.6);
    }
}

#[tokio::test]
async fn a_run_with_one_bad_chunk_keeps_the_confidence_of_the_others() {
    let model = logprobs_model("m", |request| {
        let people = if last_input(request).contains("Bad") {
            9
        } else {
            2
        };
        reply_from_tokens(&booking(people))
    });

    let call = model.client().extract::<Booking>("Good line.\nBad line.");
    let call = call.chunked(Chunks::chars(12).overlap(0));
    let error = call.with_confidence().await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_close(confidence_of_name(&error), 0.6);
}
