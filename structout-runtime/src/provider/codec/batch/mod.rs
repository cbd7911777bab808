//! The formats of the batch services: a line for each request and each result, and the description
//! of a batch.

mod lines;
mod remote;

pub(crate) use lines::{BatchResult, result_line};
pub(in crate::provider) use lines::{endpoint, inline_requests, request_line};
pub(crate) use remote::{Artifact, Ending, RemoteBatch};
pub(in crate::provider) use remote::{LABEL_KEY, Output, read_batch, read_page};
use structout_core::json::Json;

use super::errors;
use crate::model::{ErrorKind, Failure};
use crate::provider::Provider;

/// Translates a failing response of the batch service itself. No model has been asked, so the
/// result is always a failure and never a reply.
pub(in crate::provider) fn service_failure(spec: &Provider, status: u16, body: &str) -> Failure {
    let failure = match errors::read(spec, Some(status), &Json::parse(body)) {
        Ok(_) => Failure::new(
            ErrorKind::Refused,
            "the provider's content filter stopped the batch",
        ),
        Err(failure) => failure,
    };
    failure.with_status(Some(status))
}

/// Returns the HTTP status that Google gives each gRPC code.
fn status_of_grpc(code: u64) -> u16 {
    match code {
        3 | 9 | 11 => 400,
        4 => 504,
        5 => 404,
        7 => 403,
        8 => 429,
        16 => 401,
        _ => 500,
    }
}
