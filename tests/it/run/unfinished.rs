//! Tests that a held or failed run keeps the valid values of its answer, with their evidence.

use serde_json::json;
use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Error, ErrorKind, Violation, llm_output};

const RECEIPT: &str = "Acme Ltd. Card 4711. Tea 3, jam 9. Total 12.";

#[llm_output(rule = is_small)]
#[derive(Debug)]
struct Receipt {
    #[llm(quoted)]
    shop: String,
    #[llm(quoted, sensitive)]
    card: Option<String>,
    #[llm(each(quoted))]
    prices: Vec<u32>,
    #[llm(quoted)]
    total: u32,
}

fn is_small(receipt: &Receipt) -> Result<(), Violation> {
    if receipt.total > 10 {
        return Err(Violation::new("is large").at("total").needs_review());
    }
    Ok(())
}

/// Returns the error of a call whose model gives these replies, and then has an outage.
async fn error_after(replies: &[&str]) -> Error {
    let replies: Vec<_> = replies.iter().map(|reply| Reply::text(*reply)).collect();
    let model = Scripted::from_fn(move |request| {
        // Each re-ask adds the rejected answer and the feedback on it.
        let reply = replies.get(request.messages.len() / 2).cloned();
        reply.ok_or_else(|| Failure::new(ErrorKind::Unavailable, "down"))
    });
    let call = model.client().extract::<Receipt>(RECEIPT);
    call.retries(0).await.unwrap_err()
}

#[tokio::test]
async fn a_failed_run_keeps_its_valid_values_with_their_evidence() {
    let reply = r#"{"shop": "Acme Ltd", "card": null, "prices": [3, 8, "?"], "total": "many"}"#;

    let error = error_after(&[reply; 3]).await;

    let unfinished = error.unfinished().unwrap();
    let kept = json!({"shop": "Acme Ltd", "card": null, "prices": [3, null, null], "total": null});
    assert_eq!(
        (error.kind(), &unfinished.value),
        (ErrorKind::Invalid, &kept)
    );
    let evidence: Vec<_> = unfinished.quotes.iter().map(|found| found.text()).collect();
    assert_eq!(evidence, ["Acme Ltd", "3"]);
}

#[tokio::test]
async fn a_held_run_keeps_the_doubtful_value_too_and_masks_its_page() {
    let reply = r#"{"shop": "Acme Ltd", "card": "4711", "prices": [3, 9], "total": 12}"#;

    let error = error_after(&[reply]).await;

    let unfinished = error.unfinished().unwrap();
    assert_eq!(error.kind(), ErrorKind::NeedsReview);
    assert_eq!(unfinished.value["total"], 12);
    assert_eq!(unfinished.quotes.get("total").unwrap().bytes, 41..43);
    let page = unfinished.quotes.to_html();
    assert!(page.contains("Acme Ltd") && !page.contains("4711"));
}

#[tokio::test]
async fn an_outage_or_an_unreadable_reply_does_not_lose_the_answer_before_it() {
    let reply = r#"{"shop": "Acme Ltd", "card": null, "prices": [], "total": 5}"#;

    for replies in [&[reply][..], &[reply, "Sorry."]] {
        let error = error_after(replies).await;

        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_eq!(error.unfinished().unwrap().value["shop"], "Acme Ltd");
    }
}

#[tokio::test]
async fn a_run_with_no_answer_has_nothing_unfinished() {
    assert!(error_after(&[]).await.unfinished().is_none());
}
