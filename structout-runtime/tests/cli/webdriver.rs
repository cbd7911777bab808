//! Drives a headless Chromium through chromedriver.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::command::Running;

// These are WebDriver's codes for keys. A modifier is held until the end of the text that has it.
pub const ALT: char = '\u{e00a}';
pub const CONTROL: char = '\u{e009}';
pub const ENTER: char = '\u{e007}';

pub struct Browser {
    session: String,
    http: reqwest::Client,
    _driver: Running,
}

impl Browser {
    /// Starts a browser with a laptop's screen.
    pub async fn start() -> Self {
        let mut driver = Running::start(Command::new("chromedriver").arg("--port=0"));
        let started = driver.line_with("started successfully");
        let port = started.trim_end_matches('.').rsplit(' ').next().unwrap();
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}/session"),
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            _driver: driver,
        };

        // With a pipe to its driver, the browser ends when that is killed.
        let mut flags = vec![
            "--headless",
            "--remote-debugging-pipe",
            "--window-size=1366,768",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        // Chromium's sandbox does not start as root.
        if Command::new("id")
            .arg("-u")
            .output()
            .is_ok_and(|id| id.stdout == b"0\n")
        {
            flags.push("--no-sandbox");
        }
        let session = browser
            .send(
                "",
                json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}),
            )
            .await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn send(&self, path: &str, body: Value) -> Value {
        let request = self.http.post(format!("{}{path}", self.session));
        let response = request.body(body.to_string()).send().await.unwrap();
        let is_success = response.status().is_success();
        let mut answer: Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
        assert!(is_success, "{path} {body}: {answer}");
        answer["value"].take()
    }

    pub async fn open(&self, address: &str) {
        self.send("/url", json!({ "url": address })).await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.send(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
    }

    /// Waits until a JavaScript expression is true.
    pub async fn wait_for(&self, condition: &str) {
        let started = Instant::now();
        while self.evaluate(&format!("Boolean({condition})")).await != true {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "{condition}: {}",
                self.evaluate("document.body.innerText").await
            );
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Waits until the element that a selector finds has this text in it.
    pub async fn wait_for_text(&self, selector: &str, text: &str) {
        self.wait_for(&format!(
            "document.querySelector({selector:?})?.innerText.includes({text:?})"
        ))
        .await;
    }

    pub async fn type_keys(&self, keys: &str) {
        let press = |kind, key| json!({"type": kind, "value": key});
        let is_modifier = |key: &char| [ALT, CONTROL].contains(key);
        let mut actions = Vec::new();
        for key in keys.chars() {
            actions.push(press("keyDown", key));
            actions.extend((!is_modifier(&key)).then(|| press("keyUp", key)));
        }
        actions.extend(
            keys.chars()
                .filter(is_modifier)
                .map(|key| press("keyUp", key)),
        );
        self.send(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        )
        .await;
    }

    /// Clicks at the middle of the element that a selector finds, or whatever lies below it.
    pub async fn click(&self, selector: &str) {
        let sides = self
            .evaluate(&format!(
                "document.querySelector({selector:?}).getBoundingClientRect()"
            ))
            .await;
        let middle = |start: &str, size: &str| {
            (sides[start].as_f64().unwrap() + sides[size].as_f64().unwrap() / 2.0) as i64
        };
        let actions = json!([
            {"type": "pointerMove", "x": middle("x", "width"), "y": middle("y", "height")},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.send(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}),
        )
        .await;
    }
}
