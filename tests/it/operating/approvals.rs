//! The store of paused runs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use structout_runtime::approvals::{ApprovalError, Approvals, State};
use structout_runtime::model::Failure;
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use structout_runtime::{Checkpoint, Decision, ErrorKind};

use super::Till;
use crate::support::databases::{Database, on_both_databases};
use crate::support::script::{calls, script};

on_both_databases!(
    of_two_processes_exactly_one_decides_and_one_resumes,
    a_paid_refund_cannot_be_rejected_or_paid_again,
    an_expired_run_is_listed_apart_and_purged,
    a_refused_edit_waits_for_a_new_decision,
    a_run_whose_process_died_is_released,
    a_second_pause_is_added,
    a_refused_edit_takes_back_no_other_decision,
    a_paid_run_is_not_opened_again_by_another_error_or_a_late_process,
    a_released_run_keeps_its_decisions,
);

/// Each racer is this test run again, with the database and its name in these variables.
const STORE: &str = "STRUCTOUT_TEST_RACE_STORE";
const NAME: &str = "STRUCTOUT_TEST_RACE_NAME";
const THIS_TEST: &str =
    "operating::approvals::of_two_processes_exactly_one_decides_and_one_resumes::sqlite_store";
const ROUNDS: usize = 30;

async fn open(database: &Database) -> Approvals {
    Approvals::open(database.store().await).await.unwrap()
}

async fn state(approvals: &Approvals, id: &str) -> State {
    approvals.get(id).await.unwrap().state
}

/// For each id that it reads, it says whether it decided, whether it resumed, and how often it paid.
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
        let till = Till::default();
        let resumed = approvals
            .resume(&id, |checkpoint| till.resume(checkpoint).run())
            .await;
        assert!(
            matches!(resumed, Ok(Ok(_)) | Err(ApprovalError::WrongState(_))),
            "{resumed:?}"
        );
        println!(
            "racer: {}",
            json!([
                u8::from(decided.is_ok()),
                u8::from(resumed.is_ok()),
                till.paid().len()
            ])
        );
    }
}

async fn of_two_processes_exactly_one_decides_and_one_resumes(database: &Database) {
    if let (Ok(location), Ok(name)) = (std::env::var(STORE), std::env::var(NAME)) {
        return race(location, &name).await;
    }
    let mut racers = ["yes", "no"].map(|name| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", THIS_TEST, "--nocapture"])
            .env(STORE, database.location())
            .env(NAME, name);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let mut said = racers.each_mut().map(|racer| {
        let lines = BufReader::new(racer.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        lines.filter_map(|line| Some(line.strip_prefix("racer: ")?.to_owned()))
    });
    said.iter_mut()
        .for_each(|lines| assert_eq!(lines.next().unwrap(), "ready"));

    let approvals = open(database).await;
    for round in 0..ROUNDS {
        let id = approvals
            .add(&Till::default().pause(|call| call).await)
            .await
            .unwrap()
            .id;
        for at in [round % 2, 1 - round % 2] {
            writeln!(racers[at].stdin.as_mut().unwrap(), "{id}").unwrap();
        }
        let [yes, no]: [[u8; 3]; 2] = said
            .each_mut()
            .map(|lines| serde_json::from_str(&lines.next().unwrap()).unwrap());
        assert_eq!(
            [yes[0] + no[0], yes[1] + no[1], yes[2] + no[2]],
            [1, 1, yes[0]]
        );
        let done = approvals.get(&id).await.unwrap();
        let winner = &done.checkpoint.pending()[0].decision.as_ref().unwrap().by;
        assert_eq!((done.state, winner == "yes"), (State::Done, yes[0] == 1));
    }
    for racer in &mut racers {
        assert!(racer.wait().unwrap().success());
    }
}

async fn a_paid_refund_cannot_be_rejected_or_paid_again(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let checkpoint = till.pause(|call| call).await;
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
    let down = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "503"))).client();
    let resume = |checkpoint| {
        down.resume::<String>(checkpoint)
            .tool(till.guarded_tool())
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
    assert_eq!(till.paid(), [5900]);
}

async fn an_expired_run_is_listed_apart_and_purged(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let mut ids = Vec::new();
    for expiry in [Duration::ZERO, Duration::MAX] {
        ids.push(
            approvals
                .add(&till.pause(|call| call.approval_expiry(expiry)).await)
                .await
                .unwrap()
                .id,
        );
    }
    for (state, id) in [State::Expired, State::Waiting].into_iter().zip(&ids) {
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
            .decide(&ids[0], "1", Decision::approve("lead"))
            .await,
        Err(ApprovalError::Expired)
    ));
    assert_eq!(approvals.purge(Duration::MAX).await.unwrap(), 0);
    assert_eq!(approvals.purge(Duration::ZERO).await.unwrap(), 1);
    assert!(matches!(
        approvals.get(&ids[0]).await,
        Err(ApprovalError::NotFound { .. })
    ));
}

async fn a_refused_edit_waits_for_a_new_decision(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let id = approvals
        .add(&till.pause(|call| call).await)
        .await
        .unwrap()
        .id;
    for (cents, after) in [
        (0, State::Waiting),
        (10_001, State::Waiting),
        (2000, State::Done),
    ] {
        approvals.decide(&id, "1", edit(cents)).await.unwrap();
        let result = approvals
            .resume(&id, |checkpoint| till.resume(checkpoint).run())
            .await
            .unwrap();
        assert_eq!(
            (result.is_ok(), state(&approvals, &id).await),
            (after == State::Done, after)
        );
    }
    assert_eq!(till.paid(), [2000]);
}

