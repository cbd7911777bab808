//! The version number that every stored format carries.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Returns true for a count that a stored format leaves out.
pub(crate) fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// A stored format's version. It is written as `N`, and reading accepts any version from 1 to `N`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Version<const N: u32>;

impl<const N: u32> Version<N> {
    /// Fails with the reason if a file of version `found` cannot be read. Call this before reading
    /// the rest of the file. A newer format may have changed the rest, which would then look
    /// damaged.
    pub(crate) fn check(found: u32) -> Result<Self, String> {
        if found == 0 {
            Err("this has format version 0, but versions start at 1".to_owned())
        } else if found > N {
            Err(format!(
                "this has format version {found}, and this release reads up to {N}; \
                 upgrade structout"
            ))
        } else {
            Ok(Self)
        }
    }
}

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        N.serialize(serializer)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::check(u32::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
