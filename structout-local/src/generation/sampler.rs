//! Samples the next token from those that the grammar allows.

use llguidance::toktrie::SimpleVob;
use structout_core::model::{ErrorKind, Failure};

/// Greedy decoding at a temperature of zero, and temperature sampling above that.
pub(super) struct Sampler {
    temperature: f64,
    random: fastrand::Rng,
}

impl Sampler {
    /// Makes a sampler, which is greedy if there is no temperature.
    pub(super) fn new(temperature: Option<f64>) -> Result<Self, Failure> {
        let temperature = temperature.unwrap_or(0.0);
        if !temperature.is_finite() || temperature < 0.0 {
            return Err(Failure::config(format!(
                "the temperature must be 0 or more, but is {temperature}"
            )));
        }

        Ok(Self {
            temperature,
            random: fastrand::Rng::new(),
        })
    }

    pub(super) fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    /// Returns one of the tokens in `mask`. Fails if none of them has a finite logit.
    pub(super) fn sample(&mut self, logits: &[f32], mask: &SimpleVob) -> Result<u32, Failure> {
        let mut best: Option<(u32, f64)> = None;
        mask.iter_set_entries(|token| {
            let Some(&logit) = logits.get(token).filter(|logit| logit.is_finite()) else {
                return;
            };
            let mut score = f64::from(logit);
            if self.temperature > 0.0 {
                // The largest logit after adding Gumbel noise is a draw from the softmax.
                score -= self.temperature * (-self.random.f64().ln()).ln();
            }
            if best.is_none_or(|(_, best)| score > best) {
                best = Some((token as u32, score));
            }
        });

        match best {
            Some((token, _)) => Ok(token),
            None => Err(Failure::new(
                ErrorKind::Storage,
                "the local model scores no token: its weights or settings are damaged",
            )),
        }
    }
}
