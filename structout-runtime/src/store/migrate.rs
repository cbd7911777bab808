//! Brings a component's tables up to the version that this release knows.

use super::{Row, Store, StoreError, StoreErrorKind, Tx, params};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS structout_migrations (component TEXT PRIMARY KEY, version BIGINT NOT NULL)";
const READ: &str = "SELECT version FROM structout_migrations WHERE component = $1";
const WRITE: &str = "INSERT INTO structout_migrations (component, version) VALUES ($1, $2)
    ON CONFLICT (component) DO UPDATE SET version = excluded.version";

impl Store {
    /// Runs the `steps` that the database has not had, all or none. A step may hold several statements.
    /// The version is the number of steps, so a released step is never edited: append another.
    pub(crate) async fn migrate(
        &self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<(), StoreError> {
        // Tables that are current need neither the lock nor the right to create any. If this read fails,
        // the table is missing or the transaction below meets the same cause.
        let found = self
            .query(READ, params![component])
            .await
            .and_then(|rows| version(&rows));
        if found.is_ok_and(|found| found == steps.len()) {
            return Ok(());
        }
        let result = match self.write("migrations").await {
            Ok(mut tx) => match tx.migrate(component, steps).await {
                Ok(()) => tx.commit().await,
                Err(error) => Err(error),
            },
            Err(error) => Err(error),
        };
        result.map_err(|error| error.during(&format!("cannot set up the {component} tables")))
    }

    /// Whether the database has the component's tables as these steps leave them. It changes nothing.
    #[cfg(any(feature = "bundle", feature = "outbox"))]
    pub(crate) async fn has(
        &self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<bool, StoreError> {
        if self
            .query("{find_table}", params!["structout_migrations"])
            .await?
            .is_empty()
        {
            return Ok(false);
        }
        let found = version(&self.query(READ, params![component]).await?)?;
        Ok(missing(steps, found)
            .map_err(|error| error.during(&format!("cannot read the {component} tables")))?
            .is_empty())
    }
}

impl Tx {
    pub(crate) async fn migrate(
        &mut self,
        component: &'static str,
        steps: &[&'static str],
    ) -> Result<(), StoreError> {
        self.link().script(CREATE).await?;
        let found = version(&self.query(READ, params![component]).await?)?;
        for &step in missing(steps, found)? {
            self.link().script(step).await?;
        }
        self.execute(WRITE, params![component, steps.len() as i64])
            .await
            .map(drop)
    }
}

fn missing<'a>(steps: &'a [&'static str], found: usize) -> Result<&'a [&'static str], StoreError> {
    steps.get(found..).ok_or_else(|| {
        let message = format!(
            "a newer release brought them to version {found}, and this one knows version {}; \
             upgrade structout-runtime",
            steps.len()
        );
        StoreError::new(StoreErrorKind::NewerDatabase, message)
    })
}

fn version(rows: &[Row]) -> Result<usize, StoreError> {
    let Some(row) = rows.first() else {
        return Ok(0);
    };
    let version = row.int("version")?;
    usize::try_from(version)
        .map_err(|_| StoreError::data(format!("{version} is not a migration version")))
}
