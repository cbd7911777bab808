//! A pool of labelled cases, and the few of them that are shown with one input.

mod index;
mod pick;

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde_json::Value;
use structout_core::digest::sha256;

use self::index::Index;
pub(crate) use self::pick::{Hidden, Picked, Picker};
use crate::model::BoxFuture;

/// How much of a prompt the usual number of examples takes, and the bounds on that number.
const USUAL_BYTES: usize = 1400;
const USUAL_COUNTS: (usize, usize) = (2, 24);

type Ranking = dyn Fn(String) -> BoxFuture<'static, Result<Vec<usize>, String>> + Send + Sync;

/// Labelled cases, from which [`Extract::examples_from`](crate::Extract::examples_from) picks those most like each
/// input. Make it once: clones share its index. See the [guide](crate::guide::trust).
///
/// ```
/// use structout_runtime::{Examples, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let pool = Examples::new([("bike", "A racing bicycle", 2), ("car", "A family car", 4)]);
/// let client = Scripted::texts([r#"{"value": 2}"#]).client();
/// let outcome = client.extract::<u8>("Two old bicycles").examples_from(&pool, 1).run().await?;
/// assert_eq!(outcome.report.examples, ["bike"]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Examples {
    pool: Arc<Pool>,
    /// The caller's own, after its name.
    ranking: Option<(String, Arc<Ranking>)>,
}

struct Pool {
    cases: Vec<Labelled>,
    /// A field that a case leaves out has no label. Otherwise it is null, or its default.
    is_partial: bool,
    fingerprint: String,
    index: OnceLock<Index>,
}

struct Labelled {
    id: String,
    input: String,
    /// In the plain serde form.
    answer: String,
}

impl Examples {
    /// Takes each case's id, input and whole answer. A case file gives a pool through `eval::Cases::to_examples`.
    pub fn new(
        cases: impl IntoIterator<Item = (impl Into<String>, impl Into<String>, impl Serialize)>,
    ) -> Self {
        let mut labelled = Vec::new();
        for (id, input, answer) in cases {
            // An answer that is no JSON is passed over with a note, like any other that does not fit.
            let answer = serde_json::to_value(answer)
                .map(sorted_text)
                .unwrap_or_default();
            labelled.push(Labelled {
                id: id.into(),
                input: input.into(),
                answer,
            });
        }
        Self::of(labelled, false)
    }

    /// From each case's id, input and labels, which may leave fields out.
    #[cfg(feature = "eval")]
    pub(crate) fn partial(cases: impl Iterator<Item = (String, String, Value)>) -> Self {
        Self::of(
            cases
                .map(|(id, input, labels)| Labelled {
                    id,
                    input,
                    answer: sorted_text(labels),
                })
                .collect(),
            true,
        )
    }

    fn of(cases: Vec<Labelled>, is_partial: bool) -> Self {
        let fingerprint = sha256(
            cases
                .iter()
                .flat_map(|case| [case.input.as_str(), &case.answer]),
        );
        Self {
            pool: Arc::new(Pool {
                cases,
                is_partial,
                fingerprint,
                index: OnceLock::new(),
            }),
            ranking: None,
        }
    }

    /// The same cases under a ranking of your own, such as by embeddings. It gets an input, and gives positions in the
    /// pool, the nearest first. If it fails, the run ends as `CheckFailed`. `name` stands for it in the prompt's
    /// fingerprint, so change that when the ranking changes.
    #[must_use]
    pub fn ranked_by<F, E>(
        &self,
        name: impl Into<String>,
        rank: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<usize>, E>> + Send + 'static,
        E: fmt::Display,
    {
        let ranking: Arc<Ranking> = Arc::new(move |input| {
            let ranked = rank(input);
            Box::pin(async move { ranked.await.map_err(|error| error.to_string()) })
        });
        Self {
            pool: self.pool.clone(),
            ranking: Some((name.into(), ranking)),
        }
    }

    /// The positions of the `count` cases whose words are most like `input`, the nearest first.
    pub fn nearest(&self, input: &str, count: usize) -> Vec<usize> {
        let Pool { cases, index, .. } = &*self.pool;
        index
            .get_or_init(|| Index::new(cases.iter().map(|case| case.input.as_str())))
            .nearest(input, count)
    }

    /// How many examples the binary and a bundle show: as many of this pool's as fill 1,400 bytes, from 2 to 24.
    pub fn usual_count(&self) -> usize {
        let cases = &self.pool.cases;
        let bytes: usize = cases
            .iter()
            .map(|case| case.input.len() + case.answer.len())
            .sum();
        (USUAL_BYTES.saturating_mul(cases.len()) / bytes.max(1))
            .clamp(USUAL_COUNTS.0, USUAL_COUNTS.1)
    }
}

/// The same text whether or not serde_json keeps the order of keys.
fn sorted_text(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

impl fmt::Debug for Examples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Examples")
            .field("count", &self.pool.cases.len())
            .finish_non_exhaustive()
    }
}
