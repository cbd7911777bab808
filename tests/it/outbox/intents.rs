//! Tests how intents are recorded, compared with earlier ones, and purged.

use std::collections::HashSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::outbox::{Intent, Outbox, OutboxError, State};

use super::{ACTION, HOUR, KEY, dispatcher, entry, intent, is_repeat, open, outbox_with_intent};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    the_same_key_with_other_arguments_is_a_conflict,
    the_order_of_a_hash_set_is_ignored_and_that_of_a_list_is_not,
    a_set_that_keeps_its_order_is_sent_in_that_order,
    a_decimal_keeps_its_digits_and_repeats_by_value,
    a_float_keeps_its_digits,
    any_text_is_stored_unchanged,
    a_key_of_the_greatest_length_is_stored,
    an_intent_commits_with_the_applications_transaction,
    purge_deletes_only_delivered_entries,
);

async fn the_same_key_with_other_arguments_is_a_conflict(database: &Database) {
    #[derive(Serialize)]
    struct Reordered {
        summary: &'static str,
        order: &'static str,
    }

    let (outbox, _) = outbox_with_intent(database, &[]).await;
    let same = Reordered {
        summary: "The grinder is stuck",
        order: "A-102",
    };

    assert!(is_repeat(&outbox, &Intent::new(KEY, ACTION, &same).unwrap()).await);

    for other in [
        Intent::new(KEY, ACTION, json!({ "order": "A-103" })),
        Intent::new(KEY, "refund", &same),
    ] {
        let outcome = outbox.record(&other.unwrap()).await;
        assert!(
            matches!(&outcome, Err(OutboxError::Conflict { key }) if key == KEY),
            "{outcome:?}"
        );
    }

    assert_eq!(
        entry(&outbox).await.arguments::<Value>().unwrap()["order"],
        "A-102"
    );
    let counts = outbox.counts().await.unwrap();
    assert_eq!(
        (counts.backlog, counts.conflicts, counts.oldest.is_some()),
        (1, 2, true)
    );
    assert_eq!(
        outbox.wait(KEY, Duration::ZERO).await.unwrap().state,
        State::Pending
    );
}

async fn the_order_of_a_hash_set_is_ignored_and_that_of_a_list_is_not(database: &Database) {
    #[derive(Serialize)]
    #[serde(tag = "kind")]
    enum Notice {
        Mail {
            to: Vec<Option<HashSet<u32>>>,
            steps: Vec<u8>,
        },
    }

    // Each `HashSet` that this makes has its 40 items in another order.
    let notice = |steps: &[u8]| Notice::Mail {
        to: vec![Some((0..40).collect())],
        steps: steps.to_vec(),
    };
    let intent = |steps| Intent::new(KEY, ACTION, notice(steps)).unwrap();
    let outbox = open(database).await;

    assert!(!is_repeat(&outbox, &intent(&[1, 2])).await);
    assert!(is_repeat(&outbox, &intent(&[1, 2])).await);
    assert!(matches!(
        outbox.record(&intent(&[2, 1])).await,
        Err(OutboxError::Conflict { .. })
    ));

    assert!(!outbox.complete(KEY, notice(&[])).await.unwrap().repeated);
    assert!(outbox.complete(KEY, notice(&[])).await.unwrap().repeated);
}

async fn a_set_that_keeps_its_order_is_sent_in_that_order(database: &Database) {
    /// A collection that is named like a set, but keeps the order of its items.
    struct LinkedHashSet([u8; 2]);
    impl IntoIterator for &LinkedHashSet {
        type Item = u8;
        type IntoIter = std::array::IntoIter<u8, 2>;
        fn into_iter(self) -> Self::IntoIter {
            self.0.into_iter()
        }
    }
    impl Serialize for LinkedHashSet {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self)
        }
    }

    let intent = |items| Intent::new(KEY, ACTION, LinkedHashSet(items)).unwrap();
    let outbox = open(database).await;

    let recorded = outbox.record(&intent([2, 1])).await.unwrap();
    let reordered = outbox.record(&intent([1, 2])).await;

    assert_eq!(recorded.entry.arguments_json(), "[2,1]");
    assert!(matches!(reordered, Err(OutboxError::Conflict { .. })));
}

