//! Lets only the user who has started the server use it, and only from its own page.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::files::content_hash;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
     connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (REFERRER_POLICY, "same-origin"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (CACHE_CONTROL, "no-store"),
];

fn is_allowed(request: &Request, token: &str) -> bool {
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let host = header(HOST).unwrap_or_default();
    // Another site's name may be made to resolve to this computer. The port may be a forwarded one.
    let is_loopback = matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"));
    let is_own_page =
        header(ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    // The time that it takes to compare two hashes says nothing about the token.
    let given = request.uri().path().split('/').nth(1).unwrap_or_default();
    is_loopback && is_own_page && content_hash(given) == content_hash(token)
}

pub(super) async fn guard(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let mut response = if is_allowed(&request, &token) {
        next.run(request).await
    } else {
        (
            StatusCode::FORBIDDEN,
            "Open the address that `structout review` has printed last.",
        )
            .into_response()
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
