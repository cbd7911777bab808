//! What a driver does as a child, which has no type to lift its answer into, and as a parent, which has.

use structout_core::decode::{Aligned, Decoded, Reading, Repair};
use structout_core::source::Sources;
use structout_core::tree::Tree;
use tokio::time::timeout;

use super::cut::dropped_items;
use super::driver::guarded;
use super::machine::{Event, Phase};
use super::{Checks, Driver, Report};
use crate::LlmOutput;
use crate::model::Failure;

impl Driver {
    /// Runs to an answer that fits the contract. The parent writes the audit record, and redacts the report.
    pub(super) async fn gather(mut self) -> (Result<Tree, Failure>, Report) {
        let tree = self.until_valid().await;
        let _ = guarded(async { self.announce() }).await;
        (tree, self.machine.take_report())
    }

    pub(super) async fn until_valid(&mut self) -> Result<Tree, Failure> {
        loop {
            self.until_answer().await?;
            match self.align(self.machine.answer()).await {
                Ok(aligned) => {
                    self.machine
                        .advance(Event::Judged(aligned.violations, aligned.repairs));
                    if let Phase::Done | Phase::Weigh = self.machine.phase() {
                        return Ok(aligned.tree);
                    }
                }
                Err(failure) => self.machine.advance(Event::Stopped(failure)),
            }
        }
    }

    pub(super) async fn align(&self, answer: &str) -> Result<Aligned, Failure> {
        let sources = self.machine.sources();
        let reading = self.machine.reading(&sources);
        guarded(async {
            let mut aligned = reading.align(answer);
            if reading.exact {
                aligned
                    .violations
                    .extend(aligned.repairs.drain(..).map(Repair::refused));
            }
            if aligned.fits() {
                aligned
                    .violations
                    .extend(dropped_items(&reading, &self.machine));
            }
            // A person is asked about the merged answer, on which the rules run again.
            aligned
                .violations
                .retain(|violation| !violation.is_for_review());
            aligned
        })
        .await
    }

    pub(super) async fn judge_merged<T: LlmOutput + Send>(
        &self,
        answer: &str,
        sources: &Sources,
        checks: &Checks<T>,
    ) -> Result<Decoded<T>, Failure> {
        let reading = Reading {
            max_bytes: usize::MAX,
            ..self.machine.reading(sources)
        };
        let judged = guarded(checks.judge(reading, answer));
        timeout(self.machine.task().limits.deadline, judged)
            .await
            .map_err(|_| self.overdue())??
    }
}