async fn a_decimal_keeps_its_digits_and_repeats_by_value(database: &Database) {
    let outbox = open(database).await;
    // `amount` is a decimal, which is compared by value. `code` is text that looks like one.
    let intent = |amount: &str, code: &str| {
        Intent::new(
            KEY,
            ACTION,
            (Some(amount.parse::<rust_decimal::Decimal>().unwrap()), code),
        )
        .unwrap()
    };

    let recorded = outbox.record(&intent("50.00", "1.0")).await.unwrap();
    assert_eq!(recorded.entry.arguments_json(), r#"["50.00","1.0"]"#);

    assert!(is_repeat(&outbox, &intent("50", "1.0")).await);
    for other in [intent("5", "1.0"), intent("50", "1")] {
        assert!(matches!(
            outbox.record(&other).await,
            Err(OutboxError::Conflict { .. })
        ));
    }
}

async fn a_float_keeps_its_digits(database: &Database) {
    let outbox = open(database).await;

    let recorded = outbox
        .record(&Intent::new(KEY, ACTION, [19.99f32]).unwrap())
        .await
        .unwrap();
    assert_eq!(recorded.entry.arguments_json(), "[19.99]");

    // Version 1 stored an `f32` with the digits of an `f64`.
    outbox
        .record(&Intent::new("old", ACTION, [f64::from(19.99f32)]).unwrap())
        .await
        .unwrap();
    assert!(is_repeat(&outbox, &Intent::new("old", ACTION, [19.99f32]).unwrap()).await);
}

#[test]
fn a_float_that_is_not_finite_is_rejected() {
    for number in [f32::NAN, f32::INFINITY] {
        let error = Intent::new(KEY, ACTION, (1, Some(number)))
            .unwrap_err()
            .to_string();
        assert!(error.contains("is not a finite number"), "{error}");
    }
}

async fn any_text_is_stored_unchanged(database: &Database) {
    let outbox = open(database).await;
    // The key has SQL's quotes, a comment, placeholders, and characters of several bytes.
    let key = "O'Brien's \"ticket\"; -- $2 {now} 咖啡机";
    let arguments = (format!("{key}\0\r\n"), u64::MAX);

    let recorded = outbox
        .record(&Intent::new(key, ACTION, &arguments).unwrap())
        .await
        .unwrap();
    assert!(
        !format!("{recorded:?}").contains(&u64::MAX.to_string()),
        "Debug leaves out the arguments"
    );
    let entry = outbox.get(key).await.unwrap().unwrap();
    assert_eq!(entry.arguments::<(String, u64)>().unwrap(), arguments);
}

async fn a_key_of_the_greatest_length_is_stored(database: &Database) {
    let outbox = open(database).await;
    let longest = "k".repeat(1024);

    assert_eq!(
        outbox.record(&intent(&longest)).await.unwrap().entry.key,
        longest
    );
}

#[test]
fn an_intent_that_cannot_be_stored_is_rejected_with_the_cause() {
    let cause =
        |key: &str, arguments: &str| Intent::new(key, ACTION, arguments).unwrap_err().to_string();

    assert_eq!(
        cause("", ""),
        "an idempotency key must have 1 to 1024 bytes, but has 0"
    );
    assert_eq!(
        cause(&"k".repeat(1025), ""),
        "an idempotency key must have 1 to 1024 bytes, but has 1025"
    );
    assert_eq!(
        cause("a\r\nb", ""),
        "an idempotency key must have no control characters"
    );
    assert_eq!(
        cause(KEY, &"x".repeat(1 << 20)),
        "the arguments must be at most 1048576 bytes of JSON, not 1048578"
    );
}

async fn an_intent_commits_with_the_applications_transaction(database: &Database) {
    /// Rolls one transaction back and commits another. A macro serves both databases' types.
    macro_rules! roll_back_and_commit {
        ($pool:ty, $record_in:ident) => {{
            let pool = <$pool>::connect(database.location()).await.unwrap();
            let outbox = Outbox::open(pool.clone().into()).await.unwrap();
            for commit in [false, true] {
                let mut transaction = pool.begin().await.unwrap();
                let insert = sqlx::query("INSERT INTO messages VALUES ('message-1')");
                insert.execute(&mut *transaction).await.unwrap();

                for is_second in [false, true] {
                    let recorded = outbox.$record_in(&mut transaction, &intent(KEY)).await;
                    assert_eq!(recorded.unwrap().repeated, is_second);
                }
                assert!(
                    outbox.get(KEY).await.unwrap().is_none(),
                    "no dispatcher may see it yet"
                );

                if commit {
                    transaction.commit().await.unwrap();
                } else {
                    transaction.rollback().await.unwrap();
                }
                assert_eq!(outbox.get(KEY).await.unwrap().is_some(), commit);
                assert_eq!(
                    database.sql("SELECT id FROM messages").await.len(),
                    usize::from(commit)
                );
            }
        }};
    }

    // Opening the store creates the SQLite file, which `sql` needs.
    database.store().await.close().await;
    database.sql("CREATE TABLE messages (id TEXT)").await;
    if database.is_postgres() {
        roll_back_and_commit!(sqlx::PgPool, record_in_postgres);
    } else {
        roll_back_and_commit!(sqlx::SqlitePool, record_in_sqlite);
    }
}

async fn purge_deletes_only_delivered_entries(database: &Database) {
    let (outbox, helpdesk) = outbox_with_intent(database, &[]).await;
    dispatcher(&outbox, &helpdesk).drain().await.unwrap();
    outbox.record(&intent("waiting")).await.unwrap();

    assert_eq!(outbox.purge(HOUR).await.unwrap(), 0);
    assert_eq!(outbox.purge(Duration::MAX).await.unwrap(), 0);
    assert_eq!(outbox.purge(Duration::ZERO).await.unwrap(), 1);

    assert!(outbox.get(KEY).await.unwrap().is_none());
    assert!(outbox.get("waiting").await.unwrap().is_some());
}
