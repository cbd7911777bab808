//! Measures the reading of labelled PDFs beside poppler's `pdftotext`, and through OCR.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use structout_runtime::{Document, Output};

use crate::Fallible;
use crate::measure::{ensure, medians, peak_mib, row};

/// The variable that names the case files, as `PATH` names folders. `schema.json` is beside each.
const CASES: &str = "STRUCTOUT_BENCH_CASES";
/// The variable that tells a child process to read one file, as `pdftotext` does.
const CHILD_FILE: &str = "STRUCTOUT_BENCH_PDF";
const ROUNDS: usize = 3;
/// The pixels on the longer side of a page that is rendered for OCR, as on a letter at 300 dpi.
const SIDE: f32 = 3_300.0;

struct Case {
    file: PathBuf,
    /// Each label as a reply, with the schema of that field alone.
    labels: Vec<(Output, String)>,
}

/// A word that `pdftotext -bbox` finds.
struct Word {
    page: usize,
    centre: [f32; 2],
    text: String,
}

fn cases() -> Fallible<Vec<Case>> {
    let paths = std::env::var_os(CASES).ok_or(format!("set {CASES}"))?;
    let mut cases = Vec::new();
    for path in std::env::split_paths(&paths) {
        let schema: Value =
            serde_json::from_slice(&std::fs::read(path.with_file_name("schema.json"))?)?;
        for line in std::fs::read_to_string(&path)?.lines() {
            let case: Value = serde_json::from_str(line)?;
            let mut labels = Vec::new();
            for (field, label) in case["expected"].as_object().ok_or("a case has no labels")? {
                let own =
                    json!({"properties": {"x": schema["properties"][field]}, "required": ["x"]});
                labels.push((
                    Output::from_json_schema(&own.to_string())?,
                    json!({ "x": label }).to_string(),
                ));
            }
            let file = path.with_file_name(case["file"].as_str().ok_or("a case has no file")?);
            cases.push(Case { file, labels });
        }
    }
    Ok(cases)
}

