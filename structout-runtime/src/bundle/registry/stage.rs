//! The stages through which a published bundle is retired.

use std::fmt;

use serde::Serialize;

use crate::store::StoreError;

/// A bundle's stage of retirement. A bundle moves forward one stage at a time, or is
/// [reinstated](super::Registry::reinstate).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// The bundle can be released.
    Active,
    /// The bundle serves where it is released, and a rollback can return to it, but it cannot be
    /// promoted, or tried as a canary or shadow.
    Deprecated,
    /// No new run gets the bundle. Its files can still be read.
    Disabled,
    /// The bundle's files are gone. Its hash, counts and history remain, and its version cannot be
    /// used again.
    Deleted,
}

impl Stage {
    const ALL: [Self; 4] = [
        Self::Active,
        Self::Deprecated,
        Self::Disabled,
        Self::Deleted,
    ];

    /// Returns the name that the table stores.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Deprecated => "deprecated",
            Self::Disabled => "disabled",
            Self::Deleted => "deleted",
        }
    }

    /// Parses the name that the table stores.
    pub(super) fn read(name: &str) -> Result<Self, StoreError> {
        let stage = Self::ALL.into_iter().find(|stage| stage.name() == name);
        stage.ok_or_else(|| StoreError::data(format!("{name:?} is not a bundle's stage")))
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
