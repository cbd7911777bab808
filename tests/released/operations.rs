//! Bundles, the registry and the outbox.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use structout_runtime::bundle::{
    self, Bundle, BundleError, LogEntry, Node, Problem, Published, Registry, Release, Router, Stage, Traffic,
    Trial,
};
use structout_runtime::eval::{Cases, Eval, Gate};
use structout_runtime::model::Reply;
use structout_runtime::outbox::{
    Counts, Delivery, DeliveryError, Destination, Dispatcher, Entry, Intent, Outbox, OutboxError, Recorded,
    State,
};
use structout_runtime::store::{Store, StoreError, StoreErrorKind};
use structout_runtime::testing::Scripted;

use crate::calls::{GOOD, Ticket, ask};

const SECOND: Duration = Duration::from_secs(1);
const MANIFEST: &str = r#"format = 1
id = "triage"
version = "VERSION"
instructions = "main.jinja"
includes = ["tone.jinja"]
output = "output.json"
tools = []
examples = "examples.jsonl"
evaluation = "cases.jsonl"
max_prompt_bytes = 9000
not_secret = ["sk-example"]

[variables]
shop = "Acme"

[model]
id = "scripted:model"
mode = "json"
temperature = 0.0
max_tokens = 99
reasks = 1
"#;

pub async fn run(folder: &Path) -> crate::Outcome {
    let missing: StoreError = Store::open_existing(folder.join("store.db")).await.unwrap_err();
    assert!(!matches!(missing.kind(), StoreErrorKind::NewerDatabase | StoreErrorKind::Data));
    assert!(matches!(missing.kind(), StoreErrorKind::Config | StoreErrorKind::Database));
    let store = Store::open(folder.join("store.db")).await?;
    bundles(folder, store.clone()).await?;
    outbox(folder).await?;
    store.close().await;
    Ok(())
}

