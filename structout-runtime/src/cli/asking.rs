//! What `extract` and `eval` share: the options that say what to ask, and of which model.

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use structout_runtime::bundle::Bundle;
use structout_runtime::eval::Cases;
use structout_runtime::model::{Failure, Model};
use structout_runtime::schema::Dialect;
use structout_runtime::{
    Batch, Chunks, Client, ClientBuilder, Examples, Extract, Output, Threshold,
};

use crate::files::{in_file, read};

const EMBEDDED_MODEL: &str = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// These mostly answer one request at a time, and one that waits would use up its time.
const ONE_AT_A_TIME: [&str; 2] = ["llamacpp", "ollama"];
/// More requests than this fill its passes little better, and each takes that much more of its time.
const EMBEDDED_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").required(true))]
pub struct Options {
    /// The JSON Schema of the value; "x-quoted": true marks a value that has to be in the input
    #[arg(long, value_name = "FILE", group = "form")]
    schema: Option<PathBuf>,
    /// A prompt bundle, in place of the schema and the instructions
    #[arg(
        long,
        value_name = "FOLDER",
        group = "form",
        conflicts_with = "instructions"
    )]
    bundle: Option<PathBuf>,
    /// The model [default: the bundle's, STRUCTOUT_MODEL, OPENAI_MODEL, or the embedded one if it is built in]
    #[arg(long, value_name = "PROVIDER:MODEL")]
    model: Option<String>,
    /// What the model is to do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// Labelled cases, in JSON Lines or CSV, of which the model is shown those most like each input
    #[arg(long, value_name = "FILE")]
    examples: Option<PathBuf>,
    /// How many of them it is shown [default: as many as fill 1,400 bytes, from 2 to 24]
    #[arg(long, value_name = "N", requires = "examples")]
    example_count: Option<usize>,
    /// Measure a confidence for every field: from probabilities where the model gives them, and else from five votes
    #[arg(long)]
    confidence: bool,
    /// Measure it from this many votes
    #[arg(long, value_name = "N")]
    votes: Option<u32>,
    /// Hold an answer for review below this threshold, which `structout threshold` finds
    #[arg(long, value_name = "FILE")]
    threshold: Option<PathBuf>,
    /// Read each input in chunks of this many characters, and merge their answers
    #[arg(long, value_name = "N")]
    pub chunk_chars: Option<NonZeroUsize>,
    /// Also write a page: the evidence of `extract`, or the report of `eval`
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

pub struct Asking {
    pub output: Output,
    pub client: Client,
    /// Those of the bundle, which `client` has too.
    fallbacks: Vec<Client>,
    bundle: Option<Bundle>,
    instructions: Option<String>,
    examples: Option<(Examples, usize)>,
    confidence: bool,
    votes: Option<u32>,
    threshold: Option<Threshold>,
    chunk_chars: Option<NonZeroUsize>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

fn provider(model: &str) -> Option<&str> {
    model.trim().split(':').next()
}

/// Starts the client of one model. `first` is the model that the command or the bundle puts before any fallback.
pub fn client(
    named: Option<&str>,
    first: Option<&str>,
) -> Result<ClientBuilder, structout_runtime::Error> {
    let usual = variable("STRUCTOUT_MODEL");
    let Some(model) = named else {
        let is_unset = usual.is_none() && variable("OPENAI_MODEL").is_none();
        return if is_unset && cfg!(feature = "local") {
            Ok(Client::builder(EMBEDDED_MODEL))
        } else {
            ClientBuilder::from_env()
        };
    };
    // The address belongs to one provider, and another's key must not be sent there. OpenAI's two rows share a key.
    let service = |model| provider(model).map(|provider| provider.trim_end_matches("-chat"));
    let is_its_address = usual
        .as_deref()
        .or(first)
        .is_some_and(|owner| service(owner) == service(model));
    Ok(
        match variable("STRUCTOUT_BASE_URL").filter(|_| is_its_address) {
            Some(url) => Client::builder(model).base_url(url),
            None => Client::builder(model),
        },
    )
}

impl Options {
    /// The files and the folder that say what to ask for.
    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.schema, &self.bundle, &self.examples, &self.threshold]
            .into_iter()
            .flatten()
    }

    pub fn open(&self) -> Result<Asking, Box<dyn Error>> {
        self.open_with(|client| client)
    }

    /// For a command that sends nothing, and so needs no key.
    pub fn open_offline(&self) -> Result<Asking, Box<dyn Error>> {
        self.open_with(|client| client.api_key("never-sent"))
    }

    fn open_with(
        &self,
        finish: fn(ClientBuilder) -> ClientBuilder,
    ) -> Result<Asking, Box<dyn Error>> {
        let bundle = self.bundle.as_ref().map(Bundle::open).transpose()?;
        let output = match (&bundle, &self.schema) {
            (Some(bundle), _) => bundle.output()?,
            (None, Some(path)) => {
                Output::from_json_schema(&read(path)?).map_err(|error| in_file(path, error))?
            }
            (None, None) => return Err("give --schema or --bundle".into()),
        };
        let mut examples = None;
        if let Some(path) = &self.examples {
            let pool = Cases::read_as(&output, path)?
                .to_examples()
                .map_err(|error| in_file(path, error))?;
            let count = self.example_count.unwrap_or_else(|| pool.usual_count());
            examples = Some((pool, count));
        }
        let named = self
            .model
            .as_deref()
            .or(bundle.as_ref().and_then(Bundle::model));
        let mut fallbacks = Vec::new();
        for model in bundle.iter().flat_map(Bundle::fallback_models) {
            fallbacks.push(finish(client(Some(model), named)?).build()?);
        }
        let client = fallbacks
            .iter()
            .cloned()
            .fold(finish(client(named, named)?).build()?, Client::fallback);
        let asking = Asking {
            output,
            client,
            fallbacks,
            bundle,
            instructions: self.instructions.clone(),
            examples,
            confidence: self.confidence,
            votes: self.votes,
            threshold: self.threshold.as_ref().map(Threshold::load).transpose()?,
            chunk_chars: self.chunk_chars,
        };
        asking.call("any input").vet()?;
        Ok(asking)
    }
}

