//! Samples the next token from those that the grammar allows.

use llguidance::toktrie::SimpleVob;
use structout_core::model::{ErrorKind, Failure, Request};

/// Greedy decoding at a temperature of zero, and temperature sampling above that.
pub(super) struct Sampler {
    temperature: f64,
    top_p: Option<f64>,
    random: fastrand::Rng,
}

impl Sampler {
    /// Makes a sampler, which is greedy if there is no temperature.
    pub(super) fn new(request: &Request) -> Result<Self, Failure> {
        let temperature = request.temperature.unwrap_or(0.0);
        if !temperature.is_finite() || temperature < 0.0 {
            return Err(Failure::config(format!(
                "the temperature must be 0 or more, but is {temperature}"
            )));
        }

        Ok(Self {
            temperature,
            top_p: request.top_p,
            random: (request.seed).map_or_else(fastrand::Rng::new, |seed| {
                fastrand::Rng::with_seed(seed.into())
            }),
        })
    }

    pub(super) fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    /// Returns the least logit in the nucleus: the likeliest tokens of `mask` that together have
    /// `top_p` of its probability.
    fn nucleus_floor(&self, logits: &[f32], mask: &SimpleVob) -> Option<f32> {
        let top_p = self.top_p.filter(|_| !self.is_greedy())?;
        let mut allowed = Vec::new();
        mask.iter_set_entries(|token| {
            allowed.extend(logits.get(token).filter(|logit| logit.is_finite()))
        });
        allowed.sort_unstable_by(|a: &f32, b| b.total_cmp(a));

        let best = *allowed.first()?;
        let weight = |logit: &f32| (f64::from(logit - best) / self.temperature).exp();
        let mut missing = top_p * allowed.iter().map(weight).sum::<f64>();
        allowed.iter().copied().find(|logit| {
            missing -= weight(logit);
            missing <= 0.0
        })
    }

    /// Returns one of the tokens in `mask`. Fails if none of them has a finite logit.
    pub(super) fn sample(&mut self, logits: &[f32], mask: &SimpleVob) -> Result<u32, Failure> {
        let floor = self.nucleus_floor(logits, mask).unwrap_or(f32::MIN);
        let mut best: Option<(u32, f64)> = None;
        mask.iter_set_entries(|token| {
            let Some(&logit) = logits
                .get(token)
                .filter(|logit| logit.is_finite() && **logit >= floor)
            else {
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
