//! Measures what chunks do to a model's list of the diseases in a long document.
//!
//! ```text
//! cargo run --release --features local,eval,chunks --example abstracts_experiment -- CASES EXAMPLES SPANS lookup,whole,600
//! ```

mod common;

use std::collections::{BTreeSet, HashMap};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use common::Fallible;
use serde::Deserialize;
use structout_runtime::eval::{Case, Cases};
use structout_runtime::{Chunks, Client, Quotes, llm_output};

const USAGE: &str = "usage: abstracts_experiment CASES EXAMPLES SPANS ARMS\n\
    CASES and EXAMPLES are case files with the field diseases. SPANS has each case's id and its mentions' spans.\n\
    ARMS is any of lookup, whole and a chunk size in characters, with commas between them.";
const INSTRUCTIONS: &str = "List every disease, disorder, cancer and symptom that the text names, with their \
    abbreviations. Copy each name exactly, and give it once. Genes, proteins and mutations are not diseases.";
const SHOWN_EXAMPLES: usize = 6;
const TOKENS_FOR_A_CHUNK: u32 = 150;
const TOKENS_FOR_A_DOCUMENT: u32 = 600;

#[llm_output]
struct Mentions {
    #[llm(each(quoted))]
    diseases: Vec<String>,
}

#[derive(Deserialize)]
struct Spans {
    id: String,
    spans: BTreeSet<(usize, usize)>,
}

#[derive(Default)]
struct Score {
    right: usize,
    given: usize,
    labelled: usize,
    failed: usize,
    requests: usize,
    /// The mentions whose name is a label, and those of them whose range is a labelled span.
    named: usize,
    on_a_span: usize,
}

fn labels(case: &Case) -> impl Iterator<Item = &str> {
    case.expected["diseases"].as_array().into_iter().flatten().filter_map(|name| name.as_str())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    names.map(str::to_lowercase).collect()
}

impl Score {
    fn add_names(&mut self, given: &BTreeSet<String>, case: &Case) {
        let labelled = distinct(labels(case));
        self.right += given.intersection(&labelled).count();
        self.given += given.len();
        self.labelled += labelled.len();
    }

    fn add_places(&mut self, quotes: &Quotes, case: &Case, spans: &BTreeSet<(usize, usize)>) {
        let labelled = distinct(labels(case));
        for evidence in quotes.iter().filter(|evidence| labelled.contains(&evidence.text().to_lowercase())) {
            self.named += 1;
            self.on_a_span += usize::from(spans.contains(&(evidence.chars.start, evidence.chars.end)));
        }
    }

    fn row(&self) -> String {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        format!(
            "{:.2} | {:.2} | {:.2} | {} | {} | {} of {}",
            share(2 * self.right, self.given + self.labelled),
            share(self.right, self.given),
            share(self.right, self.labelled),
            self.failed,
            self.requests,
            self.on_a_span,
            self.named
        )
    }
}

struct Experiment {
    client: Client,
    cases: Cases<Mentions>,
    examples: Cases<Mentions>,
    spans: HashMap<String, BTreeSet<(usize, usize)>>,
}

impl Experiment {
    /// The answer with no model: each label of any example that the document has as whole words.
    fn look_up(&self) -> Score {
        let words = |text: &str| format!(" {} ", text.replace(|c: char| !c.is_alphanumeric(), " "));
        let mut score = Score::default();
        for case in self.cases.iter() {
            let text = words(&case.input);
            let found = self.examples.iter().flat_map(labels).filter(|name| text.contains(&words(name)));
            score.add_names(&distinct(found), case);
        }
        score
    }

    /// A call that fails scores nothing, though its error may hold most of the value.
    async fn ask(&self, chunks: Option<Chunks>) -> Score {
        let mut shown: Vec<_> = self.examples.iter().collect();
        shown.sort_by_key(|example| example.input.len());
        shown.truncate(SHOWN_EXAMPLES);
        let (mut score, no_spans) = (Score::default(), BTreeSet::new());
        for case in self.cases.iter() {
            let mut call = self.client.extract::<Mentions>(&case.input).instructions(INSTRUCTIONS);
            for example in &shown {
                call = call.example_json(&example.input, &example.expected);
            }
            call = match chunks {
                Some(chunks) => call.chunked(chunks.concurrency(1)).max_tokens(TOKENS_FOR_A_CHUNK),
                None => call.max_tokens(TOKENS_FOR_A_DOCUMENT),
            };
            let hour = Duration::from_secs(3600);
            let (given, report) = match call.deadline(hour).request_timeout(hour).run().await {
                Ok(outcome) => {
                    score.add_places(&outcome.quotes, case, self.spans.get(&case.id).unwrap_or(&no_spans));
                    (outcome.value.diseases, outcome.report)
                }
                Err(error) => {
                    eprintln!("{}: {}", case.id, common::printable(&error.to_string()));
                    score.failed += 1;
                    (Vec::new(), error.report().clone())
                }
            };
            score.requests += report.attempts.len();
            score.add_names(&distinct(given.iter().map(String::as_str)), case);
            eprintln!("{}: {} names; so far {}", case.id, given.len(), score.row());
        }
        score
    }
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let [cases, examples, spans, arms] = &arguments[..] else { return Err(USAGE.into()) };
    let spans = std::fs::read_to_string(spans).map_err(|error| format!("{spans}: {error}"))?;
    let spans = serde_json::Deserializer::from_str(&spans).into_iter::<Spans>();
    let experiment = Experiment {
        client: common::client()?,
        cases: Cases::read(cases)?,
        examples: Cases::read(examples)?,
        spans: spans.map(|line| line.map(|line| (line.id, line.spans))).collect::<Result<_, _>>()?,
    };
    println!(
        "| Arm | F1 | Precision | Recall | Failed calls | Requests | Right names on a labelled span | Time |"
    );
    for arm in arms.split(',') {
        let started = Instant::now();
        let score = match (arm, arm.parse()) {
            ("lookup", _) => experiment.look_up(),
            ("whole", _) => experiment.ask(None).await,
            (_, Ok(chars)) => experiment.ask(Some(Chunks::chars(chars))).await,
            _ => return Err(format!("`{arm}` is not an arm\n{USAGE}").into()),
        };
        println!("| {arm} | {} | {:.0?} |", score.row(), started.elapsed());
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}
