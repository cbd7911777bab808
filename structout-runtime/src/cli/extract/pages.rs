//! Writes the evidence as HTML: one page for one input, and for several an index with a folder of
//! pages beside it.

use std::error::Error;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use minijinja::{Environment, context};
use structout_runtime::Quotes;

use super::inputs::shown_id;
use super::queue::Queue;
use crate::files::{in_file, write_page};

/// The template's name. The `.html` suffix turns on auto-escaping.
const INDEX_NAME: &str = "index.html";
const INDEX_TEMPLATE: &str = concat!(
    "<!doctype html>\n",
    r#"<html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    "\n<title>Evidence</title></head>",
    r#"<body style="font: 16px/1.6 system-ui, sans-serif; margin: 2rem"><h1>Evidence</h1><ol>
{% for id, page, is_held in inputs %}<li>
{%- if page %}<a href="{{ folder }}/{{ page }}.html"><bdi>{{ id }}</bdi></a>
{%- if is_held %} needs review{% endif %}
{%- else %}<bdi>{{ id }}</bdi> gave no value{% endif %}</li>
{% endfor %}</ol></body></html>
"#
);

/// The destination of the evidence pages.
pub(super) struct Pages<'a> {
    /// The file that `--html` names: the only page, or the index.
    path: &'a Path,
    /// The folder of the inputs' pages, unless there is exactly one input.
    folder: Option<PathBuf>,
}

/// Returns the folder of the pages that the index at `path` links to.
pub(super) fn folder_of(path: &Path) -> PathBuf {
    path.with_extension("pages")
}

/// Returns true if a file is an index or a page that an earlier run has written.
pub(super) fn is_page(path: &Path) -> bool {
    const HEAD: &str = "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">";

    let mut head = [0; HEAD.len()];
    File::open(path)
        .and_then(|mut file| file.read_exact(&mut head))
        .is_ok()
        && head == HEAD.as_bytes()
}

impl<'a> Pages<'a> {
    /// Deletes the pages of an earlier run, whose inputs may have been others.
    pub(super) fn new(path: &'a Path, input_count: usize) -> Result<Self, String> {
        let folder = folder_of(path);
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let old = entry.path();
            let is_numbered = old
                .file_stem()
                .is_some_and(|stem| stem.to_string_lossy().parse::<u64>().is_ok());
            if !is_numbered || old.extension() != Some("html".as_ref()) {
                continue;
            } else if !is_page(&old) {
                return Err(in_file(
                    &old,
                    "--html could overwrite this file; write to another",
                ));
            }
            fs::remove_file(&old).map_err(|error| in_file(&old, error))?;
        }

        let folder = (input_count != 1).then_some(folder);
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| in_file(folder, error))?;
        }
        Ok(Self { path, folder })
    }

    /// Writes the page of the input at `position`.
    pub(super) fn add(&self, position: i64, quotes: &Quotes) -> Result<(), String> {
        match &self.folder {
            Some(folder) => write_page(&folder.join(format!("{position}.html")), &quotes.to_html()),
            None => write_page(self.path, &quotes.to_html()),
        }
    }

    /// Writes the index, which links to the page of each input that has one. A single input with no page
    /// gets one too, which overwrites any stale page of an earlier run.
    pub(super) fn finish(&self, queue: &Queue) -> Result<(), Box<dyn Error>> {
        let sql = "SELECT queue.id, iif(has_page, first.position, NULL), status != 'accepted'
            FROM queue JOIN results USING (hash) JOIN queue AS first ON first.hash = queue.hash AND first.same_content = 0
            ORDER BY queue.position";
        let entry = |row: &rusqlite::Row| {
            let (id, page, is_held): (String, Option<i64>, bool) = row.try_into()?;
            Ok((shown_id(&id), page, is_held))
        };
        let inputs: Vec<_> = queue
            .job
            .database()
            .prepare(sql)?
            .query_map([], entry)?
            .collect::<Result<_, _>>()?;
        if matches!(inputs[..], [(_, Some(_), _)]) {
            return Ok(());
        }

        let folder = self
            .folder
            .as_deref()
            .and_then(Path::file_name)
            .unwrap_or_default();
        let folder = percent_encoding::percent_encode(
            folder.as_encoded_bytes(),
            percent_encoding::NON_ALPHANUMERIC,
        )
        .to_string();
        let index = Environment::new().render_named_str(
            INDEX_NAME,
            INDEX_TEMPLATE,
            context! { folder, inputs },
        )?;
        Ok(write_page(self.path, &index)?)
    }
}
