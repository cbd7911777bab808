//! Holds, which keep a bundle from deletion while something still refers to it. A holder is the
//! name of that thing, such as a paused run's checkpoint, and holds one bundle at a time.

use super::Registry;
use super::published::find;
use crate::bundle::error::BundleError;
use crate::store::{StoreError, Tx, params};

impl Registry {
    /// Keeps a bundle from deletion on behalf of `holder`, in place of any that it held before. A
    /// [`Router`](crate::bundle::Router) does this for its checkpoints, and a recorded gate for its
    /// baseline.
    ///
    /// # Errors
    /// Returns `Refused` if the bundle is already deleted.
    pub async fn hold(&self, holder: &str, id: &str, version: &str) -> Result<(), BundleError> {
        let mut tx = self.begin().await?;
        let bundle = find(&mut tx, id, version).await?;
        if !set_hold(&mut tx, holder, &bundle.hash).await? {
            return Err(bundle.stage_refusal());
        }
        self.log_and_commit(tx, "hold", Some(&bundle), holder).await
    }

    /// Ends a hold. Returns false if there was none.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn unhold(&self, holder: &str) -> Result<bool, BundleError> {
        let mut tx = self.begin().await?;
        let sql = "DELETE FROM structout_bundle_holds WHERE holder = $1";
        let held = tx.execute(sql, params![holder]).await? > 0;
        if held {
            self.log_and_commit(tx, "unhold", None, holder).await?;
        }
        Ok(held)
    }
}

/// Makes `holder` hold the bundle with this hash. Returns false if there is no such bundle or it is
/// deleted.
pub(super) async fn set_hold(tx: &mut Tx, holder: &str, hash: &str) -> Result<bool, StoreError> {
    let sql = "INSERT INTO structout_bundle_holds (holder, hash)
        SELECT $1, hash FROM structout_bundles WHERE hash = $2 AND stage <> 'deleted'
        ON CONFLICT (holder) DO UPDATE SET hash = excluded.hash";
    Ok(tx.execute(sql, params![holder, hash]).await? > 0)
}
