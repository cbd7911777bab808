//! Dynamic few-shot examples: a pool of labelled cases, of which the nearest to an input are shown
//! with it, and from which the ranker learns.

mod index;
mod learn;
mod pick;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;
use serde_json::Value;
use structout_core::digest::sha256;

use self::index::Bm25Index;
pub(crate) use self::learn::CallRanker;
pub(crate) use self::pick::{ExamplePicker, HeldOutCase, PickedExamples};
use crate::model::BoxFuture;
use crate::ranker::{Fields, Ranker};

/// The bytes of a prompt that [`Examples::usual_count`] aims to fill.
const USUAL_BYTES: usize = 1400;
const MIN_USUAL_COUNT: usize = 2;
const MAX_USUAL_COUNT: usize = 24;

/// Takes an input, and returns positions in the pool, the nearest first.
type RankFn = dyn Fn(String) -> BoxFuture<'static, Result<Vec<usize>, String>> + Send + Sync;

/// The rankers that a pool has taught, by their fields and their locale's tag.
type Rankers = HashMap<(Fields, Option<String>), Arc<OnceLock<Arc<Ranker>>>>;

/// Labelled cases, from which [`Extract::examples_from`](crate::Extract::examples_from) picks those
/// most like each input, and [learns](crate::guide::learning) where each `quoted` field stands. Make it once:
/// clones share its index and what it has taught. See the [guide](crate::guide::trust).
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
#[doc(alias("few-shot", "example selector", "demonstrations"))]
pub struct Examples {
    pool: Arc<Pool>,
    /// The name and the function of the caller's ranking, which replaces BM25.
    ranking: Option<(String, Arc<RankFn>)>,
    has_ranker: bool,
}

/// The cases and their index, which the clones of an [`Examples`] share.
struct Pool {
    cases: Vec<PoolCase>,
    /// True if a field that a case leaves out has no label, as in an evaluation's case file.
    /// Otherwise such a field is null or its default.
    is_partial: bool,
    /// A hash of every input and answer, in order, for [`ExamplePicker::fingerprint`].
    fingerprint: String,
    /// The index is built by the first search, so a pool with its own ranking never needs one.
    index: OnceLock<Bm25Index>,
    rankers: Mutex<Rankers>,
    /// Each case's `text_key`, which only an evaluation needs.
    text_keys: OnceLock<Vec<u64>>,
}

/// A case that can be shown as an example.
struct PoolCase {
    id: String,
    input: String,
    /// The answer as the JSON that serde writes. It is empty if the answer could not be serialized.
    answer: String,
}

impl Examples {
    /// Takes each case's id, input and complete answer. A case file gives a pool through
    /// `eval::Cases::to_examples`.
    pub fn new(
        cases: impl IntoIterator<Item = (impl Into<String>, impl Into<String>, impl Serialize)>,
    ) -> Self {
        let mut labelled = Vec::new();
        for (id, input, answer) in cases {
            // An answer that cannot be serialized is left empty. It then fits no contract, so the
            // picker skips it with a note.
            let answer = serde_json::to_value(answer)
                .map(sorted_text)
                .unwrap_or_default();
            labelled.push(PoolCase {
                id: id.into(),
                input: input.into(),
                answer,
            });
        }
        Self::from_cases(labelled, false)
    }

    /// Makes a pool from each case's id, input and labels, which may leave fields out.
    #[cfg(feature = "eval")]
    pub(crate) fn partial(cases: impl Iterator<Item = (String, String, Value)>) -> Self {
        let cases = cases.map(|(id, input, labels)| PoolCase {
            id,
            input,
            answer: sorted_text(labels),
        });
        Self::from_cases(cases.collect(), true)
    }

    fn from_cases(cases: Vec<PoolCase>, is_partial: bool) -> Self {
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
                rankers: Mutex::default(),
                text_keys: OnceLock::new(),
            }),
            ranking: None,
            has_ranker: true,
        }
    }

    /// Returns the same cases with no [ranker](crate::guide::learning). The model then reads every input
    /// and example whole, and has the only say.
    #[must_use]
    pub fn without_ranker(&self) -> Self {
        Self {
            has_ranker: false,
            ..self.clone()
        }
    }

    /// Returns the same cases under a ranking of your own, such as by embeddings. `rank` gets an
    /// input, and returns positions in the pool, the nearest first. If it fails, the run ends as
    /// `CheckFailed`. `name` stands for the ranking in the prompt's fingerprint, so change the name
    /// when the ranking changes.
    #[must_use]
    #[doc(alias("embeddings", "retriever"))]
    pub fn ranked_by<F, E>(
        &self,
        name: impl Into<String>,
        rank: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<usize>, E>> + Send + 'static,
        E: fmt::Display,
    {
        let ranking: Arc<RankFn> = Arc::new(move |input| {
            let ranked = rank(input);
            Box::pin(async move { ranked.await.map_err(|error| error.to_string()) })
        });
        Self {
            ranking: Some((name.into(), ranking)),
            ..self.clone()
        }
    }

    /// Returns the positions of the `count` cases whose words are most like `input`, the nearest
    /// first.
    #[doc(alias("bm25", "knn"))]
    pub fn nearest(&self, input: &str, count: usize) -> Vec<usize> {
        let Pool { cases, index, .. } = &*self.pool;
        index
            .get_or_init(|| Bm25Index::new(cases.iter().map(|case| case.input.as_str())))
            .nearest(input, count)
    }

    /// Returns how many examples the `structout` command and a bundle show: as many of this pool's
    /// cases as fill 1,400 bytes on average, from 2 to 24.
    pub fn usual_count(&self) -> usize {
        let cases = &self.pool.cases;
        let bytes: usize = cases
            .iter()
            .map(|case| case.input.len() + case.answer.len())
            .sum();
        (USUAL_BYTES.saturating_mul(cases.len()) / bytes.max(1))
            .clamp(MIN_USUAL_COUNT, MAX_USUAL_COUNT)
    }
}

/// Returns JSON with sorted keys, so that the pool's fingerprint is the same whether or not
/// serde_json preserves their order.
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
