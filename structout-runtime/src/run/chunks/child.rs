//! What a driver does as a child, which has no type to lift its answer into, and as a parent, which has.

use tokio::time::timeout;

use crate::LlmOutput;
use crate::decode::{Decoded, Reading, Repair};
use crate::model::Failure;
use crate::run::cut::dropped_items;
use crate::run::driver::guarded;
use crate::run::machine::{Event, Phase};
use crate::run::{Checks, Driver, Report};
use crate::source::Sources;
use crate::tree::Tree;

impl Driver {
    /// Runs to an answer that fits the contract. The parent writes the audit record.
    pub(super) async fn gather(mut self) -> (Result<Tree, Failure>, Report) {
        let tree = self.until_valid().await;
        let _ = guarded(async { self.announce() }).await;
        (tree, self.machine.into_report())
    }

    async fn until_valid(&mut self) -> Result<Tree, Failure> {
        loop {
            self.until_answer().await?;
            let (machine, sources) = (&self.machine, self.machine.sources());
            let judged = guarded(async {
                let reading = machine.reading(&sources);
                let mut aligned = reading.align(machine.answer());
                if reading.exact {
                    aligned.violations.extend(aligned.repairs.drain(..).map(Repair::refused));
                }
                if aligned.fits() {
                    aligned.violations.extend(dropped_items(&reading, machine));
                }
                aligned
            });
            match judged.await {
                Ok(mut aligned) => {
                    // A person is asked about the merged answer, on which the rules run again.
                    aligned.violations.retain(|violation| !violation.is_for_review());
                    self.machine.advance(Event::Judged(aligned.violations, aligned.repairs));
                    if let Phase::Done = self.machine.phase() {
                        return Ok(aligned.tree);
                    }
                }
                Err(failure) => self.machine.advance(Event::Stopped(failure)),
            }
        }
    }

    /// Takes a child's attempts, of which the hooks have heard, into the report.
    pub(super) fn absorb(&mut self, child: Report) {
        self.machine.absorb(child);
        self.announced = self.machine.report().attempts.len();
    }

    pub(super) async fn judge_merged<T: LlmOutput + Send>(
        &self,
        sources: &Sources,
        checks: &Checks<T>,
    ) -> Result<Decoded<T>, Failure> {
        let reading = Reading { max_bytes: usize::MAX, ..self.machine.reading(sources) };
        let judged = guarded(checks.judge(reading, self.machine.answer()));
        timeout(self.machine.task().limits.deadline, judged).await.map_err(|_| self.overdue())??
    }
}
