//! The built-in providers, as rows of data that can be changed or added to.

#[cfg(feature = "__http")]
mod fault;
#[cfg(feature = "__http")]
mod hosted;
#[cfg(feature = "__http")]
mod incoming;
#[cfg(feature = "local")]
mod local;
#[cfg(feature = "__http")]
mod outgoing;
mod row;
#[cfg(feature = "openai")]
mod sdk;
#[cfg(feature = "__http")]
mod transport;
#[cfg(feature = "__http")]
mod wire;

use std::sync::Arc;

pub use row::{Api, Provider};

use crate::model::{Failure, Model};

/// What a caller has said about reaching a provider, beyond its name.
#[derive(Clone, Default)]
pub(crate) struct Connection {
    pub(crate) row: Option<Provider>,
    pub(crate) base_url: Option<String>,
    pub(crate) key: Option<String>,
}

pub(crate) fn split(id: &str) -> Result<(&str, &str), Failure> {
    id.trim()
        .split_once(':')
        .filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
        .ok_or_else(|| Failure::config(format!("{id:?} does not name a model; write it as `provider:model`")))
}

/// An environment variable, with an empty one counting as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn lacks(feature: &str) -> Failure {
    Failure::config(format!(
        "this provider is not compiled in; turn on structout-runtime's `{feature}` feature"
    ))
}

impl Connection {
    pub(crate) fn open(&self, id: &str) -> Result<Arc<dyn Model>, Failure> {
        let (name, model) = split(id)?;
        let row = match &self.row {
            Some(row) if row.profile.provider == name => row.clone(),
            Some(row) => {
                let given = &row.profile.provider;
                return Err(Failure::config(format!(
                    "the model names `{name}`, but the provider given is `{given}`"
                )));
            }
            #[cfg(feature = "local")]
            None if name == "local" => return Ok(Arc::new(local::Local::new(model)?)),
            #[cfg(not(feature = "local"))]
            None if name == "local" => return Err(lacks("local")),
            None => Provider::named(name).ok_or_else(|| {
                Failure::config(format!(
                    "there is no provider `{name}`; use one of {}, local",
                    row::NAMES.join(", ")
                ))
            })?,
        };
        match (row.api.feature(), model) {
            #[cfg(feature = "__http")]
            ((_, true), model) => Ok(Arc::new(hosted::Hosted::new(row, model, self)?)),
            ((feature, _), _) => Err(lacks(feature)),
        }
    }
}
