//! Reads the inputs of `extract` from files, standard input, or the lines of a JSON Lines file.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::files::in_file;

/// The size limit of all inputs together.
const MAX_BYTES: usize = 1 << 30;
const STANDARD_INPUT: &str = "-";
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

/// One input of `extract`.
pub(super) struct Input {
    /// The id that the output line repeats. It is kept as JSON, so that a number keeps its digits.
    pub(super) id: Box<RawValue>,
    /// The input's text, or the reason that it could not be read.
    pub(super) text: Result<String, String>,
}

impl Input {
    /// Returns the text as the model gets it, or `None` if it could not be read.
    pub(super) fn text_for_model(&self) -> Option<&str> {
        let text = self.text.as_ref().ok()?;
        Some(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
    }
}

fn json_id(id: impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&id).unwrap_or_default()
}

/// Reads a file or standard input, and fails if it has more than `max_bytes`.
fn read(path: &Path, max_bytes: usize) -> Result<Vec<u8>, String> {
    let source: Box<dyn Read> = if path == Path::new(STANDARD_INPUT) {
        if io::stdin().is_terminal() {
            eprintln!("Type the input, then Ctrl-D on a line of its own.");
        }
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| in_file(path, error))?)
    };

    let mut bytes = Vec::new();
    source
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| in_file(path, error))?;
    if bytes.len() > max_bytes {
        return Err(in_file(
            path,
            "the inputs are over the limit of 1 GiB; give them in several runs",
        ));
    }
    Ok(bytes)
}

/// Decodes UTF-8. Text with a NUL is rejected too, since it is most likely UTF-16.
fn decode_text(bytes: Vec<u8>) -> Result<String, String> {
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err("this is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}

/// Reads each file as one input, or standard input if there is no file.
pub(super) fn from_files(paths: &[PathBuf]) -> Result<Vec<Input>, String> {
    let standard = [PathBuf::from(STANDARD_INPUT)];
    let mut remaining = MAX_BYTES;
    let mut inputs = Vec::new();
    for path in if paths.is_empty() { &standard } else { paths } {
        let bytes = read(path, remaining)?;
        remaining -= bytes.len();
        inputs.push(Input {
            id: json_id(path.to_string_lossy()),
            text: decode_text(bytes),
        });
    }
    Ok(inputs)
}

/// Reads each line of a JSON Lines file as one input.
pub(super) fn from_lines(path: &Path) -> Result<Vec<Input>, String> {
    let all = decode_text(read(path, MAX_BYTES)?).map_err(|why| in_file(path, why))?;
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

    let lines = all
        .split(['\n', '\r'])
        .zip(1_usize..)
        .filter(|(line, _)| !line.trim().is_empty());
    Ok(lines
        .map(|(line, number)| from_line(line.trim_start_matches(BYTE_ORDER_MARK), number))
        .collect())
}

/// Parses one line. A line with no id of its own gets its line number.
fn from_line(line: &str, number: usize) -> Input {
    #[derive(Deserialize)]
    struct Line {
        id: Option<Box<RawValue>>,
        #[serde(default)]
        input: serde_json::Value,
    }

    let unreadable = |why: &str| Err(format!("line {number}: {why}"));
    let advice = r#"write it as {"input": ".."}"#;
    if !line.trim_start().starts_with('{') {
        return Input {
            id: json_id(number),
            text: unreadable(&format!("this is not a JSON object; {advice}")),
        };
    }
    match serde_json::from_str::<Line>(line) {
        Ok(line) => Input {
            id: line.id.unwrap_or_else(|| json_id(number)),
            text: match line.input {
                serde_json::Value::String(text) => Ok(text),
                _ => unreadable(&format!("there is no text under `input`; {advice}")),
            },
        },
        Err(error) => Input {
            id: json_id(number),
            // Each line is parsed alone, so serde's line number is always 1, and is removed.
            text: unreadable(&error.to_string().replace(" at line 1 ", " at ")),
        },
    }
}
