//! The options of `extract` and `eval` about cost, caching and rate limits, and its estimate.

use std::error::Error;
use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use serde::Serialize;
use serde_json::Value;
use structout_core::file::with_suffix;
use structout_runtime::store::Store;
use structout_runtime::{
    Batch, Cache, Client, Defaults, ErrorKind, Extract, Price, Prices, PromptCache, Usage,
};

use crate::advice::for_command_line;
use crate::call_builder::CallBuilder;
use crate::files::in_file;
use crate::output::{Exit, show};

#[derive(clap::Args)]
#[command(next_help_heading = "Cost", group = clap::ArgGroup::new("pricing").multiple(true))]
pub struct SpendingArguments {
    /// The model's prices for a million tokens, such as 0.5,2
    #[arg(long, value_name = "INPUT,OUTPUT", value_parser = parse_price, group = "pricing")]
    price: Option<Price>,
    /// A list from prices/new_data/ of genai-prices
    #[arg(long, value_name = "FILE", group = "pricing")]
    prices: Option<PathBuf>,
    /// Show the likely tokens and cost, and send nothing
    #[arg(long)]
    pub estimate: bool,
    /// Send nothing more once this much is spent
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount, requires = "pricing")]
    pub max_cost: Option<f64>,
    /// The cap on each reply's tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<NonZeroU32>,
    /// Have the provider keep the instructions, which it then reads for less
    #[arg(long, value_name = "KEEP")]
    prompt_cache: Option<CacheLifetime>,
    /// Keep accepted answers in this SQLite file or PostgreSQL database
    #[arg(long, value_name = "DATABASE")]
    cache: Option<OsString>,
    /// For how long
    #[arg(long, value_name = "N", default_value = "1", requires = "cache")]
    cache_days: NonZeroU32,
    /// Space the requests evenly
    #[arg(long, value_name = "N")]
    requests_per_minute: Option<NonZeroU32>,
    /// The same for tokens, input and output together
    #[arg(long, value_name = "N")]
    tokens_per_minute: Option<NonZeroU64>,
    /// Send no more inputs after an error of these kinds
    #[arg(
        long,
        value_name = "KINDS",
        value_delimiter = ',',
        default_value = "quota,auth"
    )]
    stop_on: Vec<StopKind>,
}

/// How long the provider keeps the prompt: the values of `--prompt-cache`.
#[derive(Clone, Copy, clap::ValueEnum)]
enum CacheLifetime {
    Short,
    Long,
}

/// The kinds of error that `--stop-on` takes.
#[derive(Clone, Copy, clap::ValueEnum)]
enum StopKind {
    Quota,
    Auth,
}

/// Parses a finite amount of money that is not negative.
pub fn parse_amount(text: &str) -> Result<f64, &'static str> {
    let amount = text
        .trim()
        .parse()
        .ok()
        .filter(|amount| (0.0..f64::INFINITY).contains(amount));
    amount.ok_or("write a number, 0 or more, with a point for decimals")
}

/// Parses the prices of a million input and output tokens, such as `0.5,2`.
fn parse_price(text: &str) -> Result<Price, &'static str> {
    let amounts: Result<Vec<_>, _> = text.split(',').map(parse_amount).collect();
    match amounts.as_deref() {
        Ok(&[input, output]) => Ok(Price::per_million(input, output)),
        _ => Err("write two numbers, with a point for decimals and a comma between, such as 0.5,2"),
    }
}

impl SpendingArguments {
    pub fn has_prices(&self) -> bool {
        self.price.is_some() || self.prices.is_some()
    }

