//! Each wire format's errors, as a response and within a stream.

use serde_json::{Value, json};

use super::super::server::Response;
use super::Wire;
use super::sse::{event, named_event};

impl Wire {
    /// Returns the provider's error response for an HTTP status.
    pub fn error(self, status: u16) -> Response {
        self.with_request_id(Response::json(status, &self.error_body(status)))
    }

    /// Returns the event for a transient error in the middle of a stream.
    pub fn error_event(self) -> String {
        match self {
            Self::Responses => named_event(
                &json!({"type": "error", "code": "server_error", "message": "scripted fault"}),
            ),
            Self::Anthropic => named_event(&self.error_body(529)),
            Self::Chat | Self::Gemini => event(&self.error_body(503)),
        }
    }

    /// Returns the body of the provider's error response for an HTTP status.
    pub fn error_body(self, status: u16) -> Value {
        let message = "scripted fault";
        // Each provider has its own name for the kind of error.
        let (openai, anthropic, gemini) = match status {
            401 => (
                "invalid_request_error",
                "authentication_error",
                "UNAUTHENTICATED",
            ),
            403 => (
                "invalid_request_error",
                "permission_error",
                "PERMISSION_DENIED",
            ),
            408 => ("timeout", "timeout_error", "DEADLINE_EXCEEDED"),
            429 => ("requests", "rate_limit_error", "RESOURCE_EXHAUSTED"),
            529 => ("server_error", "overloaded_error", "UNAVAILABLE"),
            500.. => ("server_error", "api_error", "UNAVAILABLE"),
            _ => (
                "invalid_request_error",
                "invalid_request_error",
                "INVALID_ARGUMENT",
            ),
        };

        match self {
            Self::Responses | Self::Chat => {
                json!({"error": {"type": openai, "code": null, "param": null, "message": message}})
            }
            Self::Anthropic => {
                json!({"type": "error", "error": {"type": anthropic, "message": message}})
            }
            Self::Gemini => {
                json!({"error": {"code": status, "status": gemini, "message": message}})
            }
        }
    }
}
