//! The `--store` option, which names the database of the registry and outbox commands.

use std::error::Error;
use std::ffi::OsString;

use structout_runtime::store::Store;

#[derive(clap::Args)]
pub struct Location {
    /// The database: a postgres:// URL, a sqlite: URL or the path of a SQLite file
    #[arg(
        long,
        env = "STRUCTOUT_STORE",
        hide_env_values = true,
        value_name = "LOCATION"
    )]
    store: Option<OsString>,
}

impl Location {
    pub async fn open_or_create(&self) -> Result<Store, Box<dyn Error>> {
        Ok(Store::open(self.required()?).await?)
    }

    /// Opens a database that exists, so that a mistyped path fails and does not create an empty
    /// one.
    pub async fn open(&self) -> Result<Store, Box<dyn Error>> {
        Ok(Store::open_existing(self.required()?).await?)
    }

    /// Returns the location, or an error if none was given.
    fn required(&self) -> Result<&OsString, &'static str> {
        self.store
            .as_ref()
            .ok_or("name the database with --store or STRUCTOUT_STORE")
    }
}
