//! Tests of chunks whose replies are truncated, invalid or refused, and of the budget that chunks
//! share.

use serde_json::json;
use structout_runtime::model::{Failure, Finish, Reply, Usage};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, ErrorKind, Media, Tool, ToolError, llm_output};

use super::{Payment, PaymentLog, input, payments, payments_call, perfect_reader, perfect_reply};

fn truncated_reply() -> Reply {
    let mut reply = Reply::text(r#"{"items": [{"payee": "Ada", "amount": 2"#);
    reply.finish = Finish::Length;
    reply
}

#[tokio::test]
async fn a_chunk_that_is_too_long_is_split_again() {
    let log = PaymentLog::prose(10_000);
    for too_long in [
        Ok(truncated_reply()),
        Err(Failure::new(ErrorKind::TooLarge, "past the context")),
    ] {
        let model = Scripted::from_fn(move |request| match input(request).len() {
            ..700 => Ok(perfect_reply(request)),
            _ => too_long.clone(),
        });

        for chars in [3_000, 20_000] {
            let chunks = Chunks::chars(chars).overlap(60);
            let call = payments_call(&model, &log, chars).chunked(chunks);

            let outcome = call.run().await.unwrap();

            assert_eq!(outcome.value, log.payments);
            assert!(
                outcome
                    .quotes
                    .iter()
                    .map(|evidence| &evidence.bytes)
                    .eq(&log.places)
            );
        }
    }
}

#[tokio::test]
async fn the_error_for_a_failed_chunk_has_its_range_and_the_rest_of_the_value() {
    let mut log = PaymentLog::prose(6_000);
    // The model fails on any chunk that has the word `Mystery`.
    let marker_at = log.text[3_000..].find("Nothing").unwrap() + 3_000;
    log.text
        .replace_range(marker_at..marker_at + "Nothing".len(), "Mystery");
    let failures = [
        (ErrorKind::Truncated, Ok(truncated_reply())),
        (
            ErrorKind::Invalid,
            Ok(Reply::text(
                r#"{"items": [{"payee": "Nobody", "amount": 1}]}"#,
            )),
        ),
        (
            ErrorKind::BadRequest,
            Err(Failure::new(ErrorKind::BadRequest, "no")),
        ),
    ];

    for (kind, failure) in failures {
        let model = Scripted::from_fn(move |request| {
            if input(request).contains("Mystery") {
                failure.clone()
            } else {
                Ok(perfect_reply(request))
            }
        });

        let error = payments_call(&model, &log, 800).await.unwrap_err();
        let unfinished = error.unfinished().unwrap();
        let [missing] = &unfinished.missing[..] else {
            panic!("{unfinished:?}")
        };

        assert_eq!(error.kind(), kind);
        assert!(
            missing.contains(&marker_at) && missing.len() < 2_000,
            "{missing:?}"
        );
        assert!(
            error
                .to_string()
                .contains(&format!("bytes {missing:?} of the input were not read")),
            "{error}"
        );
        assert!(
            error.rejected::<Vec<Payment>>().is_none(),
            "a part is not the answer"
        );

        let found: Vec<_> = unfinished
            .quotes
            .iter()
            .map(|evidence| evidence.bytes.clone())
            .collect();

        assert!(
            log.places
                .iter()
                .all(|place| found.contains(place) || missing.contains(&place.start))
        );

        // Each payment has two quotes.
        assert_eq!(unfinished.value.as_array().unwrap().len() * 2, found.len());
    }
}

#[tokio::test]
async fn a_chunk_is_reasked_for_a_quote_that_only_another_chunk_has() {
    let mut log = PaymentLog::prose(2_000);
    log.text += "Zed";

    // Only the last chunk has `Zed`. The first answer for each of the others quotes it anyway.
    let model = Scripted::from_fn(|request| {
        let mut items = payments(input(request));
        if request.messages.len() == 1 && !input(request).contains("Zed") {
            items.push(json!({"payee": "Zed", "amount": 25}));
        }
        Ok(Reply::text(json!({ "items": items }).to_string()))
    });

    assert_eq!(
        payments_call(&model, &log, 500).await.unwrap(),
        log.payments
    );
}

#[tokio::test]
async fn max_requests_counts_per_chunk_and_max_total_tokens_per_call() {
    let log = PaymentLog::prose(10_000);
    let model = Scripted::from_fn(|request| {
        let mut reply = perfect_reply(request);
        reply.usage = Usage::new(900, 100);
        Ok(reply)
    });

    let report = payments_call(&model, &log, 500)
        .max_requests(1)
        .run()
        .await
        .unwrap()
        .report;

    assert!(report.attempts.len() > 20);
    assert_eq!(report.usage.total(), 1_000 * report.attempts.len() as u64);

    let error = payments_call(&model, &log, 500)
        .max_total_tokens(5_000)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.report().usage.total()),
        (ErrorKind::Budget, 5_000)
    );
    assert_eq!(
        error.unfinished().unwrap().missing.last().unwrap().end,
        log.text.len()
    );
}

#[tokio::test]
async fn splitting_chunks_again_does_not_raise_the_request_limit() {
    let log = PaymentLog::prose(10_000);
    let always_truncated = Scripted::from_fn(|_| Ok(truncated_reply()));

    let error = payments_call(&always_truncated, &log, 5_000)
        .max_requests(2)
        .await
        .unwrap_err();

    assert_eq!(
        error.unfinished().unwrap().missing,
        std::slice::from_ref(&(0..log.text.len()))
    );
    assert_eq!(
        always_truncated.requests().len(),
        4,
        "two for each of two chunks"
    );
}

#[tokio::test]
async fn a_wrong_key_is_not_tried_on_every_chunk() {
    let model = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Auth, "wrong key")));
    let error = payments_call(&model, &PaymentLog::prose(50_000), 500)
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Auth);
    assert!(
        model.requests().len() <= 4,
        "four chunks run at once by default"
    );
}

#[tokio::test]
async fn a_fallback_reads_the_chunks_that_the_first_model_cannot() {
    let log = PaymentLog::prose(3_000);
    let down = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let call = down
        .client()
        .fallback(perfect_reader().client())
        .extract::<Vec<Payment>>(&log.text);

    assert_eq!(
        call.retries(0).chunked(Chunks::chars(500)).await.unwrap(),
        log.payments
    );
}

#[tokio::test]
async fn what_cannot_be_chunked_is_refused_before_any_request() {
    #[llm_output]
    struct Pay {}

    let model = perfect_reader();
    let call = |chunks| {
        model
            .client()
            .extract::<Vec<Payment>>("Text.")
            .chunked(chunks)
    };
    let usual = Chunks::chars(500);
    let calls = [
        (call(Chunks::chars(0)), "0 characters"),
        (
            call(usual).tool(Tool::read_only(|_: Pay, _| async {
                Ok::<_, ToolError>(())
            })),
            "tools",
        ),
        (
            call(usual).attach(Media::from_bytes(b"%PDF-1.7").unwrap()),
            "attachment",
        ),
    ];

    for (call, cause) in calls {
        let error = call.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains(cause),
            "{error}"
        );
    }

    assert!(model.requests().is_empty());
}
