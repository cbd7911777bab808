//! A router's registry, which is opened on first use.

use std::ffi::OsString;
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::bundle::error::BundleError;
use crate::bundle::registry::Registry;
use crate::store::Store;

/// A registry that is open already, or the location at which to open one. Clones share it.
#[derive(Clone)]
pub(super) struct LazyRegistry {
    /// The database's location. It is empty and unused if the registry was open from the start.
    location: OsString,
    registry: Arc<OnceCell<Registry>>,
}

impl LazyRegistry {
    pub(super) fn opened(registry: &Registry) -> Self {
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

    /// Returns the registry, and opens it if need be. After a failure, the next call tries again.
    pub(super) async fn get(&self) -> Result<&Registry, BundleError> {
        let open =
            async || Registry::open_existing(Store::open_existing(&self.location).await?).await;
        // A database with no registry counts as an outage, because the router's cache would take
        // `NotFound` to mean that the release is gone, and delete its snapshot.
        self.registry
            .get_or_try_init(open)
            .await
            .map_err(|error| match error {
                BundleError::NotFound(why) => BundleError::Unavailable(why),
                error => error,
            })
    }
}
