//! The strategy that scores an answer's confidence: from its logprobs or, failing those, by asking
//! for more samples and taking a majority vote (self-consistency).

use futures_util::future::join_all;
use structout_core::decode::Decoder;
use structout_core::tree::{Style, Tree};

use crate::confidence::{
    Confidence, Method, Neighbours, count_votes, majority, score_from_logprobs,
};
use crate::model::ErrorKind;
use crate::run::{Answer, ChildReport, Driver, Stop};

/// Gets a valid answer from the model, and scores its confidence if the call wants one.
pub(super) async fn answer(driver: &mut Driver) -> Result<Answer, Stop> {
    let answer = driver.converse().await?;
    if !driver.machine().task().settings.confidence {
        return Ok(answer);
    }

    let mut tree = Decoder::realigned_tree(driver.machine().contract(), answer.text());
    if score_by_logprobs(driver, &mut tree) {
        return Ok(with_scores(driver, answer, tree, Method::Probabilities));
    }
    Box::pin(vote(driver, answer, tree)).await
}

/// Returns how many times a run that has sent nothing will ask for its answer.
pub(super) fn likely_samples(driver: &Driver) -> usize {
    let machine = driver.machine();
    let settings = &machine.task().settings;
    if settings.confidence && !machine.request().probabilities {
        settings.votes() as usize
    } else {
        1
    }
}

/// Puts a confidence on each part of the tree. Returns false if the reply has no logprobs, or the
/// call has asked for votes.
fn score_by_logprobs(driver: &Driver, tree: &mut Tree) -> bool {
    let machine = driver.machine();
    if machine.task().settings.votes.is_some() {
        return false;
    }

    let examples = machine.request().neighbours();
    let neighbours = Neighbours::new(&examples, machine.contract().wrapper);
    score_from_logprobs(tree, machine.answer(), machine.tokens(), &neighbours)
}

/// Returns the majority's answer if that is valid, and otherwise the `first`.
async fn vote(driver: &mut Driver, first: Answer, mut first_tree: Tree) -> Result<Answer, Stop> {
    let total = driver.machine().task().settings.votes();
    let method = Method::Votes(total);
    let total = total as usize;
    let Some(mut samples) = more_samples(driver, total - 1).await? else {
        return Ok(first);
    };
    samples.insert(0, first_tree.clone());
    let samples: Vec<&Tree> = samples.iter().collect();

    let mut voted = majority(&samples);
    count_votes(&mut voted, &samples, total);
    count_votes(&mut first_tree, &samples, total);
    if voted.to_sorted_text(Style::Canonical) == first_tree.to_sorted_text(Style::Canonical) {
        return Ok(with_scores(driver, first, first_tree, method));
    }

    let text = voted.to_reply(driver.machine().contract().wrapper);
    if let Ok(Ok(answer)) = driver.validate(&text, &driver.machine().sources()).await {
        return Ok(with_scores(driver, answer, voted, method));
    }
    driver.note("what most samples say did not pass the checks, so the first answer stands");
    Ok(with_scores(driver, first, first_tree, method))
}

fn with_scores(driver: &Driver, mut answer: Answer, tree: Tree, method: Method) -> Answer {
    answer.confidence = Confidence::of(&tree, driver.machine().contract().wrapper, method);
    answer.scored_tree = Some(tree);
    answer
}

/// Asks for the answer `count` more times, and returns the samples that are valid.
///
/// A sample that the model fails to give is a vote for nothing. One that is lost to an outage or a
/// limit says nothing of the answer, so then there is no vote at all, and this returns `None`.
async fn more_samples(driver: &mut Driver, count: usize) -> Result<Option<Vec<Tree>>, Stop> {
    let mut results = Vec::new();
    while results.len() < count {
        let at_once = driver.affordable_requests().clamp(1, count - results.len());
        let numbers = results.len()..results.len() + at_once;
        results.extend(join_all(numbers.map(|number| run_sample(driver.sample(number)))).await);
    }

    let mut samples = Vec::new();
    let mut losses = Vec::new();
    for (result, report) in results {
        driver.absorb(report);
        match result {
            Ok(tree) => samples.push(tree),
            Err(Stop::Waiting) => return Err(Stop::Waiting),
            Err(Stop::Failed(failure)) if is_models_fault(failure.kind) => {}
            Err(Stop::Failed(failure)) => losses.push(failure),
        }
    }

    if let Some(failure) = losses
        .iter()
        .find(|failure| driver.is_interrupted_by(failure))
    {
        return Err(failure.clone().into());
    }
    for failure in &losses {
        driver.note(&format!(
            "there is no confidence, because a sample was lost: {failure}"
        ));
    }
    Ok(losses.is_empty().then_some(samples))
}

async fn run_sample(mut sample: Driver) -> (Result<Tree, Stop>, ChildReport) {
    let result = sample.converse().await;
    sample.end_child(result)
}

fn is_models_fault(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::Invalid | ErrorKind::Truncated | ErrorKind::Refused
    )
}
