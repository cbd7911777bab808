//! The built-in providers. Each is a [`Provider`] spec: plain data that you can change, or write
//! for a provider of your own.

// The docs of `codec` say what this lint guards.
#![warn(clippy::wildcard_enum_match_arm)]

mod addresses;
mod built_in;
#[cfg(feature = "__http")]
mod codec;
#[cfg(feature = "__http")]
mod hosted;
mod models;
#[cfg(feature = "openai")]
mod sdk;
#[cfg(feature = "__http")]
mod secrets;
mod spec;
#[cfg(feature = "__http")]
mod sse;
#[cfg(feature = "__http")]
mod transport;
#[cfg(feature = "__http")]
mod truncation;

use std::sync::Arc;

/// The version of reqwest that [`ClientBuilder::http`](crate::ClientBuilder::http) takes.
#[cfg(feature = "__http")]
pub use reqwest;
pub use spec::Provider;
pub(crate) use structout_core::env::variable;
#[cfg(feature = "__http")]
pub(crate) use transport::guarded_client;
#[cfg(feature = "provider-batch")]
pub(crate) use {
    codec::batch::{Artifact, BatchResult, Ending, RemoteBatch, result_line},
    hosted::batches::BatchService,
};

use crate::model::{BoxFuture, Failure, Model};
pub use crate::schema::Api;

/// A function that fetches a key that expires, such as an OAuth access token.
pub(crate) type TokenFetcher =
    Arc<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// What a caller has said about reaching a provider, beyond its name.
#[derive(Clone, Default)]
pub(crate) struct ConnectionSettings {
    /// The provider spec to use in place of the built-in one.
    pub(crate) spec: Option<Provider>,
    pub(crate) base_url: Option<String>,
    /// The query parameters that are added to every URL, such as Azure's `api-version`. Only an
    /// async-openai configuration sets them.
    #[cfg(feature = "__http")]
    pub(crate) query: Vec<(String, String)>,
    pub(crate) key: Option<String>,
    pub(crate) token: Option<TokenFetcher>,
    pub(crate) headers: Vec<(String, String)>,
    /// The members that are merged into every request body.
    pub(crate) extra_body: serde_json::Map<String, serde_json::Value>,
    /// The HTTP client that was built from the caller's settings, or the error in building it.
    #[cfg(feature = "__http")]
    pub(crate) http: Option<Result<reqwest::Client, Failure>>,
}

/// Returns the names of the built-in providers, for messages about a mistyped one.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    built_in::names().chain(["local"])
}

/// Splits `provider:model` into the provider and the model.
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

/// Fills the wildcard arm that a `match` on a non-exhaustive enum of `structout-core` must have.
#[track_caller]
pub(crate) fn unknown_variant() -> ! {
    unreachable!("structout-runtime depends on one exact version of structout-core")
}

fn missing_feature(feature: &str) -> Failure {
    Failure::config(format!(
        "this provider is not compiled in; turn on structout-runtime's `{feature}` feature"
    ))
}

impl ConnectionSettings {
    /// Returns a connection for another provider. It has the same HTTP client, and so the same
    /// proxy, but not this connection's key, token, headers or address.
    pub(crate) fn for_other_provider(&self) -> Self {
        Self {
            #[cfg(feature = "__http")]
            http: self.http.clone(),
            ..Self::default()
        }
    }

    /// Returns true if this connection gives the provider `own` a custom address, and the built-in
    /// provider `other` would send the key from the same variable to a different address.
    /// For example, `openai-chat` is at a gateway, and `openai` would take its key to OpenAI.
    pub(crate) fn shares_key_with(&self, own: &str, other: &str) -> bool {
        let built_in = Provider::named(own);
        let Some(spec) = self.spec.as_ref().or(built_in.as_ref()) else {
            return false;
        };
        let Some(other) = Provider::named(other) else {
            return false;
        };

        let address = self
            .base_url
            .as_ref()
            .unwrap_or(&spec.base_url)
            .trim()
            .trim_end_matches('/');
        let is_served_at = |spec: &Provider| spec.base_url.trim_end_matches('/') == address;
        let is_usual_address = is_served_at(&other) || built_in.as_ref().is_some_and(is_served_at);
        spec.key_variable == other.key_variable && !is_usual_address
    }

    /// Returns the model that `provider:model` names. It sends no request.
    pub(crate) fn open(&self, id: &str) -> Result<Arc<dyn Model>, Failure> {
        let (name, model) = split(id)?;
        let spec = match &self.spec {
            Some(spec) if spec.profile.provider == name => spec.clone(),
            Some(spec) => {
                let given = &spec.profile.provider;
                return Err(Failure::config(format!(
                    "the model names `{name}`, but the provider given is `{given}`"
                )));
            }
            #[cfg(feature = "local")]
            None if name == "local" => return Ok(Arc::new(structout_local::Local::new(model)?)),
            #[cfg(not(feature = "local"))]
            None if name == "local" => return Err(missing_feature("local")),
            None => Provider::named(name).ok_or_else(|| {
                let names = names().collect::<Vec<_>>().join(", ");
                Failure::config(format!("there is no provider `{name}`; use one of {names}"))
            })?,
        };

        let spec = spec.for_model(model);
        match spec::feature(spec.api) {
            #[cfg(feature = "__http")]
            (_, true) => Ok(Arc::new(hosted::Hosted::new(spec, self)?)),
            (feature, _) => Err(missing_feature(feature)),
        }
    }
}
