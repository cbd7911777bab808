//! Tests how the desk turns messages into draft tickets.

use structout_runtime::bundle::Bundle;
use structout_runtime::model::Reply;

use super::desk::Step;
use super::fixture::{Fixture, PROMPT_FOLDER, REPAIR_MESSAGE, ticket};

#[tokio::test]
async fn a_low_risk_message_becomes_one_draft() {
    let fixture = Fixture::new();

    for _ in 0..2 {
        let step = fixture
            .handle(REPAIR_MESSAGE, vec![ticket("repair", Some("A-101"))])
            .await;
        assert_eq!(
            step,
            Step::Drafted {
                key: "draft:c-1:m-1".into()
            }
        );
    }

    // Another ticket for the same message id conflicts with the first.
    assert!(matches!(
        fixture
            .handle(REPAIR_MESSAGE, vec![ticket("question", None)])
            .await,
        Step::ForAPerson(_)
    ));

    let effects = fixture.effects().await;
    assert_eq!(effects.len(), 1);
    assert!(
        effects[0].0 == "create_draft" && effects[0].1.contains(r#""category":"repair""#),
        "{effects:?}"
    );

    let record = &fixture.audit()[0];
    assert_eq!(
        record["prompt_version"]["hash"],
        Bundle::open(PROMPT_FOLDER).unwrap().hash()
    );
    assert!(
        !record.to_string().contains(REPAIR_MESSAGE),
        "the message stays out of the audit log"
    );
}

#[tokio::test]
async fn the_desk_asks_questions_and_remembers_the_answers_even_after_a_very_long_message() {
    let fixture = Fixture::new();

    for text in ["Well. ".repeat(5000), "It is about A-101.".to_owned()] {
        let step = fixture
            .handle(&text, vec![Reply::text("What is wrong?")])
            .await;
        assert_eq!(step, Step::Asked("What is wrong?".into()));
    }

    assert!(matches!(
        fixture
            .handle("It leaks.", vec![ticket("repair", Some("A-101"))])
            .await,
        Step::Drafted { .. }
    ));
}
