//! Files, standard input, or the lines of a JSON Lines file.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::files::in_file;

const MAX_BYTES: usize = 1 << 30;
const STANDARD_INPUT: &str = "-";
pub const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Input {
    /// As JSON, so that a number keeps its digits.
    pub id: Box<RawValue>,
    /// Or why there is none.
    pub text: Result<String, String>,
}

impl Input {
    /// The text as the model gets it.
    pub fn shown(&self) -> Option<&str> {
        let text = self.text.as_ref().ok()?;
        Some(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))
    }
}

fn id(id: impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(&id).unwrap_or_default()
}

fn read(path: &Path, room: usize) -> Result<Vec<u8>, String> {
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
        .take(room as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| in_file(path, error))?;
    if bytes.len() > room {
        return Err(in_file(
            path,
            "the inputs are over the limit of 1 GiB; give them in several runs",
        ));
    }
    Ok(bytes)
}

fn text(bytes: Vec<u8>) -> Result<String, String> {
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err("this is not UTF-8 text; save it as UTF-8".to_owned()),
    }
}

pub fn from_files(paths: &[PathBuf]) -> Result<Vec<Input>, String> {
    let standard = [PathBuf::from(STANDARD_INPUT)];
    let mut room = MAX_BYTES;
    let mut inputs = Vec::new();
    for path in if paths.is_empty() { &standard } else { paths } {
        let bytes = read(path, room)?;
        room -= bytes.len();
        inputs.push(Input {
            id: id(path.to_string_lossy()),
            text: text(bytes),
        });
    }
    Ok(inputs)
}

pub fn from_lines(path: &Path) -> Result<Vec<Input>, String> {
    let all = text(read(path, MAX_BYTES)?).map_err(|why| in_file(path, why))?;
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

/// A line with no id of its own has its number.
fn from_line(line: &str, number: usize) -> Input {
    #[derive(Deserialize)]
    struct Line {
        id: Option<Box<RawValue>>,
        #[serde(default)]
        input: serde_json::Value,
    }
    let unread = |why: &str| Err(format!("line {number}: {why}"));
    let form = r#"write it as {"input": ".."}"#;
    if !line.trim_start().starts_with('{') {
        return Input {
            id: id(number),
            text: unread(&format!("this is not a JSON object; {form}")),
        };
    }
    match serde_json::from_str::<Line>(line) {
        Ok(line) => Input {
            id: line.id.unwrap_or_else(|| id(number)),
            text: match line.input {
                serde_json::Value::String(text) => Ok(text),
                _ => unread(&format!("there is no text under `input`; {form}")),
            },
        },
        Err(error) => Input {
            id: id(number),
            text: unread(&error.to_string().replace(" at line 1 ", " at ")),
        },
    }
}
