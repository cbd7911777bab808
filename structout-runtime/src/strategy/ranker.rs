//! The strategy that adds the opinion of the pool's ranker: it answers alone where the thresholds
//! allow, and is otherwise weighed against the model's answer.

use structout_core::decode::Decoder;
use structout_core::tree::{Style, Tree};

use crate::confidence::{BothOpinions, Confidence, Method, ModelWeights, Opinions};
use crate::model::Failure;
use crate::ranker::Ranking;
use crate::run::{Answer, Driver, Machine};
use crate::{Quotes, Threshold};

/// The start of the note that names the fields in which the ranker has overruled the model.
pub(super) const REPLACED_NOTE: &str = "the ranker's value replaced the model's in";

pub(crate) struct SecondOpinion {
    ranking: Ranking,
    /// True if the call is in an evaluation, which needs each opinion apart.
    is_evaluated: bool,
    /// The model's last answer and its confidence, before the ranker had its say.
    pub(super) of_model: Option<(String, Option<Confidence>)>,
}

/// Iterates over the call's thresholds for a `provider:model`.
fn thresholds_of<'a>(machine: &'a Machine, model: &str) -> impl Iterator<Item = &'a Threshold> {
    let thresholds = machine.task().settings.thresholds.iter();
    thresholds.filter(move |threshold| threshold.applies_to(model))
}

impl SecondOpinion {
    pub(crate) fn new(ranking: Ranking, is_evaluated: bool) -> Self {
        Self {
            ranking,
            is_evaluated,
            of_model: None,
        }
    }

    /// Returns true if the call needs no request, provided that the ranker's answer passes its checks. That
    /// answer has to reach each of the first model's thresholds, also in the fields that they do not cover.
    pub(super) fn is_sure(&self, machine: &Machine) -> bool {
        let Some(confidence) = self.ranking.answer().and_then(|tree| tree.min_confidence()) else {
            return false;
        };
        // The ranker finds nothing under a label that no example has, so its null needs a guarantee.
        let has_null = (self.ranking.fields.iter()).any(|ranked| ranked.best().0.is_none());
        let allows = |threshold: &Threshold| {
            threshold.is_reached_by(confidence) && (threshold.guarantee.is_some() || !has_null)
        };

        let model = machine.profile().id();
        let mut thresholds = thresholds_of(machine, &model).peekable();
        thresholds.peek().is_some() && thresholds.all(allows)
    }

    /// Returns the ranker's own answer, if it reaches the thresholds and passes every check.
    pub(super) async fn answer_alone(
        &self,
        driver: &mut Driver,
    ) -> Result<Option<Answer>, Failure> {
        let machine = driver.machine();
        // An evaluation with no threshold finds out what the ranker would do under each.
        let is_trial = self.is_evaluated && machine.task().settings.thresholds.is_empty();
        let is_wanted = is_trial || (self.is_sure(machine) && machine.report().attempts.is_empty());

        let mut answer = None;
        if let Some(tree) = self.ranking.answer().filter(|_| is_wanted) {
            let confidence = Confidence::of(&tree, None, Method::Ranker);
            answer = self.validate(driver, &tree, confidence).await?;
            answer.take_if(|answer| !driver.can_accept(answer));
        }

        if self.is_evaluated {
            let alone = answer.take_if(|_| is_trial).and_then(|answer| {
                let value = tree_of(driver, &answer).to_plain(Style::Verbatim);
                Some((value, answer.confidence?.get("")?))
            });
            driver.opinions().alone = alone;
        }
        Ok(answer)
    }

