//! Helpers for talking to a provider's batch service, and for reading its failures.

use crate::model::{ErrorKind, Failure, Model};
use crate::provider::BatchService;

/// Returns the batch service of a model, or fails if it is not a hosted provider's own.
pub(super) fn service(model: &dyn Model) -> Result<BatchService<'_>, Failure> {
    BatchService::of(model).ok_or_else(|| {
        Failure::config(format!(
            "{} is not a hosted provider's own model; use a `Batch`",
            model.profile().id()
        ))
    })
}

/// Returns true if every other request would fail in the same way, as with a bad key.
pub(super) fn affects_all_requests(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Quota | ErrorKind::Auth)
}

/// Returns true if the provider does not have the batch or the file that was asked for.
pub(super) fn is_gone(failure: &Failure) -> bool {
    matches!(failure.status, Some(404 | 410))
}

/// Cancels one of the provider's batches.
///
/// A batch that is already ending refuses to be cancelled, which counts as success.
pub(super) async fn cancel_remote(service: BatchService<'_>, id: &str) -> Result<(), Failure> {
    let Err(failure) = service.cancel(id).await else {
        return Ok(());
    };
    match service.get(id).await {
        Ok(remote) if remote.is_ending() => Ok(()),
        Err(failure) if is_gone(&failure) => Ok(()),
        _ => Err(failure),
    }
}
