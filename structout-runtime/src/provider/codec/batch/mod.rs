//! The batch services' formats: a line for each request and each result, and what they say of a batch.

mod lines;
mod remote;

pub(crate) use lines::{Delivery, result_line};
pub(in crate::provider) use lines::{endpoint, inline_requests, request_line};
pub(crate) use remote::{Artifact, Ending, Remote};
pub(in crate::provider) use remote::{Output, page, remote};
use structout_core::json::Json;

use super::fault;
use crate::model::{ErrorKind, Failure};
use crate::provider::Provider;

/// What a response with a failing status comes to, where no model has been asked.
pub(in crate::provider) fn refusal(row: &Provider, status: u16, body: &str) -> Failure {
    let filtered = || {
        Failure::new(
            ErrorKind::Refused,
            "the provider's content filter stopped the batch",
        )
    };
    let failure = fault::read(row, Some(status), &Json::parse(body))
        .err()
        .unwrap_or_else(filtered);
    failure.with_status(Some(status))
}

/// The HTTP status that Google gives each gRPC code.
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
