//! Writes the records that people have confirmed as a case file.

use std::error::Error;
use std::path::Path;

use serde_json::{Value, json};

use super::Staged;
use crate::files::{in_file, resolve};
use crate::job::fields::{Field, Shape};
use crate::job::listing::IS_IN_SAMPLE;
use crate::job::{Job, Json};
use crate::output::warn;

/// Writes the cases, and returns how many there are.
pub(super) fn write(job: &Job, path: &Path) -> Result<usize, Box<dyn Error>> {
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
    {
        return Err(in_file(
            path,
            "cases are written as JSON Lines; end the name in .jsonl",
        )
        .into());
    }
    let output = job.form()?.output()?;
    let root = Field::of(&output);
    let folder = resolve(path).with_file_name("");

    // A record that has lost its name, since its file has changed, is still a right example.
    let sql = format!(
        "SELECT records.id, input, value, coalesce((SELECT shown FROM names WHERE record = records.id), ''),
             CASE WHEN {IS_IN_SAMPLE} THEN 'sampled' WHEN extracted = 'accepted' THEN 'accepted' ELSE 'held' END
         FROM records JOIN decisions_in_force ON record = records.id WHERE decided = 'confirmed' ORDER BY records.id"
    );
    let confirmed: Vec<(i64, String, Json<Value>, String, String)> = job
        .database()
        .prepare(&sql)?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;

    let mut out = Staged::new(path)?;
    let mut count = 0;
    for (record, hash, Json(mut expected), name, tag) in confirmed {
        let case = job.input_of(record)?;
        let id = format!("{name} {}", &hash[..8]);
        let problem = match output.reply_for(&expected) {
            _ if case.input.trim().is_empty() => Some("its file could not be read".to_owned()),
            checked => checked.err().map(|violations| violations.to_string()),
        };
        if let Some(problem) = problem {
            warn([&format!(
                "{id} is left out, since no answer could match it: {problem}"
            )]);
            continue;
        }

        label_absent_fields(&root, &mut expected);
        let mut line = json!({ "id": id.trim(), "expected": expected, "tags": [tag] });
        let file = resolve(&job.file_path(&hash));
        if file.exists() {
            line["file"] = json!(
                file.strip_prefix(&folder)
                    .unwrap_or(&file)
                    .to_string_lossy()
            );
        } else {
            line["input"] = json!(case.input.trim_start_matches('\u{feff}'));
        }
        if !(case.context.is_empty() && case.history.is_empty()) {
            line["context"] = json!(case.context);
            line["history"] = json!(case.history);
        }
        out.write_line(&line)?;
        count += 1;
    }
    out.commit().map(|_| count).map_err(Into::into)
}

/// Gives each field that is left out the label null, since one with no label would not be scored.
fn label_absent_fields(field: &Field, value: &mut Value) {
    if let (Shape::Record { fields, .. }, Value::Object(members)) = (&field.shape, value) {
        for field in fields {
            label_absent_fields(field, members.entry(&field.name).or_insert(Value::Null));
        }
    }
}
