//! A model behind HTTP: a provider's row, its codec and the transport.

#[cfg(feature = "provider-batch")]
pub(super) mod batches;

use reqwest::Url;
use reqwest::header::{CONNECTION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use serde_json::{Map, Value};

use super::codec::{self, Draft, call_ids};
use super::secrets::{make_printable, without_secrets};
use super::transport::{self, Events, Exchange};
use super::{Api, Connection, Provider, Token, unread, variable};
use crate::model::{
    BoxFuture, Effort, ErrorKind, Failure, Finish, Model, Profile, Reply, Request, Sink,
};

/// How long to wait for the end of a stream's body once the reply is whole.
const LINGER: std::time::Duration = std::time::Duration::from_millis(20);

pub(super) struct Hosted {
    row: Provider,
    http: reqwest::Client,
    #[cfg(feature = "openai")]
    sdk: super::sdk::Sdk,
    #[cfg(feature = "provider-batch")]
    base: Url,
    #[cfg(feature = "provider-batch")]
    query: Vec<(String, String)>,
    whole_url: Url,
    stream_url: Url,
    headers: HeaderMap,
    extra_body: Map<String, Value>,
    token: Option<Token>,
    /// The key and the values of the caller's headers, which no error may repeat.
    secrets: Vec<String>,
}

fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let invalid = || {
        Failure::config(format!(
            "the header {name:?} has a character that HTTP does not allow, such as a line break"
        ))
    };
    // Neither error holds the text that it refuses.
    let name = HeaderName::try_from(name).map_err(|error| invalid().caused_by(error))?;
    let mut value = HeaderValue::try_from(value).map_err(|error| invalid().caused_by(error))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

fn set_key(headers: &mut HeaderMap, name: &str, key: &str) -> Result<(), Failure> {
    let prefix = if name.eq_ignore_ascii_case("authorization") {
        "Bearer "
    } else {
        ""
    };
    set_header(headers, name, &[prefix, key].concat())
}

fn base_url(row: &Provider, connection: &Connection) -> Result<Url, Failure> {
    let name = &row.profile.provider;
    let text = connection
        .base_url
        .as_deref()
        .unwrap_or(&row.base_url)
        .trim();
    if text.is_empty() {
        let variable = row
            .quirks
            .address_variable
            .unwrap_or("STRUCTOUT_BASE_URL, with STRUCTOUT_MODEL");
        return Err(Failure::config(format!(
            "`{name}` has no default address; set `base_url` or {variable}"
        )));
    }
    let advice = "the base URL must be like `https://host/v1`: http or https, with no password, query or fragment";
    let url = Url::parse(text).map_err(|error| Failure::config(advice).caused_by(error))?;
    let is_plain = url.query().is_none() && url.fragment().is_none() && url.password().is_none();
    if !is_plain || !matches!(url.scheme(), "http" | "https") {
        return Err(Failure::config(advice));
    }
    Ok(url)
}

fn url(base: &Url, path: codec::Path, query: &[(String, String)]) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.segments);
    }
    url.set_query(path.query);
    for (name, value) in query {
        url.query_pairs_mut().append_pair(name, value);
    }
    url
}

/// Of all that shapes a request here, but for the key.
fn digest(base: &Url, row: &Provider, connection: &Connection) -> String {
    let Connection {
        query,
        headers,
        extra_body,
        ..
    } = connection;
    let reasoning = Vec::from_iter(&row.reasoning);
    let mut all = serde_json::json!([
        base.as_str(),
        query,
        headers,
        extra_body,
        row.extra_body,
        reasoning
    ]);
    all.sort_all_objects();
    structout_core::digest::sha256([all.to_string().as_str()])
}

