//! The core's helpers for files, and those that need tokio.

pub(crate) use structout_core::file::*;

/// Creates or empties a file that only its owner can read.
#[cfg(feature = "provider-batch")]
pub(crate) async fn create_private(path: &std::path::Path) -> std::io::Result<tokio::fs::File> {
    tokio::fs::OpenOptions::from(private_options())
        .create(true)
        .truncate(true)
        .open(path)
        .await
}

/// Returns a function that turns an I/O error into a failure which names the file.
#[cfg(feature = "provider-batch")]
pub(crate) fn file_failure(
    path: &std::path::Path,
) -> impl Fn(std::io::Error) -> crate::model::Failure + '_ {
    move |error| crate::model::Failure::of_file(path, error)
}
