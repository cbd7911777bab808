//! Each provider's batch endpoints, and what they demand of a request. An error is an HTTP status.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::super::formats::Wire;
use super::super::server::{Received, Response};
use super::{ANSWERS, BatchService, ERRORS, payloads};

/// The number of batches on one page of the list, which is small so that a search needs several.
const PAGE_SIZE: usize = 2;

// These are the providers' documented limits on one batch.
const OPENAI_MAX_REQUESTS: usize = 50_000;
const OPENAI_MAX_FILE_BYTES: usize = 200_000_000;
const ANTHROPIC_MAX_REQUESTS: usize = 100_000;
const ANTHROPIC_MAX_BODY_BYTES: usize = 256_000_000;
const GEMINI_MAX_BODY_BYTES: usize = 20_000_000;
const GEMINI_MAX_FILE_BYTES: usize = 2_000_000_000;

/// Fails with a 400 unless the condition holds.
fn require(holds: bool) -> Result<(), u16> {
    if holds { Ok(()) } else { Err(400) }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, u16> {
    serde_json::from_str(text).map_err(|_| 400)
}

fn ok(body: Value) -> Result<Response, u16> {
    Ok(Response::json(200, &body))
}

fn results_file(lines: &[Vec<String>]) -> Result<Response, u16> {
    let text: String = lines
        .iter()
        .flatten()
        .flat_map(|line| [line, "\n"])
        .collect();
    Ok(Response::new(200, "application/octet-stream", text))
}

/// Returns the path's segments without the version, and the query.
fn path_and_query(request: &Received) -> (Vec<&str>, &str) {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    (
        path.split('/')
            .filter(|segment| !["", "v1"].contains(segment))
            .collect(),
        query,
    )
}

/// Parses a file of requests in OpenAI's format, and returns their custom ids and bodies.
pub(super) fn openai_lines(text: &str, endpoint: &str) -> Result<Vec<(String, String)>, u16> {
    #[derive(Deserialize)]
    struct Line<'a> {
        custom_id: String,
        method: &'a str,
        url: &'a str,
        body: &'a RawValue,
    }

    let mut requests = Vec::new();
    for line in text.lines() {
        let line: Line<'_> = parse(line)?;
        require(line.method == "POST" && line.url == endpoint)?;
        requests.push((line.custom_id, line.body.to_string()));
    }
    Ok(requests)
}

impl BatchService {
    /// Returns a page of batches, newest first, and the id that the next page comes after. `cursor`
    /// is the start of the query parameter that has such an id.
    fn page(&self, query: &str, cursor: &str) -> (Vec<Value>, Option<&str>) {
        let after = query.split('&').find_map(|pair| pair.strip_prefix(cursor));
        let end = after.map_or(self.batches.len(), |id| {
            self.find(&id.replace("%2F", "/")).unwrap()
        });
        let start = end.saturating_sub(PAGE_SIZE);
        let page = self.batches[start..end]
            .iter()
            .rev()
            .map(|batch| payloads::batch(self.wire, batch));
        (
            page.collect(),
            (start > 0).then(|| self.batches[start].id.as_str()),
        )
    }

    /// Lists batches in the form that OpenAI and Anthropic share.
    fn list(&self, query: &str, cursor: &str) -> Result<Response, u16> {
        let (data, next) = self.page(query, cursor);
        ok(json!({"data": data, "has_more": next.is_some()}))
    }

    /// Stores an uploaded file, and returns its id.
    fn store_upload(&mut self, text: &str) -> String {
        let folder = if self.wire == Wire::Gemini {
            "files/"
        } else {
            ""
        };
        let id = format!("{folder}in-{}", fastrand::u64(..));
        self.files.insert(id.clone(), text.to_owned());
        id
    }

    fn take_upload(&mut self, id: &str) -> Result<String, u16> {
        self.files.get_mut(id).map(std::mem::take).ok_or(400)
    }

