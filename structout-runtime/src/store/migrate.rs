//! Brings a component's tables up to the version that this release knows. A component, such as the
//! outbox, is a group of tables with a version of its own.

use super::Store;
use super::error::{StoreError, StoreErrorKind};
use super::sql::{Connection, Tx};
use super::value::params;

const CREATE_VERSION_TABLE: &str = "CREATE TABLE IF NOT EXISTS structout_migrations \
    (component TEXT PRIMARY KEY, version BIGINT NOT NULL)";
const READ_VERSION: &str = "SELECT version FROM structout_migrations WHERE component = $1";
const WRITE_VERSION: &str = "INSERT INTO structout_migrations (component, version) VALUES ($1, $2)
    ON CONFLICT (component) DO UPDATE SET version = excluded.version";

impl Store {
    /// Runs the `steps` that have not been applied yet, all or none. A step may hold several
    /// statements. The version is the number of steps, so a released step is never edited: append
    /// another.
    pub(crate) async fn migrate(
        &self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<(), StoreError> {
        // Tables that are current need neither the lock nor the right to create any. A failed read
        // is ignored: either the version table is yet to be made, or the transaction below fails
        // too.
        let found = self.version_of(component).await;
        if found.is_ok_and(|found| found == steps.len()) {
            return Ok(());
        }

        let apply = async {
            let mut tx = self.begin_write("migrations").await?;
            tx.migrate(component, steps).await?;
            tx.commit().await
        };
        apply
            .await
            .map_err(|error| error.context(&format!("cannot set up the {component} tables")))
    }

    /// Returns true if the database has the component's tables as these steps leave them. It
    /// changes nothing, so that `open_existing` can ask with no right to create tables.
    #[cfg(any(feature = "bundle", feature = "outbox"))]
    pub(crate) async fn is_migrated(
        &self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<bool, StoreError> {
        // This is a placeholder, which `sql.rs` replaces with each database's own statement.
        const FIND_TABLE: &str = "{find_table}";

        let tables = self
            .query(FIND_TABLE, params!["structout_migrations"])
            .await?;
        if tables.is_empty() {
            return Ok(false);
        }

        let found = self.version_of(component).await?;
        let pending = pending_steps(steps, found)
            .map_err(|error| error.context(&format!("cannot read the {component} tables")))?;
        Ok(pending.is_empty())
    }

    async fn version_of(&self, component: &str) -> Result<usize, StoreError> {
        read_version(self.acquire().await?.as_connection(), component).await
    }
}

impl Tx {
    /// Like [`Store::migrate`], but within this transaction, so that the registry's dry run can
    /// roll it back.
    pub(crate) async fn migrate(
        &mut self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<(), StoreError> {
        self.as_connection().script(CREATE_VERSION_TABLE).await?;
        let found = read_version(self.as_connection(), component).await?;

        for &step in pending_steps(steps, found)? {
            self.as_connection().script(step).await?;
        }

        self.execute(WRITE_VERSION, params![component, steps.len() as i64])
            .await
            .map(drop)
    }
}

/// Returns the steps that a database at version `found` has not had. A newer database is an error.
fn pending_steps<'a>(
    steps: &'a [&'static str],
    found: usize,
) -> Result<&'a [&'static str], StoreError> {
    steps.get(found..).ok_or_else(|| {
        let message = format!(
            "a newer release brought them to version {found}, and this one knows version {}; \
             upgrade structout-runtime",
            steps.len()
        );
        StoreError::new(StoreErrorKind::NewerDatabase, message)
    })
}

/// Reads the number of steps that a component's tables have had, which is 0 if it has no row.
async fn read_version(
    mut connection: Connection<'_>,
    component: &str,
) -> Result<usize, StoreError> {
    let rows = connection.query(READ_VERSION, params![component]).await?;
    let Some(row) = rows.first() else {
        return Ok(0);
    };
    let version = row.int("version")?;
    usize::try_from(version)
        .map_err(|_| StoreError::data(format!("{version} is not a migration version")))
}
