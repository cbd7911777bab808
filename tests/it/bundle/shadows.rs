//! Tests shadows, which run a trial version beside the stable one without affecting the caller's
//! answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use structout_runtime::bundle::Traffic;
use structout_runtime::model::{Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{CheckError, Violation, llm_output};
use tokio::sync::Semaphore;

use super::{
    caching_router, refund_tool, refunding_model, start_trial, two_versions_with_a_tool,
    uncached_router,
};
use crate::support::bundles::{ANSWER, BundleFiles, Ticket, node, registry_with, versions};
use crate::support::databases::{Database, on_both_databases};
use crate::support::tickets::customer;

on_both_databases!(
    a_shadow_is_redacted_and_has_no_side_effects,
    a_shadow_neither_delays_nor_fails_the_answer,
    a_shadow_reports_its_agreement_by_field
);

async fn a_shadow_is_redacted_and_has_no_side_effects(database: &Database) {
    let registry = registry_with(database, &two_versions_with_a_tool()).await;
    start_trial(&registry, "2", Traffic::Shadow(100)).await;
    let router = uncached_router(&registry).redact(|text| text.replace("4111", "[card]"));
    let model = refunding_model();
    let refunds = Arc::new(AtomicUsize::new(0));

    let extract = model
        .client()
        .extract::<Ticket>("Refund card 4111.")
        .caller(customer())
        .tool(refund_tool(&refunds));
    let outcome = router.run("key", extract).await.unwrap();
    router.flush().await.unwrap();

    assert_eq!(outcome.report.prompt_version.unwrap().version, "1");
    assert_eq!(refunds.load(Ordering::SeqCst), 1);

    let shadowed: Vec<Request> = model
        .requests()
        .into_iter()
        .filter(|request| request.instructions.contains("Prompt v2"))
        .collect();

    assert_eq!(shadowed.len(), 2);

    let in_shadow: Vec<bool> = model
        .requests()
        .iter()
        .map(|request| request.instructions.contains("Prompt v2"))
        .collect();

    assert_eq!(
        in_shadow,
        [false, false, true, true],
        "the answer's requests come first"
    );
    assert!(
        shadowed
            .iter()
            .all(|request| request.sources()[0] == "Refund card [card].")
    );

    let counts = registry.counts(&node()).await.unwrap();
    let counted: Vec<_> = counts
        .iter()
        .map(|counts| (&*counts.version, counts.shadow, counts.ok()))
        .collect();

    assert_eq!(counted, [("1", false, 1), ("2", true, 1)]);
}

async fn a_shadow_neither_delays_nor_fails_the_answer(database: &Database) {
    let registry = registry_with(database, &versions(2)).await;
    start_trial(&registry, "2", Traffic::Shadow(100)).await;
    let model = Scripted::from_fn(|request: &Request| {
        Ok(Reply::text(if request.instructions.contains("Prompt v2") {
            r#"{"urgency": 3}"#
        } else {
            ANSWER
        }))
    });

    // The shadow's answers wait in this check until the barrier is closed, and then fail.
    let barrier = Arc::new(Semaphore::new(0));
    let waiting = Arc::clone(&barrier);
    let extract = model
        .client()
        .extract::<Ticket>("Help.")
        .check_async(move |ticket: Ticket| {
            let waiting = Arc::clone(&waiting);
            async move {
                if ticket.urgency == 3 && waiting.acquire().await.is_err() {
                    return Err(CheckError::from(Violation::new("is too urgent")));
                }
                Ok(())
            }
        });

    let unredacted = uncached_router(&registry);

    unredacted.run("key", extract.clone()).await.unwrap();
    let router = unredacted.redact(str::to_owned);
    for _ in 0..20 {
        let outcome = router.run("key", extract.clone()).await.unwrap();
        assert_eq!(outcome.value.urgency, 2);
    }
    barrier.close();
    router.flush().await.unwrap();

    let counts = registry.counts(&node()).await.unwrap();
    assert_eq!((counts[0].runs(), counts[0].ok()), (21, 21));
    // One shadow was skipped because there was no redactor, and four because sixteen were running.
    assert_eq!(
        (counts[1].outcomes["invalid"], counts[1].outcomes["skipped"]),
        (16, 5)
    );
}

#[llm_output]
#[derive(Debug)]
struct Rated {
    urgency: u8,
    team: Option<String>,
}

async fn a_shadow_reports_its_agreement_by_field(database: &Database) {
    let registry = registry_with(database, &["1", "2"].map(BundleFiles::of::<Rated>)).await;
    start_trial(&registry, "2", Traffic::Shadow(100)).await;
    // The shadow version replies with its input, and the stable version with a fixed answer.
    let model = Scripted::from_fn(|request: &Request| {
        let is_shadow = request.instructions.contains("Prompt v2");
        Ok(Reply::text(if is_shadow {
            request.sources()[0].to_string()
        } else {
            r#"{"urgency":2,"team":"a"}"#.into()
        }))
    });
    let router = caching_router(&registry).redact(str::to_owned);

    // The shadow agrees on both fields, then on `team` alone, and then gives no valid answer.
    for reply in [
        r#"{"team": "a", "urgency": 2}"#,
        r#"{"urgency":3,"team":"a"}"#,
        "no answer",
    ] {
        router
            .run("key", model.client().extract::<Rated>(reply))
            .await
            .unwrap();
    }
    router.flush().await.unwrap();

    let shadow = registry.counts(&node()).await.unwrap().pop().unwrap();
    assert_eq!(
        (
            shadow.runs(),
            shadow.agreement.compared,
            shadow.agreement.agreed
        ),
        (3, 3, 1)
    );

    let by_field: Vec<_> = shadow
        .agreement_by_field
        .iter()
        .map(|(name, field)| (name.as_str(), field.agreed))
        .collect();

    assert_eq!(by_field, [("team", 2), ("urgency", 1)]);
}

#[tokio::test]
async fn a_shadow_of_an_enum_agrees_by_its_variants_fields() {
    #[llm_output]
    enum Triage {
        Rate(Rated),
        Ignore,
    }

    let database = Database::sqlite();
    let bundles =
        ["1", "2"].map(|version| BundleFiles::of::<Triage>(version).with("examples.jsonl", ""));
    let registry = registry_with(&database, &bundles).await;
    start_trial(&registry, "2", Traffic::Shadow(100)).await;

    // The stable version answers with an urgency of 2, and the shadow with 3.
    let model = Scripted::texts(
        [2, 3].map(|urgency| format!(r#"{{"Rate": {{"urgency": {urgency}, "team": "a"}}}}"#)),
    );
    let router = caching_router(&registry).redact(str::to_owned);

    router
        .run("key", model.client().extract::<Triage>("Help."))
        .await
        .unwrap();
    router.flush().await.unwrap();

    let fields = registry
        .counts(&node())
        .await
        .unwrap()
        .pop()
        .unwrap()
        .agreement_by_field;

    assert_eq!(
        (
            fields["Rate.urgency"].agreed,
            fields["Rate.team"].agreed,
            fields.len()
        ),
        (0, 1, 2)
    );
}
