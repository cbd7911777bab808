//! Tests opening a store and migrating its tables.

use std::error::Error;

use futures_util::future::join_all;
use structout_runtime::outbox::{Outbox, OutboxError};
use structout_runtime::store::{Store, StoreErrorKind};

use super::{KEY, intent, is_repeat, open};
use crate::support::databases::{Database, on_both_databases};

on_both_databases!(
    concurrent_starts_migrate_once,
    a_database_from_a_newer_release_is_refused,
    a_failed_migration_leaves_nothing_behind,
    a_database_failure_has_the_drivers_error_as_its_source,
    a_mistyped_location_gives_an_error_with_no_source,
);

async fn concurrent_starts_migrate_once(database: &Database) {
    let outboxes = join_all((0..8).map(|_| open(database))).await;

    for (index, outbox) in outboxes.iter().enumerate() {
        assert_eq!(is_repeat(outbox, &intent(KEY)).await, index > 0);
    }
    assert_eq!(
        database
            .sql("SELECT component FROM structout_migrations")
            .await,
        ["outbox"]
    );
}

async fn a_database_from_a_newer_release_is_refused(database: &Database) {
    open(database).await;
    database
        .sql("UPDATE structout_migrations SET version = 99")
        .await;

    let Err(OutboxError::Store(error)) = Outbox::open(database.store().await).await else {
        panic!("the newer database was not refused");
    };

    assert_eq!(error.kind(), StoreErrorKind::NewerDatabase);
    assert!(
        error
            .to_string()
            .contains("outbox tables: a newer release brought them to version 99"),
        "{error}"
    );
    assert_eq!(
        database
            .sql("SELECT CAST(version AS TEXT) FROM structout_migrations")
            .await,
        ["99"]
    );
}

async fn a_failed_migration_leaves_nothing_behind(database: &Database) {
    let store = database.store().await;
    // This table takes the name of the step's last index, so the step fails after it has made its
    // own table.
    database
        .sql("CREATE TABLE structout_outbox_state (id TEXT)")
        .await;

    let error = Outbox::open(store.clone()).await.unwrap_err();
    assert!(
        error.to_string().contains("structout_outbox_state"),
        "{error}"
    );

    database.sql("DROP TABLE structout_outbox_state").await;
    let outbox = Outbox::open(store).await.unwrap();
    assert!(!is_repeat(&outbox, &intent(KEY)).await);
}

async fn a_database_failure_has_the_drivers_error_as_its_source(database: &Database) {
    let store = database.store().await;
    let outbox = Outbox::open(store.clone()).await.unwrap();
    store.close().await;

    for error in [
        outbox.counts().await.unwrap_err(),
        Outbox::open(store).await.unwrap_err(),
    ] {
        assert!(
            matches!(
                error.source().unwrap().downcast_ref(),
                Some(sqlx::Error::PoolClosed)
            ),
            "{error}"
        );
    }
}

/// The driver's error could quote a part of the location, such as a password.
async fn a_mistyped_location_gives_an_error_with_no_source(database: &Database) {
    let location = database.location();
    let mistyped = if database.is_postgres() {
        let separator = if location.contains('?') { '&' } else { '?' };
        ["sslmode", "dbname"]
            .map(|key| format!("{location}{separator}{key}=desk;password=secret"))
            .to_vec()
    } else {
        vec![format!("sqlite:{location}?mode=secret")]
    };

    for location in mistyped {
        let error = Store::open(location).await.unwrap_err();
        assert!(error.source().is_none(), "{error}");
        assert!(!format!("{error:?}").contains("password=secret"), "{error}");
    }
}

#[tokio::test]
async fn a_path_and_a_url_name_the_same_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("desk.db");
    let by_path = Outbox::open(Store::open(&path).await.unwrap())
        .await
        .unwrap();
    by_path.record(&intent(KEY)).await.unwrap();

    let by_url = Store::open(format!("sqlite:{}", path.display()))
        .await
        .unwrap();
    let by_url = Outbox::open(by_url).await.unwrap();

    assert!(by_url.get(KEY).await.unwrap().is_some());
}

#[tokio::test]
async fn an_unusable_location_is_refused_without_showing_its_password() {
    for location in [
        "",
        ":memory:",
        "sqlite::memory:",
        "mysql://desk:secret@/desk",
        "postgres://desk:secret@[",
        "postgres:/desk:secret@db/desk",
        "user=desk password=secret",
    ] {
        let error = Store::open(location).await.unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Config, "{location}");
        assert!(!format!("{error:?}").contains("secret"), "{error}");
        assert!(error.source().is_none(), "{error}");
    }
}

#[tokio::test]
async fn a_file_that_is_not_a_database_is_refused_and_left_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let notes = folder.path().join("notes.txt");
    std::fs::write(&notes, "This file is no database.").unwrap();

    let error = Store::open(&notes).await.unwrap_err().to_string();

    assert!(
        error.contains("notes.txt") && error.contains("not a database"),
        "{error}"
    );
    assert_eq!(
        std::fs::read_to_string(&notes).unwrap(),
        "This file is no database."
    );
}
