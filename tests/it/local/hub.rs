//! Downloads from a mock of the Hugging Face Hub on loopback.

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
/// The last segment of the URL that lists the repository's files.
const LISTING: &str = "main";

/// What the mock hub does wrong.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// The connection closes after the first 1,000 bytes of the weights.
    CutsTheWeights,
    /// The file of this name has one bit flipped.
    Damages(&'static str),
    /// Every request gets this status line, and any headers that follow it.
    Rejects(&'static str),
    /// The hub rejects every token, as the real one does a token that has expired.
    RejectsTokens,
}

/// A mock hub that serves a folder as a renamed repository. As on the real hub, the weights are
/// behind a redirect to a file store with ETags of its own.
#[derive(Clone)]
struct Hub {
    url: String,
    store_url: String,
    /// The child processes' `HF_HOME`, which also holds the served folder.
    home: Arc<TempDir>,
    fault: Arc<Mutex<Fault>>,
    log: Arc<Mutex<Vec<String>>>,
    /// The bearer token of each request that had one.
    tokens: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn serve() -> Self {
        Self::with_store(true)
    }

    /// Starts a hub whose file store has a port of its own if `is_apart`, or else the hub's.
    fn with_store(is_apart: bool) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, store] = listeners
            .each_ref()
            .map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let store_url = if is_apart { store } else { url.clone() };
        let home = Arc::new(tempfile::tempdir().unwrap());
        let hub = Self {
            url,
            store_url,
            home,
            fault: Arc::new(Mutex::new(Fault::None)),
            log: Arc::default(),
            tokens: Arc::default(),
        };
        fixture::checkpoint(&hub.served_folder());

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

    fn served_folder(&self) -> PathBuf {
        self.home.path().join("served")
    }

    /// Returns where the cache has a file once it has been downloaded.
    fn cached_file(&self, name: &str) -> PathBuf {
        self.home
            .path()
            .join("hub/models--owner--tiny/snapshots")
            .join(COMMIT)
            .join(name)
    }

    /// Prepares the model in a child process while the hub has `fault`, and returns its output.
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

    /// Returns `METHOD FILE FIRST_BYTE` for each request since the last call.
    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }

    fn respond(&self, mut stream: TcpStream) {
        let request = HttpRequest::read(&stream);
        let name = request.file_name();
        let start = request.range_start.unwrap_or(0);
        let entry = format!("{} {name} {start}", request.method);
        self.log.lock().unwrap().push(entry);
        self.tokens.lock().unwrap().extend(request.token.clone());

        let fault = *self.fault.lock().unwrap();
        let (status, mut body) = self.response(&request, fault);
        body.drain(..start.min(body.len()));
        if matches!(fault, Fault::Damages(damaged) if damaged == name)
            && let Some(last) = body.last_mut()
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
        if request.method == "GET" {
            stream.write_all(&body).unwrap();
        }
    }

    /// Returns the status line with any headers, and the whole body.
    fn response(&self, request: &HttpRequest, fault: Fault) -> (String, Vec<u8>) {
        let path = &request.path;
        let name = request.file_name();
        let mut body = if name == LISTING {
            self.listing()
        } else {
            fs::read(self.served_folder().join(name)).unwrap()
        };

        let status = match fault {
            Fault::Rejects(status) => status.to_owned(),
            Fault::RejectsTokens if request.token.is_some() => "401 Unauthorized".to_owned(),
            _ if name != LISTING && path.starts_with("/owner/tiny") => {
                body.clear();
                let location = path.replace("/tiny", "/renamed");
                format!("307 Temporary Redirect\r\nlocation: {location}")
            }
            _ if name == WEIGHTS && !path.starts_with("/stored") => {
                let hash: String = Sha256::digest(&body)
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect();
                body.clear();
                let location = format!("{}/stored/{name}", self.store_url);
                format!("302 Found\r\nx-linked-etag: \"{hash}\"\r\nlocation: {location}")
            }
            _ if request.range_start.is_some() => "206 Partial Content".into(),
            _ if name == WEIGHTS => format!("200 OK\r\netag: \"{}\"", "ab".repeat(32)),
            // This ETag is what `git hash-object` gives for the one template that a test serves.
            _ if name == "chat_template.jinja" => {
                "200 OK\r\netag: W/\"2ea661b037a49610d2f360c2b09dd8e4e6dcec90\"".into()
            }
            _ => "200 OK".into(),
        };
        (status, body)
    }

    fn listing(&self) -> Vec<u8> {
        let files: Vec<_> = fs::read_dir(self.served_folder())
            .unwrap()
            .map(|file| json!({"rfilename": file.unwrap().file_name().to_str()}))
            .collect();
        let listing = json!({"sha": COMMIT, "siblings": files});
        listing.to_string().into_bytes()
    }
}