impl Hosted {
    pub(super) fn new(mut row: Provider, connection: &Connection) -> Result<Self, Failure> {
        let base = base_url(&row, connection)?;
        let key = connection
            .key
            .clone()
            .or_else(|| variable(row.key_variable.as_deref()?));
        let key = key
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty() && connection.token.is_none());
        let mut headers = HeaderMap::new();
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("structout/", env!("CARGO_PKG_VERSION"))),
        );
        if row.api == Api::Anthropic && !row.quirks.is_on_vertex {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = &key {
            set_key(&mut headers, &row.key_header, key)?;
        } else if row.needs_key && connection.base_url.is_none() && connection.token.is_none() {
            let name = &row.profile.provider;
            let place = row.key_variable.as_deref().unwrap_or("`api_key`");
            return Err(Failure::config(format!(
                "`{name}` needs a key; set {place}, or give the client a `token`"
            )));
        }
        for (name, value) in &connection.headers {
            set_header(&mut headers, name, value)?;
        }
        row.profile.server = base.host_str().map(str::to_owned);
        row.profile.connection = Some(digest(&base, &row, connection).into());
        let http = connection
            .http
            .clone()
            .unwrap_or_else(|| transport::client(&base))?;
        Ok(Self {
            #[cfg(feature = "openai")]
            sdk: super::sdk::Sdk::new(
                http.clone(),
                base.as_str().trim_end_matches('/'),
                &connection.query,
            ),
            whole_url: url(&base, codec::path(&row, false), &connection.query),
            stream_url: url(&base, codec::path(&row, true), &connection.query),
            #[cfg(feature = "provider-batch")]
            base,
            #[cfg(feature = "provider-batch")]
            query: connection.query.clone(),
            row,
            http,
            headers,
            extra_body: connection.extra_body.clone(),
            token: connection.token.clone(),
            secrets: connection
                .headers
                .iter()
                .map(|(_, value)| value.clone())
                .chain(key)
                .collect(),
        })
    }

    async fn token(&self) -> Result<Option<String>, Failure> {
        let Some(fetch) = &self.token else {
            return Ok(None);
        };
        let cause = match fetch().await {
            Ok(token) if !token.trim().is_empty() => return Ok(Some(token.trim().to_owned())),
            Ok(_) => "it is empty".to_owned(),
            Err(error) => error,
        };
        Err(Failure::new(
            ErrorKind::Auth,
            format!("no token could be fetched for the request: {cause}"),
        ))
    }

    fn headers(&self, own: &[(String, String)], token: Option<&str>) -> Result<HeaderMap, Failure> {
        let mut headers = self.headers.clone();
        if let Some(token) = token {
            let name = if self.row.quirks.token_is_bearer {
                "authorization"
            } else {
                &self.row.key_header
            };
            set_key(&mut headers, name, token)?;
        }
        for (name, value) in own {
            set_header(&mut headers, name, value)?;
        }
        Ok(headers)
    }

    fn must_stream(&self, request: &Request) -> bool {
        let can_stop = self.row.reasoning.contains_key(&Effort::Off);
        self.row.quirks.reasons_only_in_streams
            && request
                .reasoning
                .map_or(!can_stop, |effort| effort != Effort::Off)
    }

    async fn exchange(&self, token: Option<&str>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let request = draft.request;
        let cap = request.max_reply_bytes;
        let streamed = draft.is_streamed() || self.must_stream(request);
        let body = codec::body(&self.row, request, &self.extra_body, streamed);
        let mut headers = self.headers(&request.headers, token)?;
        #[cfg(feature = "openai")]
        if !streamed && matches!(self.row.api, Api::Responses | Api::Chat) {
            // async-openai adds its own.
            headers.remove(CONTENT_TYPE);
            return read_whole(
                &self.sdk.post(self.row.api, &body, headers, cap).await?,
                draft,
            );
        }
        let url = if streamed {
            &self.stream_url
        } else {
            &self.whole_url
        };
        headers
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static("application/json"));
        if streamed && url.scheme() == "http" {
            // llama.cpp closes its connection after a stream without saying so, and the next request would
            // fail on it. Without TLS a new one costs little.
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let body = body.to_text();
        if let Some(most) = self
            .row
            .quirks
            .max_request_bytes
            .filter(|most| body.len() > *most)
        {
            let message = format!(
                "the request has {} bytes with its attachments in base64, and the provider takes {most}; shrink or \
                 split them",
                body.len()
            );
            return Err(Failure::new(ErrorKind::TooLarge, message));
        }
        let post = self.http.post(url.clone()).headers(headers).body(body);
        let sent = transport::send(&self.http, post.build().map_err(transport::broken)?);
        let response = if streamed {
            transport::within(request.stall_timeout, sent).await?
        } else {
            sent.await?
        };
        // A server may answer a streamed request with a whole reply.
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if !streamed || is_json || !response.status().is_success() {
            return read_whole(&transport::read(response, cap).await?, draft);
        }
        read_stream(response, draft).await
    }

    /// The reply or the failure, with no secret in the server's words.
    fn conclude(
        &self,
        read: Result<(), Failure>,
        mut draft: Draft<'_>,
        token: Option<&String>,
    ) -> Result<Reply, Failure> {
        let call_headers = draft.request.headers.iter().map(|(_, value)| value);
        let secrets = self.secrets.iter().chain(call_headers).chain(token);
        if let Err(mut failure) = read {
            make_printable(&mut failure, secrets);
            failure.request_id = draft.reply.request_id;
            failure.usage = draft.reply.usage;
            return Err(failure);
        }
        if let Finish::Refusal(reason) | Finish::Unknown(reason) = &mut draft.reply.finish {
            *reason = without_secrets(reason, secrets);
        }
        Ok(draft.reply)
    }
}

