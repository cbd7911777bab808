//! Opens a connection pool from a store's location.

use std::ffi::OsStr;
use std::time::Duration;

use sqlx::Connection;
#[cfg(feature = "sqlite")]
use sqlx::sqlite::SqliteConnectOptions;

use super::error::{StoreError, StoreErrorKind};

/// The longest wait for a connection, or for SQLite's write lock.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: u32 = 8;

/// A connection pool of either database.
#[derive(Clone)]
pub(super) enum Pool {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
}

/// Opens the database that `location` names. `create` allows a missing SQLite file to be created.
pub(super) async fn open(location: &OsStr, create: bool) -> Result<Pool, StoreError> {
    let text = location.to_str().unwrap_or_default();
    // If a malformed PostgreSQL location were taken for a path, its password would end up in errors
    // and in a file's name.
    let is_for_postgres = text.starts_with("postgres:")
        || text.starts_with("postgresql:")
        || text.contains("password=");

    match text.split_once("://") {
        Some(("postgres" | "postgresql", _)) => open_postgres(text)
            .await
            .map_err(StoreError::without_password),
        Some(("sqlite", _)) | None if !is_for_postgres => open_sqlite(location, create).await,
        _ => Err(config_error(
            "a store's location is a `postgres://` URL, a `sqlite:` URL or a file's path",
        )),
    }
}

fn config_error(message: &str) -> StoreError {
    StoreError::new(StoreErrorKind::Config, message)
}

#[cfg(feature = "sqlite")]
async fn open_sqlite(location: &OsStr, create: bool) -> Result<Pool, StoreError> {
    use sqlx::sqlite::{SqliteJournalMode, SqlitePoolOptions};

    let options = parse_sqlite_location(location)?;
    if !create && !options.get_filename().exists() {
        return Err(config_error(&format!(
            "{}: no such database file",
            options.get_filename().display()
        )));
    }
    #[cfg(unix)]
    if create {
        create_private(options.get_filename());
    }
    let options = options.create_if_missing(create).busy_timeout(TIMEOUT);

    // WAL mode stays with the file, so one connection sets it.
    let first = if create {
        options.clone().journal_mode(SqliteJournalMode::Wal)
    } else {
        options.clone()
    };
    connect_once(&first).await?;

    let pool = SqlitePoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(TIMEOUT);
    Ok(Pool::Sqlite(pool.connect_lazy_with(options)))
}

/// Parses a `sqlite:` URL or a path, and rejects one that does not name an ordinary file.
#[cfg(feature = "sqlite")]
fn parse_sqlite_location(location: &OsStr) -> Result<SqliteConnectOptions, StoreError> {
    let text = location.to_str().unwrap_or_default();
    let options = if text.starts_with("sqlite:") {
        text.parse::<SqliteConnectOptions>()
            .map_err(StoreError::from_sqlx)?
    } else {
        SqliteConnectOptions::new().filename(location)
    };

    let in_memory = text.contains(":memory:") || text.contains("mode=memory");
    if in_memory || options.get_filename().as_os_str().is_empty() {
        return Err(config_error(
            "a SQLite store needs a file: a database in memory ends with its connections",
        ));
    }

    // SQLite would read a name that starts with `file:` as a URI, and create a file with another
    // name that everyone can read.
    if options
        .get_filename()
        .to_string_lossy()
        .starts_with("file:")
    {
        return Err(config_error(
            "a SQLite store's location is a `sqlite:` URL or a path, and not a `file:` URL",
        ));
    }
    Ok(options)
}

/// Opens and closes one connection. It retries while the database is busy, because the switch to
/// WAL mode ignores the busy timeout when two processes make it at once.
#[cfg(feature = "sqlite")]
async fn connect_once(options: &SqliteConnectOptions) -> Result<(), StoreError> {
    let activity = format!("cannot open {}", options.get_filename().display());
    let started = std::time::Instant::now();
    let connection = loop {
        match sqlx::SqliteConnection::connect_with(options).await {
            Ok(connection) => break connection,
            Err(error) if is_busy(&error) && started.elapsed() < TIMEOUT => {}
            Err(error) => return Err(StoreError::from_sqlx(error).context(&activity)),
        }
        // A random wait keeps processes that start together from colliding again.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(5..50))).await;
    };
    connection.close().await.map_err(StoreError::from_sqlx)
}

/// Creates an empty database file that only its owner can read. SQLite would let everyone read a
/// new database, and gives its other files the database's mode. Errors are left for SQLite to
/// report when it opens the file.
#[cfg(all(feature = "sqlite", unix))]
fn create_private(path: &std::path::Path) {
    // Closing a file drops the whole process's locks on it, so this mutex keeps other stores from
    // opening the file until it is closed.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _creating = CREATING.lock();

    // The path may be a link to a file that is yet to be made, which `create_new` would refuse.
    if !path.exists() {
        let _ = structout_core::file::private_options()
            .append(true)
            .create(true)
            .open(path);
    }
}

/// Returns true if another connection holds a lock that the statement needed.
#[cfg(feature = "sqlite")]
fn is_busy(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: i32 = 5;
    let code = error.as_database_error().and_then(|error| error.code());
    // An extended result code has the primary one in its low byte.
    code.and_then(|code| code.parse::<i32>().ok())
        .is_some_and(|code| (code & 0xff) == SQLITE_BUSY)
}

#[cfg(not(feature = "sqlite"))]
async fn open_sqlite(_location: &OsStr, _create: bool) -> Result<Pool, StoreError> {
    Err(config_error(
        "a SQLite store needs the `sqlite` feature of structout-runtime",
    ))
}

#[cfg(feature = "postgres")]
async fn open_postgres(url: &str) -> Result<Pool, StoreError> {
    use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};

    let options = url
        .parse::<PgConnectOptions>()
        .map_err(StoreError::from_sqlx)?;
    let activity = format!(
        "cannot connect to PostgreSQL at {}:{}",
        options.get_host(),
        options.get_port()
    );

    // A pool hides the cause of a failed connection behind its own timeout, so the first connection
    // is made directly.
    let connection = match tokio::time::timeout(TIMEOUT, PgConnection::connect_with(&options)).await
    {
        Ok(Ok(connection)) => connection,
        // The server's refusal quotes the user or the database, where a mistyped URL may have put
        // the password. So it is not kept as the source.
        Ok(Err(error @ sqlx::Error::Database(_))) => {
            return Err(
                StoreError::new(StoreErrorKind::Database, error.to_string()).context(&activity)
            );
        }
        Ok(Err(error)) => return Err(StoreError::from_sqlx(error).context(&activity)),
        Err(_) => {
            return Err(StoreError::new(StoreErrorKind::Database, "timed out").context(&activity));
        }
    };
    connection.close().await.map_err(StoreError::from_sqlx)?;

    let pool = PgPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(TIMEOUT);
    Ok(Pool::Postgres(pool.connect_lazy_with(options)))
}

#[cfg(not(feature = "postgres"))]
async fn open_postgres(_url: &str) -> Result<Pool, StoreError> {
    Err(config_error(
        "a PostgreSQL store needs the `postgres` feature of structout-runtime",
    ))
}
