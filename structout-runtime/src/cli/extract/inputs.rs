//! Reads the inputs of `extract` from files, standard input, or the lines of a JSON Lines file.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use structout_runtime::{Document, DocumentErrorKind, DocumentReader, Extract};

use super::documents::{expand_folders, read_all};
use crate::call_builder::CallBuilder;
use crate::documents::STANDARD_INPUT;
use crate::files::in_file;

/// The size limit of all inputs together.
const MAX_BYTES: u64 = 1 << 30;
const TOO_LARGE: &str = "the inputs are over the limit of 1 GiB; give them in several runs";
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One input of `extract`.
pub(super) struct Input {
    /// The id that the output line repeats. It is kept as JSON, so that a number keeps its digits.
    pub(super) id: Box<RawValue>,
    pub(super) content: Result<Content, Unreadable>,
}

pub(super) enum Content {
    /// A text as it was saved, with any byte order mark.
    Text(String),
    Document(Document),
}

/// Why an input could not be read, as its line says it.
pub(super) struct Unreadable {
    pub(super) message: String,
    pub(super) cause: Option<DocumentErrorKind>,
}

impl From<String> for Unreadable {
    fn from(message: String) -> Self {
        Self {
            message,
            cause: None,
        }
    }
}

impl Content {
    /// Builds the call for this input. The model is not shown a byte order mark.
    pub(super) fn call(&self, builder: &CallBuilder) -> Extract<Value> {
        match self {
            Self::Text(text) => builder.call(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)),
            Self::Document(document) => builder.call(document),
        }
    }

    /// Reads a file. One of UTF-8 text is kept as it was saved, since evidence counts its bytes.
    fn of_file(path: &Path, reader: &DocumentReader) -> Result<Self, Unreadable> {
        let bytes = read(path).map_err(|message| Unreadable {
            message,
            cause: Some(DocumentErrorKind::Io),
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let with_mark = bytes
            .strip_prefix(BYTE_ORDER_MARK.as_bytes())
            .map(<[u8]>::to_vec);

        match reader.read(&name, bytes) {
            Ok(document) if with_mark.is_some_and(|rest| rest == document.text().as_bytes()) => {
                Ok(Self::Text(format!("{BYTE_ORDER_MARK}{}", document.text())))
            }
            Ok(document) => Ok(Self::Document(document)),
            Err(error) => Err(Unreadable {
                message: error.to_string(),
                cause: Some(error.kind()),
            }),
        }
    }
}

fn json_id(id: impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&id).unwrap_or_default()
}

/// Reads a file or standard input, and fails if it has more than [`MAX_BYTES`].
fn read(path: &Path) -> Result<Vec<u8>, String> {
    let source: Box<dyn Read> = if path == Path::new(STANDARD_INPUT) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| in_file(path, error))?)
    };

    let mut bytes = Vec::new();
    source
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| in_file(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(in_file(path, TOO_LARGE));
    }
    Ok(bytes)
}

fn prompt_if_typed(path: &Path) {
    if path == Path::new(STANDARD_INPUT) && io::stdin().is_terminal() {
        eprintln!("Type the input, then Ctrl-D on a line of its own.");
    }
}

/// Fails if the files have more than [`MAX_BYTES`] together, since all are kept in memory.
fn check_total_size<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Result<(), String> {
    let sizes = files.filter_map(|file| Some(file.metadata().ok()?.len()));
    if sizes.sum::<u64>() > MAX_BYTES {
        return Err(TOO_LARGE.to_owned());
    }
    Ok(())
}

/// Reads each file, and each file in a folder, as one input, or standard input if there are none.
pub(super) fn from_files(
    paths: &[PathBuf],
    outputs: &[PathBuf],
    reader: &DocumentReader,
) -> Result<Vec<Input>, String> {
    let standard = [PathBuf::from(STANDARD_INPUT)];
    let paths = if paths.is_empty() { &standard } else { paths };
    for path in paths {
        prompt_if_typed(path);
        if *path != standard[0] {
            path.metadata().map_err(|error| in_file(path, error))?;
        }
    }

    let files = expand_folders(paths, outputs)?;
    check_total_size(files.iter())?;
    Ok(read_all(files, |file| Input {
        id: json_id(file.to_string_lossy()),
        content: Content::of_file(&file, reader),
    }))
}

/// Reads each line of a JSON Lines file as one input.
pub(super) fn from_lines(path: &Path, reader: &DocumentReader) -> Result<Vec<Input>, String> {
    prompt_if_typed(path);
    // Text with a NUL is rejected too, since it is most likely UTF-16.
    let all = String::from_utf8(read(path)?)
        .ok()
        .filter(|text| !text.contains('\0'));
    let all = all.ok_or_else(|| in_file(path, "this is not UTF-8 text; save it as UTF-8"))?;
    let all = all
        .trim_start_matches(BYTE_ORDER_MARK)
        .replace("\r\n", "\n");
    if all.trim().is_empty() {
        return Err(in_file(path, "there is no input in it"));
    }
    if all.trim_start().starts_with('[') {
        return Err(in_file(
            path,
            "this is one JSON array; write one input a line, as `jq -c '.[]'` does",
        ));
    }

    let folder = path.parent().unwrap_or(path);
    let lines = all
        .split(['\n', '\r'])
        .zip(1_usize..)
        .filter(|(line, _)| !line.trim().is_empty());
    let lines: Vec<_> = lines
        .map(|(line, number)| from_line(line.trim_start_matches(BYTE_ORDER_MARK), number, folder))
        .collect();
    check_total_size(lines.iter().filter_map(|(_, file)| file.as_ref()))?;
    Ok(read_all(lines, |(input, file)| match file {
        Some(file) => Input {
            content: Content::of_file(&file, reader),
            ..input
        },
        None => input,
    }))
}

/// Parses one line, and returns it with the file in this `folder` that it names in place of a text. A
/// line with no id of its own gets its line number.
fn from_line(line: &str, number: usize, folder: &Path) -> (Input, Option<PathBuf>) {
    #[derive(Deserialize)]
    struct Line {
        id: Option<Box<RawValue>>,
        #[serde(default)]
        input: Value,
        #[serde(default)]
        file: Value,
    }

    let unreadable = |why: &str| Err(format!("line {number}: {why}").into());
    let advice = r#"write it as {"input": ".."} or {"file": ".."}"#;
    let parsed = if line.trim_start().starts_with('{') {
        // Each line is parsed alone, so serde's line number is always 1, and is removed.
        serde_json::from_str::<Line>(line)
            .map_err(|error| error.to_string().replace(" at line 1 ", " at "))
    } else {
        Err(format!("this is not a JSON object; {advice}"))
    };

    let (id, content, file) = match parsed {
        Ok(Line {
            id,
            input: Value::String(text),
            ..
        }) => (id, Ok(Content::Text(text)), None),
        Ok(Line { id, file, .. }) => {
            let content = unreadable(&format!("there is no text under `input`; {advice}"));
            // The dot keeps a file that is named `-` from being taken for standard input.
            (
                id,
                content,
                file.as_str()
                    .map(|file| Path::new(".").join(folder).join(file)),
            )
        }
        Err(why) => (None, unreadable(&why), None),
    };
    let id = id.unwrap_or_else(|| json_id(number));
    (Input { id, content }, file)
}
