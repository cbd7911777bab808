//! A model behind HTTP: a provider's row, its wire format and the transport.

use reqwest::Url;
use reqwest::header::{CONNECTION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};

use super::incoming::In;
use super::transport::{self, Events, Exchange};
use super::wire::{self, Draft};
use super::{Api, Connection, Provider, fault, variable};
use crate::model::{BoxFuture, ErrorKind, Failure, Model, Profile, Reply, Request, Sink};
use crate::schema::Dialect;

const MESSAGE_CHARS: usize = 700;
const LINGER: std::time::Duration = std::time::Duration::from_millis(20);

pub(super) struct Hosted {
    row: Provider,
    http: reqwest::Client,
    #[cfg(feature = "openai")]
    sdk: super::sdk::Sdk,
    /// For whole replies, and for streams.
    urls: [Url; 2],
    headers: HeaderMap,
    key: Option<String>,
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let (name, mut value) = parsed.ok_or_else(|| {
        Failure::config(format!(
            "the header {name:?} has a character that HTTP does not allow, such as a line break"
        ))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn base_url(row: &Provider, connection: &Connection) -> Result<Url, Failure> {
    let name = &row.profile.provider;
    let text = connection.base_url.as_deref().unwrap_or(&row.base_url).trim();
    if text.is_empty() {
        return Err(Failure::config(format!(
            "`{name}` has no default address; set `base_url` or STRUCTOUT_BASE_URL"
        )));
    }
    let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.password().is_none();
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url)).ok_or_else(|| {
        Failure::config("the base URL must be like `https://host/v1`: http or https, with no password, query or fragment")
    })
}

impl Hosted {
    pub(super) fn new(mut row: Provider, model: &str, connection: &Connection) -> Result<Self, Failure> {
        let base = base_url(&row, connection)?;
        let key = connection.key.clone().or_else(|| variable(row.key_variable.as_deref()?));
        let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers
            .insert(USER_AGENT, HeaderValue::from_static(concat!("structout/", env!("CARGO_PKG_VERSION"))));
        if row.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        if let Some(key) = &key {
            let prefix = if row.key_header.eq_ignore_ascii_case("authorization") { "Bearer " } else { "" };
            headers.extend([header(&row.key_header, &[prefix, key].concat())?]);
        } else if row.needs_key && connection.base_url.is_none() {
            let (name, place) = (&row.profile.provider, row.key_variable.as_deref().unwrap_or("`api_key`"));
            return Err(Failure::config(format!("`{name}` needs a key; set {place}")));
        }
        row.profile.model = model.to_owned();
        row.profile.server = base.host_str().map(str::to_owned);
        if model.starts_with("ft:") && row.profile.dialect == Dialect::OpenAi {
            row.profile.dialect = Dialect::OpenAiFineTuned;
        }
        let http = transport::client(&base)?;
        Ok(Self {
            #[cfg(feature = "openai")]
            sdk: super::sdk::Sdk::new(http.clone(), base.as_str().trim_end_matches('/')),
            urls: [false, true].map(|stream| wire::url(row.api, &base, model, stream)),
            row,
            http,
            headers,
            key,
        })
    }

    async fn exchange(&self, request: &Request, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let (api, cap, streamed) = (self.row.api, request.max_reply_bytes, draft.is_streamed());
        let mut body = wire::body(&self.row, request, streamed);
        body.merge(&self.row.extra_body);
        body.merge(&request.extra_body);
        let mut headers = self.headers.clone();
        for (name, value) in &request.headers {
            let (name, value) = header(name, value)?;
            headers.insert(name, value);
        }
        if streamed && self.urls[1].scheme() == "http" {
            // llama.cpp closes its connection after a stream without saying so, and the next request would
            // fail on it. Without TLS a new one costs little.
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        #[cfg(feature = "openai")]
        if !streamed && matches!(api, Api::Responses | Api::Chat) {
            return self.whole(&self.sdk.post(api, &body, headers, cap).await?, draft);
        }
        let sent = self
            .http
            .post(self.urls[usize::from(streamed)].clone())
            .headers(headers)
            .body(body.to_json())
            .send();
        let mut response = match streamed {
            true => transport::within(request.stall_timeout, sent).await?,
            false => sent.await.map_err(transport::broken)?,
        };
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if !streamed || is_json || !response.status().is_success() {
            return self.whole(&transport::read(response, cap).await?, draft);
        }
        draft.reply.request_id = request_id(response.headers());
        let (mut events, mut reader) = (Events::default(), wire::reader(api));
        while !draft.closed {
            let chunk = transport::within(request.stall_timeout, response.chunk()).await?;
            // The last event may lack its blank line.
            let mut bytes = chunk.as_deref().unwrap_or(b"\n\n");
            while !draft.closed
                && let Some(data) = events.next(&mut bytes)?
            {
                wire::read_event(&mut *reader, data.trim(), draft)?;
            }
            if events.held().max(draft.kept) > transport::envelope_limit(cap) || draft.answer_bytes > cap {
                return Err(transport::too_large(cap));
            }
            draft.closed |= chunk.is_none();
        }
        if !draft.finished {
            return Err(Failure::new(
                ErrorKind::Unavailable,
                "the stream ended before the reply did; try again",
            ));
        }
        // A connection is only used again if its body was read to the end, which normally follows at once.
        let _ = transport::within(LINGER, response.chunk()).await;
        draft.reply.turn.native = reader.native();
        Ok(())
    }

    fn whole(&self, exchange: &Exchange, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.reply.request_id = request_id(&exchange.headers);
        let read = match exchange.status {
            200..300 => wire::read_whole(&mut *wire::reader(self.row.api), &exchange.body, draft),
            status => draft.fault(Some(status), &In::parse(&exchange.body)),
        };
        read.map_err(|mut failure| {
            fault::add_hints(&mut failure, &exchange.headers);
            failure
        })
    }
}

fn request_id(headers: &HeaderMap) -> Option<String> {
    ["x-request-id", "request-id", "apim-request-id"]
        .iter()
        .find_map(|name| Some(headers.get(*name)?.to_str().ok()?.to_owned()))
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
            let mut draft = Draft::new(sink);
            let Err(mut failure) = self.exchange(request, &mut draft).await else { return Ok(draft.reply) };
            // Some servers repeat the key in their refusal of it. A very short one would match ordinary words.
            if let Some(key) = self.key.as_deref().filter(|key| key.len() >= 6) {
                failure.message = failure.message.replace(key, "[key]");
            }
            failure.message = failure.message.chars().take(MESSAGE_CHARS).collect();
            (failure.request_id, failure.usage) = (draft.reply.request_id, draft.reply.usage);
            Err(failure)
        })
    }
}
