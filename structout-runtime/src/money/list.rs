//! Reads a price list in the format of pydantic's genai-prices, versions 2 and 3.
//!
//! The format keeps growing, so a model's prices are parsed only when they are asked for. Prices
//! that cannot be parsed count as unknown.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use fancy_regex::Regex;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Price, Rates};
use crate::model::Failure;

const MAX_BYTES: u64 = 64 << 20;

/// A whole price list.
#[derive(Default, Deserialize)]
pub(super) struct PriceList {
    providers: Vec<ProviderPrices>,
}

/// One provider's entry in the list.
#[derive(Deserialize)]
struct ProviderPrices {
    id: String,
    models: Vec<Model>,
    /// The ids of the model makers whose own prices apply to their models at this provider.
    fallback_model_providers: Option<Vec<String>>,
    /// A member that every published list has, and a handwritten one does not need.
    /// [`PriceList::is_discontinued`] looks for it, so as not to refuse a handwritten list.
    extractors: Option<IgnoredAny>,
}

/// The prices of the models whose names match a clause.
#[derive(Deserialize)]
struct Model {
    #[serde(rename = "match")]
    names: Clause,
    /// One set of rates, or a list of sets that each apply under a condition.
    prices: Value,
    /// The rates that differ for requests of another kind, such as those in a batch.
    #[serde(default)]
    price_variants: Value,
}

/// A condition on a model's lowercase name.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Clause {
    Equals(Lowercase),
    StartsWith(Lowercase),
    EndsWith(Lowercase),
    Contains(Lowercase),
    Regex(Pattern),
    Or(Vec<Clause>),
    And(Vec<Clause>),
}

#[derive(Deserialize)]
#[serde(from = "String")]
struct Lowercase(String);

impl From<String> for Lowercase {
    fn from(text: String) -> Self {
        Self(text.to_lowercase())
    }
}

/// A regular expression of the list. The list's patterns use lookahead, which the regex crate does
/// not have.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text)
            .map(Self)
            .map_err(|error| format!("the pattern {text:?} cannot be read: {error}"))
    }
}

impl Clause {
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Equals(text) => name == text.0,
            Self::StartsWith(text) => name.starts_with(&text.0),
            Self::EndsWith(text) => name.ends_with(&text.0),
            Self::Contains(text) => name.contains(&text.0),
            Self::Regex(pattern) => pattern.0.is_match(name).unwrap_or(false),
            Self::Or(clauses) => clauses.iter().any(|clause| clause.matches(name)),
            Self::And(clauses) => clauses.iter().all(|clause| clause.matches(name)),
        }
    }
}

/// Returns the name that the list has for one of our providers.
fn listed_as(provider: &str) -> &str {
    match provider {
        "openai-chat" => "openai",
        "azure-entra" => "azure",
        "gemini" | "vertex" | "vertex-anthropic" => "google",
        "bedrock" => "aws",
        same => same,
    }
}

