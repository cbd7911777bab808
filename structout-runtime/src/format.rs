use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A stored format's version, written as `N`. That and every earlier one reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        N.serialize(serializer)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            found if (1..=N).contains(&found) => Ok(Self),
            found => Err(D::Error::custom(format!(
                "this has format version {found}, and this release reads up to {N}; upgrade structout"
            ))),
        }
    }
}
