//! [`ClientBuilder`], which sets where a client's provider is and how to reach it.

use std::fmt;

use super::Client;
use crate::Error;
use crate::model::Failure;
use crate::provider::{ConnectionSettings, Provider, TokenFetcher, variable};

/// Sets where a provider is and how to reach it. These settings are used only for that provider,
/// even if the client becomes a fallback.
#[must_use]
pub struct ClientBuilder {
    model: String,
    pub(super) connection: ConnectionSettings,
}

impl ClientBuilder {
    pub(super) fn new(model: String) -> Self {
        Self {
            model,
            connection: ConnectionSettings::default(),
        }
    }

    /// Starts the client that [`Client::from_env`] makes.
    ///
    /// # Errors
    /// `Config` if no variable names a model.
    pub fn from_env() -> Result<Self, Error> {
        if let Some(model) = variable("STRUCTOUT_MODEL") {
            let mut builder = Self::new(model);
            // A built-in provider reads this variable itself, but one of the caller's own does not.
            builder.connection.base_url = variable("STRUCTOUT_BASE_URL");
            return Ok(builder);
        }

        let Some(model) = variable("OPENAI_MODEL") else {
            return Err(Failure::config(
                "no model is named; set STRUCTOUT_MODEL to `provider:model`",
            )
            .into());
        };
        match variable("STRUCTOUT_BASE_URL").or_else(|| variable("OPENAI_BASE_URL")) {
            Some(base_url) => Ok(Self::for_openai_gateway(&model, base_url)),
            None => Ok(Self::new(format!("openai:{model}"))),
        }
    }

    /// Starts a client for a server that stands in for OpenAI's. It uses Chat Completions, which
    /// more servers have than Responses.
    pub(super) fn for_openai_gateway(model: &str, base_url: String) -> Self {
        let mut builder = Self::new(format!("openai-chat:{model}")).base_url(base_url);
        builder.connection.spec = Provider::openai_gateway();
        builder
    }

    /// Sets what precedes the wire format's own path, such as `http://127.0.0.1:8080/v1`.
    #[doc(alias("endpoint", "api_base"))]
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.connection.base_url = Some(url.into());
        self
    }

    /// Sets the key, in place of the one in the provider's variable. An empty one sends none.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.connection.key = Some(key.into());
        self
    }

    /// Uses a key that expires, in place of any fixed one. `fetch` is awaited for each request,
    /// retries included, so it should keep its token until that is about to expire. Its error ends
    /// the run as `Auth`.
    #[doc(alias("bearer", "oauth"))]
    pub fn token<F, E>(mut self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        let token: TokenFetcher = std::sync::Arc::new(move || {
            let fetched = fetch();
            Box::pin(async move { fetched.await.map_err(|error| error.to_string()) })
        });
        self.connection.token = Some(token);
        self
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.connection.headers.push((name.into(), value.into()));
        self
    }

    /// Merges a member into every request body, before a call's own. Objects merge, and null
    /// removes a member.
    pub fn extra_body(
        mut self,
        key: impl Into<String>,
        value: impl Into<serde_json::Value>,
    ) -> Self {
        self.connection.extra_body.insert(key.into(), value.into());
        self
    }

    /// Uses this provider spec, in place of the built-in one of that name.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.connection.spec = Some(provider);
        self
    }

    /// Uses HTTP settings of your own, such as a proxy or certificates. Redirects and retries are
    /// turned off in them.
    #[cfg(feature = "__http")]
    #[doc(alias("proxy", "tls"))]
    pub fn http(mut self, settings: reqwest::ClientBuilder) -> Self {
        self.connection.http = Some(crate::provider::guarded_client(settings));
        self
    }

    /// Makes the client. It sends nothing.
    ///
    /// # Errors
    /// `Config`, naming what is missing or wrong.
    pub fn build(self) -> Result<Client, Error> {
        Ok(Client::with_first_model(
            self.connection.open(&self.model)?,
            Some(self.connection),
        ))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
