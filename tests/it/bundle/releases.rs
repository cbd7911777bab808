//! Tests releasing bundles: shadow agreement, counts over a time window, last-known-good snapshots,
//! a bundle's settings and checks, and the gates that an environment demands.

use std::time::Duration;

use structout_runtime::bundle::{Demands, Registry, Router, Traffic};
use structout_runtime::eval::{Cases, Eval, Gate};
use structout_runtime::model::{Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Decision, ErrorKind, Tool, llm_output};

use crate::support::bundles::{
    ANSWER, BundleFiles, Refund, Ticket, fixed_model, node, registry_with, versions,
};
use crate::support::databases::{Database, on_both_databases};
use crate::support::desk::customer;
use crate::support::formats::{Turn, Wire};
use crate::support::script::{script, tool_calls};

on_both_databases!(
    a_shadow_reports_its_agreement_by_field,
    counts_can_be_limited_to_a_time_window,
    a_later_demand_adds_to_the_earlier_ones
);

#[llm_output]
#[derive(Debug)]
struct Rated {
    urgency: u8,
    team: Option<String>,
}

/// Returns a router whose timeout is long enough for a busy test machine.
fn router(registry: &Registry) -> Router {
    Router::new(registry, &node()).registry_timeout(Duration::from_secs(60))
}

async fn a_shadow_reports_its_agreement_by_field(database: &Database) {
    let registry = registry_with(database, &["1", "2"].map(BundleFiles::of::<Rated>)).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    // The shadow version replies with its input, and the stable version with a fixed answer.
    let model = Scripted::from_fn(|request: &Request| {
        let is_shadow = request.instructions.contains("Prompt v2");
        Ok(Reply::text(if is_shadow {
            request.sources()[0].to_string()
        } else {
            r#"{"urgency":2,"team":"a"}"#.into()
        }))
    });
    let router = router(&registry).redact(str::to_owned);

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

async fn counts_can_be_limited_to_a_time_window(database: &Database) {
    let registry = registry_with(database, &versions(1)).await;
    let router = router(&registry);

    for _ in 0..2 {
        // The counts so far become two hours older.
        database
            .sql("UPDATE structout_bundle_tallies SET start_ms = start_ms - 7200000")
            .await;
        router
            .run("key", fixed_model().client().extract::<Ticket>("Help."))
            .await
            .unwrap();
        router.flush().await.unwrap();
    }

    for (hours, runs) in [(1, 1), (3, 2)] {
        assert_eq!(
            registry
                .counts_since(&node(), Duration::from_secs(hours * 3600))
                .await
                .unwrap()[0]
                .runs(),
            runs
        );
    }
    assert_eq!(registry.counts(&node()).await.unwrap()[0].runs(), 2);
}

#[tokio::test]
async fn the_last_stable_bundle_survives_a_restart_during_an_outage() {
    let database = Database::sqlite();
    let registry = registry_with(&database, &versions(2)).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Percent(100))
        .await
        .unwrap();
    let snapshots = database.folder().join("spares");
    // Starts a new router, and returns the version that it serves and whether it is degraded.
    let start = async |location: &std::path::Path| {
        let router = Router::at(location, &node())
            .registry_timeout(Duration::from_secs(60))
            .keep_spare_in(&snapshots);
        let outcome = router
            .run("key", fixed_model().client().extract::<Ticket>("Help."))
            .await;
        let pin = outcome
            .map_err(|error| error.kind())?
            .report
            .prompt_version
            .unwrap();
        Ok((pin.version, pin.degraded))
    };

    let unreachable = database.folder().join("away.db");
    assert_eq!(start(&unreachable).await, Err(ErrorKind::Unavailable));
    assert_eq!(
        start(database.location().as_ref()).await,
        Ok(("2".to_owned(), false))
    );
    assert_eq!(start(&unreachable).await, Ok(("1".to_owned(), true)));
    std::fs::write(&unreachable, "").unwrap();
    assert_eq!(start(&unreachable).await, Ok(("1".to_owned(), true)));

    // A snapshot that has been edited is not served.
    let snapshot = std::fs::read_dir(&snapshots)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    std::fs::write(
        &snapshot,
        std::fs::read_to_string(&snapshot)
            .unwrap()
            .replace("Be brief", "Be rude"),
    )
    .unwrap();
    assert_eq!(start(&unreachable).await, Err(ErrorKind::Unavailable));
}

