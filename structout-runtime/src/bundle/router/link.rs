//! A router's registry, which may not be open yet.

use std::ffi::OsString;
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::bundle::{BundleError, Registry};
use crate::store::Store;

#[derive(Clone)]
pub(super) struct Link {
    location: OsString,
    registry: Arc<OnceCell<Registry>>,
}

impl Link {
    pub(super) fn to(registry: &Registry) -> Self {
        Self {
            location: OsString::new(),
            registry: Arc::new(registry.clone().into()),
        }
    }

    pub(super) fn at(location: OsString) -> Self {
        Self {
            location,
            registry: Arc::default(),
        }
    }

    /// After a failure, the next call tries again.
    pub(super) async fn registry(&self) -> Result<&Registry, BundleError> {
        let open =
            async || Registry::open_existing(Store::open_existing(&self.location).await?).await;
        // A database with no registry is no word that the release is gone.
        self.registry
            .get_or_try_init(open)
            .await
            .map_err(|error| match error {
                BundleError::NotFound(why) => BundleError::Unavailable(why),
                error => error,
            })
    }
}
