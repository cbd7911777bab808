//! Reads the inputs in a JSON Lines file, one line at a time.

use std::error::Error;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use structout_runtime::History;
use structout_runtime::eval::Case;

use crate::documents::open;
use crate::files::{decoding, in_file};

const MAX_LINE_BYTES: u64 = 1 << 28;
const ADVICE: &str = r#"write it as {"input": ".."} or {"file": ".."}"#;

pub(super) struct Line {
    pub(super) number: usize,
    /// The line's own id, as JSON.
    pub(super) id: Option<String>,
    /// The input with its context and history, and the file that it names in place of a text.
    pub(super) content: Result<(Case, Option<String>), String>,
}

/// Calls `add` with each line that is not blank.
pub(super) fn read(
    path: &Path,
    mut add: impl FnMut(Line) -> Result<(), Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    let refuse = |why: &str| Err(in_file(path, why).into());
    let mut file = BufReader::new(decoding(open(path).map_err(|error| in_file(path, error))?));
    let mut number = 0;
    let mut is_first = true;
    loop {
        let mut bytes = Vec::new();
        let read = (&mut file)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes);
        match read.map_err(|error| in_file(path, error))? as u64 {
            0 if is_first => return refuse("there is no input in it"),
            0 => return Ok(()),
            MAX_LINE_BYTES => {
                return refuse(&format!("line {} is over the limit of 256 MiB", number + 1));
            }
            _ => {}
        }

        // A line may also end in a carriage return alone.
        for line in bytes.trim_ascii_end().split(|byte| *byte == b'\r') {
            number += 1;
            let text = String::from_utf8_lossy(line);
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() {
                continue;
            } else if is_first && text.contains('\0') {
                return refuse("this is not UTF-8 text; save it as UTF-8");
            } else if is_first && text.starts_with('[') {
                return refuse(
                    "this is one JSON array; write one input a line, as `jq -c '.[]'` does",
                );
            }

            is_first = false;
            let content = match str::from_utf8(line) {
                Ok(_) => parse(text),
                Err(_) => Err("this is not UTF-8 text; save the file as UTF-8".to_owned()),
            };
            add(Line {
                number,
                id: id_of(text),
                content,
            })?;
        }
    }
}

fn parse(line: &str) -> Result<(Case, Option<String>), String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Members {
        input: Value,
        file: Value,
        context: Value,
        history: Value,
    }

    if !line.starts_with('{') {
        return Err(format!("this is not a JSON object; {ADVICE}"));
    }
    // Each line is parsed alone, so serde's line number is always 1, and is removed.
    let members: Members = serde_json::from_str(line)
        .map_err(|error| error.to_string().replace(" at line 1 ", " at "))?;

    // As in a case file, a context or a history of another form is the file's own data.
    let mut case = Case::default();
    case.context = serde_json::from_value(members.context).unwrap_or_default();
    if members.history[0].get("role").is_some() {
        History::from_transcript(&members.history).map_err(|error| format!("history: {error}"))?;
        case.history = serde_json::from_value(members.history).unwrap_or_default();
    }

    match (members.input, members.file) {
        (Value::String(text), _) => {
            case.input = text;
            Ok((case, None))
        }
        (_, Value::String(file)) => Ok((case, Some(file))),
        _ => Err(format!("there is no text under `input`; {ADVICE}")),
    }
}

/// Returns a line's id, also if the line is broken after it.
fn id_of(line: &str) -> Option<String> {
    struct Search<'a>(&'a mut Option<Box<RawValue>>);

    impl<'de> Visitor<'de> for Search<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
            while members.next_key::<String>()?.is_some_and(|key| key != "id") {
                members.next_value::<IgnoredAny>()?;
            }
            members.next_value().map(|id| *self.0 = id)
        }
    }

    let mut id = None;
    // The search stops at the id, or fails before it.
    let _ = serde_json::Deserializer::from_str(line).deserialize_map(Search(&mut id));
    id.map(|id| id.get().to_owned())
}
