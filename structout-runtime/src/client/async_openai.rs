//! For applications that already use async-openai: a client from its configuration.

use std::panic::{AssertUnwindSafe, catch_unwind};

use async_openai::config::{Config, OPENAI_API_BASE};

use super::{Client, ClientBuilder};
use crate::Error;
use crate::model::Failure;

impl ClientBuilder {
    /// Starts a client with the address, query and headers that an async-openai configuration has
    /// now, and with no key from the environment. `model` is the bare name. OpenAI's own address is
    /// asked through Responses, and any other, Azure's too, through Chat Completions.
    ///
    /// # Errors
    /// `Config` if its key or another of its headers has a character that HTTP does not allow.
    pub fn from_async_openai(config: &impl Config, model: &str) -> Result<Self, Error> {
        let invalid = || {
            Failure::config("a header of the configuration, such as its key, is not valid in HTTP")
        };
        // async-openai panics on a header that is not valid.
        let headers = catch_unwind(AssertUnwindSafe(|| config.headers())).map_err(|_| invalid())?;

        let base_url = config.url("");
        let mut builder = if base_url.trim_end_matches('/') == OPENAI_API_BASE {
            Self::new(format!("openai:{model}")).base_url(base_url)
        } else {
            Self::for_openai_gateway(model, base_url)
        };

        for (name, value) in &headers {
            builder = builder.header(name.as_str(), value.to_str().map_err(|_| invalid())?);
        }
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        builder.connection.query = config.query().into_iter().map(owned).collect();
        Ok(builder.api_key(""))
    }
}

impl Client {
    /// Makes a client with the configuration of an async-openai client: see
    /// [`ClientBuilder::from_async_openai`].
    ///
    /// That client does not show its HTTP settings, so give a proxy or certificates to
    /// [`ClientBuilder::http`].
    ///
    /// # Errors
    /// As [`ClientBuilder::from_async_openai`] and [`ClientBuilder::build`].
    pub fn from_async_openai<C: Config>(
        client: &async_openai::Client<C>,
        model: &str,
    ) -> Result<Self, Error> {
        ClientBuilder::from_async_openai(client.config(), model)?.build()
    }
}
