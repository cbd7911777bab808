//! Writes the records that people have confirmed as a case file.

use std::error::Error;
use std::path::Path;

use serde_json::{Value, json};
use structout_runtime::eval::Case;

use super::Staged;
use crate::files::{in_file, resolve};
use crate::job::fields::{Field, Shape};
use crate::job::listing::RandomSample;
use crate::job::{Job, Json, Status};
use crate::output::warn;

/// A record that a person has confirmed or rejected.
struct Decided {
    id: i64,
    hash: String,
    name: String,
    /// `accepted` or `held`, as `extract` has left it.
    tag: String,
    status: Status,
    value: Value,
    is_drawn: bool,
    is_in_census: bool,
}

/// Returns the records that have a decision, and warns if the random sample is unfinished.
fn decided_records(job: &Job) -> rusqlite::Result<Vec<Decided>> {
    let RandomSample {
        drawn,
        census,
        missing,
    } = job.random_sample()?;
    if missing > 0 {
        warn([&format!(
            "{missing} held or accepted records in the random sample have no decision; \
             until they do, few cases count toward a guarantee"
        )]);
    }

    // A record that has lost its name, since its file has changed, is still a right example.
    let sql = format!(
        "SELECT records.id, input, coalesce((SELECT shown FROM names WHERE record = records.id), ''),
             CASE WHEN extracted = 'accepted' THEN 'accepted' ELSE 'held' END, decided, value, {drawn}, {census}
         FROM records JOIN decisions_in_force ON record = records.id ORDER BY records.id"
    );
    let record = |row: &rusqlite::Row| {
        let (id, hash, name, tag, status, Json(value), is_drawn, is_in_census) = row.try_into()?;
        Ok(Decided {
            id,
            hash,
            name,
            tag,
            status,
            value,
            is_drawn,
            is_in_census,
        })
    };
    job.database()
        .prepare(&sql)?
        .query_map([], record)?
        .collect()
}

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

    let decided = decided_records(job)?;
    let has_label = |record: &Decided| {
        record.status == Status::Confirmed && output.reply_for(&record.value).is_ok()
    };
    let is_census = (decided.iter()).all(|record| !record.is_in_census || has_label(record));

    let mut out = Staged::new(path)?;
    let mut count = 0;
    for mut record in decided {
        if record.status == Status::Rejected && !record.is_drawn {
            continue;
        }
        let case = job.input_of(record.id)?;
        let id = format!("{} {}", record.name, &record.hash[..8]);
        let is_sampled = record.is_drawn || (is_census && record.is_in_census);
        let origin = if is_sampled {
            "sampled"
        } else {
            Case::NOT_RANDOM
        };
        let mut line = json!({ "id": id.trim(), "tags": [record.tag, origin] });

        let is_read = !case.input.trim().is_empty();
        if is_read && has_label(&record) {
            label_absent_fields(&root, &mut record.value);
            line["expected"] = record.value;
        } else if is_read && is_sampled {
            // Any accepted answer to such an input is wrong, which a guarantee has to count.
            line["refusal"] = json!(true);
        } else {
            let problem = match output.reply_for(&record.value) {
                Err(violations) if is_read => violations.to_string(),
                _ => "its file could not be read".to_owned(),
            };
            warn([&format!(
                "{id} is left out, since no answer could match it: {problem}"
            )]);
            continue;
        }

        let file = resolve(&job.file_path(&record.hash));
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
