//! The evidence as HTML: one page for one input, and for several an index with a folder of pages beside it.

use std::fs;
use std::path::{Path, PathBuf};

use minijinja::{Environment, context};
use structout_runtime::Quotes;

use super::inputs::Input;
use crate::files::{in_file, write_page};

/// The name's ending makes the template escape its values.
const INDEX: (&str, &str) = (
    "index.html",
    r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evidence</title></head><body style="font: 16px/1.6 system-ui, sans-serif; margin: 2rem"><h1>Evidence</h1><ol>
{% for id, has_value in inputs %}<li>
{%- if has_value %}<a href="{{ folder }}/{{ loop.index }}.html"><bdi>{{ id }}</bdi></a>
{%- else %}<bdi>{{ id }}</bdi> gave no value{% endif %}</li>
{% endfor %}</ol></body></html>
"#,
);

pub struct Pages<'a> {
    path: &'a Path,
    folder: Option<PathBuf>,
}

impl<'a> Pages<'a> {
    pub fn new(path: &'a Path, inputs: usize) -> Result<Self, String> {
        let folder = (inputs != 1).then(|| path.with_extension("pages"));
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(|error| in_file(folder, error))?;
        }
        Ok(Self { path, folder })
    }

    pub fn add(&self, position: usize, quotes: &Quotes) -> Result<(), String> {
        match &self.folder {
            Some(folder) => write_page(
                &folder.join(format!("{}.html", position + 1)),
                &quotes.to_html(),
            ),
            None => write_page(self.path, &quotes.to_html()),
        }
    }

    /// One input with no value gets an index too, so that no earlier page is taken for its own.
    pub fn finish(&self, inputs: &[Input], have_values: &[bool]) -> Result<(), String> {
        if self.folder.is_none() && have_values == [true] {
            return Ok(());
        }
        let name = self
            .folder
            .as_deref()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .as_encoded_bytes();
        let folder =
            percent_encoding::percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string();
        let shown = |input: &Input| {
            serde_json::from_str(input.id.get()).unwrap_or_else(|_| input.id.to_string())
        };
        let inputs: Vec<(String, bool)> = inputs
            .iter()
            .map(shown)
            .zip(have_values.iter().copied())
            .collect();
        let page =
            Environment::new().render_named_str(INDEX.0, INDEX.1, context! { folder, inputs });
        write_page(self.path, &page.map_err(|error| in_file(self.path, error))?)
    }
}