impl Asking {
    pub fn model(&self) -> String {
        self.client.model().profile().id()
    }

    /// Puts a layer round the first model. The client's settings have to be given again.
    pub fn wrap<M: Model>(&mut self, layer: impl FnOnce(Arc<dyn Model>) -> M) {
        let first = Client::from_model(layer(self.client.model()));
        self.client = self.fallbacks.iter().cloned().fold(first, Client::fallback);
    }

    /// How many requests a model on this machine gets at once.
    fn most_at_once(&self) -> Option<usize> {
        match provider(&self.model())? {
            "local" => Some(EMBEDDED_AT_ONCE),
            provider => ONE_AT_A_TIME.contains(&provider).then_some(1),
        }
    }

    /// Starts the bar once the model is ready, since a download draws its own.
    pub async fn start(&self, bar: &ProgressBar, total: usize) -> Result<(), Failure> {
        self.client.model().prepare().await?;
        start_bar(bar, total);
        Ok(())
    }

    /// Gives the bar a count that moves within one long input too.
    pub fn count_requests(&mut self, bar: &ProgressBar) {
        let requests = AtomicUsize::new(0);
        let bar = bar.clone();
        self.client = self.client.clone().on_attempt(move |_| {
            let count = requests.fetch_add(1, Ordering::Relaxed) + 1;
            bar.set_prefix(format!(
                "{count} request{}",
                if count == 1 { "" } else { "s" }
            ));
        });
    }

    pub fn batch(&self) -> Batch {
        match self.most_at_once() {
            Some(_) if self.chunk_chars.is_some() => Batch::new().concurrency(1),
            Some(most) => Batch::new().concurrency(most),
            None => Batch::new(),
        }
    }

    pub fn call(&self, input: &str) -> Extract<Value> {
        let mut call = self.client.extract_as(&self.output, input);
        if let Some(bundle) = &self.bundle {
            call = call.bundle(bundle).model(self.model());
        }
        if let Some(instructions) = &self.instructions {
            call = call.instructions(instructions);
        }
        if let Some((pool, count)) = &self.examples {
            call = call.examples_from(pool, *count);
        }
        if self.confidence {
            call = call.with_confidence();
        }
        if let Some(votes) = self.votes {
            call = call.votes(votes);
        }
        if let Some(threshold) = &self.threshold {
            call = call.review_below(threshold);
        }
        if let Some(chars) = self.chunk_chars {
            let chunks = Chunks::chars(chars.get());
            call = call.chunked(
                self.most_at_once()
                    .map_or(chunks, |most| chunks.concurrency(most)),
            );
        }
        call
    }

    /// All that shapes an answer and is not in a request's instructions or messages.
    pub fn setup(&self) -> Value {
        let schema = self.output.schema(Dialect::Standard);
        serde_json::json!([
            schema.fingerprint(),
            schema.structural_fingerprint(),
            self.model(),
            variable("STRUCTOUT_BASE_URL"),
            self.bundle.as_ref().map(Bundle::hash),
            self.instructions,
            self.chunk_chars,
        ])
    }
}

/// A bar on standard error, drawn only if that is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len}{msg} in {elapsed} {prefix}");
    ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

pub fn start_bar(bar: &ProgressBar, total: usize) {
    bar.set_length(total as u64);
    bar.reset_elapsed();
    bar.enable_steady_tick(Duration::from_millis(250));
}

pub fn advance(bar: &ProgressBar, done: usize, failed: usize) {
    bar.set_message(if failed == 0 {
        String::new()
    } else {
        format!(" ({failed} failed)")
    });
    bar.set_position(done as u64);
}
