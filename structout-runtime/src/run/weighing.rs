//! Measures a valid answer's confidence: from its tokens' probabilities, or else by asking again and counting votes.

use futures_util::future::join_all;
use structout_core::decode::Reading;
use structout_core::source::Sources;
use structout_core::tree::{Style, Tree};

use super::driver::guarded;
use super::machine::Event;
use super::{Checks, Driver, Means};
use crate::LlmOutput;
use crate::confidence::{Confidence, Method, Neighbours, count_votes, majority, weigh};
use crate::model::ErrorKind;

pub(super) struct Weighed {
    /// The answer, with a confidence for each part if one could be measured.
    pub(super) tree: Tree,
    /// What most samples say, if that is another answer. It has not been checked.
    pub(super) voted: Option<Tree>,
    pub(super) method: Method,
}

impl Driver {
    /// Gives the value that the run ends with, if it does end. Votes can change it.
    pub(super) async fn weigh_value<T: LlmOutput + Send>(
        &mut self,
        mut value: T,
        sources: &Sources,
        checks: &Checks<T>,
    ) -> T {
        let Weighed {
            mut tree,
            voted,
            method,
        } = self.weigh().await;
        let wrapper = self.machine.contract().wrapper;
        if let Some(voted) = voted {
            let answer = voted.to_reply(wrapper);
            match self
                .judge_merged(&answer, sources, checks)
                .await
                .map(|decoded| decoded.accepted())
            {
                Ok(Ok((agreed, _))) => {
                    value = agreed;
                    tree = voted;
                    self.machine.take_merged(answer);
                    if let Some(feed) = &self.means.feed {
                        feed.begin(&self.machine);
                        feed.answer(self.machine.answer());
                    }
                }
                _ => self.machine.note(
                    "what most samples say did not pass the checks, so the first answer stands",
                ),
            }
        }
        self.machine
            .advance(Event::Weighed(Confidence::of(&tree, wrapper, method)));
        value
    }

    pub(super) async fn weigh(&mut self) -> Weighed {
        let mut tree = Reading::reread(self.machine.contract(), self.machine.answer());
        let settings = &self.machine.task().settings;
        let examples = self.machine.request().neighbours();
        let neighbours = Neighbours::new(&examples, self.machine.contract().wrapper);
        if settings.votes.is_none()
            && weigh(
                &mut tree,
                self.machine.answer(),
                self.machine.tokens(),
                &neighbours,
            )
        {
            return Weighed {
                tree,
                voted: None,
                method: Method::Probabilities,
            };
        }
        let total = settings.votes();
        let method = Method::Votes(total);
        let Some(others) = self.sample(total - 1).await else {
            return Weighed {
                tree,
                voted: None,
                method,
            };
        };
        let first = tree.clone();
        let samples: Vec<&Tree> = [&first].into_iter().chain(&others).collect();
        count_votes(&mut tree, &samples, total as usize);
        let mut voted = majority(&samples);
        count_votes(&mut voted, &samples, total as usize);
        let is_another = voted.to_sorted_text(Style::Normal) != tree.to_sorted_text(Style::Normal);
        Weighed {
            tree,
            voted: is_another.then_some(voted),
            method,
        }
    }

    /// Returns how many samples can be under way together within the spending caps, if each costs as the answer did.
    fn samples_within_caps(&self) -> usize {
        let cost = self
            .machine
            .report()
            .attempts
            .last()
            .and_then(|attempt| attempt.cost)
            .unwrap_or(0.0);
        self.means.admission.room_for(cost)
    }

    /// A sample that the model fails to give is a vote for nothing. One that is lost to an outage or a limit says
    /// nothing of the answer, and then there is no count.
    async fn sample(&mut self, count: u32) -> Option<Vec<Tree>> {
        if self.inbox.is_some() {
            self.machine
                .note("there is no confidence: the reply had no probabilities, and a batch takes no votes");
            return None;
        }
        let _ = guarded(async { self.announce() }).await;
        let means = Means {
            feed: None,
            ..self.means.clone()
        };
        let mut results = Vec::new();
        while results.len() < count as usize {
            let at_once = self
                .samples_within_caps()
                .clamp(1, count as usize - results.len());
            let child = |_| Driver {
                started: self.started,
                ..Driver::new(self.machine.sample(), means.clone())
            };
            results.extend(join_all((0..at_once).map(child).map(Driver::gather)).await);
        }

        let mut samples = Vec::new();
        let mut is_whole = true;
        for (result, report) in results {
            self.machine.absorb_sample(report);
            match result {
                Ok(tree) => samples.push(tree),
                Err(failure)
                    if matches!(
                        failure.kind,
                        ErrorKind::Invalid | ErrorKind::Truncated | ErrorKind::Refused
                    ) => {}
                Err(failure) => {
                    self.machine.note(&format!(
                        "there is no confidence, because a sample was lost: {failure}"
                    ));
                    is_whole = false;
                }
            }
        }
        self.announced = self.machine.report().attempts.len();
        is_whole.then_some(samples)
    }
}
