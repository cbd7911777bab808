//! Writes the evidence as HTML: one page for one input, and for several an index with a folder of
//! pages beside it.

use std::fs;
use std::path::{Path, PathBuf};

use minijinja::{Environment, context};
use structout_runtime::Quotes;

use super::inputs::Input;
use crate::files::{in_file, write_page};

/// The template's name. The `.html` suffix turns on auto-escaping.
const INDEX_NAME: &str = "index.html";
const INDEX_TEMPLATE: &str = concat!(
    "<!doctype html>\n",
    r#"<html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    "\n<title>Evidence</title></head>",
    r#"<body style="font: 16px/1.6 system-ui, sans-serif; margin: 2rem"><h1>Evidence</h1><ol>
{% for id, has_page, is_held in inputs %}<li>
{%- if has_page %}<a href="{{ folder }}/{{ loop.index }}.html"><bdi>{{ id }}</bdi></a>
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
    /// For each input, what its page shows, if it has one.
    statuses: Vec<Option<Status>>,
}

/// The kind of answer that a page shows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Accepted,
    Held,
}

/// Returns the folder of the pages that the index at `path` links to.
pub(super) fn folder_of(path: &Path) -> PathBuf {
    path.with_extension("pages")
}

impl<'a> Pages<'a> {
    pub(super) fn new(path: &'a Path, input_count: usize) -> Result<Self, String> {
        let folder = (input_count != 1).then(|| folder_of(path));
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| in_file(folder, error))?;
        }
        let statuses = vec![None; input_count];
        Ok(Self {
            path,
            folder,
            statuses,
        })
    }

    /// Writes the page of the input at `position`.
    pub(super) fn add(
        &mut self,
        position: usize,
        quotes: &Quotes,
        status: Status,
    ) -> Result<(), String> {
        self.statuses[position] = Some(status);
        match &self.folder {
            Some(folder) => write_page(
                &folder.join(format!("{}.html", position + 1)),
                &quotes.to_html(),
            ),
            None => write_page(self.path, &quotes.to_html()),
        }
    }

    /// Writes the index. A single input with no page gets one too, which overwrites any stale page
    /// of an earlier run.
    pub(super) fn finish(&self, inputs: &[Input]) -> Result<(), String> {
        let has_own_page = matches!(self.statuses[..], [Some(_)]);
        if has_own_page {
            return Ok(());
        }

        let index = self.render_index(inputs)?;
        write_page(self.path, &index)
    }

    /// Returns the HTML of the index, which links to the page of each input that has one.
    fn render_index(&self, inputs: &[Input]) -> Result<String, String> {
        let folder = self.folder_url();
        let entry = |(input, status): (_, &Option<Status>)| {
            (
                display_id(input),
                status.is_some(),
                *status == Some(Status::Held),
            )
        };
        let inputs: Vec<_> = inputs.iter().zip(&self.statuses).map(entry).collect();

        let page = Environment::new().render_named_str(
            INDEX_NAME,
            INDEX_TEMPLATE,
            context! { folder, inputs },
        );
        page.map_err(|error| in_file(self.path, error))
    }

    /// Returns the folder's URL relative to the index, which is empty if there is no folder.
    fn folder_url(&self) -> String {
        let name = self
            .folder
            .as_deref()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .as_encoded_bytes();
        percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string()
    }
}

/// Returns an input's id, which is JSON, without the quotes if it is a string.
fn display_id(input: &Input) -> String {
    serde_json::from_str(input.id.get()).unwrap_or_else(|_| input.id.to_string())
}
