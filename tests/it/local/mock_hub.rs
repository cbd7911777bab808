//! A mock of the Hugging Face Hub on loopback, with scripted faults.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{child_process, fixture};

const COMMIT: &str = "0123abcd";

pub const WEIGHTS: &str = "model.safetensors";

/// The last segment of the URL that lists the repository's files.
pub const LISTING: &str = "main";

/// What the mock hub does wrong.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The connection closes after the first 1,000 bytes of the weights.
    TruncatesWeights,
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
pub struct Hub {
    url: String,
    store_url: String,
    /// The child processes' `HF_HOME`, which also holds the served folder.
    pub home: Arc<TempDir>,
    fault: Arc<Mutex<Fault>>,
    log: Arc<Mutex<Vec<String>>>,
    /// The bearer token of each request that had one.
    pub tokens: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    pub fn start() -> Self {
        Self::start_with_store(true)
    }

    /// Starts a hub. Its file store shares the hub's port unless `has_own_port` is set.
    pub fn start_with_store(has_own_port: bool) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, store] = listeners
            .each_ref()
            .map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let store_url = if has_own_port { store } else { url.clone() };
        let home = Arc::new(tempfile::tempdir().unwrap());
        let hub = Self {
            url,
            store_url,
            home,
            fault: Arc::new(Mutex::new(Fault::None)),
            log: Arc::default(),
            tokens: Arc::default(),
        };
        fixture::write_checkpoint(&hub.served_folder());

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

    pub fn served_folder(&self) -> PathBuf {
        self.home.path().join("served")
    }

    /// Returns where the cache has a file once it has been downloaded.
    pub fn cached_file(&self, name: &str) -> PathBuf {
        self.home
            .path()
            .join("hub/models--owner--tiny/snapshots")
            .join(COMMIT)
            .join(name)
    }

    /// Prepares the model in a child process while the hub has `fault`. Returns the child's output,
    /// which has "prepared" or the failure.
    pub fn prepare(&self, fault: Fault, variables: &[(&str, &str)]) -> String {
        *self.fault.lock().unwrap() = fault;
        let variables = [
            &[
                ("HF_ENDPOINT", self.url.as_str()),
                ("NO_PROXY", "127.0.0.1"),
            ],
            variables,
        ]
        .concat();
        child_process::rerun(
            "hub::a_download_resumes_and_then_needs_no_network",
            self.home.path(),
            &variables,
        )
    }

    /// Returns `METHOD FILE FIRST_BYTE` for each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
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
        if name == WEIGHTS && fault == Fault::TruncatesWeights {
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
            // The repository has been renamed.
            _ if name != LISTING && path.starts_with("/owner/tiny") => {
                body.clear();
                let location = path.replace("/tiny", "/renamed");
                format!("307 Temporary Redirect\r\nlocation: {location}")
            }
            // The hub gives the checksum of the weights, and redirects to the file store.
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
            // The file store's ETag looks like a SHA-256 hash, but is not the file's.
            _ if name == WEIGHTS => format!("200 OK\r\netag: \"{}\"", "ab".repeat(32)),
            // This ETag is what `git hash-object` gives for the one template that a test serves.
            _ if name == "chat_template.jinja" => {
                "200 OK\r\netag: W/\"2ea661b037a49610d2f360c2b09dd8e4e6dcec90\"".into()
            }
            _ => "200 OK".into(),
        };
        (status, body)
    }

    /// Returns the JSON that lists the repository's files.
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
