//! Strategies: ways to get a call's answer from one run or several.
//!
//! A strategy is an async function that takes a [`Driver`] and returns an [`Answer`]. It may let
//! the driver converse with the model, or start child runs and combine their answers. From the
//! outside in, a call goes through the ranker, the cache, chunks and votes.

mod cache;
#[cfg(feature = "chunks")]
mod chunks;
mod ranker;
mod votes;

pub(crate) use cache::Caching;
#[cfg(feature = "chunks")]
pub(crate) use chunks::Chunking;
#[cfg(feature = "chunks")]
pub use chunks::Chunks;
pub(crate) use ranker::SecondOpinion;
use tracing::Instrument;

use crate::model::Usage;
use crate::run::{Answer, AnyValue, AuditOnDrop, Driver, Error, Outcome, Stop};

/// The strategies that a call has asked for, with their state.
///
/// Votes are not among them, since a run's settings and its reply decide whether it needs any.
pub(crate) struct Strategies {
    pub(crate) caching: Option<Caching>,
    pub(crate) second_opinion: Option<Box<SecondOpinion>>,
    #[cfg(feature = "chunks")]
    pub(crate) chunking: Option<Box<Chunking>>,
}

impl Strategies {
    /// Runs a call to its end. Returns `None` if it has left requests in its mailbox instead.
    pub(crate) async fn run(
        mut self,
        mut driver: Box<Driver>,
    ) -> Option<Result<Outcome<AnyValue>, Error>> {
        let span = driver.open_span();
        let guard = AuditOnDrop {
            driver: &mut driver,
            span: &span,
        };
        let result = self
            .cached_answer(guard.driver)
            .instrument(span.clone())
            .await;
        guard.disarm();

        match result {
            Ok(answer) => Some(driver.end(&span, Ok(answer))),
            Err(Stop::Failed(failure)) => Some(driver.end(&span, Err(failure))),
            Err(Stop::Waiting) => None,
        }
    }

    /// Returns the accepted answer: the ranker's if that is sure, or else the cache's if that has one.
    async fn cached_answer(&mut self, driver: &mut Driver) -> Result<Answer, Stop> {
        driver.check_setup().await?;
        if let Some(ranker) = &self.second_opinion
            && let Some(answer) = Box::pin(ranker.answer_alone(driver)).await?
            && let Some(answer) = driver.accept(answer)?
        {
            return Ok(answer);
        }

        let Some(caching) = self.caching.take() else {
            return self.accepted_answer(driver).await;
        };

        let mut lookup = caching.start(driver);
        if let Some(hit) = Box::pin(lookup.find(driver)).await?
            && let Some(answer) = self.accept(driver, hit).await?
        {
            return Ok(answer);
        }

        let answer = Box::pin(self.accepted_answer(driver)).await?;
        let of_model = self
            .second_opinion
            .take()
            .and_then(|ranker| ranker.of_model);
        Box::pin(lookup.store(driver, &answer.quotes, of_model)).await;
        Ok(answer)
    }

    /// Gets valid answers until one is accepted. A model that takes over from a doubtful answer
    /// goes through the strategies again.
    async fn accepted_answer(&mut self, driver: &mut Driver) -> Result<Answer, Stop> {
        loop {
            let answer = self.valid_answer(driver).await?;
            if let Some(answer) = self.accept(driver, answer).await? {
                return Ok(answer);
            }
        }
    }

    /// Adds the ranker's opinion to a model's answer, and has the driver accept the result.
    async fn accept(
        &mut self,
        driver: &mut Driver,
        mut answer: Answer,
    ) -> Result<Option<Answer>, Stop> {
        if let Some(ranker) = &mut self.second_opinion {
            answer = Box::pin(ranker.combine(driver, answer)).await?;
        }
        driver.accept(answer)
    }

    /// Gets one valid answer, with its confidence if the call wants one.
    async fn valid_answer(&mut self, driver: &mut Driver) -> Result<Answer, Stop> {
        #[cfg(feature = "chunks")]
        if let Some(chunking) = &mut self.chunking {
            return Box::pin(chunking.answer(driver)).await;
        }
        votes::answer(driver).await
    }

    /// Returns the likely usage of each request that the call sends if its first answers pass.
    pub(crate) fn likely_requests(&self, driver: &Driver) -> Vec<Usage> {
        if (self.second_opinion.as_ref()).is_some_and(|ranker| ranker.is_sure(driver.machine())) {
            return Vec::new();
        }

        let samples = votes::likely_samples(driver);
        #[cfg(feature = "chunks")]
        if let Some(chunking) = &self.chunking {
            return chunking.likely_requests(driver).repeat(samples);
        }
        vec![driver.likely_usage(); samples]
    }
}
