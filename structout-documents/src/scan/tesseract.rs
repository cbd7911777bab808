//! Runs the tesseract program on one image, and reads the table of words that it prints.

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::Duration;

use hayro::kurbo::Rect;
use image::GrayImage;

use crate::error::{DocumentError, DocumentErrorKind, Result};

/// How long one run may take.
pub(super) const MAX_TIME: Duration = Duration::from_secs(120);
/// Tesseract's mode for one block of text, which keeps every word of a form or a table.
const PAGE_SEGMENTATION: &str = "6";
const HOW_TO_INSTALL: &str = "install it with `apt install tesseract-ocr`, `brew install tesseract` or \
    `conda install -c conda-forge tesseract`";

/// A word as tesseract has read it.
pub(super) struct Recognised {
    pub(super) text: String,
    pub(super) bounds: Rect,
    /// Tesseract's confidence, from 0 to 100.
    pub(super) confidence: f64,
    /// The numbers of its block, paragraph and line.
    pub(super) line: [u32; 3],
}

fn failure(message: impl Into<String>) -> DocumentError {
    DocumentError::new(DocumentErrorKind::Ocr, message)
}

pub(super) fn run(image: &GrayImage, language: &str) -> Result<Vec<Recognised>> {
    if !language.starts_with(char::is_alphabetic)
        || language.contains(|c: char| !c.is_ascii_alphanumeric() && !"_+/".contains(c))
    {
        return Err(failure(format!(
            "{language:?} is no language of tesseract's, such as `deu` or `chi_sim+eng`"
        )));
    }

    let child = Command::new("tesseract")
        .args([
            "stdin",
            "stdout",
            "-l",
            language,
            "--psm",
            PAGE_SEGMENTATION,
            "-c",
            "tessedit_create_tsv=1",
        ])
        // Tesseract's threads make it slower on all but the largest machines.
        .env("OMP_THREAD_LIMIT", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => failure(format!(
                "a scan needs the program tesseract; {HOW_TO_INSTALL}"
            )),
            _ => failure(format!("tesseract could not be started: {error}")),
        })?;
    let (is_success, table, log) = finish(child, image)?;

    // With one language of several missing, tesseract only warns.
    if log.contains("Failed loading language") {
        let message = format!(
            "tesseract lacks a language of `{language}`; install it, as `apt install tesseract-ocr-deu` does German"
        );
        return Err(failure(message));
    } else if !is_success {
        return Err(failure(format!("tesseract has failed: {}", log.trim())));
    }
    Ok(table.lines().filter_map(parse_row).collect())
}

/// Gives the `child` the image, and returns whether it succeeded, its output and its log.
fn finish(mut child: Child, image: &GrayImage) -> Result<(bool, String, String)> {
    fn read_all(pipe: Option<impl Read>) -> String {
        pipe.and_then(|pipe| io::read_to_string(pipe).ok())
            .unwrap_or_default()
    }

    let (input, output, log) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    std::thread::scope(|scope| {
        // Tesseract is given only pixels, since it takes a file that it cannot read for a list of addresses to fetch.
        let header = format!("P5 {} {} 255\n", image.width(), image.height());
        scope.spawn(move || input?.write_all(&[header.as_bytes(), image].concat()).ok());
        let log = scope.spawn(|| read_all(log));
        let (sender, receiver) = channel();
        scope.spawn(move || sender.send(read_all(output)));

        let table = receiver.recv_timeout(MAX_TIME);
        if table.is_err() {
            let _ = child.kill();
        }
        let is_success = child.wait().is_ok_and(|status| status.success());
        let limit = format!("{} seconds of OCR for a page", MAX_TIME.as_secs());
        Ok((
            is_success,
            table.map_err(|_| DocumentError::too_large(limit))?,
            log.join().unwrap_or_default(),
        ))
    })
}

fn parse_row(row: &str) -> Option<Recognised> {
    let cells: Vec<_> = row.split('\t').collect();
    let [
        _,
        _,
        block,
        paragraph,
        line,
        _,
        left,
        top,
        width,
        height,
        confidence,
        text,
    ] = cells[..]
    else {
        return None;
    };
    let number = |cell: &str| cell.parse::<f64>().ok();
    Some(Recognised {
        text: Some(text.trim())
            .filter(|text| !text.is_empty())?
            .to_owned(),
        bounds: Rect::from_origin_size(
            (number(left)?, number(top)?),
            (number(width)?, number(height)?),
        ),
        confidence: number(confidence)?,
        line: [
            block.parse().ok()?,
            paragraph.parse().ok()?,
            line.parse().ok()?,
        ],
    })
}
