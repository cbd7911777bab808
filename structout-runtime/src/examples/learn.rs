//! Learns a pool's ranker once for each set of fields, and ranks an input with it.

use std::sync::{Arc, PoisonError};

use structout_core::schema::SharedContract;
use structout_core::source::Locale;

use super::{ExamplePicker, HeldOutCase, Pool};
use crate::ranker::{Fields, Ranker, Ranking, text_key};

/// A pool's ranker, as one call may use it.
#[derive(Clone, Default)]
pub(crate) struct CallRanker {
    ranker: Arc<Ranker>,
    /// The key of the pool's text that is being evaluated, whose label must have no effect.
    held_out: Option<u64>,
}

impl CallRanker {
    pub(crate) fn rank(&self, text: &str, locale: Option<Locale>) -> Ranking {
        self.ranker.rank(text, locale, self.held_out)
    }
}

impl Pool {
    /// Returns the keys of the texts that would give a held-out case's label away.
    fn keys_of(&self, held_out: &HeldOutCase) -> Vec<u64> {
        let keys = (self.text_keys).get_or_init(|| {
            self.cases
                .iter()
                .map(|case| text_key(&case.input))
                .collect()
        });
        let own = text_key(&held_out.words);

        let mut found: Vec<u64> = (self.cases.iter().zip(keys))
            .filter(|(case, key)| case.id == held_out.id || **key == own)
            .map(|(_, key)| *key)
            .collect();
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl ExamplePicker {
    /// Returns the pool's ranker for a type and a locale's tag. The first call learns it, which can take
    /// seconds, and any others wait for that.
    pub(crate) fn learn(
        &self,
        contract: &SharedContract,
        locale: Option<&str>,
        held_out: Option<&HeldOutCase>,
    ) -> CallRanker {
        let pool = &*self.examples.pool;
        let held_out = match held_out.map_or_else(Vec::new, |case| pool.keys_of(case))[..] {
            [] => None,
            [key] => Some(key),
            // No weights have been fitted without both texts.
            _ => return CallRanker::default(),
        };

        let fields = Fields::of(contract);
        let mut rankers = pool.rankers.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (fields.clone(), locale.map(str::to_owned));
        let slot = rankers.entry(key).or_default().clone();
        drop(rankers);

        let ranker = slot.get_or_init(|| {
            let cases = pool.cases.iter();
            let cases = cases.map(|case| (&*case.input, self.aligned(case, contract).tree));
            let locale = locale.and_then(|tag| Locale::new(tag).ok());
            Arc::new(Ranker::learn(&fields, cases, locale))
        });
        CallRanker {
            ranker: ranker.clone(),
            held_out,
        }
    }
}