fn output_of(command: &mut Command) -> Fallible<String> {
    let output = command.output()?;
    ensure(output.status.success(), format!("{command:?} has failed"))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn pdftotext(file: &Path, options: &[&str]) -> Fallible<String> {
    output_of(Command::new("pdftotext").args(options).arg(file).arg("-"))
}

/// Reads a file in a process of its own, and returns that one's peak memory in MiB.
fn read_in_child(file: &Path) -> Fallible<f64> {
    let peak = output_of(
        Command::new(std::env::current_exe()?)
            .arg("pdf")
            .env(CHILD_FILE, file),
    )?;
    Ok(peak.trim().parse()?)
}

/// Returns the bytes of each of the case's labels that `quoted` accepts from the `text`.
fn quotes(case: &Case, text: &str) -> Vec<std::ops::Range<usize>> {
    let quote = |(output, reply): &(Output, String)| {
        let parsed = output
            .parser()
            .locale("en-US")
            .source(text)
            .parse(reply)
            .ok()?;
        Some(parsed.evidence("x")?.bytes.clone())
    };
    case.labels.iter().filter_map(quote).collect()
}

fn poppler_words(file: &Path) -> Fallible<Vec<Word>> {
    let mut words = Vec::new();
    for (index, page) in pdftotext(file, &["-bbox", "-cropbox"])?
        .split("<page ")
        .enumerate()
    {
        for line in page.lines().filter(|line| line.contains("<word ")) {
            let parts: Vec<_> = line.split('"').collect();
            let side = |index: usize| parts[2 * index + 1].parse::<f32>();
            words.push(Word {
                page: index,
                centre: [(side(0)? + side(2)?) / 2.0, (side(1)? + side(3)?) / 2.0],
                text: parts[8]
                    .replace("</word>", "")
                    .replace("&amp;", "")
                    .replace("&apos;", ""),
            });
        }
    }
    Ok(words)
}

/// Returns the points on the longer side of a file's first page.
fn longer_side(file: &Path) -> Fallible<f32> {
    let boxes = pdftotext(file, &["-bbox", "-cropbox", "-l", "1"])?;
    let page = boxes.split("<page ").nth(1).ok_or("there is no page")?;
    let sides = page.split('"').take(4).filter_map(|part| part.parse().ok());
    Ok(sides.fold(0.0, f32::max))
}

/// Counts the `quotes` whose boxes hold the centres of poppler's words with the same letters and digits.
fn count_covered(
    document: &Document,
    quotes: &[std::ops::Range<usize>],
    words: &[Word],
    scale: f32,
) -> usize {
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let is_covered = |bytes: &&std::ops::Range<usize>| {
        let location = document.location((*bytes).clone()).unwrap_or_default();
        let mut found = String::new();
        for [left, top, right, bottom] in location
            .boxes
            .iter()
            .map(|sides| sides.map(|side| side / scale))
        {
            let on_page = words.iter().filter(|word| Some(word.page) == location.page);
            let mut inside: Vec<_> = on_page
                .filter(|word| {
                    (left..right).contains(&word.centre[0])
                        && (top..bottom).contains(&word.centre[1])
                })
                .collect();
            inside.sort_by(|a, b| a.centre[0].total_cmp(&b.centre[0]));
            found.extend(inside.iter().map(|word| letters(&word.text)));
        }
        found.contains(&letters(&document.text()[(*bytes).clone()]))
    };
    quotes.iter().filter(is_covered).count()
}

fn share(count: usize, total: usize) -> String {
    format!(
        "{count} of {total} ({:.1}%)",
        100.0 * count as f64 / total as f64
    )
}

pub fn run() -> Fallible {
    if let Some(file) = std::env::var_os(CHILD_FILE) {
        Document::open(file)?;
        println!("{}", peak_mib()?);
        return Ok(());
    }

    let cases = cases()?;
    let tokenizer = tiktoken_rs::o200k_base()?;
    let (mut quoted, mut tokens, mut covered, mut clipped) = ([0; 2], [0; 2], 0, 0);
    for case in &cases {
        let document = Document::open(&case.file)?;
        let texts = [document.text(), &pdftotext(&case.file, &["-layout"])?];
        for (side, text) in texts.into_iter().enumerate() {
            quoted[side] += quotes(case, text).len();
            tokens[side] += tokenizer.encode_ordinary(text).len();
        }
        let found = quotes(case, document.text());
        covered += count_covered(&document, &found, &poppler_words(&case.file)?, 1.0);
        let locations = found
            .into_iter()
            .filter_map(|bytes| document.location(bytes));
        clipped += locations.filter(|location| location.clipped).count();
    }

    let times = medians(
        ROUNDS,
        [
            &mut || {
                cases
                    .iter()
                    .try_for_each(|case| read_in_child(&case.file).map(drop))
            },
            &mut || {
                cases
                    .iter()
                    .try_for_each(|case| pdftotext(&case.file, &["-layout"]).map(drop))
            },
        ],
    )?;
    let labels = cases.iter().map(|case| case.labels.len()).sum();
    row(
        "Labels that can be quoted",
        &quoted.map(|count| share(count, labels)),
    );
    row("Of those, clipped and so held", &[clipped.to_string()]);
    row("Tokens", &tokens.map(|count| count.to_string()));
    row("Time", &times.map(|seconds| format!("{seconds:.2} s")));
    row("Boxes that cover their words", &[share(covered, quoted[0])]);
    measure_growth(&cases)
}

/// Joins copies of the first case's first page, and reads 50 of them and 500.
fn measure_growth(cases: &[Case]) -> Fallible {
    let folder = tempfile::tempdir()?;
    let page = folder.path().join("page.pdf");
    let first = &cases.first().ok_or("there are no cases")?.file;
    output_of(
        Command::new("pdfseparate")
            .args(["-l", "1"])
            .arg(first)
            .arg(&page),
    )?;
    let [short, long] = [50, 500].map(|count| (count, folder.path().join(format!("{count}.pdf"))));
    for (count, file) in [&short, &long] {
        output_of(Command::new("pdfunite").args(vec![&page; *count]).arg(file))?;
    }

    let read = |file: &Path| -> Fallible { Ok(Document::open(file).map(drop)?) };
    let [few, many] = medians(5, [&mut || read(&short.1), &mut || read(&long.1)])?;
    let peaks = [read_in_child(&short.1)?, read_in_child(&long.1)?];
    let cell = format!(
        "{:.1}x ({:.0} to {:.0} ms), {:.0} to {:.0} MiB",
        many / few,
        few * 1e3,
        many * 1e3,
        peaks[0],
        peaks[1]
    );
    row("500 pages against 50", &[cell]);
    Ok(())
}

/// Reads each case's first page as an image, beside `pdftotext` on that page and tesseract's own text.
pub fn run_ocr() -> Fallible {
    let folder = tempfile::tempdir()?;
    let image = folder.path().join("page.png");
    let (mut quoted, mut labels, mut covered) = ([0; 3], 0, 0);
    for case in cases()? {
        let options = [
            "-png",
            "-gray",
            "-cropbox",
            "-singlefile",
            "-scale-to",
            &SIDE.to_string(),
        ];
        output_of(
            Command::new("pdftoppm")
                .args(options)
                .arg(&case.file)
                .arg(image.with_extension("")),
        )?;
        let document = Document::open(&image)?;
        let plain = output_of(
            Command::new("tesseract")
                .env("OMP_THREAD_LIMIT", "1")
                .arg(&image)
                .arg("stdout"),
        )?;

        let texts = [
            document.text(),
            &plain,
            &pdftotext(&case.file, &["-layout", "-l", "1"])?,
        ];
        for (side, text) in texts.into_iter().enumerate() {
            quoted[side] += quotes(&case, text).len();
        }
        labels += case.labels.len();
        let words = poppler_words(&case.file)?;
        covered += count_covered(
            &document,
            &quotes(&case, document.text()),
            &words,
            SIDE / longer_side(&case.file)?,
        );
    }
    row(
        "Labels that can be quoted",
        &quoted.map(|count| share(count, labels)),
    );
    row("Boxes that cover their words", &[share(covered, quoted[0])]);
    Ok(())
}
