//! The faults that the mock server injects into its replies, and how a call should then end.

use serde_json::json;
use structout_runtime::ErrorKind;

use crate::loopback::{self, Response, Turn, Wire};
use crate::stacks::RETRIES;

/// The limit on a reply's size that the load benchmark sets.
pub const MAX_REPLY_BYTES: usize = 256 << 10;
/// The size of each delta in a streamed reply.
const DELTA_CHARACTERS: usize = 48;

/// What a client can do about a fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The right value is there, in a form that a repair can read.
    Readable,
    /// Another request can succeed. If none does, the call ends in this error.
    Retryable(ErrorKind),
    /// The server goes quiet every time.
    Stalled,
    /// Asking again cannot help, so the call ends in this error at once.
    Fatal(ErrorKind),
}

/// How a faulty response is made. Each function takes the text of the valid reply.
#[derive(Clone, Copy)]
enum Form {
    /// The model's text is faulty, streamed or not.
    Text(fn(&str) -> String),
    /// The model's turn is faulty, as when it is cut off or is a refusal.
    Turn(fn(&str) -> Turn),
    /// The HTTP response to a call that is not streamed is faulty.
    Whole(fn(&str) -> Response),
    /// The HTTP response to a streamed call is faulty.
    Stream(fn(&str) -> Response),
}

/// One way in which a reply goes wrong.
#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub class: Class,
    form: Form,
}

/// What the server does to one call.
#[derive(Clone, Copy)]
pub struct Script {
    pub fault: Fault,
    /// True if the fault spoils every reply, and false if it spoils only the first.
    lasting: bool,
}

const INVALID: Class = Class::Retryable(ErrorKind::Invalid);
const UNAVAILABLE: Class = Class::Retryable(ErrorKind::Unavailable);

fn fault(name: &'static str, class: Class, form: Form) -> Fault {
    Fault { name, class, form }
}

/// Returns the faults that every library under test can meet in a call that is not streamed.
pub fn common() -> Vec<Fault> {
    [readable(), mistakes(), from_the_provider()].concat()
}

/// Returns the faults that leave the right value in the reply.
fn readable() -> Vec<Fault> {
    let variant =
        |name, rewrite: fn(&str) -> String| fault(name, Class::Readable, Form::Text(rewrite));
    vec![
        variant("a code fence", |valid| format!("```json\n{valid}\n```")),
        variant("prose", |valid| {
            format!("Here is the ticket: {valid} Anything else?")
        }),
        variant("a think block", |valid| {
            format!("<think>Is it {{\"priority\":5}}?</think>{valid}")
        }),
        variant("a number in a string", |valid| {
            valid.replace("0.9", "\"0.9\"")
        }),
        variant("a capital in an enum", |valid| {
            valid.replace("billing", "Billing")
        }),
        variant("a trailing comma", |valid| valid.replace("}]}", "}],}")),
        variant("Python's spelling", |valid| {
            valid.replace('"', "'").replace("true", "True")
        }),
        variant("an extra field", |valid| {
            valid.replace("}]}", "}],\"mood\":\"calm\"}")
        }),
    ]
}

/// Returns the faults that make the model's answer invalid or truncated, and so need another
/// request.
fn mistakes() -> Vec<Fault> {
    let wrong = |name, spoil: fn(&str) -> String| fault(name, INVALID, Form::Text(spoil));
    let cut = Form::Turn(|valid| Turn::text(&valid[..valid.len() / 2]).truncated());
    vec![
        wrong("out of range", |valid| {
            valid.replace("\"priority\":4", "\"priority\":9")
        }),
        wrong("a fraction for an integer", |valid| {
            valid.replace("\"priority\":4", "\"priority\":3.7")
        }),
        wrong("an unknown enum value", |valid| {
            valid.replace("billing", "sales")
        }),
        wrong("a missing field", |valid| {
            valid.replace("\"priority\":4,", "")
        }),
        wrong("a misspelt nullable key", |valid| {
            valid.replace("order_id", "oder_id")
        }),
        wrong("a repeated key", |valid| {
            valid.replace("}]}", "}],\"priority\":1}")
        }),
        wrong("no JSON", |_| "The customer wants a refund.".to_owned()),
        fault(
            "cut at the token cap",
            Class::Retryable(ErrorKind::Truncated),
            cut,
        ),
    ]
}

