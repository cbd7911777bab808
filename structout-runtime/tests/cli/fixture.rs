//! A temporary folder and a mock model server, against which the tests run the built binary.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::{CommandOutput, Running, structout};
use crate::support::server::{Response, Server};

const SCHEMA: &str = r#"{"type": "object", "required": ["orders"], "properties": {
    "orders": {"type": "array", "items": {"type": "string", "x-quoted": true}},
    "note": {"type": "string"}
}}"#;

/// A folder with `schema.json`, and a mock model that lists the order numbers in its input.
///
/// Marker words in an input steer the model: "invent" adds an order that is not there, and "slow"
/// delays the reply. "late" marks an input that comes after the API key has stopped working: it
/// gets a 401 while `rejects_key` is set, so that a test can interrupt a run there.
pub struct Fixture {
    pub folder: TempDir,
    pub server: Server,
    /// Environment variables that override the defaults of `run`.
    pub variables: Vec<(&'static str, &'static str)>,
    /// While this is true, the server rejects the API key for an input that contains "late".
    rejects_key: Arc<AtomicBool>,
}

/// Returns a request's input: its last user message, apart from re-asks, which start with "That
/// answer".
pub fn input_of(request: &Value) -> &str {
    let messages = request["messages"].as_array().unwrap().iter().rev();
    messages
        .filter(|message| message["role"] == "user")
        .filter_map(|message| message["content"].as_str())
        .find(|text| !text.starts_with("That answer"))
        .unwrap()
}

/// Builds the mock model's response to an input.
fn respond(input: &str, rejects_key: bool) -> Response {
    if input.contains("late") && rejects_key {
        return Response::json(401, &json!({"error": {"message": "no"}}));
    }

    let mut orders: Vec<_> = input
        .split_whitespace()
        .filter(|word| word.starts_with("A-"))
        .collect();
    if input.contains("invent") {
        orders.push("A-0");
    }
    let message = json!({"content": json!({"orders": orders, "note": null}).to_string()});
    let reply = Response::json(
        200,
        &json!({"choices": [{"message": message, "finish_reason": "stop"}]}),
    );

    let delay_ms = if input.contains("slow") { 200 } else { 0 };
    reply.delay(Duration::from_millis(delay_ms))
}

impl Fixture {
    pub async fn new() -> Self {
        let rejects_key = Arc::new(AtomicBool::new(false));
        let shared = rejects_key.clone();
        let server = Server::from_fn(move |request| {
            respond(input_of(&request.json()), shared.load(Ordering::Relaxed))
        })
        .await;

        let fixture = Self {
            folder: TempDir::new().unwrap(),
            server,
            variables: Vec::new(),
            rejects_key,
        };
        fixture.write("schema.json", SCHEMA);
        fixture
    }

    /// Sets whether the server rejects the API key for an input that contains "late".
    pub fn set_rejects_key(&self, rejects: bool) {
        self.rejects_key.store(rejects, Ordering::Relaxed);
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Runs the binary in the folder, with these space-separated arguments and an environment that
    /// points at the mock server.
    pub async fn run(&self, arguments: &str) -> CommandOutput {
        self.run_with_stdin(arguments, "").await
    }

    /// Runs the binary as [`Self::run`] does, with `stdin` as its standard input.
    pub async fn run_with_stdin(&self, arguments: &str, stdin: &'static str) -> CommandOutput {
        let mut command = self.command(arguments);
        // Waiting on this thread would block the mock server.
        tokio::task::spawn_blocking(move || CommandOutput::of(&mut command, stdin))
            .await
            .unwrap()
    }

    /// Starts the binary as [`Self::run`] does, and does not wait for it.
    pub fn start(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Waits until the mock server has had this many requests.
    pub async fn wait_for_requests(&self, count: usize) {
        let arrived = async {
            while self.server.count() < count {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), arrived)
            .await
            .unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = structout();
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path())
            .env("STRUCTOUT_MODEL", "vllm:m")
            .env("STRUCTOUT_BASE_URL", self.server.url())
            .envs(self.variables.iter().copied())
            .args(arguments.split(' '));
        command
    }
}
