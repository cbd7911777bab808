//! A guess at what a call will cost, made without sending it.

use super::Extract;
use super::job::ReplyMode;
use crate::money::Rates;
use crate::{Error, LlmOutput, Usage};

/// A guess at what a call will use if its first answers pass. See the
/// [guide](crate::guide::cost#estimates).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The number of requests, which is more than one with chunks or votes.
    pub requests: usize,
    /// The tokens of all requests, without attachments and reasoning.
    pub usage: Usage,
    /// The cost of the tokens, if the model has a [price](crate::Client::prices).
    pub cost: Option<f64>,
    /// The cost in a provider's batch, if a `ProviderBatch` would take the call.
    pub batch_cost: Option<f64>,
}

/// Returns the total cost of the requests, or `None` if there is no price.
fn cost(rates: Option<Rates>, requests: &[Usage]) -> Option<f64> {
    let rates = rates?;
    requests.iter().map(|usage| rates.cost(usage)).sum()
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Guesses the call's tokens and cost, and asks no model.
    ///
    /// # Errors
    /// The error that running the call would give before its first request.
    #[doc(alias = "count_tokens")]
    pub async fn estimate(mut self) -> Result<Estimate, Error> {
        if self.job.input.picker.is_some() {
            self.job.use_pool(true).await;
        }

        let prices = self.job.client.known_prices().clone();
        let model = self.job.checked_models()?.swap_remove(0);
        let profile = model.profile();
        #[cfg(feature = "provider-batch")]
        let fits_batch = self.fits_batch();
        #[cfg(not(feature = "provider-batch"))]
        let fits_batch = false;

        let (mut driver, strategies) = self.start(ReplyMode::Whole);
        driver.check_setup().await?;
        let requests = strategies.likely_requests(&driver);

        let mut usage = Usage::default();
        for request in &requests {
            usage += *request;
        }
        Ok(Estimate {
            requests: requests.len(),
            usage,
            cost: cost(prices.rates(&profile.id()), &requests),
            batch_cost: if fits_batch {
                cost(prices.batch_rates(profile), &requests)
            } else {
                None
            },
        })
    }
}
