//! Measures what chunks do to a model's list of the diseases in a long document.
//!
//! ```text
//! cargo run --release --features local,eval,chunks --example abstracts_experiment -- \
//!     CASES EXAMPLES SPANS 700,whole
//! ```

mod common;

use std::collections::{BTreeSet, HashMap};
use std::process::ExitCode;
use std::time::Duration;

use common::Fallible;
use serde::Deserialize;
use structout_runtime::eval::{Case, Cases};
use structout_runtime::{Chunks, Client, Defaults, Evidence, Quotes, llm_output};

const USAGE: &str = "usage: abstracts_experiment CASES EXAMPLES SPANS ARMS\n\
    CASES and EXAMPLES are case files with the field diseases. SPANS has each case's id and its \
    mentions' spans.\n\
    ARMS is any of whole and a chunk size in characters, with commas between them.";
const INSTRUCTIONS: &str = "List every disease, disorder, cancer and symptom that the text \
    names, with their abbreviations. Copy each name exactly, and give it once. Genes, proteins \
    and mutations are not diseases.";
/// The number of labelled examples in each prompt.
const SHOWN_EXAMPLES: usize = 6;
const MAX_TOKENS_PER_CHUNK: u32 = 150;
const MAX_TOKENS_PER_DOCUMENT: u32 = 500;

// The answer to the first question: which diseases does the text name?
#[llm_output]
struct Mentions {
    #[llm(unique, each(quoted))]
    diseases: Vec<String>,
}

// The answer to the second question: what does one term name?
#[llm_output]
#[derive(PartialEq)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Disease,
    Gene,
    Other,
}

/// The few-shot examples for classifying one term.
const KIND_EXAMPLES: [(&str, Kind); 10] = [
    ("cystic fibrosis", Kind::Disease),
    ("CFTR gene", Kind::Gene),
    ("linkage analysis", Kind::Other),
    ("CF", Kind::Disease),
    ("R117H", Kind::Gene),
    ("liver cells", Kind::Other),
    ("muscle weakness", Kind::Disease),
    ("tyrosine kinase", Kind::Gene),
    ("age of onset", Kind::Other),
    ("tumour", Kind::Disease),
];

/// One line of the SPANS file: the character ranges of a case's labelled mentions.
#[derive(Deserialize)]
struct Spans {
    id: String,
    spans: BTreeSet<(usize, usize)>,
}

/// The counts of distinct names behind precision and recall, summed over the documents.
#[derive(Default)]
struct Score {
    true_positives: usize,
    predicted: usize,
    labelled: usize,
}

/// Returns the disease names that `case` is labelled with.
fn labels(case: &Case) -> impl Iterator<Item = &str> {
    case.expected["diseases"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|name| name.as_str())
}

/// Returns the distinct names, in lower case.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    names.map(str::to_lowercase).collect()
}

impl Score {
    /// Adds the names that were predicted for one document.
    fn add(&mut self, predicted: &BTreeSet<String>, case: &Case) {
        let labelled = distinct(labels(case));
        self.true_positives += predicted.intersection(&labelled).count();
        self.predicted += predicted.len();
        self.labelled += labelled.len();
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ratio = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let f1 = ratio(2 * self.true_positives, self.predicted + self.labelled);
        let precision = ratio(self.true_positives, self.predicted);
        let recall = ratio(self.true_positives, self.labelled);
        write!(
            f,
            "F1 {f1:.3}, precision {precision:.3}, recall {recall:.3}"
        )
    }
}

/// The model and the data that all arms share. An arm is one way to read the documents: whole, or
/// in chunks of one size.
struct Experiment {
    client: Client,
    /// The documents to score.
    cases: Cases<Mentions>,
    /// The labelled texts that few-shot examples and the baseline's dictionary come from.
    examples: Cases<Mentions>,
    /// The character ranges of the labelled mentions, by case id.
    spans: HashMap<String, BTreeSet<(usize, usize)>>,
}

impl Experiment {
    /// Scores a baseline that needs no model. It looks the examples' disease names up in the
    /// document, as whole words.
    fn dictionary_baseline(&self) -> Score {
        let words = |text: &str| format!(" {} ", text.replace(|c: char| !c.is_alphanumeric(), " "));
        let mut score = Score::default();
        for case in self.cases.iter() {
            let text = words(&case.input);
            let found = self
                .examples
                .iter()
                .flat_map(labels)
                .filter(|name| text.contains(&words(name)));
            score.add(&distinct(found), case);
        }
        score
    }

