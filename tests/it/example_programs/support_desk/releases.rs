//! Tests how the desk's bundle is served, evaluated and tried as a shadow.

use serde_json::json;
use structout_runtime::bundle::{Bundle, Node, Registry, Traffic};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;

use super::desk::{Desk, Message, Step};
use super::fixture::{Fixture, PRICE_CENTS, PROMPT_FOLDER, REPAIR_MESSAGE, refund_calls, ticket};
use crate::support::formats::{Turn, Wire};
use crate::support::script::script;

/// Returns the desk's prompt with one change to its manifest.
fn prompt_with(old: &str, new: &str) -> Bundle {
    let mut files = Bundle::open(PROMPT_FOLDER).unwrap().files().clone();
    files.insert(
        "bundle.toml".to_owned(),
        files["bundle.toml"].replace(old, new),
    );
    Bundle::from_files(files).unwrap()
}

#[tokio::test]
async fn the_desk_starts_while_its_registry_is_down() {
    let fixture = Fixture::new();
    fixture
        .handle(REPAIR_MESSAGE, vec![ticket("repair", Some("A-101"))])
        .await;
    std::fs::remove_file(fixture.folder().join("prompts.db")).unwrap();

    assert!(matches!(
        fixture
            .handle(REPAIR_MESSAGE, vec![ticket("repair", Some("A-101"))])
            .await,
        Step::Drafted { .. }
    ));
    assert_eq!(fixture.audit()[1]["prompt_version"]["degraded"], true);
}

#[tokio::test]
async fn the_desk_falls_back_to_the_model_that_its_prompt_names() {
    let prompt = prompt_with(
        r#"# fallbacks = ["anthropic:MODEL"]"#,
        r#"fallbacks = ["openai-chat:fallback"]"#,
    );
    let wire = Wire::Chat;
    let fixture = Fixture::new();
    let (_server, client) = wire
        .serve_responses([wire.error(503), wire.reply(&Turn::text("Which order?"))])
        .await;
    let client = client.defaults(structout_runtime::Defaults::new().retries(0));
    let desk = Desk::open(fixture.folder(), client, &prompt).await.unwrap();

    let step = desk
        .handle(Message {
            id: "m-1",
            customer: "c-1",
            text: "It leaks.",
        })
        .await
        .unwrap();

    assert_eq!(
        (step, &fixture.audit()[0]["model"]),
        (
            Step::Asked("Which order?".into()),
            &json!("openai-chat:fallback")
        )
    );
}

#[tokio::test]
async fn an_evaluation_scores_a_model_that_always_refunds_and_pays_nothing() {
    let fixture = Fixture::new();
    let desk = fixture
        .desk(&Scripted::from_fn(|_| {
            Ok(refund_calls(&[("A-102", PRICE_CENTS)]))
        }))
        .await;

    let run = desk
        .score(&fixture.folder().join("run.json"))
        .await
        .unwrap();

    assert_eq!(
        run.results
            .iter()
            .map(|case| case.is_correct())
            .collect::<Vec<_>>(),
        [true, false, false]
    );
    assert!(fixture.effects().await.is_empty());
}

#[tokio::test]
async fn a_shadow_on_the_desk_drafts_nothing_and_is_compared_by_field() {
    let fixture = Fixture::new();
    let desk = fixture
        .desk(&script([
            ticket("repair", Some("A-101")),
            ticket("question", Some("A-101")),
        ]))
        .await;

    let registry = Registry::open(
        Store::open(fixture.folder().join("prompts.db"))
            .await
            .unwrap(),
    )
    .await
    .unwrap();
    let node = Node::new("production", "triage").unwrap();
    registry
        .publish(&prompt_with(r#"version = "2""#, r#"version = "3""#))
        .await
        .unwrap();
    registry
        .canary(&node, "support-desk", "3", Traffic::Shadow(100))
        .await
        .unwrap();

    desk.handle(Message {
        id: "m-1",
        customer: "c-1",
        text: REPAIR_MESSAGE,
    })
    .await
    .unwrap();

    assert_eq!(desk.deliver().await.unwrap().delivered, 1);
    let fields = registry
        .counts(&node)
        .await
        .unwrap()
        .pop()
        .unwrap()
        .agreement_by_field;
    assert_eq!(fields["ticket.order_id"].agreed, 1);
    assert_eq!(fields["ticket.category"].agreed, 0);
}