    /// Gives each field of the model's `answer` the likelier of the two values, and the confidence that
    /// both opinions leave in it.
    pub(super) async fn combine(
        &mut self,
        driver: &mut Driver,
        mut answer: Answer,
    ) -> Result<Answer, Failure> {
        if self.ranking.fields.is_empty() {
            return Ok(answer);
        }
        self.of_model = Some((answer.text().to_owned(), answer.confidence.clone()));

        let of_model = tree_of(driver, &answer);
        let opinions = self.opinions(&of_model, answer.confidence.as_ref());
        let weights = weights_for(driver.machine(), &answer);
        let mut combined = of_model.clone();
        let mut replaced = Vec::new();
        for (ranked, opinions) in self.ranking.fields.iter().zip(&opinions) {
            let (is_replaced, confidence) = opinions.verdict(weights);
            if is_replaced {
                ranked.field.set(&mut combined, ranked.best().0);
                replaced.push(ranked.field.path.as_str());
            }
            if let Some(all) = &mut answer.confidence {
                all.set(&ranked.field.path, confidence);
            }
        }
        if self.is_evaluated {
            self.record(driver.opinions(), &of_model, opinions);
        }

        if !replaced.is_empty() {
            let confidence = answer.confidence.clone();
            if let Some(combined) = self.validate(driver, &combined, confidence).await? {
                let paths = replaced.join("`, `");
                driver.note(&format!("{REPLACED_NOTE} `{paths}`"));
                return Ok(combined.in_place_of(answer));
            }
            // The model's values stay, since the likelier ones fail a check. No threshold was found on such
            // an answer, so none may accept it.
            if let Some(all) = &mut answer.confidence {
                replaced.iter().for_each(|path| all.set(path, 0.0));
            }
        }
        answer.quotes = self.quotes(driver, of_model);
        Ok(answer)
    }

    /// Returns the two opinions on each field that the ranker has learned.
    fn opinions(&self, of_model: &Tree, confidence: Option<&Confidence>) -> Vec<Opinions> {
        let mut opinions = Vec::new();
        for ranked in &self.ranking.fields {
            let value = ranked.field.get(of_model).flatten();
            let confidence = confidence.and_then(|all| all.get(&ranked.field.path));
            opinions.push(ranked.against(&self.ranking, value.as_deref(), confidence));
        }
        opinions
    }

    /// Keeps what an evaluation needs to score each opinion apart.
    fn record(&self, record: &mut BothOpinions, of_model: &Tree, opinions: Vec<Opinions>) {
        let fields = &self.ranking.fields;
        let mut of_ranker = of_model.clone();
        for ranked in fields {
            ranked.field.set(&mut of_ranker, ranked.best().0);
        }

        record.values = [of_model, &of_ranker].map(|tree| tree.to_plain(Style::Verbatim));
        let paths = fields.iter().map(|ranked| ranked.field.path.clone());
        record.fields = paths.zip(opinions).collect();
    }

    /// Returns a tree as an answer with this `confidence`, if it passes the call's checks.
    async fn validate(
        &self,
        driver: &Driver,
        tree: &Tree,
        confidence: Option<Confidence>,
    ) -> Result<Option<Answer>, Failure> {
        let sources = driver.machine().sources();
        let Ok(mut answer) = driver.validate(&tree.to_reply(None), &sources).await? else {
            return Ok(None);
        };
        answer.quotes = self.quotes(driver, tree_of(driver, &answer));
        answer.confidence = confidence;
        Ok(Some(answer))
    }

    /// Returns an answer's evidence, at the places that the ranker finds likeliest.
    fn quotes(&self, driver: &Driver, mut tree: Tree) -> Quotes {
        self.ranking.place_values(&mut tree);
        let machine = driver.machine();
        Quotes::from_placed_tree(machine.contract(), machine.sources(), tree)
    }
}

fn tree_of(driver: &Driver, answer: &Answer) -> Tree {
    Decoder::realigned_tree(driver.machine().contract(), answer.text())
}

/// Returns the weights that an evaluation has fitted for the model that gave an answer, or the
/// default ones.
fn weights_for(machine: &Machine, answer: &Answer) -> ModelWeights {
    let in_use = machine.profile().id();
    let model = answer.cached_model().unwrap_or(&in_use);
    let fitted = thresholds_of(machine, model).find_map(Threshold::model_weights);
    fitted.unwrap_or_default()
}
