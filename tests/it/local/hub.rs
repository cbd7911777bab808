//! Downloads, from a hub on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};
use structout_runtime::Client;
use tempfile::TempDir;

use super::fixture;

const COMMIT: &str = "0123abcd";
const WEIGHTS: &str = "model.safetensors";

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    CutsTheWeights,
    Damages(&'static str),
    Refuses(&'static str),
    /// It refuses every token, as it does one that has expired.
    RefusesTokens,
}

/// Serves a folder as a renamed repository. As on the real one, the weights are behind a redirect to a store with tags of its own.
#[derive(Clone)]
struct Hub {
    url: String,
    store: String,
    home: Arc<TempDir>,
    fault: Arc<Mutex<Fault>>,
    log: Arc<Mutex<Vec<String>>>,
    tokens: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn serve() -> Self {
        Self::with_store(true)
    }

    fn with_store(is_apart: bool) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, store] = listeners
            .each_ref()
            .map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let store = if is_apart { store } else { url.clone() };
        let home = Arc::new(tempfile::tempdir().unwrap());
        let hub = Self {
            url,
            store,
            home,
            fault: Arc::new(Mutex::new(Fault::None)),
            log: Arc::default(),
            tokens: Arc::default(),
        };
        fixture::checkpoint(&hub.folder());
        for listener in listeners {
            let hub = hub.clone();
            std::thread::spawn(move || {
                listener
                    .incoming()
                    .for_each(|stream| hub.respond(stream.unwrap()))
            });
        }
        hub
    }

    fn folder(&self) -> PathBuf {
        self.home.path().join("served")
    }

    fn kept(&self, name: &str) -> PathBuf {
        self.home
            .path()
            .join("hub/models--owner--tiny/snapshots")
            .join(COMMIT)
            .join(name)
    }

    /// What a process printed that prepared the model while the hub had `fault`.
    fn prepare(&self, fault: Fault, variables: &[(&str, &str)]) -> String {
        *self.fault.lock().unwrap() = fault;
        let variables = [
            &[
                ("HF_ENDPOINT", self.url.as_str()),
                ("NO_PROXY", "127.0.0.1"),
            ],
            variables,
        ]
        .concat();
        fixture::rerun(
            "hub::a_download_resumes_and_then_needs_no_network",
            self.home.path(),
            &variables,
        )
    }

    /// `METHOD FILE FIRST_BYTE` for each request since the last call.
    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    fn respond(&self, mut stream: TcpStream) {
        let head: Vec<String> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let words: Vec<&str> = head[0].split(' ').collect();
        let (method, path) = (words[0], words[1]);
        let name = path.rsplit('/').next().unwrap();
        let range = head.iter().find_map(|line| {
            line.strip_prefix("range: bytes=")?
                .strip_suffix('-')?
                .parse::<usize>()
                .ok()
        });
        self.log
            .lock()
            .unwrap()
            .push(format!("{method} {name} {}", range.unwrap_or(0)));
        assert!(head.contains(&"accept-encoding: identity".to_owned()));

        let token = head
            .iter()
            .find_map(|line| line.strip_prefix("authorization: Bearer "));
        self.tokens.lock().unwrap().extend(token.map(str::to_owned));

        let fault = *self.fault.lock().unwrap();
        let mut body = if name == "main" {
            let files = fs::read_dir(self.folder()).unwrap();
            let files: Vec<_> = files
                .map(|file| json!({"rfilename": file.unwrap().file_name().to_str()}))
                .collect();
            json!({"sha": COMMIT, "siblings": files})
                .to_string()
                .into_bytes()
        } else {
            fs::read(self.folder().join(name)).unwrap()
        };
        let status = match fault {
            Fault::Refuses(status) => status.to_owned(),
            Fault::RefusesTokens if token.is_some() => "401 Unauthorized".to_owned(),
            _ if name != "main" && path.starts_with("/owner/tiny") => {
                body.clear();
                format!(
                    "307 Temporary Redirect\r\nlocation: {}",
                    path.replace("/tiny", "/renamed")
                )
            }
            _ if name == WEIGHTS && !path.starts_with("/stored") => {
                let hash: String = Sha256::digest(&body)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                body.clear();
                format!(
                    "302 Found\r\nx-linked-etag: \"{hash}\"\r\nlocation: {}/stored/{name}",
                    self.store
                )
            }
            _ if range.is_some() => "206 Partial Content".into(),
            _ if name == WEIGHTS => format!("200 OK\r\netag: \"{}\"", "ab".repeat(32)),
            // What `git hash-object` gives for the template of the test that serves one.
            _ if name == "chat_template.jinja" => {
                "200 OK\r\netag: W/\"2ea661b037a49610d2f360c2b09dd8e4e6dcec90\"".into()
            }
            _ => "200 OK".into(),
        };
        body.drain(..range.unwrap_or(0).min(body.len()));
        if let Some(last) = body
            .last_mut()
            .filter(|_| matches!(fault, Fault::Damages(damaged) if damaged == name))
        {
            *last ^= 1;
        }
        write!(
            stream,
            "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
            body.len()
        )
        .unwrap();
        if name == WEIGHTS && fault == Fault::CutsTheWeights {
            body.truncate(1000);
        }
        if method == "GET" {
            stream.write_all(&body).unwrap();
        }
    }
}

