//! `structout read`, and the options with which every command reads documents.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use structout_runtime::{Document, DocumentReader};

use crate::files::in_file;
use crate::output::{Exit, escape_controls, exit_code};

pub const STANDARD_INPUT: &str = "-";
/// The most bytes that are taken from a file. The reader refuses one of this size.
const MAX_BYTES: u64 = (1 << 27) + 1;

#[derive(clap::Args)]
pub struct DocumentOptions {
    /// The language of scans, as tesseract names it, such as deu or chi_sim+eng [default: eng]
    #[arg(long, value_name = "LANGUAGE")]
    pub language: Option<String>,
    /// The password of PDF files
    #[arg(long, env = "STRUCTOUT_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Accept a file although a part of it, such as an email's attachment, cannot be read
    #[arg(long)]
    pub skip_unreadable: bool,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: DocumentOptions,
    /// A PDF, a scan, a Word file, a workbook, a web page, an email or text; - is standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
}

impl DocumentOptions {
    pub fn reader(&self) -> DocumentReader {
        let mut reader = Document::reader();
        if let Some(language) = &self.language {
            reader = reader.language(language);
        }
        if let Some(password) = &self.password {
            reader = reader.password(password);
        }
        if self.skip_unreadable {
            reader = reader.skip_unreadable();
        }
        reader
    }
}

/// Opens a file, or standard input.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    if path != Path::new(STANDARD_INPUT) {
        return Ok(Box::new(File::open(path)?));
    }
    if io::stdin().is_terminal() {
        eprintln!("Type the input, then Ctrl-D on a line of its own.");
    }
    Ok(Box::new(io::stdin()))
}

/// Reads a document's file, or standard input.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Prints the text that a model is given. It exits with 1 if a part of the file could not be read.
pub fn run(Arguments { options, file }: Arguments, json: bool) -> Exit {
    let document = if file == Path::new(STANDARD_INPUT) {
        options.reader().read("", read_bytes(&file)?)?
    } else {
        options.reader().open(&file)?
    };

    let text = if json {
        let line = serde_json::json!({ "text": document.text(), "unread": document.unread() });
        escape_controls(&line.to_string()) + "\n"
    } else if io::stdout().is_terminal() {
        // A file's text must not be able to control the terminal.
        document
            .text()
            .replace(|c: char| c.is_control() && !c.is_ascii_whitespace(), "")
    } else {
        document.text().to_owned()
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }

    for cause in document.unread() {
        eprintln!("not read: {}", escape_controls(&in_file(&file, cause)));
    }
    Ok(exit_code(document.unread().is_empty()))
}
