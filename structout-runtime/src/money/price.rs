//! One model's prices, and the cost of a request at those prices.

use crate::model::Usage;

/// What a model charges for a million tokens, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Price {
    pub(crate) input: f64,
    /// The price of input that is read from a cache.
    pub(crate) cached: f64,
    pub(crate) cache_write: f64,
    /// The price of input that is cached for an hour, if that is known.
    pub(super) long_cache_write: Option<f64>,
    pub(crate) output: f64,
    pub(super) reasoning: f64,
    /// The fee for each request, on top of its tokens.
    pub(super) request: f64,
}

impl Price {
    /// Returns a price with these rates for input and output. Input that is read from a cache or
    /// written to one costs the same as other input.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self {
            input,
            cached: input,
            cache_write: input,
            long_cache_write: Some(input),
            output,
            reasoning: output,
            request: 0.0,
        }
    }

    /// Sets the price of cached input.
    pub fn cached(self, cached: f64) -> Self {
        Self { cached, ..self }
    }

    /// Sets the price of input that is written to a cache. It applies to both short and long cache
    /// lifetimes.
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self {
            cache_write,
            long_cache_write: Some(cache_write),
            ..self
        }
    }

    /// Returns the price with every rate for tokens halved. The fee for a request stays.
    fn halved(self) -> Self {
        Self {
            input: self.input / 2.0,
            cached: self.cached / 2.0,
            cache_write: self.cache_write / 2.0,
            long_cache_write: self.long_cache_write.map(|price| price / 2.0),
            output: self.output / 2.0,
            reasoning: self.reasoning / 2.0,
            request: self.request,
        }
    }

    fn is_valid(&self) -> bool {
        let parts = [
            self.input,
            self.cached,
            self.cache_write,
            self.output,
            self.reasoning,
            self.request,
        ];
        parts
            .iter()
            .chain(&self.long_cache_write)
            .all(|part| part.is_finite() && *part >= 0.0)
    }

    /// Returns an error message that names `model` if a price is negative or not finite.
    pub(crate) fn problem(&self, model: &str) -> Option<String> {
        (!self.is_valid())
            .then(|| format!("the prices of `{model}` must be finite numbers, 0 or more"))
    }

    /// Returns the cost of one request, or `None` if some of its tokens have no price.
    pub(crate) fn cost(&self, usage: &Usage) -> Option<f64> {
        let uncached = usage
            .input_tokens
            .saturating_sub(usage.cached_tokens)
            .saturating_sub(usage.cache_write_tokens);
        let long_writes = usage.long_cache_write_tokens;
        let short_writes = usage.cache_write_tokens.saturating_sub(long_writes);
        let long_write_price = if long_writes == 0 {
            0.0
        } else {
            self.long_cache_write?
        };
        let reasoning = usage.reasoning_tokens.min(usage.output_tokens);

        let parts = [
            (uncached, self.input),
            (usage.cached_tokens, self.cached),
            (short_writes, self.cache_write),
            (long_writes, long_write_price),
            (usage.output_tokens - reasoning, self.output),
            (reasoning, self.reasoning),
        ];
        let millionths: f64 = parts
            .into_iter()
            .map(|(tokens, price)| tokens as f64 * price)
            .sum();
        Some(millionths / 1e6 + self.request)
    }
}

/// One model's base price, and the tiers by which a longer input costs more for each token.
#[derive(Clone)]
pub(crate) struct Rates {
    /// The price of a request that is above no threshold.
    pub(super) base: Price,
    /// The thresholds of input tokens in rising order, each with its price. A request that is above
    /// a threshold pays that price for all of its tokens.
    pub(super) tiers: Vec<(u64, Price)>,
}

impl Rates {
    /// Applies the 50% discount that every batch service publishes.
    pub(super) fn halved(self) -> Self {
        let tiers = self
            .tiers
            .into_iter()
            .map(|(start, price)| (start, price.halved()))
            .collect();
        Self {
            base: self.base.halved(),
            tiers,
        }
    }

    /// Returns the cost of one request, or `None` if a price that it needs is unknown or invalid.
    pub(crate) fn cost(&self, usage: &Usage) -> Option<f64> {
        let tier = self
            .tiers
            .iter()
            .rfind(|(start, _)| usage.input_tokens > *start);
        let price = tier.map_or(&self.base, |(_, price)| price);
        if !price.is_valid() {
            return None;
        }
        price.cost(usage)
    }
}
