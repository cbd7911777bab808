//! The built-in providers, as rows of data that can be changed or added to.

mod addresses;
mod built_in;
#[cfg(feature = "__http")]
mod codec;
#[cfg(feature = "__http")]
mod hosted;
mod models;
mod row;
#[cfg(feature = "openai")]
mod sdk;
#[cfg(feature = "__http")]
mod secrets;
#[cfg(feature = "__http")]
mod transport;
#[cfg(feature = "__http")]
mod unread;

use std::sync::Arc;

/// The version that [`ClientBuilder::http`](crate::ClientBuilder::http) takes.
#[cfg(feature = "__http")]
pub use reqwest;
pub use row::Provider;
pub(crate) use structout_core::env::variable;
#[cfg(feature = "__http")]
pub(crate) use transport::guarded_client;
#[cfg(feature = "provider-batch")]
pub(crate) use {
    codec::batch::{Artifact, Delivery, Ending, Remote, result_line},
    hosted::batches::Service,
};

use crate::model::{BoxFuture, Failure, Model};
pub use crate::schema::Api;

/// Fetches a key that expires.
pub(crate) type Token = Arc<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// What a caller has said about reaching a provider, beyond its name.
#[derive(Clone, Default)]
pub(crate) struct Connection {
    pub(crate) row: Option<Provider>,
    pub(crate) base_url: Option<String>,
    /// What every URL ends in.
    #[cfg(feature = "__http")]
    pub(crate) query: Vec<(String, String)>,
    pub(crate) key: Option<String>,
    pub(crate) token: Option<Token>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) extra_body: serde_json::Map<String, serde_json::Value>,
    #[cfg(feature = "__http")]
    pub(crate) http: Option<Result<reqwest::Client, Failure>>,
}

/// The built-in providers.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    built_in::names().chain(["local"])
}

/// The provider and the model in `provider:model`.
pub(crate) fn split(id: &str) -> Result<(&str, &str), Failure> {
    id.trim()
        .split_once(':')
        .filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
        .ok_or_else(|| {
            Failure::config(format!(
                "{id:?} does not name a model; write it as `provider:model`"
            ))
        })
}

fn lacks(feature: &str) -> Failure {
    Failure::config(format!(
        "this provider is not compiled in; turn on structout-runtime's `{feature}` feature"
    ))
}

impl Connection {
    /// The connection to another provider: through the same proxy, and with nothing that may be a key.
    pub(crate) fn elsewhere(&self) -> Self {
        Self {
            #[cfg(feature = "__http")]
            http: self.http.clone(),
            ..Self::default()
        }
    }

    /// Returns true if this connection gives `own` an address of the caller's, and the built-in provider `other` would
    /// take the key from the same variable to another one.
    pub(crate) fn shares_key_with(&self, own: &str, other: &str) -> bool {
        let built_in = Provider::named(own);
        let (Some(row), Some(other)) = (
            self.row.as_ref().or(built_in.as_ref()),
            Provider::named(other),
        ) else {
            return false;
        };
        let address = self
            .base_url
            .as_ref()
            .unwrap_or(&row.base_url)
            .trim()
            .trim_end_matches('/');
        let is_at = |row: &Provider| row.base_url.trim_end_matches('/') == address;
        row.key_variable == other.key_variable
            && !is_at(&other)
            && !built_in.as_ref().is_some_and(is_at)
    }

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
            None if name == "local" => return Ok(Arc::new(structout_local::Local::new(model)?)),
            #[cfg(not(feature = "local"))]
            None if name == "local" => return Err(lacks("local")),
            None => Provider::named(name).ok_or_else(|| {
                let names = names().collect::<Vec<_>>().join(", ");
                Failure::config(format!("there is no provider `{name}`; use one of {names}"))
            })?,
        };
        let row = row.for_model(model);
        match row::feature(row.api) {
            #[cfg(feature = "__http")]
            (_, true) => Ok(Arc::new(hosted::Hosted::new(row, self)?)),
            (feature, _) => Err(lacks(feature)),
        }
    }
}