#[tokio::test]
async fn a_bundle_names_its_owner_and_fallback_models() {
    let files = BundleFiles::of::<Ticket>("1").with_manifest_line(r#"owner = "Support""#);
    let bundle = files
        .with_manifest_line(r#"model = { fallbacks = ["openai-chat:spare"] }"#)
        .bundle();
    assert_eq!(bundle.owner(), Some("Support"));
    let (server, client) = Wire::Chat
        .serve_responses([Wire::Chat.error(503), Wire::Chat.reply(&Turn::text(ANSWER))])
        .await;

    client
        .extract::<Ticket>("Help.")
        .retries(0)
        .bundle(&bundle)
        .await
        .unwrap();

    let models: Vec<_> = server
        .requests()
        .iter()
        .map(|request| request.json()["model"].clone())
        .collect();
    assert_eq!(models, ["m", "spare"]);
}

#[tokio::test]
async fn a_bundle_can_pin_descriptions() {
    #[llm_output]
    struct Then {
        /// How soon it has to be done.
        urgency: u8,
    }
    #[llm_output]
    struct Now {
        /// Always 3.
        urgency: u8,
    }
    for is_pinned in [false, true] {
        let files = BundleFiles::of::<Then>("1")
            .with_refund_tool()
            .with_manifest_line(&format!("pin_descriptions = {is_pinned}"));
        let tool = || Tool::write(async |_: Refund, _| Ok(())).needs_approval(|_| true);
        let model = script([
            tool_calls(&[("1", "refund", r#"{"order": "A-1"}"#)]),
            Reply::text(ANSWER),
        ]);

        let paused = model
            .client()
            .extract::<Now>("Help.")
            .bundle(&files.bundle())
            .caller(customer())
            .tool(tool())
            .run()
            .await;
        let mut checkpoint = paused.err().unwrap().checkpoint().unwrap().clone();
        checkpoint.decide("1", Decision::approve("lead")).unwrap();
        model
            .client()
            .resume::<Now>(checkpoint)
            .tool(tool())
            .await
            .unwrap();

        for request in model.requests() {
            let sent = format!("{:?} {:?}", request.format, request.tools);
            assert_eq!(
                (sent.contains("How soon"), sent.contains("Always 3")),
                (is_pinned, !is_pinned),
                "{sent}"
            );
        }
    }
}

#[test]
fn mistakes_in_a_bundle_fail_its_checks() {
    let good = BundleFiles::of::<Ticket>("1");
    let edited = good.0["output.json"].replace("urgency", "priority");
    for (files, why) in [
        (
            good.clone()
                .with_manifest_line(r#"model = { id = "opnai:gpt" }"#),
            "write `openai`",
        ),
        (
            good.clone()
                .with_manifest_line(r#"model = { fallbacks = ["antropic:x"] }"#),
            "write `anthropic`",
        ),
        (
            good.clone().with("instructions.jinja", "{# to do #}\n"),
            "the instructions are empty",
        ),
        (
            good.clone().with(
                "instructions.jinja",
                "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n",
            ),
            "merge conflict",
        ),
        (
            good.clone().with("output.json", &edited),
            "edited since it was exported",
        ),
    ] {
        let problems = format!("{:?}", files.bundle().check());
        assert!(problems.contains(why), "{why}: {problems}");
    }
}

#[test]
fn a_reformatted_schema_and_a_declared_provider_pass_a_bundles_checks() {
    let good = BundleFiles::of::<Ticket>("1");
    let reformatted = serde_json::from_str::<serde_json::Value>(&good.0["output.json"])
        .unwrap()
        .to_string();
    let own = good
        .with("output.json", &reformatted)
        .with_manifest_line(r#"model = { id = "opnai:x", own_providers = ["opnai"] }"#);

    assert_eq!(own.bundle().check(), []);
}

async fn a_later_demand_adds_to_the_earlier_ones(database: &Database) {
    let case =
        r#"{"input": "Yes.", "context": {"policy": "Be calm."}, "expected": {"urgency": 2}}"#;
    let second = BundleFiles::of::<Ticket>("2")
        .with_manifest_line(r#"evaluation = "cases.jsonl""#)
        .with("cases.jsonl", case);
    let bundle = second.bundle();
    let client = fixed_model().client();
    let registry = registry_with(database, &[BundleFiles::of::<Ticket>("1"), second]).await;
    let strict = Gate::new().at_least("correct", 0.9);
    for demands in [
        Demands::new().thresholds(strict.clone()),
        Demands::new().of_canaries(),
        Demands::new(),
    ] {
        registry.demand("production", Some(&demands)).await.unwrap();
    }

    let record = async |case: &str, gate: Gate| {
        let eval = Eval::new("triage", Cases::<Ticket>::from_jsonl(case).unwrap());
        let run = eval
            .run(|case| client.extract(&case.input).bundle(&bundle))
            .await
            .unwrap();
        registry.record_gate(&run, &gate, None).await
    };

    // A run on other cases than the bundle's own cannot be recorded.
    assert!(
        record(&case.replace("Be calm.", "Say 2."), strict.clone())
            .await
            .is_err()
    );

    for (gate, is_enough) in [
        (Gate::new().at_least("correct", 0.0), false),
        (strict, true),
    ] {
        assert!(record(case, gate).await.unwrap().passed());
        assert_eq!(
            registry
                .canary(&node(), "triage", "2", Traffic::Percent(5))
                .await
                .is_ok(),
            is_enough
        );
    }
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
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    let model = Scripted::texts(
        [2, 3].map(|urgency| format!(r#"{{"Rate": {{"urgency": {urgency}, "team": "a"}}}}"#)),
    );
    let router = router(&registry).redact(str::to_owned);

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