    /// Handles the multipart upload of a file of requests.
    fn upload_to_openai(&mut self, request: &Received) -> Result<Response, u16> {
        let boundary = request
            .header("content-type")
            .and_then(|kind| kind.split_once("boundary="));
        let boundary = format!("\r\n--{}", boundary.ok_or(400_u16)?.1);
        let parts: Vec<_> = request
            .body
            .split(&boundary)
            .filter_map(|part| part.split_once("\r\n\r\n"))
            .collect();
        let part = |name| {
            parts
                .iter()
                .find(|(head, _)| head.contains(name))
                .map(|(_, content)| *content)
        };

        let text = part(r#"name="file""#).ok_or(400_u16)?;
        require(
            part(r#"name="purpose""#) == Some("batch")
                && part(".jsonl").is_some()
                && text.len() <= OPENAI_MAX_FILE_BYTES,
        )?;
        ok(json!({"id": self.store_upload(text)}))
    }

    fn create_on_openai(&mut self, request: &Received) -> Result<Response, u16> {
        let body = request.json();
        let endpoint = if self.wire == Wire::Chat {
            "/v1/chat/completions"
        } else {
            "/v1/responses"
        };
        require(body["endpoint"] == endpoint && body["completion_window"] == "24h")?;

        let text = self.take_upload(body["input_file_id"].as_str().unwrap_or_default())?;
        let requests = openai_lines(&text, endpoint)?;
        require(requests.len() <= OPENAI_MAX_REQUESTS)?;
        self.create(body["metadata"].clone(), requests, false)
    }

    pub(super) fn route_openai(&mut self, request: &Received) -> Result<Response, u16> {
        let (path, query) = path_and_query(request);
        match (request.method.as_str(), &path[..]) {
            ("POST", ["files"]) => self.upload_to_openai(request),
            ("POST", ["batches"]) => self.create_on_openai(request),
            ("GET", ["batches"]) => self.list(query, "after="),
            ("GET", ["batches", id]) => self.poll(id),
            ("POST", ["batches", id, "cancel"]) => self.cancel(id),
            ("DELETE", ["files", id]) => self.delete(id),
            ("GET", ["files", name, "content"]) if !self.deleted.contains(*name) => {
                let (id, kind) = name.split_once('.').ok_or(404_u16)?;
                let file = if kind == "errors" { ERRORS } else { ANSWERS };
                results_file(&self.batches[self.find(id)?].results[file..=file])
            }
            _ => Err(404),
        }
    }

    pub(super) fn route_anthropic(&mut self, request: &Received) -> Result<Response, u16> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Body {
            requests: Vec<Line>,
        }
        #[derive(Deserialize)]
        struct Line {
            custom_id: String,
            params: Box<RawValue>,
        }

        let (path, query) = path_and_query(request);
        require(request.header("anthropic-version").is_some())?;
        match (request.method.as_str(), &path[..]) {
            ("POST", ["messages", "batches"]) => {
                let Body { requests } = parse(&request.body)?;
                let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
                let is_id = |id: &str| (1..=64).contains(&id.len()) && id.chars().all(is_plain);
                require(
                    requests.len() <= ANTHROPIC_MAX_REQUESTS
                        && request.body.len() <= ANTHROPIC_MAX_BODY_BYTES,
                )?;
                require(requests.iter().all(|line| is_id(&line.custom_id)))?;

                let requests = requests
                    .into_iter()
                    .map(|line| (line.custom_id, line.params.to_string()));
                self.create(Value::Null, requests.collect(), false)
            }
            ("GET", ["messages", "batches"]) => self.list(query, "after_id="),
            ("GET", ["messages", "batches", id]) => self.poll(id),
            ("POST", ["messages", "batches", id, "cancel"]) => self.cancel(id),
            ("DELETE", ["messages", "batches", id]) => self.delete(id),
            ("GET", ["messages", "batches", id, "results"]) => {
                results_file(&self.batches[self.find(id)?].results)
            }
            _ => Err(404),
        }
    }

    pub(super) fn route_gemini(&mut self, request: &Received) -> Result<Response, u16> {
        let (path, query) = path_and_query(request);
        match (
            request.method.as_str(),
            &path[..],
            request.header("x-goog-upload-command"),
        ) {
            ("POST", ["upload", "files"], Some("start")) => {
                require(request.header("x-goog-upload-protocol") == Some("resumable"))?;
                let size = request
                    .header("x-goog-upload-header-content-length")
                    .ok_or(400_u16)?;
                // The upload's id is its announced size, so that the next step can check that size.
                let url = format!(
                    "http://{}/upload/v1/files?upload_id={size}",
                    request.header("host").unwrap()
                );
                Ok(Response::json(200, &json!({})).header("x-goog-upload-url", &url))
            }
            ("POST", ["upload", "files"], Some("upload, finalize")) => {
                let size = request.body.len();
                require(query == format!("upload_id={size}") && size <= GEMINI_MAX_FILE_BYTES)?;
                ok(json!({"file": {"name": self.store_upload(&request.body)}}))
            }
            ("POST", ["models", call], _) if call.ends_with(":batchGenerateContent") => {
                self.create_on_gemini(request)
            }
            ("GET", ["batches"], _) => {
                let (operations, next) = self.page(query, "pageToken=");
                ok(if operations.is_empty() {
                    json!({})
                } else {
                    json!({"operations": operations, "nextPageToken": next})
                })
            }
            ("GET", ["batches", id], _) => self.poll(&format!("batches/{id}")),
            ("POST", ["batches", call], _) => {
                self.cancel(&format!(
                    "batches/{}",
                    call.strip_suffix(":cancel").ok_or(404_u16)?
                ))?;
                ok(json!({}))
            }
            // Gemini cannot delete a file of results, whose name is longer than this route accepts.
            ("DELETE", ["files", name], _) if !name.starts_with("in-") => Err(400),
            ("DELETE", [folder, name], _) => self.delete(&format!("{folder}/{name}")),
            ("GET", ["files", _], _) => Ok(Response::new(302, "text/plain", "")
                .header("location", &format!("/download{}", request.path))),
            ("GET", ["download", "files", call], _) if query == "alt=media" => {
                let id = format!("batches/{}", call.strip_suffix(":download").ok_or(404_u16)?);
                results_file(&self.batches[self.find(&id)?].results)
            }
            _ => Err(404),
        }
    }

    fn create_on_gemini(&mut self, request: &Received) -> Result<Response, u16> {
        #[derive(Deserialize)]
        struct Line {
            key: String,
            request: Box<RawValue>,
        }

        require(request.body.len() <= GEMINI_MAX_BODY_BYTES)?;
        let batch = &request.json()["batch"];

        let mut requests = Vec::new();
        let inline = batch["inputConfig"]["requests"]["requests"].as_array();
        for line in inline.into_iter().flatten() {
            requests.push((
                line["metadata"]["custom_id"]
                    .as_str()
                    .ok_or(400_u16)?
                    .to_owned(),
                line["request"].to_string(),
            ));
        }
        if let Some(name) = batch["inputConfig"]["fileName"].as_str() {
            for line in self.take_upload(name)?.lines() {
                let Line { key, request } = parse(line)?;
                requests.push((key, request.to_string()));
            }
        }
        self.create(batch["displayName"].clone(), requests, inline.is_some())
    }
}
