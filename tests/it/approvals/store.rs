//! Tests `Approvals`, the store in which each paused run is decided once and resumed once.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use structout_runtime::approvals::{ApprovalError, Approvals, State};
use structout_runtime::model::Failure;
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::{Checkpoint, Decision, Error, ErrorKind, Outcome};

use crate::support::approval_tool::Ledger;
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::{script, tool_calls};

on_both_databases!(
    of_two_processes_exactly_one_decides_and_one_resumes,
    a_paid_refund_cannot_be_rejected_or_paid_again,
    an_expired_run_is_listed_as_expired_and_can_be_purged,
    a_refused_edit_waits_for_a_new_decision,
    a_run_whose_process_died_can_be_released_and_resumed,
    a_resumed_run_that_pauses_again_is_stored_as_a_new_approval,
    a_refused_edit_leaves_the_other_decisions_in_place,
    a_paid_run_is_not_reopened_by_another_runs_error_or_a_late_process,
    a_released_run_keeps_its_decisions,
);

/// The variable that gives a racer the database's location. A racer is a child process that runs
/// the race test again.
const STORE_VARIABLE: &str = "STRUCTOUT_TEST_RACE_STORE";
/// The variable that gives a racer its name: `yes` approves, and `no` rejects.
const NAME_VARIABLE: &str = "STRUCTOUT_TEST_RACE_NAME";
/// The number of paused runs that the racers compete for.
const ROUNDS: usize = 30;

async fn open(database: &Database) -> Approvals {
    Approvals::open(database.store().await).await.unwrap()
}

async fn state(approvals: &Approvals, id: &str) -> State {
    approvals.get(id).await.unwrap().state
}

/// Stores a new paused run, and returns its id.
async fn add_paused_run(approvals: &Approvals, ledger: &Ledger) -> String {
    approvals.add(&ledger.pause().await).await.unwrap().id
}

