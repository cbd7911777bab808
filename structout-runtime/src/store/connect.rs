//! From a location to a pool.

use std::ffi::OsStr;
use std::time::Duration;

use sqlx::Connection;

use super::{Pool, StoreError, StoreErrorKind};

/// The longest wait for a connection, or for SQLite's write lock.
const WAIT: Duration = Duration::from_secs(30);
const CONNECTIONS: u32 = 8;

pub(super) async fn open(location: &OsStr, create: bool) -> Result<Pool, StoreError> {
    let text = location.to_str().unwrap_or_default();
    // Taken for a path, such a location would put its password into errors and into a file's name.
    let is_for_postgres = text.starts_with("postgres:")
        || text.starts_with("postgresql:")
        || text.contains("password=");
    match text.split_once("://") {
        Some(("postgres" | "postgresql", _)) => postgres(text).await,
        Some(("sqlite", _)) | None if !is_for_postgres => sqlite(location, create).await,
        _ => Err(config(
            "a store's location is a `postgres://` URL, a `sqlite:` URL or a file's path",
        )),
    }
}

fn config(message: &str) -> StoreError {
    StoreError::new(StoreErrorKind::Config, message)
}

#[cfg(feature = "sqlite")]
async fn sqlite(location: &OsStr, create: bool) -> Result<Pool, StoreError> {
    use sqlx::sqlite::{
        SqliteConnectOptions, SqliteConnection, SqliteJournalMode, SqlitePoolOptions,
    };

    let text = location.to_str().unwrap_or_default();
    let options = if text.starts_with("sqlite:") {
        text.parse::<SqliteConnectOptions>()
            .map_err(StoreError::from_sqlx)?
    } else {
        SqliteConnectOptions::new().filename(location)
    };
    let in_memory = text.contains(":memory:") || text.contains("mode=memory");
    if in_memory || options.get_filename().as_os_str().is_empty() {
        return Err(config(
            "a SQLite store needs a file: a database in memory ends with its connections",
        ));
    }
    // SQLite would read such a name as a URI, and make its file with another name and for everyone.
    if options
        .get_filename()
        .to_string_lossy()
        .starts_with("file:")
    {
        return Err(config(
            "a SQLite store's location is a `sqlite:` URL or a path, and not a `file:` URL",
        ));
    }
    if !create && !options.get_filename().exists() {
        return Err(config(&format!(
            "{}: no such database file",
            options.get_filename().display()
        )));
    }
    #[cfg(unix)]
    if create {
        create_private(options.get_filename());
    }
    let options = options.create_if_missing(create).busy_timeout(WAIT);
    let activity = format!("cannot open {}", options.get_filename().display());

    // WAL mode stays with the file, so one connection sets it. The switch ignores the busy timeout when two
    // processes make it at once.
    let first = if create {
        options.clone().journal_mode(SqliteJournalMode::Wal)
    } else {
        options.clone()
    };
    let started = std::time::Instant::now();
    let connection = loop {
        match SqliteConnection::connect_with(&first).await {
            Ok(connection) => break connection,
            Err(error) if is_busy(&error) && started.elapsed() < WAIT => {}
            Err(error) => return Err(StoreError::from_sqlx(error).during(&activity)),
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(5..50))).await;
    };
    connection.close().await.map_err(StoreError::from_sqlx)?;
    let pool = SqlitePoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(WAIT);
    Ok(Pool::Sqlite(pool.connect_lazy_with(options)))
}

/// SQLite would let everyone read a new database, and gives its other files the same mode. It also reports any error.
#[cfg(all(feature = "sqlite", unix))]
fn create_private(path: &std::path::Path) {
    use std::os::unix::fs::OpenOptionsExt;

    // Closing a file drops the whole process's locks on it, so no other store may have opened it by then.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _creating = CREATING.lock();

    // The path may be a link to a file that is yet to be made.
    if !path.exists() {
        let _ = std::fs::File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(path);
    }
}

#[cfg(feature = "sqlite")]
fn is_busy(error: &sqlx::Error) -> bool {
    const SQLITE_BUSY: i32 = 5;
    let code = error.as_database_error().and_then(|error| error.code());
    // An extended result code has the primary one in its low byte.
    code.and_then(|code| code.parse::<i32>().ok())
        .is_some_and(|code| (code & 0xff) == SQLITE_BUSY)
}

#[cfg(not(feature = "sqlite"))]
async fn sqlite(_location: &OsStr, _create: bool) -> Result<Pool, StoreError> {
    Err(config(
        "a SQLite store needs the `sqlite` feature of structout-runtime",
    ))
}

#[cfg(feature = "postgres")]
async fn postgres(url: &str) -> Result<Pool, StoreError> {
    use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};

    let options = url
        .parse::<PgConnectOptions>()
        .map_err(StoreError::from_sqlx)?;
    let activity = format!(
        "cannot connect to PostgreSQL at {}:{}",
        options.get_host(),
        options.get_port()
    );

    // A pool hides the cause of a failed connection behind its own time-out, so the first one is direct.
    let connection = match tokio::time::timeout(WAIT, PgConnection::connect_with(&options)).await {
        Ok(Ok(connection)) => connection,
        // The server's refusal quotes the user or the database, where a mistyped URL may have put the password.
        Ok(Err(error @ sqlx::Error::Database(_))) => {
            return Err(
                StoreError::new(StoreErrorKind::Database, error.to_string()).during(&activity)
            );
        }
        Ok(Err(error)) => return Err(StoreError::from_sqlx(error).during(&activity)),
        Err(_) => {
            return Err(StoreError::new(StoreErrorKind::Database, "timed out").during(&activity));
        }
    };
    connection.close().await.map_err(StoreError::from_sqlx)?;
    let pool = PgPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(WAIT);
    Ok(Pool::Postgres(pool.connect_lazy_with(options)))
}

#[cfg(not(feature = "postgres"))]
async fn postgres(_url: &str) -> Result<Pool, StoreError> {
    Err(config(
        "a PostgreSQL store needs the `postgres` feature of structout-runtime",
    ))
}
