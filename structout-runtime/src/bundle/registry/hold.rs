//! Keeps bundles that something still refers to from deletion.

use super::Registry;
use super::published::find;
use crate::bundle::BundleError;
use crate::store::{StoreError, Tx, params};

impl Registry {
    /// Keeps a bundle from deletion on behalf of `holder`, in place of any that it held before. A
    /// [`Router`](crate::bundle::Router) does this for its checkpoints, and a recorded gate for its baseline.
    ///
    /// # Errors
    /// `Refused` if the bundle is already deleted.
    pub async fn hold(&self, holder: &str, id: &str, version: &str) -> Result<(), BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        if !hold(&mut tx, holder, &bundle.hash).await? {
            return Err(BundleError::Refused(format!(
                "{} is deleted",
                bundle.name()
            )));
        }
        self.commit(tx, "hold", Some(&bundle), holder).await
    }

    /// Ends a hold, and says whether there was one.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn unhold(&self, holder: &str) -> Result<bool, BundleError> {
        let mut tx = self.begin().await?;
        let held = tx
            .execute(
                "DELETE FROM structout_bundle_holds WHERE holder = $1",
                params![holder],
            )
            .await?
            > 0;
        if held {
            self.commit(tx, "unhold", None, holder).await?;
        }
        Ok(held)
    }
}

/// False if no bundle with files has this hash.
pub(super) async fn hold(tx: &mut Tx, holder: &str, hash: &str) -> Result<bool, StoreError> {
    let sql = "INSERT INTO structout_bundle_holds (holder, hash)
        SELECT $1, hash FROM structout_bundles WHERE hash = $2 AND stage <> 'deleted'
        ON CONFLICT (holder) DO UPDATE SET hash = excluded.hash";
    Ok(tx.execute(sql, params![holder, hash]).await? > 0)
}