/// Stores a new paused run, approves its refund, and returns its id.
async fn add_approved_run(approvals: &Approvals, ledger: &Ledger) -> String {
    let id = add_paused_run(approvals, ledger).await;
    approvals
        .decide(&id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    id
}

/// Resumes the stored run `id` with the ledger's tool, and returns that run's result.
async fn resume_stored(
    approvals: &Approvals,
    id: &str,
    ledger: &Ledger,
) -> Result<Outcome<String>, Error> {
    approvals
        .resume(id, |checkpoint| ledger.resume(checkpoint).run())
        .await
        .unwrap()
}

/// Returns an approval that changes the amount to `cents`.
fn edit(cents: u32) -> Decision {
    Decision::approve_with("lead", json!({"order": "A-1", "cents": cents}))
}

/// What one racer achieved in one round.
#[derive(Serialize, Deserialize)]
struct RaceResult {
    decided: bool,
    resumed: bool,
    payments: usize,
}

/// Starts a racer: this test binary, running only the race test.
fn spawn_racer(database: &Database, name: &str) -> Child {
    let (_crate_name, module) = module_path!().split_once("::").unwrap();
    let test =
        format!("{module}::of_two_processes_exactly_one_decides_and_one_resumes::sqlite_store");
    Command::new(std::env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture"])
        .env(STORE_VARIABLE, database.location())
        .env(NAME_VARIABLE, name)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Runs in a racer. For each id on standard input, it tries to decide and to resume that run, and
/// prints a [`RaceResult`].
async fn race(location: String, name: &str) {
    let approvals = Approvals::open(Store::open(location).await.unwrap())
        .await
        .unwrap();
    println!("\nracer: ready");

    for id in std::io::stdin().lines().map(Result::unwrap) {
        let decision = if name == "yes" {
            Decision::approve(name)
        } else {
            Decision::reject(name, "no")
        };
        let decided = approvals.decide(&id, "1", decision).await;
        assert!(
            matches!(decided, Ok(_) | Err(ApprovalError::Decided(Some(_)))),
            "{decided:?}"
        );

        let ledger = Ledger::default();
        let resumed = approvals
            .resume(&id, |checkpoint| ledger.resume(checkpoint).run())
            .await;
        assert!(
            matches!(resumed, Ok(Ok(_)) | Err(ApprovalError::WrongState(_))),
            "{resumed:?}"
        );

        let result = RaceResult {
            decided: decided.is_ok(),
            resumed: resumed.is_ok(),
            payments: ledger.paid().len(),
        };
        println!("racer: {}", json!(result));
    }
}

async fn of_two_processes_exactly_one_decides_and_one_resumes(database: &Database) {
    if let (Ok(location), Ok(name)) = (std::env::var(STORE_VARIABLE), std::env::var(NAME_VARIABLE))
    {
        return race(location, &name).await;
    }

    let mut racers = ["yes", "no"].map(|name| spawn_racer(database, name));
    let mut outputs = racers.each_mut().map(|racer| {
        let lines = BufReader::new(racer.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        lines.filter_map(|line| Some(line.strip_prefix("racer: ")?.to_owned()))
    });
    for lines in &mut outputs {
        assert_eq!(lines.next().unwrap(), "ready");
    }

    let approvals = open(database).await;
    for round in 0..ROUNDS {
        let id = add_paused_run(&approvals, &Ledger::default()).await;
        // The racers take turns at getting the id first.
        for index in [round % 2, 1 - round % 2] {
            writeln!(racers[index].stdin.as_mut().unwrap(), "{id}").unwrap();
        }

        let [yes, no]: [RaceResult; 2] = outputs
            .each_mut()
            .map(|lines| serde_json::from_str(&lines.next().unwrap()).unwrap());
        assert_ne!(yes.decided, no.decided, "exactly one decides");
        assert_ne!(yes.resumed, no.resumed, "exactly one resumes");
        assert_eq!(yes.payments + no.payments, usize::from(yes.decided));

        let done = approvals.get(&id).await.unwrap();
        let winner = &done.checkpoint.pending()[0].decision.as_ref().unwrap().by;
        assert_eq!((done.state, winner == "yes"), (State::Done, yes.decided));
    }

    for racer in &mut racers {
        assert!(racer.wait().unwrap().success());
    }
}

async fn a_paid_refund_cannot_be_rejected_or_paid_again(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let checkpoint = ledger.pause().await;
    let id = approvals.add(&checkpoint).await.unwrap().id;

    let waiting = approvals.list(State::Waiting, None, 10).await.unwrap();
    assert_eq!(
        (waiting.len(), waiting[0].checkpoint.caller().id()),
        (1, "u7")
    );
    assert!(
        approvals
            .list(State::Waiting, Some(waiting[0].number), 10)
            .await
            .unwrap()
            .is_empty()
    );

    // The model fails after the refund, which must not make the run resumable.
    let unavailable =
        Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "503"))).client();
    let resume = |checkpoint| {
        unavailable
            .resume::<String>(checkpoint)
            .tool(ledger.tool_needing_approval())
            .retries(0)
            .run()
    };
    assert!(matches!(
        approvals.resume(&id, resume).await,
        Err(ApprovalError::WrongState(State::Waiting))
    ));

    let unknown = approvals.decide(&id, "2", Decision::approve("lead")).await;
    assert!(matches!(unknown, Err(ApprovalError::NoSuchCall { .. })));

    approvals
        .decide(&id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    assert!(approvals.resume(&id, resume).await.unwrap().is_err());

    assert_eq!(approvals.add(&checkpoint).await.unwrap().state, State::Done);
    let late = approvals
        .decide(&id, "1", Decision::reject("other", "no"))
        .await
        .unwrap_err();
    assert_eq!(late.to_string(), r#""lead" has approved the call already"#);
    assert!(matches!(
        approvals.resume(&id, resume).await,
        Err(ApprovalError::WrongState(State::Done))
    ));
    assert_eq!(ledger.paid(), [5900]);
}

async fn an_expired_run_is_listed_as_expired_and_can_be_purged(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let add_with_expiry = async |expiry| {
        let checkpoint = ledger.pause_with(|call| call.approval_expiry(expiry)).await;
        approvals.add(&checkpoint).await.unwrap().id
    };
    let expired = add_with_expiry(Duration::ZERO).await;
    let waiting = add_with_expiry(Duration::MAX).await;

    for (state, id) in [(State::Expired, &expired), (State::Waiting, &waiting)] {
        let listed = approvals.list(state, None, 10).await.unwrap();
        assert_eq!(
            listed
                .iter()
                .map(|approval| &approval.id)
                .collect::<Vec<_>>(),
            [id]
        );
    }

    assert!(matches!(
        approvals
            .decide(&expired, "1", Decision::approve("lead"))
            .await,
        Err(ApprovalError::Expired)
    ));

    assert_eq!(approvals.purge(Duration::MAX).await.unwrap(), 0);
    assert_eq!(approvals.purge(Duration::ZERO).await.unwrap(), 1);
    assert!(matches!(
        approvals.get(&expired).await,
        Err(ApprovalError::NotFound { .. })
    ));
}

async fn a_refused_edit_waits_for_a_new_decision(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let id = add_paused_run(&approvals, &ledger).await;

    // The first edit breaks a constraint, and the authorizer denies the second.
    for (cents, state_after) in [
        (0, State::Waiting),
        (10_001, State::Waiting),
        (2000, State::Done),
    ] {
        approvals.decide(&id, "1", edit(cents)).await.unwrap();
        let result = resume_stored(&approvals, &id, &ledger).await;
        assert_eq!(
            (result.is_ok(), state(&approvals, &id).await),
            (state_after == State::Done, state_after)
        );
    }
    assert_eq!(ledger.paid(), [2000]);
}

async fn a_run_whose_process_died_can_be_released_and_resumed(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let id = add_approved_run(&approvals, &ledger).await;
    assert!(approvals.release(&id).await.is_err());

    // Dropping the future in the middle of the run stands for the process dying.
    let (started, has_started) = tokio::sync::oneshot::channel();
    let dying = approvals.resume::<String, _>(&id, |_| {
        started.send(()).unwrap();
        std::future::pending()
    });
    tokio::select! { _ = dying => unreachable!(), _ = has_started => {} }
    assert_eq!(state(&approvals, &id).await, State::Resuming);

    approvals.release(&id).await.unwrap();
    resume_stored(&approvals, &id, &ledger).await.unwrap();
    assert_eq!(ledger.paid(), [5900]);
}

async fn a_resumed_run_that_pauses_again_is_stored_as_a_new_approval(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let id = add_approved_run(&approvals, &ledger).await;
    let client = script([tool_calls(&[(
        "2",
        "refund",
        r#"{"order":"A-1","cents":7}"#,
    )])])
    .client();
    let resume = |checkpoint| {
        client
            .resume::<String>(checkpoint)
            .tool(ledger.tool_needing_approval())
            .run()
    };

    let error = approvals.resume(&id, resume).await.unwrap().unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Paused);
    let waiting = approvals.list(State::Waiting, None, 10).await.unwrap();
    assert_eq!(
        (
            waiting.len(),
            waiting[0].checkpoint.undecided()[0].id.as_str()
        ),
        (1, "2")
    );
    assert_eq!(
        (state(&approvals, &id).await, ledger.paid()),
        (State::Done, vec![5900])
    );
}

async fn a_refused_edit_leaves_the_other_decisions_in_place(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let two_refunds = tool_calls(&[
        ("1", "refund", r#"{"order":"A-1","cents":7}"#),
        ("2", "refund", r#"{"order":"A-1","cents":9000}"#),
    ]);
    let paused = ledger
        .ask(&script([two_refunds]).client())
        .await
        .unwrap_err();
    let id = approvals
        .add(paused.checkpoint().unwrap())
        .await
        .unwrap()
        .id;

    approvals
        .decide(&id, "2", Decision::reject("other", "fraud"))
        .await
        .unwrap();
    approvals.decide(&id, "1", edit(0)).await.unwrap();

    resume_stored(&approvals, &id, &ledger).await.unwrap_err();
    assert!(matches!(
        approvals.decide(&id, "2", Decision::approve("lead")).await,
        Err(ApprovalError::Decided(_))
    ));

    approvals.decide(&id, "1", edit(5)).await.unwrap();
    let without_the_tool = |checkpoint| script([]).client().resume::<String>(checkpoint).run();
    let result = approvals.resume(&id, without_the_tool).await.unwrap();
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Config);

    resume_stored(&approvals, &id, &ledger).await.unwrap();
    assert_eq!(ledger.paid(), [5]);
}

async fn a_paid_run_is_not_reopened_by_another_runs_error_or_a_late_process(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let id = add_approved_run(&approvals, &ledger).await;

    // This closure pays the refund and then returns an unrelated run's error, so the store cannot
    // tell what became of the stored run.
    let pay_and_fail = async |checkpoint: Checkpoint| {
        ledger.resume(checkpoint).await?;
        script([]).client().extract::<String>("").run().await
    };
    approvals
        .resume(&id, pay_and_fail)
        .await
        .unwrap()
        .unwrap_err();
    assert_eq!(state(&approvals, &id).await, State::Resuming);

    approvals.release(&id).await.unwrap();
    // Another process takes the run over and finishes it, before this one fails.
    let overtaken = async |checkpoint: Checkpoint| {
        approvals.release(&id).await.unwrap();
        resume_stored(&approvals, &id, &ledger).await.unwrap();
        script([]).client().resume::<String>(checkpoint).run().await
    };
    approvals.resume(&id, overtaken).await.unwrap().unwrap_err();
    assert_eq!(state(&approvals, &id).await, State::Done);
}

async fn a_released_run_keeps_its_decisions(database: &Database) {
    let approvals = open(database).await;
    let ledger = Ledger::default();
    let id = add_paused_run(&approvals, &ledger).await;
    approvals.decide(&id, "1", edit(2000)).await.unwrap();

    // An unrelated run's error leaves the stored run in `Resuming`, from which it can be released.
    approvals
        .resume(&id, |_| script([]).client().extract::<String>("").run())
        .await
        .unwrap()
        .unwrap_err();
    approvals.release(&id).await.unwrap();

    let tool = ledger
        .tool_needing_approval()
        .authorize(|_, _| Err("it is refunded already".to_owned()));
    let denied = |checkpoint| {
        script([])
            .client()
            .resume::<String>(checkpoint)
            .tool(tool)
            .run()
    };

    let error = approvals.resume(&id, denied).await.unwrap().unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Refused);
    assert!(matches!(
        approvals
            .decide(&id, "1", Decision::reject("other", "no"))
            .await,
        Err(ApprovalError::Decided(_))
    ));
}
