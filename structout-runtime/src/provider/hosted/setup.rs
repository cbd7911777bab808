//! Builds a hosted model from its provider spec and the caller's connection settings.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue, USER_AGENT};

use super::{Hosted, join_url, set_header, set_key};
use crate::model::Failure;
use crate::provider::{Api, ConnectionSettings, Provider, codec, transport, variable};

impl Hosted {
    /// Builds the model, and checks its address and its key. It sends no request.
    pub(in crate::provider) fn new(
        mut spec: Provider,
        connection: &ConnectionSettings,
    ) -> Result<Self, Failure> {
        let base = base_url(&spec, connection)?;
        let key = api_key(&spec, connection)?;
        let headers = default_headers(&spec, connection, key.as_deref())?;
        let header_values = connection.headers.iter().map(|(_, value)| value.clone());
        let secrets = header_values.chain(key).collect();

        spec.profile.server = base.host_str().map(str::to_owned);
        spec.profile.connection_hash = Some(connection_hash(&base, &spec, connection).into());
        let http = connection
            .http
            .clone()
            .unwrap_or_else(|| transport::default_client(&base))?;

        Ok(Self {
            #[cfg(feature = "openai")]
            sdk: crate::provider::sdk::Sdk::new(
                http.clone(),
                base.as_str().trim_end_matches('/'),
                &connection.query,
            ),
            whole_url: join_url(&base, codec::path(&spec, false), &connection.query),
            stream_url: join_url(&base, codec::path(&spec, true), &connection.query),
            #[cfg(feature = "provider-batch")]
            base,
            #[cfg(feature = "provider-batch")]
            query: connection.query.clone(),
            spec,
            http,
            headers,
            extra_body: connection.extra_body.clone(),
            token: connection.token.clone(),
            secrets,
        })
    }
}

/// Returns the caller's base URL or else the spec's, and fails if it is missing or malformed.
fn base_url(spec: &Provider, connection: &ConnectionSettings) -> Result<Url, Failure> {
    let text = connection
        .base_url
        .as_deref()
        .unwrap_or(&spec.base_url)
        .trim();
    if text.is_empty() {
        let name = &spec.profile.provider;
        let variable = spec
            .quirks
            .address_variable
            .unwrap_or("STRUCTOUT_BASE_URL, with STRUCTOUT_MODEL");
        return Err(Failure::config(format!(
            "`{name}` has no default address; set `base_url` or {variable}"
        )));
    }

    let advice = "the base URL must be like `https://host/v1`: http or https, with no password, \
                  query or fragment";
    let url = Url::parse(text).map_err(|error| Failure::config(advice).caused_by(error))?;
    let is_plain = url.query().is_none() && url.fragment().is_none() && url.password().is_none();
    if !is_plain || !matches!(url.scheme(), "http" | "https") {
        return Err(Failure::config(advice));
    }
    Ok(url)
}

/// Returns the caller's key or else the one in the provider's variable, and fails if a key is
/// needed and missing. A client that fetches tokens uses no key.
fn api_key(spec: &Provider, connection: &ConnectionSettings) -> Result<Option<String>, Failure> {
    if connection.token.is_some() {
        return Ok(None);
    }

    let key = connection
        .key
        .clone()
        .or_else(|| variable(spec.key_variable.as_deref()?))
        .map(|key| key.trim().to_owned())
        .filter(|key| !key.is_empty());
    if key.is_none() && spec.needs_key && connection.base_url.is_none() {
        let name = &spec.profile.provider;
        let place = spec.key_variable.as_deref().unwrap_or("`api_key`");
        return Err(Failure::config(format!(
            "`{name}` needs a key; set {place}, or give the client a `token`"
        )));
    }
    Ok(key)
}

/// Returns the headers of every request. The caller's come last, so they can replace the others.
fn default_headers(
    spec: &Provider,
    connection: &ConnectionSettings,
    key: Option<&str>,
) -> Result<HeaderMap, Failure> {
    let mut headers = HeaderMap::new();
    headers.insert(
        USER_AGENT,
        HeaderValue::from_static(concat!("structout/", env!("CARGO_PKG_VERSION"))),
    );
    if spec.api == Api::Anthropic && !spec.quirks.is_on_vertex {
        headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
    }

    if let Some(key) = key {
        set_key(&mut headers, &spec.key_header, key)?;
    }
    for (name, value) in &connection.headers {
        set_header(&mut headers, name, value)?;
    }
    Ok(headers)
}

/// Hashes everything that this connection adds to a request, except the key. The response cache
/// tells connections apart by it.
fn connection_hash(base: &Url, spec: &Provider, connection: &ConnectionSettings) -> String {
    let reasoning = Vec::from_iter(&spec.reasoning);
    let mut settings = serde_json::json!([
        base.as_str(),
        connection.query,
        connection.headers,
        connection.extra_body,
        spec.extra_body,
        reasoning
    ]);
    settings.sort_all_objects();
    structout_core::digest::sha256([settings.to_string().as_str()])
}