/// The other tests run this one as their child too.
#[tokio::test]
async fn a_download_resumes_and_then_needs_no_network() {
    if fixture::child_home().is_some() {
        match Client::new("local:owner/tiny")
            .unwrap()
            .model()
            .prepare()
            .await
        {
            Ok(()) => println!("prepared"),
            Err(failure) => println!("{:?}: {failure}", failure.kind),
        }
        return;
    }
    let hub = Hub::serve();
    let cut = hub.prepare(Fault::CutsTheWeights, &[]);
    assert!(
        cut.contains("Downloading owner/tiny (3.") && cut.contains("Unavailable"),
        "{cut}"
    );
    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
    assert!(
        hub.requests()
            .contains(&"GET model.safetensors 1000".to_owned())
    );
    assert!(fs::read(hub.kept(WEIGHTS)).unwrap() == fs::read(hub.folder().join(WEIGHTS)).unwrap());

    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
    assert_eq!(hub.requests(), [""; 0]);
}

#[test]
fn a_damaged_download_is_not_kept() {
    for store_is_apart in [true, false] {
        damage_each_kind_of_file(&Hub::with_store(store_is_apart));
    }
}

fn damage_each_kind_of_file(hub: &Hub) {
    fs::write(
        hub.folder().join("chat_template.jinja"),
        "{{ messages[-1].content }}\n",
    )
    .unwrap();
    for name in ["chat_template.jinja", WEIGHTS] {
        let _ = fs::remove_file(hub.kept(name));
        let printed = hub.prepare(Fault::Damages(name), &[]);
        assert!(
            printed.contains(&format!("{name} does not match its checksum")),
            "{printed}"
        );
        assert!(!hub.kept(name).exists());
    }
    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
}

#[test]
fn offline_uses_the_cache_alone() {
    let hub = Hub::serve();
    let printed = hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "1")]);
    assert!(
        printed.contains("Config: owner/tiny is not in the cache, and HF_HUB_OFFLINE"),
        "{printed}"
    );
    assert_eq!(hub.requests(), [""; 0]);

    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "0")])
            .contains("prepared")
    );
    hub.requests();
    fs::remove_dir_all(hub.home.path().join("assets")).unwrap();
    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "true")])
            .contains("prepared")
    );
    assert_eq!(hub.requests(), [""; 0]);
}

#[test]
fn a_refusal_names_its_cause() {
    let hub = Hub::serve();
    let refusals = [
        (
            "403 Forbidden\r\nx-error-code: GatedRepo",
            "accept its licence",
        ),
        (
            "401 Unauthorized\r\nx-error-code: GatedRepo",
            "accept its licence",
        ),
        (
            "401 Unauthorized\r\nx-error-message: Invalid credentials in Authorization header",
            "does not accept the token",
        ),
        (
            "401 Unauthorized\r\nx-error-code: RepoNotFound",
            "no such folder or repository",
        ),
    ];
    for (status, cause) in refusals {
        let printed = hub.prepare(Fault::Refuses(status), &[("HF_TOKEN", "a-token")]);
        assert!(
            printed.contains("Config: ") && printed.contains(cause),
            "{printed}"
        );
    }
}

#[test]
fn an_unsupported_repository_costs_no_weights() {
    let hub = Hub::serve();
    fs::write(hub.folder().join("config.json"), r#"{"model_type": "t5"}"#).unwrap();
    let printed = hub.prepare(Fault::None, &[]);
    assert!(printed.contains("`t5` architecture"), "{printed}");
    assert!(
        !hub.requests()
            .iter()
            .any(|request| request.contains("safetensors"))
    );
}

#[test]
fn an_expired_token_does_not_stop_a_public_download() {
    let hub = Hub::serve();
    let printed = hub.prepare(Fault::RefusesTokens, &[("HF_TOKEN", "expired")]);
    assert!(printed.contains("prepared"), "{printed}");
    assert_eq!(*hub.tokens.lock().unwrap(), ["expired"]);
}

#[test]
fn the_token_and_the_cache_are_where_the_variables_say() {
    let hub = Hub::serve();
    let home = hub.home.path().to_str().unwrap();
    fs::write(hub.home.path().join("elsewhere"), "saved\n").unwrap();
    let variables = [
        ("HOME", home),
        ("HF_HOME", "~/models"),
        ("HF_TOKEN_PATH", "~/elsewhere"),
    ];

    hub.prepare(
        Fault::Refuses("404 Not Found"),
        &[&variables[..], &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]].concat(),
    );
    assert_eq!(*hub.tokens.lock().unwrap(), [""; 0]);
    assert!(hub.prepare(Fault::None, &variables).contains("prepared"));
    assert_eq!(
        hub.tokens.lock().unwrap().first().map(String::as_str),
        Some("saved")
    );
    assert!(
        hub.home
            .path()
            .join("models/hub/models--owner--tiny")
            .is_dir()
    );
}
