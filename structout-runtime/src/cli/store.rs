//! What the commands over a database share: where it is, and how a result or a refusal is shown.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use structout_runtime::store::Store;

pub type Exit = Result<ExitCode, Box<dyn Error>>;

#[derive(clap::Args)]
pub struct Location {
    /// The database: a postgres:// URL, a sqlite: URL or the path of a SQLite file
    #[arg(long, env = "STRUCTOUT_STORE", hide_env_values = true, value_name = "LOCATION")]
    store: Option<OsString>,
}

impl Location {
    pub async fn open_or_create(&self) -> Result<Store, Box<dyn Error>> {
        Ok(Store::open(self.given()?).await?)
    }

    pub async fn open(&self) -> Result<Store, Box<dyn Error>> {
        Ok(Store::open_existing(self.given()?).await?)
    }

    fn given(&self) -> Result<&OsString, &'static str> {
        self.store.as_ref().ok_or("name the database with --store or STRUCTOUT_STORE")
    }
}

/// Prints `value` as JSON, or `lines` for a person.
pub fn show(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) -> Exit {
    let text = if json {
        serde_json::to_string_pretty(value)? + "\n"
    } else {
        lines.into_iter().map(|line| line + "\n").collect()
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub fn refuse(json: bool, why: &dyn Error) -> Exit {
    if json {
        show(true, &serde_json::json!({ "refused": why.to_string() }), [])?;
    } else {
        eprintln!("refused: {why}");
    }
    Ok(ExitCode::FAILURE)
}
