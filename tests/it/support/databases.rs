//! A fresh database for each test.

use std::path::Path;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Row, SqliteConnection};
use structout_runtime::store::Store;
use tempfile::TempDir;

/// Makes a SQLite test and a PostgreSQL test of each `async fn name(database: &Database)` that it
/// is given. The two tests are `name::sqlite_store` and `name::postgres_store`.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use $crate::support::databases::Database;

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite_store() {
                super::$name(&Database::sqlite()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs $STRUCTOUT_TEST_POSTGRES"]
            async fn postgres_store() {
                super::$name(&Database::postgres().await).await;
            }
        }
    )+};
}

pub(crate) use on_both_databases;

/// An empty database and a scratch folder, which are both deleted on drop.
pub struct Database {
    location: String,
    folder: TempDir,
    /// The database to drop afterwards, or `None` on SQLite.
    postgres: Option<PostgresDatabase>,
}

/// A database that a test has created on a PostgreSQL server.
struct PostgresDatabase {
    server_url: String,
    name: String,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let location = folder.path().join("store.db").to_str().unwrap().to_owned();
        Self {
            location,
            folder,
            postgres: None,
        }
    }

    /// Creates a database with a random name on the server at `$STRUCTOUT_TEST_POSTGRES`.
    pub async fn postgres() -> Self {
        let server_url = std::env::var("STRUCTOUT_TEST_POSTGRES").expect(
            "STRUCTOUT_TEST_POSTGRES must be the URL of a server on which databases may be created",
        );
        let name = format!(
            "structout_test_{}_{:x}",
            std::process::id(),
            fastrand::u64(..)
        );
        run_on_postgres(&server_url, &format!("CREATE DATABASE {name}")).await;

        let mut url = url::Url::parse(&server_url).unwrap();
        url.set_path(&name);
        Self {
            location: url.into(),
            folder: TempDir::new().unwrap(),
            postgres: Some(PostgresDatabase { server_url, name }),
        }
    }

    /// Fills the database from a SQLite file, or on PostgreSQL from what `pg_dump --inserts` wrote.
    pub async fn restore(&self, sqlite_file: &str, postgres_dump: &str) {
        if !self.is_postgres() {
            std::fs::copy(sqlite_file, &self.location).unwrap();
            return;
        }

        let dump = std::fs::read_to_string(postgres_dump).unwrap();
        let mut connection = PgConnection::connect(&self.location).await.unwrap();
        connection
            .execute(sqlx::raw_sql(AssertSqlSafe(dump)))
            .await
            .unwrap();
        connection.close().await.unwrap();
    }

    /// Returns the path or the URL that `Store::open` takes, in this process or another.
    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn is_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    /// Opens a store with a pool of its own, as another process would.
    pub async fn store(&self) -> Store {
        Store::open(self.location.clone()).await.unwrap()
    }

    /// Runs SQL on a connection of its own, and gives the first column of its rows, which must be
    /// text. A SQLite file must have been opened as a store before.
    pub async fn sql(&self, sql: &str) -> Vec<String> {
        if self.is_postgres() {
            return run_on_postgres(&self.location, sql).await;
        }

        let mut connection = SqliteConnection::connect(&self.location).await.unwrap();
        let rows = connection
            .fetch_all(sqlx::raw_sql(AssertSqlSafe(sql)))
            .await
            .unwrap();
        let texts = rows.iter().map(|row| row.get::<String, _>(0)).collect();
        connection.close().await.unwrap();
        texts
    }
}

/// Runs SQL on the database at `url`, and returns the first column of its rows.
async fn run_on_postgres(url: &str, sql: &str) -> Vec<String> {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let rows = connection
        .fetch_all(sqlx::raw_sql(AssertSqlSafe(sql)))
        .await
        .unwrap();
    connection.close().await.unwrap();
    rows.iter().map(|row| row.get::<String, _>(0)).collect()
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(PostgresDatabase { server_url, name }) = self.postgres.take() else {
            return;
        };

        // The clean-up needs its own thread, since a runtime cannot be entered within the test's.
        let cleanup = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap();
            runtime.block_on(run_on_postgres(
                &server_url,
                &format!("DROP DATABASE {name} WITH (FORCE)"),
            ));
        });
        // The thread reports its own failure, and a second panic here would abort a failing test.
        drop(cleanup.join());
    }
}