async fn a_run_whose_process_died_is_released(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let id = approvals
        .add(&till.pause(|call| call).await)
        .await
        .unwrap()
        .id;
    approvals
        .decide(&id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    assert!(approvals.release(&id).await.is_err());

    let (started, has_started) = tokio::sync::oneshot::channel();
    let dying = approvals.resume::<String, _>(&id, |_| {
        started.send(()).unwrap();
        std::future::pending()
    });
    tokio::select! { _ = dying => unreachable!(), _ = has_started => {} }
    assert_eq!(state(&approvals, &id).await, State::Resuming);
    approvals.release(&id).await.unwrap();
    approvals
        .resume(&id, |checkpoint| till.resume(checkpoint).run())
        .await
        .unwrap()
        .unwrap();
    assert_eq!(till.paid(), [5900]);
}

async fn a_second_pause_is_added(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let id = approvals
        .add(&till.pause(|call| call).await)
        .await
        .unwrap()
        .id;
    approvals
        .decide(&id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    let client = script([calls(&[("2", "refund", r#"{"order":"A-1","cents":7}"#)])]).client();
    let resume = |checkpoint| {
        client
            .resume::<String>(checkpoint)
            .tool(till.guarded_tool())
            .run()
    };
    assert_eq!(
        approvals
            .resume(&id, resume)
            .await
            .unwrap()
            .unwrap_err()
            .kind(),
        ErrorKind::Paused
    );

    let waiting = approvals.list(State::Waiting, None, 10).await.unwrap();
    assert_eq!(
        (
            waiting.len(),
            waiting[0].checkpoint.undecided()[0].id.as_str()
        ),
        (1, "2")
    );
    assert_eq!(
        (state(&approvals, &id).await, till.paid()),
        (State::Done, vec![5900])
    );
}

fn edit(cents: u32) -> Decision {
    Decision::approve_with("lead", json!({"order": "A-1", "cents": cents}))
}

async fn a_refused_edit_takes_back_no_other_decision(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let two = calls(&[
        ("1", "refund", r#"{"order":"A-1","cents":7}"#),
        ("2", "refund", r#"{"order":"A-1","cents":9000}"#),
    ]);
    let paused = till.ask(&script([two]).client()).await.unwrap_err();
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
    let resume = |checkpoint| till.resume(checkpoint).run();
    approvals.resume(&id, resume).await.unwrap().unwrap_err();
    assert!(matches!(
        approvals.decide(&id, "2", Decision::approve("lead")).await,
        Err(ApprovalError::Decided(_))
    ));

    approvals.decide(&id, "1", edit(5)).await.unwrap();
    let without_the_tool = |checkpoint| script([]).client().resume::<String>(checkpoint).run();
    assert_eq!(
        approvals
            .resume(&id, without_the_tool)
            .await
            .unwrap()
            .unwrap_err()
            .kind(),
        ErrorKind::Config
    );
    approvals.resume(&id, resume).await.unwrap().unwrap();
    assert_eq!(till.paid(), [5]);
}

async fn a_paid_run_is_not_opened_again_by_another_error_or_a_late_process(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let id = approvals
        .add(&till.pause(|call| call).await)
        .await
        .unwrap()
        .id;
    approvals
        .decide(&id, "1", Decision::approve("lead"))
        .await
        .unwrap();
    let pay_and_fail = async |checkpoint: Checkpoint| {
        till.resume(checkpoint).await?;
        script([]).client().extract::<String>("").run().await
    };
    approvals
        .resume(&id, pay_and_fail)
        .await
        .unwrap()
        .unwrap_err();
    assert_eq!(state(&approvals, &id).await, State::Resuming);

    approvals.release(&id).await.unwrap();
    let overtaken = async |checkpoint: Checkpoint| {
        approvals.release(&id).await.unwrap();
        approvals
            .resume(&id, |checkpoint| till.resume(checkpoint).run())
            .await
            .unwrap()
            .unwrap();
        script([]).client().resume::<String>(checkpoint).run().await
    };
    approvals.resume(&id, overtaken).await.unwrap().unwrap_err();
    assert_eq!(state(&approvals, &id).await, State::Done);
}

async fn a_released_run_keeps_its_decisions(database: &Database) {
    let (approvals, till) = (open(database).await, Till::default());
    let id = approvals
        .add(&till.pause(|call| call).await)
        .await
        .unwrap()
        .id;
    approvals.decide(&id, "1", edit(2000)).await.unwrap();
    approvals
        .resume(&id, |_| script([]).client().extract::<String>("").run())
        .await
        .unwrap()
        .unwrap_err();
    approvals.release(&id).await.unwrap();

    let tool = till
        .guarded_tool()
        .authorize(|_, _| Err("it is refunded already".to_owned()));
    let denied = |checkpoint| {
        script([])
            .client()
            .resume::<String>(checkpoint)
            .tool(tool)
            .run()
    };
    assert_eq!(
        approvals
            .resume(&id, denied)
            .await
            .unwrap()
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
    assert!(matches!(
        approvals
            .decide(&id, "1", Decision::reject("other", "no"))
            .await,
        Err(ApprovalError::Decided(_))
    ));
}
