//! Tests that a bad canary is seen and rolled back while two processes have runs in flight.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use structout_runtime::bundle::{Registry, Router, Traffic};
use structout_runtime::model::{Message, Profile, Reply, Request};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::{CheckError, Client, Error, Outcome, PromptVersion, Violation};
use tokio::sync::Semaphore;

use super::{REGISTRY_TIMEOUT, start_trial};
use crate::support::bundles::{ANSWER, BundleFiles, Ticket, fixed_model, node, registry_with};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(a_bad_canary_is_rolled_back_in_two_processes);

/// The environment variable that gives the first process's database to the second process, which is
/// this test run again.
const STORE_VARIABLE: &str = "STRUCTOUT_TEST_ROLLOUT_STORE";
/// The name by which the second process selects this test. It opens the database that it is given,
/// so this name serves for PostgreSQL too.
const THIS_TEST: &str =
    "bundle::rollout::a_bad_canary_is_rolled_back_in_two_processes::sqlite_store";
/// How long a router caches a release before it reads the registry again.
const POINTER_LIFETIME: Duration = Duration::from_millis(200);
/// The number of keys that each process runs before the rollback, and again after it.
const KEYS: u64 = 500;

/// Returns the files of a version, which names a model of its own.
fn version_files(number: &str) -> BundleFiles {
    BundleFiles::of::<Ticket>(number)
        .with_manifest_line(&format!(r#"model = {{ id = "scripted:v{number}" }}"#))
}

async fn a_bad_canary_is_rolled_back_in_two_processes(database: &Database) {
    if let Ok(location) = std::env::var(STORE_VARIABLE) {
        let registry = Registry::open(Store::open(location).await.unwrap())
            .await
            .unwrap();
        let wait_for_the_first_process = async || {
            println!("runs are in flight");
            assert_eq!(
                std::io::stdin().lines().next().unwrap().unwrap(),
                "rolled back"
            );
        };
        return App::new(&registry, "second")
            .serve(wait_for_the_first_process)
            .await;
    }

    let registry = registry_with(database, &[version_files("1"), version_files("2")]).await;
    start_trial(&registry, "2", Traffic::Percent(10)).await;

    let mut second = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", THIS_TEST, "--nocapture"])
        .env(STORE_VARIABLE, database.location())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = second.stdin.take().unwrap();
    let mut output = BufReader::new(second.stdout.take().unwrap()).lines();

    let see_the_counts_and_roll_back = async || {
        assert!(
            output.any(|line| line.unwrap().contains("runs are in flight")),
            "the second process ended"
        );

        let counts = registry.counts(&node()).await.unwrap();
        let [v1, v2] = &counts[..] else {
            panic!("{counts:?}")
        };

        assert_eq!(v1.runs() + v2.runs(), 2 * KEYS);

        // The canary's 10% of 1,000 runs is about 100.
        assert!((60..=140).contains(&v2.runs()), "{v2:?}");
        assert_eq!(
            (v1.ok(), v2.ok(), v2.outcomes["invalid"]),
            (v1.runs(), 0, v2.runs())
        );

        registry.rollback(&node()).await.unwrap();
        writeln!(input, "rolled back").unwrap();
    };
    App::new(&registry, "first")
        .serve(see_the_counts_and_roll_back)
        .await;

    assert!(second.wait().unwrap().success());
}

/// One process of the application.
struct App {
    name: &'static str,
    router: Router,
    client: Client,
    /// The models of versions 1 and 2.
    models: [Scripted; 2],
    /// The version that each run reported, by its input.
    reported: BTreeMap<String, String>,
}

impl App {
    fn new(registry: &Registry, name: &'static str) -> Self {
        // This model answers correctly only in the runs that are held in flight, so that they reach
        // their check.
        let worse = Scripted::from_fn(|request: &Request| {
            Ok(Reply::text(if request.sources()[0].starts_with("held") {
                ANSWER
            } else {
                r#"{"urgency": 9}"#
            }))
        });
        let models = [
            fixed_model().with_profile(Profile::new("scripted", "v1")),
            worse.with_profile(Profile::new("scripted", "v2")),
        ];
        let router = Router::new(registry, &node())
            .pointer_lifetime(POINTER_LIFETIME)
            .registry_timeout(REGISTRY_TIMEOUT);

        let client = models[0].client().fallback(models[1].client());
        Self {
            name,
            router,
            client,
            models,
            reported: BTreeMap::new(),
        }
    }

    /// Runs every key, holds one run of each version in flight across `roll_back`, and asserts that
    /// new runs get version 1 while the held ones keep theirs.
    async fn serve(mut self, roll_back: impl AsyncFnOnce()) {
        let mut key_by_version = BTreeMap::new();
        for (key, used) in self.run_every_key("before").await {
            key_by_version.insert(used.version, key);
        }

        assert_eq!(key_by_version.len(), 2);

        self.router.flush().await.unwrap();

        let barrier = Arc::new(Semaphore::new(0));
        let mut held = Vec::new();
        for (version, key) in key_by_version {
            let run = self
                .hold_in_flight(key, format!("held {version}"), &barrier)
                .await;
            held.push((version, run));
        }
        roll_back().await;
        tokio::time::sleep(POINTER_LIFETIME).await;

        let v1 = version_files("1").bundle();
        let after = self.run_every_key("after").await;
        assert!(
            after
                .iter()
                .all(|(_, used)| used.hash == v1.hash() && !used.degraded)
        );

        barrier.close();
        for (version, run) in held {
            let result = run.await.unwrap();
            assert_eq!(result.as_ref().unwrap().report.attempts.len(), 2);
            let used = self.record_version(format!("held {version}"), &result);
            assert_eq!(used.version, version);
        }

        self.assert_no_run_mixed_versions();
        self.router.flush().await.unwrap();
    }

    /// Runs each key once, and returns the keys with the versions that they got.
    async fn run_every_key(&mut self, phase: &str) -> Vec<(String, PromptVersion)> {
        let mut versions = Vec::new();
        for user in 0..KEYS {
            let key = format!("{}-{user}", self.name);
            let input = format!("{phase} {user}");
            let result = self
                .router
                .run(&key, self.client.extract::<Ticket>(input.as_str()))
                .await;
            versions.push((key, self.record_version(input, &result)));
        }
        versions
    }

    /// Starts a run, and returns once it has its first reply. When the barrier closes, that reply
    /// is rejected and the run re-asks.
    async fn hold_in_flight(
        &self,
        key: String,
        input: String,
        barrier: &Arc<Semaphore>,
    ) -> tokio::task::JoinHandle<Result<Outcome<Ticket>, Error>> {
        let (arrive, mut arrived) = tokio::sync::mpsc::unbounded_channel();
        let barrier = Arc::clone(barrier);
        let first = AtomicBool::new(true);
        let extract = self
            .client
            .extract::<Ticket>(input)
            .check_async(move |_: Ticket| {
                let barrier = Arc::clone(&barrier);
                let arrive = arrive.clone();
                let is_first = first.swap(false, Ordering::SeqCst);
                async move {
                    if !is_first {
                        return Ok(());
                    }
                    arrive.send(()).unwrap();
                    barrier.acquire().await.unwrap_err();
                    Err(CheckError::from(Violation::new("think again")))
                }
            });

        let router = self.router.clone();
        let run = tokio::spawn(async move { router.run(&key, extract).await });
        arrived
            .recv()
            .await
            .expect("the run ended before its check");
        run
    }

    /// Records and returns the version that a run reported.
    fn record_version(
        &mut self,
        input: String,
        result: &Result<Outcome<Ticket>, Error>,
    ) -> PromptVersion {
        let report = result
            .as_ref()
            .map_or_else(Error::report, |outcome| &outcome.report);
        let used = report.prompt_version.clone().unwrap();
        self.reported.insert(input, used.version.clone());
        used
    }

    /// Asserts that every request has the model, the instructions and the example of the version
    /// that its run reported.
    fn assert_no_run_mixed_versions(&self) {
        for (model, version) in self.models.iter().zip(["1", "2"]) {
            let requests = model.requests();
            assert!(!requests.is_empty());
            for request in requests {
                assert_eq!(self.reported[&*request.sources()[0]], version);
                assert!(
                    request
                        .instructions
                        .contains(&format!("Prompt v{version} "))
                );
                let example = format!("example v{version}");
                assert!(
                    matches!(&request.messages[0], Message::User(turn) if turn.text == example)
                );
            }
        }
    }
}