    /// Asks the model for the diseases in one document. If the call fails, this returns what it had
    /// read by then, if anything.
    async fn mentions(&self, case: &Case, chunks: Option<Chunks>) -> Quotes {
        let mut shortest_first: Vec<_> = self.examples.iter().collect();
        shortest_first.sort_by_key(|example| example.input.len());

        let mut call = self
            .client
            .extract::<Mentions>(&case.input)
            .instructions(INSTRUCTIONS);
        for example in shortest_first.into_iter().take(SHOWN_EXAMPLES) {
            call = call.example_json(&example.input, &example.expected);
        }
        call = match chunks {
            Some(chunks) => call.chunked(chunks).max_tokens(MAX_TOKENS_PER_CHUNK),
            None => call.max_tokens(MAX_TOKENS_PER_DOCUMENT),
        };

        match call.run().await {
            Ok(outcome) => outcome.quotes,
            Err(error) => {
                let cause = common::printable(&error.to_string());
                println!("{} failed: {cause}", case.id);
                error
                    .unfinished()
                    .map(|unfinished| unfinished.quotes.clone())
                    .unwrap_or_default()
            }
        }
    }

    /// Asks the model whether `name` is a disease. A small model lists any keyword, but can tell a
    /// disease when it is asked about one name.
    async fn is_disease(&self, name: &str) -> Fallible<bool> {
        let mut call = self
            .client
            .extract::<Kind>(name)
            .instructions("Say what the medical term names.");
        for (name, kind) in &KIND_EXAMPLES {
            call = call.example(*name, kind);
        }
        Ok(call.await? == Kind::Disease)
    }

    /// Runs one arm and prints its scores: as listed, and after each name has been classified.
    async fn measure(&self, arm: &str, chunks: Option<Chunks>) -> Fallible {
        let mut listed = Score::default();
        let mut answers = Vec::new();
        let mut right_mentions = 0;
        let mut on_labelled_span = 0;
        for case in self.cases.iter() {
            let quotes = self.mentions(case, chunks).await;
            listed.add(&distinct(quotes.iter().map(Evidence::text)), case);
            eprintln!("up to {}: {listed}", case.id);

            let spans = self
                .spans
                .get(&case.id)
                .ok_or_else(|| format!("{} has no spans", case.id))?;
            let labelled = distinct(labels(case));
            for evidence in quotes
                .iter()
                .filter(|evidence| labelled.contains(&evidence.text().to_lowercase()))
            {
                right_mentions += 1;
                on_labelled_span +=
                    usize::from(spans.contains(&(evidence.chars.start, evidence.chars.end)));
            }

            answers.push((case, quotes));
        }
        println!(
            "{arm}: {listed}; {on_labelled_span} of {right_mentions} right mentions are on a \
            labelled span"
        );

        let filtered = self.score_after_filtering(answers).await?;
        println!("{arm}, then each name asked about: {filtered}");
        Ok(())
    }

    /// Scores only the listed names that the model classifies as diseases.
    async fn score_after_filtering(&self, answers: Vec<(&Case, Quotes)>) -> Fallible<Score> {
        let mut score = Score::default();
        for (case, quotes) in answers {
            let mut kept = BTreeSet::new();
            for name in quotes.iter().map(Evidence::text).collect::<BTreeSet<_>>() {
                if self.is_disease(name).await? {
                    kept.insert(name.to_lowercase());
                }
            }
            score.add(&kept, case);
        }
        Ok(score)
    }
}

async fn run() -> Fallible {
    let arguments = common::arguments()?;
    let [cases, examples, spans, arms] = &arguments[..] else {
        return Err(USAGE.into());
    };

    let spans = std::fs::read_to_string(spans).map_err(|error| format!("{spans}: {error}"))?;
    let spans = serde_json::Deserializer::from_str(&spans).into_iter::<Spans>();
    let hour = Duration::from_secs(3600);
    let experiment = Experiment {
        client: common::client()?.defaults(Defaults::new().deadline(hour).request_timeout(hour)),
        cases: Cases::read(cases)?,
        examples: Cases::read(examples)?,
        spans: spans
            .map(|line| line.map(|line| (line.id, line.spans)))
            .collect::<Result<_, _>>()?,
    };

    println!("no model: {}", experiment.dictionary_baseline());
    for arm in arms.split(',') {
        let chunks = match (arm, arm.parse()) {
            ("whole", _) => None,
            // A disease's name is short, so a small overlap holds it.
            (_, Ok(chars)) => Some(Chunks::chars(chars).overlap(chars / 10)),
            _ => return Err(format!("`{arm}` is not an arm\n{USAGE}").into()),
        };
        experiment.measure(arm, chunks).await?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}