/// Returns the errors of the provider and the network, and refusals.
fn from_the_provider() -> Vec<Fault> {
    let http =
        |name, class, respond: fn(&str) -> Response| fault(name, class, Form::Whole(respond));
    let refused = Class::Fatal(ErrorKind::Refused);
    vec![
        http(
            "a rate limit",
            Class::Retryable(ErrorKind::RateLimited),
            |_| Wire::Chat.error(429).header("retry-after", "0"),
        ),
        http("a 500", UNAVAILABLE, |_| Wire::Chat.error(500)),
        http("a gateway's page", UNAVAILABLE, |_| {
            Response::new(502, "text/html", "<h1>Bad Gateway</h1>")
        }),
        http("an error in a 200", UNAVAILABLE, |_| {
            Response::json(
                200,
                &json!({ "error": { "code": 502, "message": "upstream went away" } }),
            )
        }),
        http("a dropped connection", UNAVAILABLE, |_| Response::dropped()),
        http("a cut body", UNAVAILABLE, |_| {
            Response::new(200, "application/json", "{\"id\":").then_cut()
        }),
        http("no credit", Class::Fatal(ErrorKind::Quota), |_| {
            let code = "insufficient_quota";
            Response::json(
                429,
                &json!({ "error": { "type": code, "code": code, "message": "no credit" } }),
            )
        }),
        http("a bad key", Class::Fatal(ErrorKind::Auth), |_| {
            Wire::Chat.error(401)
        }),
        http("a bad request", Class::Fatal(ErrorKind::BadRequest), |_| {
            Wire::Chat.error(400)
        }),
        fault("a refusal", refused, Form::Turn(|_| Turn::refusal())),
        fault(
            "a content filter",
            refused,
            Form::Turn(|_| Turn::text("").filtered()),
        ),
    ]
}

/// Returns the faults that need a stream, a time limit or a size limit, which not every library
/// has.
pub fn of_streams_and_limits() -> Vec<Fault> {
    fn first_half_events(valid: &str) -> String {
        Wire::Chat.unfinished_events(&valid[..valid.len() / 2])
    }
    let stream =
        |name, class, respond: fn(&str) -> Response| fault(name, class, Form::Stream(respond));
    let oversized =
        Form::Whole(|_| Response::new(200, "application/json", vec![b' '; 4 * MAX_REPLY_BYTES]));
    vec![
        stream("a stream that ends early", UNAVAILABLE, |valid| {
            Response::events(first_half_events(valid))
        }),
        stream("an error in a stream", UNAVAILABLE, |valid| {
            Response::events(first_half_events(valid) + &Wire::Chat.error_event())
        }),
        stream("a stalled stream", Class::Stalled, |valid| {
            Response::events(first_half_events(valid)).then_stall()
        }),
        fault(
            "silence",
            Class::Stalled,
            Form::Whole(|_| Response::silent()),
        ),
        fault(
            "an oversized reply",
            Class::Fatal(ErrorKind::TooLarge),
            oversized,
        ),
    ]
}

/// Returns the HTTP response that carries `turn`.
pub fn render(turn: &Turn, streamed: bool) -> Response {
    if streamed {
        loopback::streamed(turn, DELTA_CHARACTERS)
    } else {
        loopback::reply(turn)
    }
}

impl Script {
    /// Returns the script for `fault`. A stall or a fatal fault lasts, whatever `lasting` says.
    pub fn new(fault: Fault, lasting: bool) -> Self {
        Self {
            fault,
            lasting: lasting || matches!(fault.class, Class::Stalled | Class::Fatal(_)),
        }
    }

    /// Returns whether the call must be streamed for this fault to occur, or `None` if it occurs
    /// either way.
    pub fn needs_stream(&self) -> Option<bool> {
        match self.fault.form {
            Form::Text(_) | Form::Turn(_) => None,
            Form::Whole(_) => Some(false),
            Form::Stream(_) => Some(true),
        }
    }

    /// Returns the faulty response to a call's request number `index`, or `None` once the fault has
    /// passed.
    pub fn faulty_response(&self, index: u32, valid: &str, streamed: bool) -> Option<Response> {
        (self.lasting || index == 0).then(|| match self.fault.form {
            Form::Text(text) => render(&Turn::text(&text(valid)), streamed),
            Form::Turn(turn) => render(&turn(valid), streamed),
            Form::Whole(respond) | Form::Stream(respond) => respond(valid),
        })
    }

    /// Returns the error that structout must end in, if any, and the maximum number of requests
    /// that it may spend.
    pub fn expected(&self) -> (Option<ErrorKind>, u32) {
        match self.fault.class {
            Class::Readable => (None, 1),
            Class::Retryable(_) if !self.lasting => (None, 2),
            // structout asks only once more after a reply that was cut off.
            Class::Retryable(ErrorKind::Truncated) => (Some(ErrorKind::Truncated), 2),
            Class::Retryable(kind) => (Some(kind), 1 + RETRIES),
            Class::Stalled => (Some(ErrorKind::Timeout), 1 + RETRIES),
            Class::Fatal(kind) => (Some(kind), 1),
        }
    }
}
