//! Reads each input when its turn comes, on all cores, since OCR takes seconds for a page.

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::Path;

use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use structout_runtime::eval::Case;
use structout_runtime::{Client, Document, DocumentReader, Extract};

use super::queue::{Origin, Place, Queue, Waiting};
use crate::call_builder::CallBuilder;
use crate::documents::read_bytes;
use crate::files::{content_hash, in_file};
use crate::job::line::Cause;

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// An input that has been read.
pub(super) struct Input {
    pub(super) position: i64,
    /// The id as JSON, and how many earlier inputs have the same.
    pub(super) id: String,
    pub(super) same_id: i64,
    pub(super) hash: String,
    /// The text as it was saved, with any byte order mark, and its context and history.
    pub(super) case: Case,
    /// The document if the input is one, or why it cannot be read.
    pub(super) document: Result<Option<Document>, Box<Cause>>,
}

/// Yields the inputs that have no result yet, in their turns.
pub(super) fn read_all(
    queue: &Queue,
    reader: DocumentReader,
) -> impl Stream<Item = Result<Input, Box<dyn Error>>> {
    let mut turn = Some(i64::MIN);
    let waiting = std::iter::from_fn(move || {
        let next = queue.next_after(turn?).transpose()?;
        turn = next.as_ref().ok().map(|waiting| waiting.turn);
        Some(next)
    });

    let read = move |waiting: rusqlite::Result<Waiting>| {
        let reader = reader.clone();
        async move {
            let waiting = waiting?;
            Ok(tokio::task::spawn_blocking(move || Input::read(waiting, &reader)).await?)
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    stream::iter(waiting).map(read).buffered(cores)
}

impl Input {
    fn read(waiting: Waiting, reader: &DocumentReader) -> Self {
        let Waiting {
            position,
            id,
            same_id,
            hash,
            origin: Origin { place, mut case },
            bytes,
            ..
        } = waiting;
        let document = match place {
            Place::Line => Ok(None),
            Place::Nowhere(cause) => Err(cause.into()),
            Place::Queue { name } => read_document(Path::new(&name), bytes, reader, &mut case),
            Place::File { path, hash } => {
                let path = Path::new(&path);
                let failed =
                    |why: String| Err(Cause::unreadable(in_file(path, why), Some("io")).into());
                match read_bytes(path) {
                    Ok(bytes) if content_hash(&bytes) == hash => {
                        read_document(path, bytes, reader, &mut case)
                    }
                    Ok(_) => failed("the file has changed during the run".to_owned()),
                    Err(error) => failed(error.to_string()),
                }
            }
        };
        Self {
            position,
            id,
            same_id,
            hash,
            case,
            document,
        }
    }

    /// Builds the call for this input. The model is not shown a byte order mark.
    pub(super) fn call(
        &self,
        builder: &CallBuilder,
        client: &Client,
    ) -> Result<Extract<Value>, Box<Cause>> {
        let text = &self.case.input;
        let call = match self.document.as_ref().map_err(Box::clone)? {
            Some(document) => builder.call_with(client, document),
            None => builder.call_with(client, text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)),
        };
        let call = self.case.add_history_and_context(call);
        call.map_err(|error| Cause::unreadable(error.to_string(), None).into())
    }
}

/// Reads a file's text into the `case`. A UTF-8 text is kept as it was saved, since evidence counts its
/// bytes, and is then no document.
fn read_document(
    path: &Path,
    bytes: Vec<u8>,
    reader: &DocumentReader,
    case: &mut Case,
) -> Result<Option<Document>, Box<Cause>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let after_mark = bytes
        .strip_prefix(BYTE_ORDER_MARK.as_bytes())
        .map(<[u8]>::to_vec);
    let document = (reader.read(&name, bytes))
        .map_err(|error| Cause::unreadable(error.to_string(), json!(error.kind()).as_str()))?;

    if after_mark.is_some_and(|rest| rest == document.text().as_bytes()) {
        case.input = format!("{BYTE_ORDER_MARK}{}", document.text());
        Ok(None)
    } else {
        case.input = document.text().to_owned();
        Ok(Some(document))
    }
}