impl PriceList {
    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
        let text = text.map_err(|error| Failure::of_file(path, error))?;
        Self::parse(&text)
            .map_err(|problem| Failure::config(format!("{}: {problem}", path.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.len() as u64 > MAX_BYTES {
            return Err("the file is over the limit of 64 MiB".to_owned());
        }

        let text = text.trim_start_matches('\u{feff}').trim_start();
        let list = if text.starts_with('[') {
            serde_json::from_str(text).map(|providers| Self { providers })
        } else {
            serde_json::from_str(text)
        };
        let list: Self = list.map_err(|error| format!("not a genai-prices list: {error}"))?;

        if list.is_discontinued() {
            return Err(
                "this genai-prices list is no longer updated; load one from `prices/new_data/`"
                    .to_owned(),
            );
        }
        Ok(list)
    }

    /// Returns true for the published list that is no longer updated. That list has no version, but
    /// it is recognised by its lack of a rate for a one-hour cache write.
    fn is_discontinued(&self) -> bool {
        let Some(anthropic) = self.provider("anthropic") else {
            return false;
        };

        let has_rate = |key: &str| {
            anthropic
                .models
                .iter()
                .any(|model| model.prices.get(key).is_some())
        };
        anthropic.extractors.is_some()
            && has_rate("cache_write_mtok")
            && !has_rate("cache_write_1h_mtok")
    }

    fn provider(&self, id: &str) -> Option<&ProviderPrices> {
        self.providers.iter().find(|provider| provider.id == id)
    }

    /// Finds a `provider:model` among the provider's own entries, and then among those of the model
    /// makers that the list names as its fallbacks.
    fn model(&self, model: &str) -> Option<&Model> {
        let (provider, name) = model.split_once(':')?;
        let provider = self.provider(listed_as(provider))?;
        let makers = provider
            .fallback_model_providers
            .iter()
            .flatten()
            .filter_map(|id| self.provider(id));

        let name = name.trim_start_matches("models/").to_lowercase();
        let mut models = [provider]
            .into_iter()
            .chain(makers)
            .flat_map(|provider| &provider.models);
        models.find(|model| model.names.matches(&name))
    }

    /// Returns the current rates of a `provider:model`.
    pub(super) fn rates(&self, model: &str) -> Option<Rates> {
        parse_rates(current_prices(&self.model(model)?.prices, now())?)
    }

    /// Returns a model's batch rates, or half of its usual rates if the list has none.
    pub(super) fn batch_rates(&self, model: &str) -> Option<Rates> {
        let model = self.model(model)?;
        let mut rates = current_prices(&model.prices, now())?.as_object()?.clone();

        let mut is_listed = false;
        // The variants are applied in reverse, so that the first one that has a rate wins.
        for variant in model.price_variants.as_array().into_iter().flatten().rev() {
            if variant["when"] == json!({ "processing": "batch" })
                && condition_holds(&variant["constraint"], now())?
            {
                rates.extend(variant["prices"].as_object()?.clone());
                is_listed = true;
            }
        }

        let rates = parse_rates(&rates.into())?;
        Some(if is_listed { rates } else { rates.halved() })
    }
}

fn now() -> DateTime {
    TimeZone::UTC.to_datetime(jiff::Timestamp::now())
}

/// Parses one set of rates, with a tier for each input size at which any of them changes.
fn parse_rates(rates: &Value) -> Option<Rates> {
    let mut starts = BTreeSet::new();
    for rate in rates.as_object()?.values() {
        for tier in rate["tiers"].as_array().into_iter().flatten() {
            starts.insert(tier["start"].as_u64()?);
        }
    }

    // A tier applies to requests with more tokens than its `start`.
    let mut tiers = Vec::new();
    for start in starts {
        tiers.push((start, price_at(rates, start.saturating_add(1))?));
    }
    Some(Rates {
        base: price_at(rates, 0)?,
        tiers,
    })
}

/// Returns the set of rates that applies now. If there are several sets, it returns the last whose
/// condition holds, or else the first.
fn current_prices(prices: &Value, now: DateTime) -> Option<&Value> {
    let Some(conditional) = prices.as_array() else {
        return Some(prices);
    };
    for entry in conditional.iter().rev() {
        if condition_holds(&entry["constraint"], now)? {
            return Some(&entry["prices"]);
        }
    }
    Some(&conditional.first()?["prices"])
}

/// Tests a start date or a range of the time of day. Returns `None` for a kind of condition that is
/// not known.
fn condition_holds(condition: &Value, now: DateTime) -> Option<bool> {
    if condition.is_null() {
        return Some(true);
    }
    if let Some(date) = condition["start_date"].as_str() {
        return Some(now.date() >= date.parse::<Date>().ok()?);
    }

    let time = |key: &str| {
        let text = condition[key]
            .as_str()?
            .trim_end_matches('Z')
            .trim_end_matches("+00:00");
        Time::strptime("%H:%M:%S", text).ok()
    };
    let start = time("start_time")?;
    let end = time("end_time")?;
    // The range may pass midnight.
    Some(if end < start {
        !(end..start).contains(&now.time())
    } else {
        (start..end).contains(&now.time())
    })
}

/// Returns the price for a request with this many input tokens. In the list's keys, `mtok` is a
/// million tokens and `kcount` a thousand requests.
fn price_at(rates: &Value, input_tokens: u64) -> Option<Price> {
    let rate = |key: &str| {
        let rate = rates.get(key)?;
        let tiers = rate["tiers"].as_array().into_iter().flatten();
        // A tier's `start` is exclusive.
        let reached = tiers.filter(|tier| tier["start"].as_u64() < Some(input_tokens));
        let tier = reached.max_by_key(|tier| tier["start"].as_u64());
        tier.map(|tier| &tier["price"])
            .or(rate.get("base"))
            .unwrap_or(rate)
            .as_f64()
    };

    let input = rate("input_mtok")?;
    let output = rate("output_mtok")?;
    Some(Price {
        input,
        cached: rate("cache_read_mtok").unwrap_or(input),
        cache_write: rate("cache_write_mtok").unwrap_or(input),
        long_cache_write: rate("cache_write_1h_mtok"),
        output,
        reasoning: rate("output_reasoning_mtok").unwrap_or(output),
        request: rate("requests_kcount").unwrap_or(0.0) / 1000.0,
    })
}
