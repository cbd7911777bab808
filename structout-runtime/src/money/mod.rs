//! The prices of requests. No price is built in. `run/admission` enforces the caps on spending.

#[cfg(feature = "prices")]
mod list;
mod price;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub use price::Price;
pub(crate) use price::Rates;

use crate::model::{Failure, Model, Profile, Usage};

/// The prices of models, for [`Client::prices`](crate::Client::prices). See the
/// [guide](crate::guide::cost#prices).
///
/// ```
/// use structout_runtime::{Price, Prices, Usage};
///
/// let prices = Prices::new().price("openai:small", Price::per_million(0.5, 2.0));
/// assert_eq!(prices.cost("openai:small", Usage::new(2_000_000, 500_000)), Some(2.0));
/// assert_eq!(prices.cost("openai:large", Usage::new(1, 1)), None);
/// ```
#[derive(Clone, Default)]
#[must_use]
#[doc(alias = "pricing", alias = "genai-prices")]
pub struct Prices {
    /// The prices that the caller gave, by `provider:model`. They take precedence over the list.
    stated: BTreeMap<String, Price>,
    /// The price list that was loaded from a file, or an empty one.
    #[cfg(feature = "prices")]
    listed: Arc<list::PriceList>,
}

impl Prices {
    /// Returns an empty set of prices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a price list of pydantic's genai-prices, which is in US dollars.
    ///
    /// # Errors
    /// `Config` if the file does not exist, is no such list or is the list that is no longer
    /// updated, and `Storage` if it cannot be read.
    #[cfg(feature = "prices")]
    pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self, Failure> {
        Ok(Self {
            stated: BTreeMap::new(),
            listed: list::PriceList::read(path.as_ref())?.into(),
        })
    }

    /// States the price of a `provider:model`, in place of a listed one.
    pub fn price(mut self, model: impl Into<String>, price: Price) -> Self {
        self.stated.insert(model.into(), price);
        self
    }

    /// Returns what one request to a `provider:model` costs now, if that is known.
    pub fn cost(&self, model: &str, usage: Usage) -> Option<f64> {
        self.rates(model)?.cost(&usage)
    }

    /// Returns the current rates of a `provider:model`, if they are known.
    pub(crate) fn rates(&self, model: &str) -> Option<Rates> {
        let rates = self.stated.get(model).map(|price| Rates {
            base: *price,
            tiers: Vec::new(),
        });
        #[cfg(feature = "prices")]
        let rates = rates.or_else(|| self.listed.rates(model));
        rates
    }

    /// Returns the rates of a request in a provider's batch: the listed batch rates, or else half
    /// of the usual ones. A server with no batch service has no discount.
    pub(crate) fn batch_rates(&self, profile: &Profile) -> Option<Rates> {
        let model = profile.id();
        if !profile.has_batches {
            return self.rates(&model);
        }
        #[cfg(feature = "prices")]
        if !self.stated.contains_key(&model) {
            return self.listed.batch_rates(&model);
        }
        self.rates(&model).map(Rates::halved)
    }

    /// Returns the rates of those models whose prices are known, by `provider:model`. A run looks
    /// them up once, and prices each of its attempts with them.
    pub(crate) fn rates_by_model(
        &self,
        models: &[Arc<dyn Model>],
        is_batched: bool,
    ) -> BTreeMap<String, Rates> {
        let mut rates_by_model = BTreeMap::new();
        for model in models {
            let id = model.profile().id();
            let rates = if is_batched {
                self.batch_rates(model.profile())
            } else {
                self.rates(&id)
            };
            rates_by_model.extend(rates.map(|rates| (id, rates)));
        }
        rates_by_model
    }

    /// Fails unless `max_cost` is a valid amount and each of these models has a price, without
    /// which the cap could not be enforced.
    pub(crate) fn validate_cap(
        &self,
        max_cost: f64,
        models: &[Arc<dyn Model>],
    ) -> Result<(), Failure> {
        if !(0.0..f64::INFINITY).contains(&max_cost) {
            return Err(Failure::config(
                "`max_cost` must be a finite number, 0 or more",
            ));
        }

        for model in models {
            let id = model.profile().id();
            if self.rates(&id).is_none() {
                return Err(Failure::config(format!(
                    "`max_cost` needs the price of {id}; give it to `Client::prices`"
                )));
            }
        }
        Ok(())
    }

    /// Returns the reason why one of the stated prices is invalid, if there is one.
    pub(crate) fn problem(&self) -> Option<String> {
        self.stated
            .iter()
            .find_map(|(model, price)| price.problem(model))
    }
}

impl fmt::Debug for Prices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prices")
            .field("stated", &self.stated)
            .finish_non_exhaustive()
    }
}
