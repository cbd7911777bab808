//! A model behind HTTP, which joins a provider spec, its codec and the transport.

#[cfg(feature = "provider-batch")]
pub(super) mod batches;
mod setup;

use reqwest::Url;
use reqwest::header::{CONNECTION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::codec::{self, Draft, call_ids};
use super::secrets::{make_printable, without_secrets};
use super::sse::SseParser;
use super::transport::{self, WholeResponse};
use super::{Provider, TokenFetcher, truncation};
use crate::model::{
    BoxFuture, Effort, ErrorKind, Failure, Finish, Model, Profile, Reply, Request, Sink,
};

/// The time to wait for the end of a stream's body once the reply is complete.
const END_OF_BODY_WAIT: std::time::Duration = std::time::Duration::from_millis(20);

/// One model of a provider that is reached over HTTP.
pub(super) struct Hosted {
    spec: Provider,
    http: reqwest::Client,
    /// async-openai, which carries the requests in OpenAI's formats that are not streamed.
    #[cfg(feature = "openai")]
    sdk: super::sdk::Sdk,
    /// The base URL, from which the batch service makes the URLs of its endpoints.
    #[cfg(feature = "provider-batch")]
    base: Url,
    /// The client's query parameters, which the batch service adds to those URLs.
    #[cfg(feature = "provider-batch")]
    query: Vec<(String, String)>,
    /// The URL of requests that are not streamed.
    whole_url: Url,
    stream_url: Url,
    /// The headers of every request, including the key.
    headers: HeaderMap,
    /// The members that the client adds to every request body.
    extra_body: Map<String, Value>,
    /// The source of each request's token, if the client uses tokens in place of a key.
    token: Option<TokenFetcher>,
    /// The key and the values of the caller's headers, which are masked in errors.
    secrets: Vec<String>,
}

/// Sets a header, and marks its value as sensitive so that `Debug` does not show it.
fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Failure> {
    let invalid = || {
        Failure::config(format!(
            "the header {name:?} has a character that HTTP does not allow, such as a line break"
        ))
    };
    // Neither parser's error holds the text that it rejects, so both are safe to keep as the cause.
    let name = HeaderName::try_from(name).map_err(|error| invalid().caused_by(error))?;
    let mut value = HeaderValue::try_from(value).map_err(|error| invalid().caused_by(error))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

/// Puts a key in the named header, as a bearer token if that is `authorization`.
fn set_key(headers: &mut HeaderMap, name: &str, key: &str) -> Result<(), Failure> {
    let prefix = if name.eq_ignore_ascii_case("authorization") {
        "Bearer "
    } else {
        ""
    };
    set_header(headers, name, &[prefix, key].concat())
}

/// Appends a path and the client's query parameters to the base URL.
fn join_url(base: &Url, path: codec::Path, query: &[(String, String)]) -> Url {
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

impl Hosted {
    /// Fetches a token if the client uses tokens in place of a key.
    async fn fetch_token(&self) -> Result<Option<String>, Failure> {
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

    /// Returns the headers of one request: the client's, then the token, then the call's own.
    fn request_headers(
        &self,
        call_headers: &[(String, String)],
        token: Option<&str>,
    ) -> Result<HeaderMap, Failure> {
        let mut headers = self.headers.clone();
        if let Some(token) = token {
            let name = if self.spec.quirks.token_is_bearer {
                "authorization"
            } else {
                &self.spec.key_header
            };
            set_key(&mut headers, name, token)?;
        }
        for (name, value) in call_headers {
            set_header(&mut headers, name, value)?;
        }
        Ok(headers)
    }

    /// Returns true if the model will reason, and its provider allows that only in a stream.
    fn must_stream(&self, request: &Request) -> bool {
        let will_reason = match request.reasoning {
            Some(effort) => effort != Effort::Off,
            // A model with no way to turn reasoning off always reasons.
            None => !self.spec.reasoning.contains_key(&Effort::Off),
        };
        self.spec.quirks.reasons_only_in_streams && will_reason
    }

    /// Sends the draft's request, and reads the response into the draft.
    async fn exchange(&self, token: Option<&str>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let request = draft.request;
        let max_bytes = request.max_reply_bytes;
        let streamed = draft.is_streamed() || self.must_stream(request);
        let body = codec::body(&self.spec, request, &self.extra_body, streamed);
        let headers = self.request_headers(&request.headers, token)?;

        #[cfg(feature = "openai")]
        if !streamed && matches!(self.spec.api, super::Api::Responses | super::Api::Chat) {
            let mut headers = headers;
            // async-openai adds its own content type.
            headers.remove(CONTENT_TYPE);
            let response = self
                .sdk
                .post(self.spec.api, &body, headers, max_bytes)
                .await?;
            return read_whole(&response, draft);
        }

        let post = self.build_post(body.to_text(), headers, streamed)?;
        let sent = transport::send(&self.http, post);
        let response = if streamed {
            transport::unless_stalled(request.stall_timeout, sent).await?
        } else {
            sent.await?
        };

        // A server may answer a streamed request with a reply that is not streamed.
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if !streamed || is_json || !response.status().is_success() {
            return read_whole(&transport::read(response, max_bytes).await?, draft);
        }
        read_stream(response, draft).await
    }

    /// Builds the HTTP request, unless the body is larger than the provider accepts.
    fn build_post(
        &self,
        body: String,
        mut headers: HeaderMap,
        streamed: bool,
    ) -> Result<reqwest::Request, Failure> {
        if let Some(max_bytes) = self.spec.quirks.max_request_bytes
            && body.len() > max_bytes
        {
            let message = format!(
                "the request has {} bytes with its attachments in base64, and the provider takes \
                 {max_bytes}; shrink or split them",
                body.len()
            );
            return Err(Failure::new(ErrorKind::TooLarge, message));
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
            // llama.cpp closes its connection after a stream without saying so, and the next
            // request would fail on it. Without TLS a new one costs little.
            headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }

        let post = self.http.post(url.clone()).headers(headers).body(body);
        post.build().map_err(transport::connection_failure)
    }

    /// Returns the draft's reply, or the failure in `read`, with the secrets masked in the failure
    /// or the stop reason. The answer's own text stays as it is.
    fn redacted_result(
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

/// Reads a response that was not streamed, successful or not, into the draft.
fn read_whole(response: &WholeResponse, draft: &mut Draft<'_>) -> Result<(), Failure> {
    draft.reply.request_id = transport::request_id(&response.headers);
    let read = if response.is_success() {
        codec::read_whole(&response.body, draft)
    } else {
        codec::read_error(response.status, &response.body, draft)
    };
    read.map_err(|mut failure| {
        transport::add_retry_hints(&mut failure, &response.headers);
        failure
    })
}

/// Reads server-sent events into the draft, within the request's limits on size and silence.
async fn read_stream(
    mut response: reqwest::Response,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    draft.reply.request_id = transport::request_id(response.headers());
    let request = draft.request;
    let max_bytes = request.max_reply_bytes;
    let mut events = SseParser::default();
    let mut reader = codec::ReplyReader::new(draft);

    while !draft.closed {
        let chunk =
            transport::unless_stalled(request.stall_timeout, transport::chunk(&mut response))
                .await?;
        // The last event may lack its blank line.
        let mut bytes = chunk.as_ref().map_or(&b"\n\n"[..], AsRef::as_ref);
        while !draft.closed
            && let Some(data) = events.next(&mut bytes)?
        {
            reader.read_event(data.trim(), draft)?;
        }

        if events.buffered_bytes().max(draft.kept_bytes) > transport::envelope_limit(max_bytes)
            || draft.answer_bytes > max_bytes
        {
            return Err(transport::too_large(max_bytes));
        }
        draft.closed |= chunk.is_none();
    }

    reader.finish_stream(draft)?;
    // A connection is reused only if its body was read to the end. That end normally follows the
    // last event at once, so it is worth a short wait.
    let _ = transport::unless_stalled(END_OF_BODY_WAIT, transport::chunk(&mut response)).await;
    Ok(())
}

impl Model for Hosted {
    fn profile(&self) -> &Profile {
        &self.spec.profile
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let request = call_ids::with_valid_ids(request, self.spec.quirks.call_ids);
            let mut draft = Draft::new(&self.spec, &request, sink);

            // The token is kept after the exchange, so that it can be masked in an error that
            // repeats it.
            let mut token = None;
            let sent = async {
                token = self.fetch_token().await?;
                self.exchange(token.as_deref(), &mut draft).await?;
                truncation::check(&self.spec, &request, draft.reply.usage)
            };
            let sent = sent.await;
            self.redacted_result(sent, draft, token.as_ref())
        })
    }
}