/// The parts of a request that the mock hub looks at.
struct HttpRequest {
    method: String,
    path: String,
    range_start: Option<usize>,
    token: Option<String>,
}

impl HttpRequest {
    /// Reads a request's head, and asserts that it asks for an uncompressed body.
    fn read(stream: &TcpStream) -> Self {
        let lines: Vec<String> = BufReader::new(stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let after = |prefix: &str| lines.iter().find_map(|line| line.strip_prefix(prefix));
        assert_eq!(after("accept-encoding: "), Some("identity"));

        let words: Vec<&str> = lines[0].split(' ').collect();
        let range = after("range: bytes=");
        Self {
            method: words[0].to_owned(),
            path: words[1].to_owned(),
            range_start: range.and_then(|range| range.strip_suffix('-')?.parse().ok()),
            token: after("authorization: Bearer ").map(str::to_owned),
        }
    }

    fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap()
    }
}

/// In a child process, this test only prepares the model and prints the result. Every test here
/// runs it as its child.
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
        hub.take_requests()
            .contains(&"GET model.safetensors 1000".to_owned())
    );
    assert!(
        fs::read(hub.cached_file(WEIGHTS)).unwrap()
            == fs::read(hub.served_folder().join(WEIGHTS)).unwrap()
    );

    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn a_damaged_download_is_not_kept() {
    for store_is_apart in [true, false] {
        damage_each_kind_of_file(&Hub::with_store(store_is_apart));
    }
}

fn damage_each_kind_of_file(hub: &Hub) {
    fs::write(
        hub.served_folder().join("chat_template.jinja"),
        "{{ messages[-1].content }}\n",
    )
    .unwrap();
    for name in ["chat_template.jinja", WEIGHTS] {
        let _ = fs::remove_file(hub.cached_file(name));
        let printed = hub.prepare(Fault::Damages(name), &[]);
        assert!(
            printed.contains(&format!("{name} does not match its checksum")),
            "{printed}"
        );
        assert!(!hub.cached_file(name).exists());
    }
    assert!(hub.prepare(Fault::None, &[]).contains("prepared"));
}

#[test]
fn a_failure_says_whether_the_hub_or_the_disk_is_to_blame() {
    let hub = Hub::serve();
    let printed = hub.prepare(Fault::Damages(LISTING), &[]);
    assert!(
        printed.contains("Unavailable: cannot read the list of files"),
        "{printed}"
    );

    fs::write(hub.home.path().join("hub"), "a file in the folder's place").unwrap();
    let printed = hub.prepare(Fault::None, &[]);
    assert!(printed.contains("Storage: cannot create"), "{printed}");
}

#[test]
fn offline_uses_the_cache_alone() {
    let hub = Hub::serve();
    let printed = hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "1")]);
    assert!(
        printed.contains("Config: owner/tiny is not in the cache, and HF_HUB_OFFLINE"),
        "{printed}"
    );
    assert_eq!(hub.take_requests(), [""; 0]);

    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "0")])
            .contains("prepared")
    );
    hub.take_requests();
    fs::remove_dir_all(hub.home.path().join("assets")).unwrap();
    assert!(
        hub.prepare(Fault::None, &[("HF_HUB_OFFLINE", "true")])
            .contains("prepared")
    );
    assert_eq!(hub.take_requests(), [""; 0]);
}

#[test]
fn a_rejection_names_its_cause() {
    let hub = Hub::serve();
    let rejections = [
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
    for (status, cause) in rejections {
        let printed = hub.prepare(Fault::Rejects(status), &[("HF_TOKEN", "a-token")]);
        assert!(
            printed.contains("Config: ") && printed.contains(cause),
            "{printed}"
        );
    }
}

#[test]
fn an_unsupported_repository_costs_no_weights() {
    let hub = Hub::serve();
    fs::write(
        hub.served_folder().join("config.json"),
        r#"{"model_type": "t5"}"#,
    )
    .unwrap();
    let printed = hub.prepare(Fault::None, &[]);
    assert!(printed.contains("`t5` architecture"), "{printed}");
    assert!(
        !hub.take_requests()
            .iter()
            .any(|request| request.contains("safetensors"))
    );
}

#[test]
fn an_expired_token_does_not_stop_a_public_download() {
    let hub = Hub::serve();
    let printed = hub.prepare(Fault::RejectsTokens, &[("HF_TOKEN", "expired")]);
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
        Fault::Rejects("404 Not Found"),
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
