//! Reads the documents that cases name under `file`, in place of an `input`.

use std::path::Path;

use super::UncheckedCases;

/// Returns the text of the document at a path, or why it has none.
pub(super) type ReadFile<'a> = &'a dyn Fn(&Path) -> Result<String, String>;

impl UncheckedCases {
    /// Gives each case that names a file that file's text, and its name if it has no id.
    pub(super) fn read_files(&mut self, folder: &Path, read: ReadFile<'_>) {
        for (index, file) in std::mem::take(&mut self.files) {
            let (_, row) = &mut self.rows[index];
            let Ok(case) = row else {
                continue;
            };
            match read(&folder.join(&file)) {
                Ok(text) => case.input = text,
                Err(cause) => *row = Err(cause),
            }
            if let Some(case) = row.as_mut().ok().filter(|case| case.id.is_empty()) {
                case.id = file;
            }
        }
    }
}

#[cfg(feature = "documents")]
impl<T: crate::LlmOutput> super::Cases<T> {
    /// Reads a file as [`Cases::read_as`](super::Cases::read_as) does, and the documents that its cases
    /// name with this `reader`, which may have a password or a language.
    ///
    /// # Errors
    /// Fails as [`Cases::read`](super::Cases::read) does, and if a part of a document cannot be read.
    pub fn read_with(
        output: &crate::Output<T>,
        path: impl AsRef<Path>,
        reader: &crate::DocumentReader,
    ) -> Result<Self, super::EvalError> {
        let read = |file: &Path| {
            let document = reader.open(file).map_err(|error| error.to_string())?;
            match document.unread() {
                [] => Ok(document.text().to_owned()),
                [cause, ..] => Err(format!("{}: {cause}", file.display())),
            }
        };
        let path = path.as_ref();
        Self::parse_by_extension(output, path, || super::file::read_text(path), Some(&read))
    }
}
