//! Tests how a run handles an answer that a constraint, a rule or a caller's check rejects.

use std::fmt::Debug;

use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{CheckError, ErrorKind, Violation, ViolationKind, llm_output};

use crate::support::tickets::{INPUT, INVALID_REPLY, Ticket, VALID_REPLY, ask, good_ticket};

#[tokio::test]
async fn an_invalid_error_keeps_the_last_value_and_prints_no_reply() {
    let reply = r#"{"title":"private words","priority":8}"#;
    let error = ask(&Scripted::texts([INVALID_REPLY, INVALID_REPLY, reply]).client())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.violations()[0].path()),
        (ErrorKind::Invalid, "priority")
    );
    assert_eq!(
        error.rejected::<Ticket>(),
        Some(Ticket {
            title: "private words".to_owned(),
            priority: 8
        })
    );
    assert_eq!(error.report().attempts[2].raw.as_deref(), Some(reply));

    let printed = format!("{error} {error:?} {error:#?}");
    assert!(
        printed.contains("priority")
            && !printed.contains("private words")
            && !printed.contains(INPUT),
        "{printed}"
    );
}

#[llm_output(rule = needs_order)]
#[derive(Debug)]
struct Claim {
    #[llm(quoted)]
    order: Option<String>,
    #[llm(range(max = 5))]
    priority: u8,
}

/// Sends a claim with no order to a person for review.
fn needs_order(claim: &Claim) -> Result<(), Violation> {
    if claim.order.is_some() {
        Ok(())
    } else {
        Err(Violation::new("give an order id")
            .at("order")
            .needs_review())
    }
}

#[tokio::test]
async fn a_violation_that_needs_review_ends_the_run_once_nothing_else_is_wrong() {
    // The first reply misquotes the order, the second is out of range, and the third only needs
    // review.
    let replies = [
        r#"{"order":"A-10","priority":1}"#,
        r#"{"order":null,"priority":9}"#,
        r#"{"order":null,"priority":1}"#,
    ];
    let model = Scripted::texts(replies);

    let error = model
        .client()
        .extract::<Claim>("About A-102.")
        .reasks(5)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::NeedsReview, 3)
    );
    assert_eq!(
        error.report().attempts[0].violations[0].kind(),
        ViolationKind::Quote
    );
    assert!(
        error
            .rejected::<Claim>()
            .is_some_and(|claim| claim.order.is_none() && claim.priority == 1)
    );
    let sent = serde_json::to_string(&model.requests()[2].messages).unwrap();
    assert!(
        !sent.contains("give an order id"),
        "a re-ask would press the model to invent an order: {sent}"
    );
}

#[tokio::test]
async fn a_callers_checks_are_fed_back_to_the_model() {
    let model = Scripted::texts([
        r#"{"title":"Drip","priority":2}"#,
        r#"{"title":"Leak","priority":1}"#,
        VALID_REPLY,
    ]);
    let run = ask(&model.client())
        .check(|ticket: &Ticket| {
            if ticket.title == "Leak" {
                Ok(())
            } else {
                Err(Violation::new("no such fault"))
            }
        })
        .check_async(|ticket: Ticket| async move {
            if ticket.priority > 1 {
                Ok(())
            } else {
                Err(CheckError::from(Violation::new("too low for a roof")))
            }
        });

    assert_eq!(run.await.unwrap(), good_ticket());
    let sent = serde_json::to_string(&model.requests()[2].messages).unwrap();
    assert!(
        sent.contains("no such fault") && sent.contains("too low for a roof"),
        "{sent}"
    );
}

#[tokio::test]
async fn a_check_that_cannot_run_ends_the_run() {
    let model = Scripted::new([Ok(Reply::text(VALID_REPLY)), Ok(Reply::text(VALID_REPLY))]);
    let failing_check = |_: Ticket| async {
        Err::<(), _>(CheckError::from(std::io::Error::other(
            "the database is down",
        )))
    };

    let error = ask(&model.client())
        .check_async(failing_check)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::CheckFailed, 1)
    );
    assert_eq!(error.report().attempts.len(), 1);
}

#[tokio::test]
async fn the_rejected_value_is_the_one_that_the_checks_saw() {
    // "Cat 001" is repaired to the choice `cat_001` before the check runs.
    let model = Scripted::texts([r#"{"title":"Cat 001","priority":1}"#]);
    let call = ask(&model.client()).choices("title", ["cat_001", "cat_002"]);

    let error = call
        .check(|_| Err(Violation::new("is unsure").needs_review()))
        .await
        .unwrap_err();

    assert_eq!(error.rejected::<Ticket>().unwrap().title, "cat_001");
}
