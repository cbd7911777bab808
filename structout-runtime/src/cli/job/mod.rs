//! A job: a folder with a SQLite database, which `extract` fills, `review` adds decisions to and
//! `export` reads. The PDFs and images whose pages a checker sees are beside it, named by their hashes.
//!
//! An input is known by the hash of its content, and has one record. Several names may lead to it.

pub mod decisions;
pub mod draft;
pub mod fields;
pub mod line;
pub mod listing;
pub mod pages;
pub mod records;
pub mod replies;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{DirBuilder, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, ToSql, TransactionBehavior};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use structout_core::file::private_options;
use structout_runtime::Output;

use crate::files::{in_file, resolve};

const DATABASE: &str = "job.db";
/// The version of the tables, which SQLite keeps as the file's `user_version`.
const VERSION: u32 = 1;
const TABLES: &str = include_str!("tables.sql");
const EXPORTS: &str = "exports";
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// An open job. Clones share its connection.
#[derive(Clone)]
pub struct Job {
    connection: Arc<Mutex<Connection>>,
    pub folder: PathBuf,
    resolved_folder: PathBuf,
}

/// What a job's records are read and checked with.
#[derive(Serialize, Deserialize)]
pub struct Form {
    /// The JSON Schema, as it was written.
    pub schema: String,
    pub locale: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The input has not been run yet.
    Pending,
    Accepted,
    NeedsReview,
    Failed,
    Confirmed,
    Rejected,
}

/// A value that is stored as its JSON.
pub struct Json<T>(pub T);

impl Job {
    /// Opens the job in a folder, and creates both if need be. Only their owner can read them.
    pub fn create(folder: &Path) -> Result<Self, String> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        (builder.recursive(true).create(folder))
            .and_then(|()| private_options().create(true).open(folder.join(DATABASE)))
            .map_err(|error| in_file(folder, error))?;
        Self::open(folder)
    }

    /// Opens a job that exists.
    pub fn open(folder: &Path) -> Result<Self, String> {
        let path = folder.join(DATABASE);
        if !path.is_file() {
            return Err(in_file(
                folder,
                "there is no job in this folder; `extract --job` makes one",
            ));
        }
        // SQLite would read a relative path that starts with `file:` as a URL.
        Self::connect(&Path::new(".").join(&path), folder).map_err(|error| in_file(&path, error))
    }

    /// Returns a job that is deleted when the command ends.
    pub fn temporary() -> Result<Self, Box<dyn Error>> {
        Self::connect(Path::new(""), Path::new(""))
    }

    fn connect(path: &Path, folder: &Path) -> Result<Self, Box<dyn Error>> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;

        let setup = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match setup.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                setup.execute_batch(TABLES)?;
                setup.pragma_update(None, "user_version", VERSION)?;
            }
            VERSION => {}
            newer => {
                let advice = "upgrade structout";
                return Err(format!(
                    "the job is of version {newer}, and this release knows {VERSION}; {advice}"
                )
                .into());
            }
        }
        setup.commit()?;

        // With a write-ahead log, `review` can read while `extract` writes.
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON")?;
        Ok(Self {
            connection: Arc::new(Mutex::new(connection)),
            folder: folder.to_owned(),
            resolved_folder: resolve(folder),
        })
    }

    pub fn database(&self) -> MutexGuard<'_, Connection> {
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the changes of `write` all or not at all.
    pub fn transact<T>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let mut database = self.database();
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = write(&transaction)?;
        transaction.commit().map(|()| result)
    }

    /// Takes the lock with this name, which lasts until the file is closed.
    pub fn lock(&self, name: &str) -> Result<File, String> {
        let path = self.folder.join(name);
        let file = private_options()
            .create(true)
            .open(&path)
            .map_err(|error| in_file(&path, error))?;
        match file.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => Err(
                "another `extract` is working on the same job; wait until it has ended".to_owned(),
            ),
            locked => locked.map(|()| file).map_err(|error| in_file(&path, error)),
        }
    }

    pub fn setting<T: DeserializeOwned>(&self, name: &str) -> rusqlite::Result<Option<T>> {
        let value = (self.database()).query_row(
            "SELECT value FROM settings WHERE name = ?1",
            [name],
            |row| row.get(0),
        );
        Ok(value.optional()?.map(|Json(value)| value))
    }

    pub fn set(&self, name: &str, value: impl Serialize) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO settings VALUES (?1, ?2)";
        self.database().execute(sql, (name, Json(value))).map(drop)
    }

    /// Returns the name by which the job knows the file at a `resolved` path. It is relative to the job, so
    /// that a job which is copied with its inputs still knows them.
    pub fn name_of(&self, resolved: &Path) -> String {
        let relative = pathdiff::diff_paths(resolved, &self.resolved_folder);
        let path = relative.as_deref().unwrap_or(resolved);
        path.to_str()
            .map_or_else(|| format!("{path:?}"), str::to_owned)
    }

    /// Returns the names of the files that `export` has written, which are no inputs.
    pub fn exports(&self) -> rusqlite::Result<BTreeSet<String>> {
        Ok(self.setting(EXPORTS)?.unwrap_or_default())
    }

    pub fn add_exports(&self, files: &[PathBuf]) -> rusqlite::Result<()> {
        let mut names = self.exports()?;
        names.extend(files.iter().map(|file| self.name_of(&resolve(file))));
        self.set(EXPORTS, names)
    }

    pub fn form(&self) -> Result<Form, Box<dyn Error>> {
        let missing = || {
            in_file(
                &self.folder,
                "this job has no schema yet; run `extract --job` first",
            )
        };
        Ok(self.setting("form")?.ok_or_else(missing)?)
    }

    /// Stores the form, unless the records that there are have other fields. If it has no locale, the job keeps its own.
    pub fn set_form(&self, form: &Form) -> Result<(), Box<dyn Error>> {
        let outline =
            |form: &Form| Ok::<_, Box<dyn Error>>(fields::Field::of(&form.output()?).outline());
        let has_values: bool = self.database().query_row(
            "SELECT EXISTS (SELECT 1 FROM records WHERE status NOT IN ('pending', 'failed'))",
            [],
            |row| row.get(0),
        )?;
        if has_values && outline(&self.form()?)? != outline(form)? {
            let problem =
                "this job's records have other fields than the schema; start a new job for it";
            return Err(in_file(&self.folder, problem).into());
        }

        let locale = form.locale.clone().or_else(|| self.form().ok()?.locale);
        let schema = form.schema.clone();
        Ok(self.set("form", Form { schema, locale })?)
    }
}

impl Form {
    pub fn output(&self) -> Result<Output, Box<dyn Error>> {
        Ok(Output::from_json_schema(&self.schema)?)
    }
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Accepted => "accepted",
            Self::NeedsReview => "needs_review",
            Self::Failed => "failed",
            Self::Confirmed => "confirmed",
            Self::Rejected => "rejected",
        }
    }

    /// Returns the name that users see, for whom an input with no answer yet has failed so far.
    pub fn in_table(self) -> &'static str {
        if self == Self::Pending {
            Self::Failed
        } else {
            self
        }
        .as_str()
    }
}

impl ToSql for Status {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.as_str().into())
    }
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_value(value.as_str()?.into()).map_err(FromSqlError::other)
    }
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text = serde_json::to_string(&self.0);
        Ok(text
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into())
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?)
            .map(Self)
            .map_err(FromSqlError::other)
    }
}
