//! What `extract` and `eval` share: the options that say what to extract and with which model, and
//! the calls that are built from them.

use std::error::Error;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use serde_json::Value;
use structout_runtime::bundle::Bundle;
use structout_runtime::eval::Cases;
use structout_runtime::model::Failure;
use structout_runtime::schema::Dialect;
use structout_runtime::{
    Batch, Chunks, Client, ClientBuilder, Examples, Extract, IntoText, Output, Threshold,
};

use crate::documents::DocumentOptions;
use crate::files::{in_file, read};
use crate::job::Form;
use crate::progress::start_bar;

/// The model that is used if none is named and the `local` feature is on.
const EMBEDDED_MODEL: &str = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// The providers that are sent one request at a time. Their servers mostly answer only one at a
/// time, and a request that waits there would use up its timeout.
const SERIAL_PROVIDERS: [&str; 2] = ["llamacpp", "ollama"];
/// The number of concurrent requests for the embedded model. More would fill its forward passes
/// little better, and make each request take that much longer.
const EMBEDDED_CONCURRENCY: usize = 4;

// The options that `extract` and `eval` have in common.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").required(true))]
pub struct CallOptions {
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
    /// The model [default: the bundle's, STRUCTOUT_MODEL, OPENAI_MODEL, or the embedded one if it
    /// is built in]
    #[arg(long, value_name = "PROVIDER:MODEL")]
    model: Option<String>,
    /// What the model is to do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instructions: Option<String>,
    /// How the inputs write numbers and dates, such as de-DE [default: the bundle's]
    #[arg(long, value_name = "TAG")]
    locale: Option<String>,
    /// Labelled cases, in JSON Lines or CSV, which teach where each quoted field stands, and of which the
    /// model is shown those most like each input
    #[arg(long, value_name = "FILE")]
    examples: Option<PathBuf>,
    /// How many of them it is shown [default: as many as fill 1,400 bytes, from 2 to 24]
    #[arg(long, value_name = "N", requires = "examples")]
    example_count: Option<usize>,
    /// Learn no ranker from them: the model reads every input and example whole, and has the only say
    #[arg(long, requires = "examples")]
    no_ranker: bool,
    /// Measure a confidence for every field: from probabilities where the model gives them, and
    /// else from five votes
    #[arg(long)]
    confidence: bool,
    /// Measure it from this many votes
    #[arg(long, value_name = "N")]
    votes: Option<u32>,
    /// Hold an answer for review below this confidence: a number from 0 to 1, or a file from
    /// `structout threshold`
    #[arg(long, value_name = "NUMBER|FILE")]
    threshold: Option<PathBuf>,
    /// Read each input in chunks of this many characters, and merge their answers
    #[arg(long, value_name = "N")]
    pub chunk_chars: Option<NonZeroUsize>,
    /// How many characters of the next chunk are read with each chunk
    #[arg(long, value_name = "N", requires = "chunk_chars")]
    chunk_overlap: Option<usize>,
    /// Also write a page: the evidence of `extract`, or the report of `eval`
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    #[command(flatten)]
    pub documents: DocumentOptions,
}

/// The cases of `--examples`.
struct Pool {
    examples: Examples,
    /// The number of them that a call is shown.
    count: usize,
    /// The cases' fingerprint, the count, and whether there is a ranker.
    identity: Value,
}

/// The loaded options, from which the call for each input is built.
pub struct CallBuilder {
    pub output: Output,
    pub client: Client,
    /// The schema and the locale, as a job stores them.
    pub form: Form,
    bundle: Option<Bundle>,
    instructions: Option<String>,
    locale: Option<String>,
    pool: Option<Pool>,
    confidence: bool,
    votes: Option<u32>,
    pub threshold: Option<Threshold>,
    chunk_chars: Option<NonZeroUsize>,
    chunk_overlap: Option<usize>,
    /// True if a document's pages are attached as images.
    pub has_page_images: bool,
}