fn read_whole(exchange: &Exchange, draft: &mut Draft<'_>) -> Result<(), Failure> {
    draft.reply.request_id = transport::request_id(&exchange.headers);
    let read = if exchange.is_success() {
        codec::read_whole(&exchange.body, draft)
    } else {
        codec::read_error(exchange.status, &exchange.body, draft)
    };
    read.map_err(|mut failure| {
        transport::add_retry_hints(&mut failure, &exchange.headers);
        failure
    })
}

async fn read_stream(
    mut response: reqwest::Response,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    draft.reply.request_id = transport::request_id(response.headers());
    let request = draft.request;
    let cap = request.max_reply_bytes;
    let mut events = Events::default();
    let mut reader = codec::Stream::new(draft);
    while !draft.closed {
        let chunk =
            transport::within(request.stall_timeout, transport::chunk(&mut response)).await?;
        // The last event may lack its blank line.
        let mut bytes = chunk.as_ref().map_or(&b"\n\n"[..], AsRef::as_ref);
        while !draft.closed
            && let Some(data) = events.next(&mut bytes)?
        {
            reader.event(data.trim(), draft)?;
        }
        if events.held().max(draft.kept) > transport::envelope_limit(cap)
            || draft.answer_bytes > cap
        {
            return Err(transport::too_large(cap));
        }
        draft.closed |= chunk.is_none();
    }
    reader.finish(draft)?;
    // A connection is only used again if its body was read to the end, which normally follows at once.
    let _ = transport::within(LINGER, transport::chunk(&mut response)).await;
    Ok(())
}

impl Model for Hosted {
    fn profile(&self) -> &Profile {
        &self.row.profile
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let request = call_ids::fitted(request, self.row.quirks.call_ids);
            let mut draft = Draft::new(&self.row, &request, sink);
            // The token outlives the exchange, because an error may repeat it.
            let mut token = None;
            let sent = async {
                token = self.token().await?;
                self.exchange(token.as_deref(), &mut draft).await?;
                unread::check(&self.row, &request, draft.reply.usage)
            };
            let sent = sent.await;
            self.conclude(sent, draft, token.as_ref())
        })
    }
}