fn triage(folder: &Path, version: &str) -> Result<Bundle, Box<dyn std::error::Error>> {
    bundle::export::<Ticket>(folder.join("output.json"))?;
    std::fs::write(folder.join("bundle.toml"), MANIFEST.replace("VERSION", version))?;
    std::fs::write(folder.join("main.jinja"), "Sort for {{ shop }}. {% include 'tone.jinja' %}")?;
    std::fs::write(folder.join("tone.jinja"), "Be brief.")?;
    std::fs::write(folder.join("examples.jsonl"), format!(r#"{{"input": "A drip.", "output": {GOOD}}}"#))?;
    std::fs::write(folder.join("cases.jsonl"), format!(r#"{{"input": "A leak.", "expected": {GOOD}}}"#))?;
    Ok(Bundle::open(folder)?)
}

async fn bundles(folder: &Path, store: Store) -> crate::Outcome {
    let (first, second) = (triage(&folder.join("1"), "1")?, triage(&folder.join("2"), "2")?);
    Bundle::check_id(first.id())?;
    assert!(matches!(Bundle::check_id("a b"), Err(BundleError::Invalid(_))));
    assert_eq!(Bundle::from_files(first.files().clone())?.hash(), first.hash());
    assert_eq!(first.variable("shop", "Globex").instructions()?, "Sort for Globex. Be brief.");
    let undeclared = first.trusted_variable("other", String::from("x")).check();
    assert!(
        matches!(&undeclared[..], [Problem { file, message, .. }] if file == "main.jinja" && !message.is_empty())
    );

    let registry = Registry::open(store).await?.actor("ci").retention(Duration::ZERO);
    let Published { id, version, hash, structure, stage, gate_passed, published_ms, .. } =
        registry.publish(&first).await?;
    assert_eq!(
        [&id, &version, &hash, &structure],
        ["triage", first.version(), first.hash(), first.structure()]
    );
    assert!(stage == Stage::Active && gate_passed.is_none() && published_ms > 0);
    registry.publish(&second).await?;
    assert!(matches!(registry.get("triage", "3").await, Err(BundleError::NotFound(_))));

    let client = Scripted::from_fn(|_| Ok(Reply::text(GOOD))).client();
    let node: Node = "production/triage".parse()?;
    registry.require_gate("production", true).await?;
    assert!(matches!(registry.promote(&node, "triage", "1").await, Err(BundleError::Refused(_))));
    let cases = Cases::<Ticket>::from_jsonl(first.evaluation().unwrap())?;
    let run = Eval::new("gate", cases).run(|case| client.extract(&case.input).bundle(&first)).await?;
    assert!(registry.record_gate(&run, &Gate::new().at_least("correct", 1.0), None).await?.passed());
    registry.promote(&Node::new("production", "triage")?, "triage", "1").await?;

    let router = Router::new(&registry, &node).pointer_lifetime(Duration::ZERO).registry_timeout(SECOND * 30);
    let router = router.redact(str::to_owned).variable("shop", "Globex").trusted_variable("day", "Monday");
    for (traffic, answers) in [
        (Traffic::Percent(100), "2"),
        (Traffic::Tenants(vec!["south".into()]), "1"),
        (Traffic::Shadow(100), "1"),
    ] {
        let Release { stable, trial, earlier, .. } =
            registry.canary(&node, "triage", "2", traffic.clone()).await?;
        assert!(
            matches!(trial, Some(Trial { candidate, traffic: set, .. }) if set == traffic && candidate != stable)
        );
        assert!(earlier.is_empty());
        assert_eq!(router.run("north", ask(&client)).await?.report.prompt_version.unwrap().version, answers);
    }
    router.count(&router.bind("north", ask(&client)).await?.run().await);
    router.flush().await?;
    let counts: Vec<bundle::Counts> = registry.counts(&node).await?;
    let seen = counts.iter().map(|of| (of.version.as_str(), of.shadow, of.runs(), of.ok(), of.requests));
    assert!(seen.eq([("1", false, 3, 3, 3), ("2", false, 1, 1, 1), ("2", true, 1, 1, 1)]));
    assert!(counts[0].id == id && counts[0].hash == hash && counts[0].outcomes["ok"] == 3);
    assert!(counts[0].tokens == 0 && counts[0].elapsed_ms < 60_000);

    assert_eq!(registry.rollback(&node).await?.node, node);
    assert_eq!(registry.rollback_to(&node, "triage", "1").await?.structure, structure);
    registry.hold("audit", "triage", "2").await?;
    assert!(registry.unhold("audit").await?);
    for stage in [Stage::Deprecated, Stage::Disabled, Stage::Deleted] {
        assert_eq!(registry.retire("triage", "2", stage).await?.stage, stage);
    }
    assert_eq!((registry.list().await?.len(), registry.releases().await?.len()), (2, 1));
    let LogEntry { unix_ms, actor, action, bundle, hash, detail, .. } = registry.history(1).await?.remove(0);
    assert!(unix_ms > 0 && actor == "ci" && action == "retire" && detail == "deleted");
    assert_eq!((bundle.as_deref(), hash.as_deref()), (Some("triage@2"), Some(second.hash())));
    Ok(registry.withdraw(&node, "triage", "1").await?)
}

struct Bank;

impl Destination for Bank {
    async fn deliver(&self, entry: &Entry) -> Result<Delivery, DeliveryError> {
        match entry.arguments::<u8>()? {
            0 => Ok(Delivery::Done(json!("paid"))),
            1 => Ok(Delivery::Accepted),
            2 => Err(DeliveryError::permanent("closed")),
            3 => Err(DeliveryError::not_applied("busy")),
            _ => Err(DeliveryError::unknown("lost")),
        }
    }

    async fn look_up(&self, _: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

async fn outbox(folder: &Path) -> crate::Outcome {
    let pool = sqlx::SqlitePool::connect(&format!("sqlite:{}", folder.join("store.db").display())).await?;
    let outbox = Outbox::open(pool.clone().into()).await?;
    let mut transaction = pool.begin().await?;
    outbox.record_in_sqlite(&mut transaction, &Intent::new("k0", "pay", 0)?).await?;
    transaction.commit().await?;
    let _ = (Outbox::record_in_postgres, <Store as From<sqlx::PgPool>>::from);
    for case in 1..4 {
        outbox.record(&Intent::new(format!("k{case}"), "pay", case)?).await?;
    }
    let other = outbox.record(&Intent::new("k0", "pay", 9)?).await;
    assert!(matches!(other, Err(OutboxError::Conflict { key }) if key == "k0"));

    let dispatcher: Dispatcher<Bank> = outbox.dispatcher("pay", Bank).timeout(SECOND).lease(SECOND * 60);
    let dispatcher =
        dispatcher.backoff(SECOND * 600).max_attempts(3).callback_wait(SECOND * 600).poll(SECOND);
    assert!(dispatcher.step().await? && dispatcher.clone().drain().await? == 3);
    dispatcher.run(async {}).await?;

    let Recorded { entry, repeated, .. } = outbox.record(&Intent::new("k0", "pay", 0)?).await?;
    assert!(
        repeated && entry.result::<String>()?.as_deref() == Some("paid") && entry.result_json().is_some()
    );
    let Entry { id, key, action, state, attempts, in_doubt, last_error, conflicts, created_unix_ms, .. } =
        &entry;
    assert!(
        *id > 0
            && key == "k0"
            && action == "pay"
            && *state == State::Delivered
            && entry.arguments_json() == "0"
    );
    assert!(*attempts == 1 && !in_doubt && last_error.is_none() && *conflicts == 1 && *created_unix_ms > 0);
    assert_eq!(outbox.get("k1").await?.unwrap().state, State::Accepted);
    outbox.complete("k1", "late").await?;
    assert!(matches!(outbox.complete("k1", "other").await, Err(OutboxError::ResultConflict { .. })));
    assert_eq!(outbox.wait("k2", SECOND).await?.state, State::Dead);
    let Counts { backlog, oldest, delivered, dead, conflicts, .. } = outbox.counts().await?;
    assert_eq!((backlog, oldest.is_some(), delivered, dead, conflicts), (1, true, 2, 1, 2));
    assert_eq!(outbox.retry("k2").await?.state, State::Pending);
    assert!(matches!(outbox.retry("k2").await, Err(OutboxError::NotDead { .. })));
    assert!(outbox.list(State::Sending, None, 10).await?.is_empty());
    assert_eq!(outbox.purge(Duration::ZERO).await?, 2);
    Ok(())
}
