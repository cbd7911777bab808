//! The strategy that scores an answer's confidence: from its logprobs or, failing those, by asking
//! for more samples and taking a majority vote (self-consistency).

use futures_util::future::join_all;
use structout_core::decode::Decoder;
use structout_core::tree::Tree;

use crate::confidence::{
    Confidence, Method, Neighbours, count_votes, is_decided, is_same_answer, majority,
    score_from_logprobs,
};
use crate::model::{ErrorKind, Failure};
use crate::run::{Answer, ChildReport, Driver, Stop, needs_review};
use crate::{Violation, ViolationKind};

/// What has come of asking for more samples. One that the model fails to give is in neither list,
/// and so is a vote for nothing.
#[derive(Default)]
struct Samples {
    valid: Vec<Tree>,
    /// The failures of the samples that were lost to an outage or a limit.
    losses: Vec<Failure>,
}

/// Gets a valid answer from the model, and scores its confidence if the call wants one.
pub(super) async fn answer(driver: &mut Driver) -> Result<Answer, Stop> {
    // After a vote that fails, `converse` asks the next model or returns the failure.
    loop {
        let answer = driver.converse().await?;
        if !driver.machine().task().settings.confidence {
            return Ok(answer);
        }

        let mut tree = Decoder::realigned_tree(driver.machine().contract(), answer.text());
        if score_by_logprobs(driver, &mut tree) {
            return Ok(with_scores(driver, answer, tree, Method::Probabilities));
        }
        if let Some(answer) = Box::pin(vote(driver, answer, tree)).await? {
            return Ok(answer);
        }
    }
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
    let sources = machine.sources();
    score_from_logprobs(
        tree,
        machine.answer(),
        machine.tokens(),
        &sources,
        &neighbours,
    )
}

/// Returns the majority's answer. If that fails a check, or lost samples could have changed it,
/// this tells the driver that the vote has failed and returns `None`.
async fn vote(
    driver: &mut Driver,
    first: Answer,
    mut first_tree: Tree,
) -> Result<Option<Answer>, Stop> {
    let total = driver.machine().task().settings.votes();
    let method = Method::Votes(total);
    let total = total as usize;
    let Samples { mut valid, losses } = more_samples(driver, total - 1).await?;
    valid.insert(0, first_tree.clone());
    let samples: Vec<&Tree> = valid.iter().collect();

    let mut voted = majority(&samples);
    count_votes(&mut voted, &samples, total);
    count_votes(&mut first_tree, &samples, total);

    let lost = losses.len();
    let mut failure = None;
    if let Some(mut loss) = losses.into_iter().next() {
        loss.message = format!("{lost} of {total} samples were lost: {}", loss.message);
        if is_decided(&voted, &samples, lost, total) {
            driver.note(&loss.message);
        } else {
            failure = Some(loss);
        }
    }

    let mut answer = with_scores(driver, first, first_tree, method);
    let mut doubts = Vec::new();
    if !is_same_answer(&voted, samples[0]) {
        let text = voted.to_reply(driver.machine().contract().wrapper);
        match driver.validate(&text, &driver.machine().sources()).await? {
            Ok(majority) => answer = with_scores(driver, majority, voted, method),
            Err(violations) => {
                doubts.extend(violations.iter().map(doubt_from_majority));
                failure.get_or_insert_with(|| needs_review(&doubts));
            }
        }
    }

    let Some(failure) = failure else {
        return Ok(Some(answer));
    };
    driver.decline(answer, doubts, failure);
    Ok(None)
}

/// Turns a violation of the majority's answer into a reason to review the first answer.
fn doubt_from_majority(violation: &Violation) -> Violation {
    let message = format!(
        "most samples give another answer, which does not pass the checks: {}",
        violation.message()
    );
    Violation::of(ViolationKind::Doubt, violation.path(), message).needs_review()
}

/// Gives the answer the confidence that is on the parts of its `tree`.
pub(super) fn with_scores(
    driver: &Driver,
    mut answer: Answer,
    tree: Tree,
    method: Method,
) -> Answer {
    answer.confidence = Confidence::of(&tree, driver.machine().contract().wrapper, method);
    answer.scored_tree = Some(tree);
    answer
}

/// Asks for the answer `count` more times.
async fn more_samples(driver: &mut Driver, count: usize) -> Result<Samples, Stop> {
    let mut results = Vec::new();
    while results.len() < count {
        // Samples that start together all pass a spending cap before any of them is charged.
        let at_once = driver.affordable_requests().clamp(1, count - results.len());
        let numbers = results.len()..results.len() + at_once;
        results.extend(
            join_all(numbers.map(|number| run_sample(driver.sample("sample", number)))).await,
        );
    }

    let mut samples = Samples::default();
    for (result, report) in results {
        driver.absorb(report);
        match result {
            Ok(tree) => samples.valid.push(tree),
            Err(Stop::Waiting) => return Err(Stop::Waiting),
            Err(Stop::Failed(failure)) if is_models_fault(failure.kind) => {}
            Err(Stop::Failed(failure)) => samples.losses.push(failure),
        }
    }

    let is_interruption = |failure: &&Failure| driver.is_interrupted_by(failure);
    match samples.losses.iter().find(is_interruption) {
        Some(failure) => Err(failure.clone().into()),
        None => Ok(samples),
    }
}

async fn run_sample(mut sample: Driver) -> (Result<Tree, Stop>, ChildReport) {
    let result = sample.converse().await;
    sample.end_child(result)
}

/// Returns true if a child has failed by the model's doing, and not through an outage or a limit.
pub(super) fn is_models_fault(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::Invalid | ErrorKind::Truncated | ErrorKind::Refused
    )
}
