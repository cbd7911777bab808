//! [`Schemars`], the adapter for types that derive `schemars::JsonSchema`.

use std::ops::{Deref, DerefMut};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use super::{LlmOutput, convert};
use crate::check::At;
use crate::shape::{Kind, Shape};

/// A type that derives `schemars::JsonSchema`, wherever an [`LlmOutput`] is wanted. Its schema is
/// read as [`Output::from_json_schema`](super::Output::from_json_schema) reads one.
///
/// ```
/// use structout_runtime::{LlmOutput, Schemars};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Review {
///     #[schemars(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// let Schemars(review) = Schemars::<Review>::parse(r#"{"stars": 4}"#)?;
/// assert_eq!(review.stars, 4);
/// assert!(Schemars::<Review>::parse(r#"{"stars": 9}"#).is_err());
/// # Ok::<(), structout_runtime::Violations>(())
/// ```
///
/// Replies are checked. [`LlmOutput::check`] cannot see into a value that was built by hand, and
/// passes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Schemars<T>(pub T);

#[diagnostic::do_not_recommend]
impl<T: schemars::JsonSchema + DeserializeOwned + 'static> LlmOutput for Schemars<T> {
    type __Growth = super::partial::AtOnce<Self>;

    const SHAPE: &'static Shape = &Shape(Kind::Imported {
        name: || T::schema_name().into_owned(),
        schema: || schemars::schema_for!(T).as_value().to_string(),
        convert: convert::<Self>,
    });

    fn __walk(&self, at: &At<'_>) {
        at.opaque();
    }
}

#[diagnostic::do_not_recommend]
impl<T> super::Described for Schemars<T> where Self: LlmOutput + Serialize {}

/// Deserializes `T` by way of `serde_json::Value`, because the schema describes what serde_json
/// reads, such as an integer key in a string.
impl<'de, T: DeserializeOwned> Deserialize<'de> for Schemars<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(serde_json::Value::deserialize(deserializer)?)
            .map(Self)
            .map_err(D::Error::custom)
    }
}

impl<T> Deref for Schemars<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Schemars<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
