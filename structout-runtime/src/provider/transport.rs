//! HTTP for every hosted provider. It sends each request once, follows no redirect, and limits the
//! size of a body that it reads whole.

use std::time::{Duration, SystemTime};

use reqwest::header::{AsHeaderName, HeaderMap, HeaderName};
use reqwest::{Response, Url};

use super::codec::parse_seconds;
use crate::model::{ErrorKind, Failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The headers in which providers give their id for a request.
static REQUEST_ID_HEADERS: [HeaderName; 5] = [
    HeaderName::from_static("x-request-id"),
    HeaderName::from_static("request-id"),
    HeaderName::from_static("apim-request-id"),
    HeaderName::from_static("mistral-correlation-id"),
    HeaderName::from_static("x-amzn-requestid"),
];

/// Builds the default HTTP client for a base URL. Requests to the local machine bypass any proxy.
pub(super) fn default_client(base: &Url) -> Result<reqwest::Client, Failure> {
    let mut builder = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT);
    if matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        builder = builder.no_proxy();
    }
    if base.scheme() == "http" {
        // Plain HTTP needs no root certificates, and loading none lets it work on a machine that
        // has none.
        builder = builder.tls_certs_only([]);
    }
    guarded_client(builder)
}

/// Builds a client with no redirects and no retries. A redirect could take the key to another host,
/// and the run makes and counts its own retries.
pub(crate) fn guarded_client(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, Failure> {
    let guarded = builder
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    guarded.build().map_err(|error| {
        let error = error.without_url();
        Failure::config(format!("cannot set up HTTP: {}", root_cause(&error))).caused_by(error)
    })
}

pub(super) async fn send(
    http: &reqwest::Client,
    request: reqwest::Request,
) -> Result<Response, Failure> {
    http.execute(request).await.map_err(connection_failure)
}

/// Reads the next piece of a response's body, or `None` at its end.
pub(super) async fn chunk(
    response: &mut Response,
) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
    response.chunk().await.map_err(connection_failure)
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Translates a network error, and names only the origin of its URL.
pub(super) fn connection_failure(error: reqwest::Error) -> Failure {
    let origin = error.url().map_or_else(
        || "the server".into(),
        |url| url.origin().ascii_serialization(),
    );
    // An address may hold a secret in its path or its query.
    let error = error.without_url();
    let cause = root_cause(&error);

    let message = if error.is_connect() {
        format!(
            "cannot connect to {origin}: {cause}; check the base URL and that the server is running"
        )
    } else {
        format!("the connection to {origin} broke: {cause}; try again")
    };
    Failure::new(ErrorKind::Unavailable, message).caused_by(error)
}

/// Returns the failure for a reply that is over the caller's limit on its size.
pub(super) fn too_large(max_reply_bytes: usize) -> Failure {
    let message = format!(
        "the reply is over {max_reply_bytes} bytes; set `max_tokens`, or raise `max_reply_bytes`"
    );
    Failure::new(ErrorKind::TooLarge, message)
}

/// Returns the maximum size of a response body, which allows for the JSON around the reply and for
/// its escapes. The reply inside is limited to `max_reply_bytes` itself.
pub(super) fn envelope_limit(max_reply_bytes: usize) -> usize {
    max_reply_bytes.saturating_mul(2).saturating_add(256 << 10)
}

/// An HTTP response whose body has been read to its end.
#[derive(Debug)]
pub(super) struct WholeResponse {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: String,
}

impl WholeResponse {
    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

pub(super) fn request_id(headers: &HeaderMap) -> Option<String> {
    REQUEST_ID_HEADERS
        .iter()
        .find_map(|name| header(headers, name))
        .map(str::to_owned)
}

/// Adds what a failed response's headers say about trying again.
pub(super) fn add_retry_hints(failure: &mut Failure, headers: &HeaderMap) {
    failure.retry_after = retry_after(headers).or(failure.retry_after);
    let needs_a_person = matches!(failure.kind, ErrorKind::Quota | ErrorKind::Auth);
    match header(headers, "x-should-retry") {
        Some("true") if !needs_a_person => failure.retryable = true,
        Some("false") => failure.retryable = false,
        _ => {}
    }
}

/// Reads the delay that the headers ask for, in milliseconds, in seconds or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Some(millis_as_seconds) = header(headers, "retry-after-ms").and_then(parse_seconds) {
        return Some(millis_as_seconds / 1000);
    }

    let text = header(headers, "retry-after")?;
    if let Some(delay) = parse_seconds(text) {
        return Some(delay);
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}

fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Reads a whole response. A successful one has to be UTF-8 and within the [`envelope_limit`], and
/// the body of a failed one is read as far as possible.
pub(super) async fn read(
    mut response: Response,
    max_reply_bytes: usize,
) -> Result<WholeResponse, Failure> {
    let status = response.status();
    let headers = std::mem::take(response.headers_mut());

    let mut bytes = Vec::new();
    loop {
        match response.chunk().await.map_err(connection_failure) {
            Ok(Some(chunk)) if bytes.len() + chunk.len() <= envelope_limit(max_reply_bytes) => {
                bytes.extend(&chunk)
            }
            Ok(Some(_)) if status.is_success() => return Err(too_large(max_reply_bytes)),
            Err(failure) if status.is_success() => return Err(failure),
            // The body has ended, or is that of a failed response, whose status is worth returning
            // even if the body is too large or breaks off.
            _ => break,
        }
    }

    let body = if status.is_success() {
        into_utf8(bytes)?
    } else {
        String::from_utf8_lossy(&bytes).into_owned()
    };
    Ok(WholeResponse {
        status: status.as_u16(),
        headers,
        body,
    })
}

pub(super) fn into_utf8(bytes: Vec<u8>) -> Result<String, Failure> {
    String::from_utf8(bytes).map_err(|error| {
        // Only the position is kept as the cause, since the whole error holds the response's bytes.
        Failure::new(
            ErrorKind::Unavailable,
            "the response is not UTF-8; check the base URL",
        )
        .caused_by(error.utf8_error())
    })
}

/// Fails a read that takes longer than `stall`.
pub(super) async fn unless_stalled<T>(
    stall: Duration,
    read: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let stalled = |elapsed: tokio::time::error::Elapsed| {
        let message =
            format!("the stream was silent for {stall:?}; try again or raise `stall_timeout`");
        Failure::new(ErrorKind::Timeout, message).caused_by(elapsed)
    };
    tokio::time::timeout(stall, read).await.map_err(stalled)?
}