/// Returns an environment variable's value, unless it is blank.
fn env_var(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// Returns the provider's part of `provider:model`.
fn provider(model: &str) -> Option<&str> {
    model.trim().split(':').next()
}

/// Returns the builder of a client for the `named` model, or for the environment's if none is
/// named. `first` is the model that the command or the bundle puts before any fallback, and
/// decides which provider `STRUCTOUT_BASE_URL` is for.
pub fn client_builder(
    named: Option<&str>,
    first: Option<&str>,
) -> Result<ClientBuilder, structout_runtime::Error> {
    let env_model = env_var("STRUCTOUT_MODEL");
    let Some(model) = named else {
        let is_unset = env_model.is_none() && env_var("OPENAI_MODEL").is_none();
        return if is_unset && cfg!(feature = "local") {
            Ok(Client::builder(EMBEDDED_MODEL))
        } else {
            ClientBuilder::from_env()
        };
    };

    // `STRUCTOUT_BASE_URL` belongs to one provider, and another's key must not be sent there.
    // `openai` and `openai-chat` share a key, so they count as one provider.
    let service = |model| provider(model).map(|provider| provider.trim_end_matches("-chat"));
    // The address belongs to the provider of `STRUCTOUT_MODEL`, or else to that of `first`.
    let owns_base_url = env_model
        .as_deref()
        .or(first)
        .is_some_and(|owner| service(owner) == service(model));

    let mut builder = Client::builder(model);
    if owns_base_url && let Some(url) = env_var("STRUCTOUT_BASE_URL") {
        builder = builder.base_url(url);
    }
    Ok(builder)
}

impl CallOptions {
    /// Returns the paths that these options read, which an output must not overwrite.
    pub fn read_paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.schema, &self.bundle, &self.examples, &self.threshold]
            .into_iter()
            .flatten()
    }

    /// Reads the files that the options name, builds the client, and validates the call.
    pub fn open(&self) -> Result<CallBuilder, Box<dyn Error>> {
        self.open_with(|client| client)
    }

    /// Like `open`, for a command that sends nothing and so needs no key.
    pub fn open_offline(&self) -> Result<CallBuilder, Box<dyn Error>> {
        self.open_with(|client| client.api_key("never-sent"))
    }

    /// Like `open`, with `configure` applied to the builder of each client.
    fn open_with(
        &self,
        configure: fn(ClientBuilder) -> ClientBuilder,
    ) -> Result<CallBuilder, Box<dyn Error>> {
        let bundle = self.bundle.as_ref().map(Bundle::open).transpose()?;
        let (output, form) = self.read_output(bundle.as_ref())?;
        let pool = self.read_pool(&output)?;

        let named = self
            .model
            .as_deref()
            .or(bundle.as_ref().and_then(Bundle::model));
        let mut client = configure(client_builder(named, named)?).build()?;
        for model in bundle.iter().flat_map(Bundle::fallback_models) {
            client = client.fallback(configure(client_builder(Some(model), named)?).build()?);
        }

        let builder = CallBuilder {
            output,
            client,
            form,
            bundle,
            instructions: self.instructions.clone(),
            locale: self.locale.clone(),
            pool,
            confidence: self.confidence,
            votes: self.votes,
            threshold: self.read_threshold()?,
            chunk_chars: self.chunk_chars,
            chunk_overlap: self.chunk_overlap,
            has_page_images: false,
        };
        builder.call("any input").vet()?;
        Ok(builder)
    }

    /// Reads the answer's type from the bundle, or else from `--schema`.
    fn read_output(&self, bundle: Option<&Bundle>) -> Result<(Output, Form), Box<dyn Error>> {
        let form = |schema: &str, locale: Option<&str>| Form {
            schema: schema.to_owned(),
            locale: self.locale.as_deref().or(locale).map(str::to_owned),
        };
        if let Some(bundle) = bundle {
            let (schema, locale) = bundle.schema_and_locale();
            return Ok((bundle.output()?, form(schema, locale)));
        }

        let path = self.schema.as_ref().ok_or("give --schema or --bundle")?;
        let form = form(&read(path)?, None);
        Ok((form.output().map_err(|error| in_file(path, error))?, form))
    }

    fn read_threshold(&self) -> Result<Option<Threshold>, Box<dyn Error>> {
        let Some(path) = &self.threshold else {
            return Ok(None);
        };
        Ok(Some(match path.to_string_lossy().parse::<f64>() {
            Ok(confidence) if !path.exists() => confidence.into(),
            _ => Threshold::load(path)?,
        }))
    }

    /// Reads the pool of `--examples`, and decides how many of them a call is shown.
    fn read_pool(&self, output: &Output) -> Result<Option<Pool>, Box<dyn Error>> {
        let Some(path) = &self.examples else {
            return Ok(None);
        };
        let cases = Cases::read_with(output, path, &self.documents.reader())?;
        let mut examples = cases.to_examples().map_err(|error| in_file(path, error))?;
        if self.no_ranker {
            examples = examples.without_ranker();
        }

        let count = self.example_count.unwrap_or_else(|| examples.usual_count());
        Ok(Some(Pool {
            examples,
            count,
            identity: serde_json::json!([cases.fingerprint(), count, self.no_ranker]),
        }))
    }
}