    /// Returns the files that these options name, which an output must not overwrite.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let cache = self.cache.iter().map(|location| {
            let url = location
                .to_str()
                .and_then(|url| url.strip_prefix("sqlite:"));
            PathBuf::from(url.map_or(&**location, |path| path.trim_start_matches("//").as_ref()))
        });
        let database_files =
            cache.flat_map(|path| ["", "-wal", "-shm"].map(|end| with_suffix(&path, end)));
        database_files.chain(self.prices.clone())
    }

    /// Gives the client its prices and its defaults. A price list must have the model.
    pub fn set_prices(&self, builder: &mut CallBuilder) -> Result<(), Box<dyn Error>> {
        let model = builder.model();
        let mut prices = self
            .prices
            .as_ref()
            .map_or(Ok(Prices::new()), Prices::load)?;
        if let Some(price) = self.price {
            prices = prices.price(&model, price);
        } else if let Some(path) = &self.prices
            && prices.cost(&model, Usage::default()).is_none()
        {
            return Err(in_file(
                path,
                format!("it has no price for {model}; state one with --price"),
            )
            .into());
        }

        let mut defaults = Defaults::new().prompt_cache(match self.prompt_cache {
            None => PromptCache::Off,
            Some(CacheLifetime::Short) => PromptCache::Short,
            Some(CacheLifetime::Long) => PromptCache::Long,
        });
        if let Some(tokens) = self.max_tokens {
            defaults = defaults.max_tokens(tokens.get());
        }
        builder.client = builder.client.clone().prices(prices).defaults(defaults);
        Ok(())
    }

    /// Gives the client the cache and the rate limiters, which only direct requests use.
    pub async fn add_cache_and_rate_limits(
        &self,
        mut client: Client,
    ) -> Result<Client, Box<dyn Error>> {
        if let Some(location) = &self.cache {
            let expiry = Duration::from_secs(24 * 3600) * self.cache_days.get();
            let cache = Cache::open(&Store::open(location).await?).await?;
            client = client.cache(cache.expiry(expiry));
        }
        if let Some(requests) = self.requests_per_minute {
            client = client.requests_per_minute(requests.get());
        }
        if let Some(tokens) = self.tokens_per_minute {
            client = client.tokens_per_minute(tokens.get());
        }
        Ok(client)
    }

    /// Makes the batch stop at the errors of `--stop-on` and at the spending cap.
    pub fn add_stop_conditions(&self, batch: Batch) -> Batch {
        let batch = batch.stop_on(self.stop_on.iter().map(|stop| match stop {
            StopKind::Quota => ErrorKind::Quota,
            StopKind::Auth => ErrorKind::Auth,
        }));
        match self.max_cost {
            Some(max) => batch.max_cost(max),
            None => batch,
        }
    }
}

/// The sum of the inputs' estimates. `--json` prints it as it is.
#[derive(Default, Serialize)]
struct TotalEstimate {
    inputs: usize,
    /// The number of inputs that would fail before any request.
    refused: usize,
    first_refusal: Option<String>,
    requests: usize,
    input_tokens: u64,
    output_tokens: u64,
    /// The cost of direct requests, or `None` if a price is unknown.
    cost: Option<f64>,
    /// The cost through a provider's batch service, or `None` if that is unknown.
    batch_cost: Option<f64>,
}

/// Adds two costs. The sum is `None` if either is unknown.
pub fn add_costs(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    Some(sum? + cost?)
}

/// Formats a cost to four significant figures, with no exponent.
pub fn format_cost(cost: f64) -> String {
    format!("{cost:.3e}").parse().unwrap_or(cost).to_string()
}

/// Shows the likely requests, tokens and cost of the `calls`, and sends nothing. Each has its input's
/// id, and is an error if that cannot be read.
pub async fn estimate(
    calls: impl Stream<Item = (String, Result<Extract<Value>, String>)>,
    json: bool,
) -> Exit {
    let mut total = TotalEstimate {
        cost: Some(0.0),
        batch_cost: Some(0.0),
        ..TotalEstimate::default()
    };
    let mut calls = pin!(calls);
    while let Some((id, call)) = calls.next().await {
        total.inputs += 1;
        let estimate = match call {
            Ok(call) => call.estimate().await.map_err(for_command_line),
            Err(why) => Err(why),
        };
        let estimate = match estimate {
            Ok(estimate) => estimate,
            Err(why) => {
                total.refused += 1;
                total.first_refusal.get_or_insert(format!("{id}: {why}"));
                continue;
            }
        };

        total.requests += estimate.requests;
        total.input_tokens += estimate.usage.input_tokens;
        total.output_tokens += estimate.usage.output_tokens;
        total.cost = add_costs(total.cost, estimate.cost);
        total.batch_cost = add_costs(total.batch_cost, estimate.batch_cost);
    }

    show(json, &total, estimate_lines(&total))
}

/// Formats an estimate as lines for a person.
fn estimate_lines(total: &TotalEstimate) -> Vec<String> {
    let mut lines = vec![
        format!(
            "inputs: {}, of which {} cannot be sent",
            total.inputs, total.refused
        ),
        format!("requests: {}", total.requests),
        format!(
            "tokens: about {} in and {} out",
            total.input_tokens, total.output_tokens
        ),
    ];
    lines.push(match total.cost {
        Some(cost) => format!("cost: about {}", format_cost(cost)),
        None => "cost: unknown; give --price or --prices".to_owned(),
    });
    if let Some(cost) = total.batch_cost {
        lines.push(format!("cost with --batch: about {}", format_cost(cost)));
    }
    if let Some(why) = &total.first_refusal {
        let why = why.replace(char::is_control, " ");
        lines.push(format!("the first that cannot be sent: {why}"));
    }
    lines.push("Reasoning and re-asks come on top.".to_owned());
    lines
}
