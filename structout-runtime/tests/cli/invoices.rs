//! Invoices with lines that must add up, a mock model that reads them, and a client of the review server.

use serde_json::{Value, json};

use crate::command::{CommandOutput, Running};
use crate::fixture::{Fixture, input_of};
use crate::support::formats::{Turn, Wire};
use crate::support::server::{Response, Server};

pub const EXTRACT: &str = "extract --schema schema.json --job job in";

pub const SCHEMA: &str = r#"{
    "required": ["number", "date", "lines", "total"],
    "properties": {
        "number": {"type": "string", "x-quoted": true},
        "date": {"type": "string", "format": "date", "x-quoted": true},
        "note": {"type": "string"},
        "lines": {"type": "array", "items": {
            "required": ["item", "amount"],
            "properties": {"item": {"type": "string"}, "amount": {"type": "number", "x-quoted": true}}
        }},
        "total": {"type": "number", "x-quoted": true}
    },
    "x-rules": [{"rule": "sum(lines.map(l, l.amount)) == total", "message": "The lines must add up to the total."}]
}"#;

/// Returns an invoice whose lines add up to 10.30.
pub fn invoice(number: &str, total: &str) -> String {
    format!("Number: {number}\nDate: 2026-03-25\nTea: 0.10\nJam: 10.20\nTotal: {total}\n")
}

/// Reads an invoice. It invents the total of one with `Smudge`, and never answers one with `Hang`.
fn respond(input: &str) -> Response {
    let mut answer = json!({"note": null, "lines": []});
    for (label, value) in input.lines().filter_map(|line| line.split_once(": ")) {
        match label {
            "Number" | "Date" | "Note" => answer[label.to_lowercase()] = json!(value),
            "Total" if input.contains("Smudge") => answer["total"] = json!(77),
            "Total" => answer["total"] = json!(value.parse::<f64>().unwrap()),
            _ => (answer["lines"].as_array_mut().unwrap())
                .push(json!({"item": label, "amount": value.parse::<f64>().unwrap()})),
        }
    }
    if input.contains("Hang") {
        return Response::silent();
    }
    Wire::Chat.reply(&Turn::text(&answer.to_string()))
}

/// Creates a fixture whose folder `in` has a right invoice, one that does not add up, and one whose total
/// the model gets wrong.
pub async fn fixture() -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.server = Server::from_fn(|request| respond(input_of(&request.json()))).await;
    fixture.write("schema.json", SCHEMA);
    fixture.write("in/a.txt", invoice("0042", "10.30"));
    fixture.write("in/b.txt", invoice("B", "12.00"));
    fixture.write("in/c.txt", invoice("C", "10.30") + "Smudge");
    fixture
}

pub fn statuses(output: &CommandOutput) -> Vec<String> {
    output
        .lines()
        .iter()
        .map(|line| line["status"].as_str().unwrap().to_owned())
        .collect()
}

/// Returns the rows that `export` gives.
pub async fn rows(fixture: &Fixture) -> Vec<Value> {
    fixture.run("export job --out out.jsonl").await;
    fixture
        .read("out.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// A running `structout review`.
pub struct Review {
    pub address: String,
    pub http: reqwest::Client,
    _server: Running,
}

impl Review {
    pub fn start(fixture: &Fixture) -> Self {
        let mut server = fixture.start("review job --reviewer checker");
        Self {
            address: server.line_with("http://"),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            _server: server,
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        let response = self
            .http
            .get(format!("{}api/{path}", self.address))
            .send()
            .await
            .unwrap();
        serde_json::from_slice(&response.bytes().await.unwrap()).unwrap()
    }

    /// Returns the status and the body of the response.
    pub async fn post(&self, path: &str, body: Value) -> (u16, Value) {
        let request = self
            .http
            .post(format!("{}api/{path}", self.address))
            .body(body.to_string());
        let response = request
            .header("content-type", "application/json")
            .send()
            .await
            .unwrap();
        (
            response.status().as_u16(),
            serde_json::from_slice(&response.bytes().await.unwrap()).unwrap(),
        )
    }

    pub async fn queue(&self, filter: &str) -> Value {
        self.get(&format!("queue?filter={filter}&search=&count=100"))
            .await
    }

    /// Returns the record of the input with this text in its name.
    pub async fn record(&self, name: &str) -> Value {
        let queue = self
            .get(&format!("queue?filter=all&search={name}&count=1"))
            .await;
        self.get(&format!("records/{}", queue["entries"][0]["id"]))
            .await
    }

    pub async fn decide(&self, record: &Value, mut decision: Value) -> (u16, Value) {
        decision["revision"] = record["revision"].clone();
        self.post(&format!("records/{}/decision", record["id"]), decision)
            .await
    }

    /// Confirms a record with this total.
    pub async fn confirm(&self, record: &Value, total: &str) -> (u16, Value) {
        let mut draft = record["draft"].clone();
        draft["total"] = json!(total);
        self.decide(record, json!({"action": "confirm", "draft": draft}))
            .await
    }
}
