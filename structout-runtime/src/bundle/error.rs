//! The error type of bundles, the registry and the router.

use std::path::Path;
use std::{fmt, io};

use super::problem::Problem;
use crate::model::{ErrorKind, Failure};

/// The reason that a bundle could not be read, published, released or served.
///
/// The text of a variant includes that of the error behind it, and there is no
/// [`source`](std::error::Error::source).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BundleError {
    /// A bundle's file does not exist or is malformed, or an argument is malformed. The caller has
    /// to correct the bundle, its path or the argument.
    Invalid(String),
    /// The static checks found problems.
    Checks(Vec<Problem>),
    /// The registry has no such bundle or release.
    NotFound(String),
    /// The change would break one of the registry's rules, and nothing was changed.
    Refused(String),
    /// The database failed or could not be reached.
    Unavailable(String),
    /// A file exists but could not be read, as when permission is denied, or it could not be
    /// written. Or else the registry's data is damaged, or is from a newer version of structout.
    Storage(String),
}

impl BundleError {
    /// Creates an `Invalid` error that names the file.
    pub(super) fn invalid_file(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::Invalid(format!("{file}: {cause}"))
    }

    /// Creates a `Storage` error that names the file.
    pub(super) fn from_io(path: &Path, error: io::Error) -> Self {
        Self::Storage(format!("{}: {error}", path.display()))
    }
}

impl fmt::Display for BundleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(why) | Self::NotFound(why) | Self::Refused(why) | Self::Storage(why) => {
                f.write_str(why)
            }
            Self::Unavailable(why) => write!(f, "the registry is unavailable: {why}"),
            Self::Checks(problems) => {
                f.write_str("the bundle fails its checks:")?;
                for problem in problems {
                    write!(f, "\n{problem}")?;
                }
                Ok(())
            }
        }
    }
}

impl std::error::Error for BundleError {}

impl From<BundleError> for crate::Error {
    fn from(error: BundleError) -> Self {
        let kind = match error {
            BundleError::Unavailable(_) => ErrorKind::Unavailable,
            BundleError::Storage(_) => ErrorKind::Storage,
            BundleError::Invalid(_)
            | BundleError::Checks(_)
            | BundleError::NotFound(_)
            | BundleError::Refused(_) => ErrorKind::Config,
        };
        Failure::new(kind, error.to_string())
            .caused_by(error)
            .into()
    }
}
