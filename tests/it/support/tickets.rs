//! The ticket type, the read-only tool and the clients that the tests of calls share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use structout_runtime::stream::Event;
use structout_runtime::{
    AttemptOutcome, Caller, Client, Error, Extract, LlmOutput, Outcome, Report, Tool, ToolError,
    llm_output,
};

use super::server::{Response, Server};

/// The API key of every test client.
pub const KEY: &str = "sk-test-0123456789";
/// The customer's message from which tests extract a [`Ticket`].
pub const INPUT: &str = "The roof leaks over order 7.";
/// A valid [`Ticket`].
pub const VALID_REPLY: &str = r#"{"title":"Leak","priority":2}"#;
/// A [`Ticket`] whose priority is out of range.
pub const INVALID_REPLY: &str = r#"{"title":"Leak","priority":9}"#;

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    /// A few words on the fault.
    pub title: String,
    #[llm(range(min = 1, max = 5))]
    pub priority: u8,
}

/// Returns the ticket that [`VALID_REPLY`] decodes to.
pub fn good_ticket() -> Ticket {
    Ticket {
        title: "Leak".to_owned(),
        priority: 2,
    }
}

/// Looks an order up.
#[llm_output(name = "find_order")]
#[derive(Clone, Debug)]
pub struct FindOrder {
    #[llm(range(min = 1))]
    pub id: u32,
}

/// A shared counter, such as of how often a tool's body has run.
#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Adds one, and returns the new count.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Returns a read-only tool that says that an order has shipped, and counts its runs.
pub fn find_order(runs: &Counter) -> Tool<FindOrder> {
    let runs = runs.clone();
    Tool::read_only(move |order: FindOrder, _| {
        runs.add();
        async move { Ok::<_, ToolError>(format!("order {} has shipped", order.id)) }
    })
}

/// Returns a client for the model `m` of `provider`, at `server`.
pub fn connect(provider: &str, server: &Server) -> Client {
    connect_to(&format!("{provider}:m"), server)
}

/// Returns a client for `provider:model`, at `server`.
pub fn connect_to(model: &str, server: &Server) -> Client {
    Client::builder(model)
        .base_url(server.url())
        .api_key(KEY)
        .build()
        .unwrap()
}

/// Returns a caller, which a call with a write tool needs.
pub fn customer() -> Caller {
    Caller::new("c1")
}

/// Returns a call on [`INPUT`] with almost no backoff, and a deadline so that it cannot hang.
pub fn ask_for<T: LlmOutput + Send + Sync>(client: &Client) -> Extract<T> {
    client
        .extract::<T>(INPUT)
        .backoff(Duration::from_millis(1))
        .deadline(Duration::from_secs(60))
}

/// Returns the call of [`ask_for`] for a [`Ticket`].
pub fn ask(client: &Client) -> Extract<Ticket> {
    ask_for(client)
}

/// Runs a call to its end, as a stream if `streamed`.
pub async fn finish<T: LlmOutput + Send + Sync>(
    extract: Extract<T>,
    streamed: bool,
) -> Result<Outcome<T>, Error> {
    if !streamed {
        return extract.run().await;
    }

    let mut stream = extract.stream();
    loop {
        let event = stream
            .next()
            .await
            .expect("a stream ends in a value or an error")?;
        if let Event::Done(outcome) = event {
            return Ok(outcome);
        }
    }
}

/// Returns the outcome of each attempt in a report.
pub fn outcomes(report: &Report) -> Vec<AttemptOutcome> {
    report
        .attempts
        .iter()
        .map(|attempt| attempt.outcome)
        .collect()
}

/// Returns a report's input and output tokens.
pub fn tokens(report: &Report) -> (u64, u64) {
    (report.usage.input_tokens, report.usage.output_tokens)
}

/// Returns a server that gives these responses, and a client for `provider:model` at it.
pub async fn serve(model: &str, script: impl IntoIterator<Item = Response>) -> (Server, Client) {
    let server = Server::start(script).await;
    let client = connect_to(model, &server);
    (server, client)
}