impl CallBuilder {
    /// Returns the first model as `provider:model`.
    pub fn model(&self) -> String {
        self.client.model().profile().id()
    }

    /// Returns the number of concurrent requests for the embedded model or a server that takes one
    /// at a time, or `None` for any other.
    fn max_concurrency(&self) -> Option<usize> {
        match provider(&self.model())? {
            "local" => Some(EMBEDDED_CONCURRENCY),
            provider => SERIAL_PROVIDERS.contains(&provider).then_some(1),
        }
    }

    /// Prepares the model and then starts the bar, since a download draws a bar of its own.
    pub async fn prepare_and_start_bar(
        &self,
        bar: &ProgressBar,
        total: usize,
    ) -> Result<(), Failure> {
        self.client.model().prepare().await?;
        start_bar(bar, total);
        Ok(())
    }

    /// Shows a count of requests on the bar, so that progress can be seen within one long input
    /// too.
    pub fn count_requests(&mut self, bar: &ProgressBar) {
        let requests = AtomicUsize::new(0);
        let bar = bar.clone();
        self.client = self.client.clone().on_attempt(move |_| {
            let count = requests.fetch_add(1, Ordering::Relaxed) + 1;
            let plural = if count == 1 { "" } else { "s" };
            bar.set_prefix(format!("{count} request{plural}"));
        });
    }

    /// Returns a batch whose concurrency suits the model. With chunks, a model with a limit gets
    /// one input at a time, because the chunks use up that limit.
    pub fn batch(&self) -> Batch {
        match self.max_concurrency() {
            Some(_) if self.chunk_chars.is_some() => Batch::new().concurrency(1),
            Some(max) => Batch::new().concurrency(max),
            None => Batch::new(),
        }
    }

    /// Builds the call for one input.
    pub fn call(&self, input: impl IntoText) -> Extract<Value> {
        self.call_with(&self.client, input)
    }

    /// Builds the call for one input, with a `client` that is derived from the builder's own.
    pub fn call_with(&self, client: &Client, input: impl IntoText) -> Extract<Value> {
        let mut call = client.extract_as(&self.output, input);
        if self.has_page_images {
            call = call.with_page_images();
        }
        if let Some(bundle) = &self.bundle {
            // The model is set again after the bundle, so that `--model` overrides the bundle's.
            call = call.bundle(bundle).model(self.model());
        }
        if let Some(instructions) = &self.instructions {
            call = call.instructions(instructions);
        }
        if let Some(locale) = &self.locale {
            call = call.locale(locale);
        }
        if let Some(pool) = &self.pool {
            call = call.examples_from(&pool.examples, pool.count);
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
            let mut chunks = Chunks::chars(chars.get());
            if let Some(overlap) = self.chunk_overlap {
                chunks = chunks.overlap(overlap);
            }
            if let Some(max) = self.max_concurrency() {
                chunks = chunks.concurrency(max);
            }
            call = call.chunked(chunks);
        }
        call
    }

    /// Returns the [`identity`](Self::identity), a hash of where the first model is reached, and any pool's.
    pub fn full_identity(&self) -> Vec<Value> {
        let address = self.client.model().profile().connection_hash.clone();
        let mut parts = vec![self.identity(), address.as_deref().into()];
        parts.extend(self.pool.as_ref().map(|pool| pool.identity.clone()));
        parts
    }

    /// Returns the options that tell one command's answers from another's. A journal of version 1 is
    /// named by a hash of them and of the inputs' paths, so they must not change.
    pub fn identity(&self) -> Value {
        let schema = self.output.schema(Dialect::Standard);
        let always = serde_json::json!([
            schema.fingerprint(),
            schema.structural_fingerprint(),
            self.model(),
            env_var("STRUCTOUT_BASE_URL"),
            self.bundle.as_ref().map(Bundle::hash),
            self.instructions,
            self.chunk_chars,
        ]);

        // The locale and the overlap count only if one of them is given, so that stored journals
        // keep their names.
        if self.locale.is_none() && self.chunk_overlap.is_none() {
            return always;
        }
        serde_json::json!([always, self.locale, self.chunk_overlap])
    }
}
