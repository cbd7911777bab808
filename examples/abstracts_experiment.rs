//! Measures what chunks do to a model's list of the diseases in a long document.
//!
//! ```text
//! cargo run --release --features local,eval,chunks --example abstracts_experiment -- CASES EXAMPLES SPANS 700,whole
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
    CASES and EXAMPLES are case files with the field diseases. SPANS has each case's id and its mentions' spans.\n\
    ARMS is any of whole and a chunk size in characters, with commas between them.";
const INSTRUCTIONS: &str = "List every disease, disorder, cancer and symptom that the text names, with their \
    abbreviations. Copy each name exactly, and give it once. Genes, proteins and mutations are not diseases.";
const SHOWN_EXAMPLES: usize = 6;
const TOKENS_FOR_A_CHUNK: u32 = 150;
const TOKENS_FOR_A_DOCUMENT: u32 = 500;

#[llm_output]
struct Mentions {
    #[llm(unique, each(quoted))]
    diseases: Vec<String>,
}

#[llm_output]
#[derive(PartialEq)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Disease,
    Gene,
    Other,
}

const KINDS: [(&str, Kind); 10] = [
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

#[derive(Deserialize)]
struct Spans {
    id: String,
    spans: BTreeSet<(usize, usize)>,
}

/// Distinct names, summed over the documents.
#[derive(Default)]
struct Score {
    right: usize,
    given: usize,
    labelled: usize,
}

fn labels(case: &Case) -> impl Iterator<Item = &str> {
    case.expected["diseases"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|name| name.as_str())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    names.map(str::to_lowercase).collect()
}

impl Score {
    fn add(&mut self, given: &BTreeSet<String>, case: &Case) {
        let labelled = distinct(labels(case));
        self.right += given.intersection(&labelled).count();
        self.given += given.len();
        self.labelled += labelled.len();
    }
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let share = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
        let f1 = share(2 * self.right, self.given + self.labelled);
        let (precision, recall) = (
            share(self.right, self.given),
            share(self.right, self.labelled),
        );
        write!(
            f,
            "F1 {f1:.3}, precision {precision:.3}, recall {recall:.3}"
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
            let found = self
                .examples
                .iter()
                .flat_map(labels)
                .filter(|name| text.contains(&words(name)));
            score.add(&distinct(found), case);
        }
        score
    }

    /// A call that fails gives what it has read, if anything.
    async fn mentions(&self, case: &Case, chunks: Option<Chunks>) -> Quotes {
        let mut shown: Vec<_> = self.examples.iter().collect();
        shown.sort_by_key(|example| example.input.len());
        let mut call = self
            .client
            .extract::<Mentions>(&case.input)
            .instructions(INSTRUCTIONS);
        for example in shown.into_iter().take(SHOWN_EXAMPLES) {
            call = call.example_json(&example.input, &example.expected);
        }
        call = match chunks {
            Some(chunks) => call.chunked(chunks).max_tokens(TOKENS_FOR_A_CHUNK),
            None => call.max_tokens(TOKENS_FOR_A_DOCUMENT),
        };
        call.run()
            .await
            .map(|outcome| outcome.quotes)
            .unwrap_or_else(|error| {
                println!(
                    "{} failed: {}",
                    case.id,
                    common::printable(&error.to_string())
                );
                error
                    .unfinished()
                    .map(|unfinished| unfinished.quotes.clone())
                    .unwrap_or_default()
            })
    }

    /// A small model lists any keyword, but can tell a disease when it is asked about one name.
    async fn is_disease(&self, name: &str) -> Fallible<bool> {
        let mut call = self
            .client
            .extract::<Kind>(name)
            .instructions("Say what the medical term names.");
        for (name, kind) in &KINDS {
            call = call.example(*name, kind);
        }
        Ok(call.await? == Kind::Disease)
    }

    async fn measure(&self, arm: &str, chunks: Option<Chunks>) -> Fallible {
        let (mut listed, mut sifted, mut read) = (Score::default(), Score::default(), Vec::new());
        let (mut right_mentions, mut on_a_span) = (0, 0);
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
                on_a_span +=
                    usize::from(spans.contains(&(evidence.chars.start, evidence.chars.end)));
            }
            read.push((case, quotes));
        }
        println!(
            "{arm}: {listed}; {on_a_span} of {right_mentions} right mentions are on a labelled span"
        );

        for (case, quotes) in read {
            let mut kept = BTreeSet::new();
            for name in quotes.iter().map(Evidence::text).collect::<BTreeSet<_>>() {
                if self.is_disease(name).await? {
                    kept.insert(name.to_lowercase());
                }
            }
            sifted.add(&kept, case);
        }
        println!("{arm}, then each name asked about: {sifted}");
        Ok(())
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
    println!("no model: {}", experiment.look_up());
    for arm in arms.split(',') {
        let chunks = match (arm, arm.parse()) {
            ("whole", _) => None,
            (_, Ok(chars)) => Some(Chunks::chars(chars)),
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
