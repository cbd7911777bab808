//! A chunk's run, and how its report joins the call's.

use structout_core::tree::Tree;

use crate::model::Failure;
use crate::run::driver::guarded;
use crate::run::machine::Phase;
use crate::run::weighing::Weighed;
use crate::run::{Driver, Report};

impl Driver {
    /// Runs to an answer that fits the contract, with its confidence if that is wanted.
    pub(super) async fn gather_chunk(mut self) -> (Result<Tree, Failure>, Report) {
        let mut tree = self.until_valid().await;
        if let Phase::Weigh = self.machine.phase() {
            tree = Ok(Box::pin(self.weigh_chunk()).await);
        }
        let _ = guarded(async { self.announce() }).await;
        let mask = self.machine.mask();
        (tree, self.machine.into_report(&mask))
    }

    async fn weigh_chunk(&mut self) -> Tree {
        let Weighed { tree, voted, .. } = self.weigh().await;
        let Some(voted) = voted else { return tree };
        let aligned = self
            .align(&voted.to_reply(self.machine.contract().wrapper))
            .await;
        if aligned.is_ok_and(|aligned| aligned.violations.is_empty()) {
            voted
        } else {
            tree
        }
    }

    /// Takes a child's attempts, of which the hooks have heard, into the report.
    pub(super) fn absorb(&mut self, child: Report) {
        self.machine.absorb(child);
        self.announced = self.machine.report().attempts.len();
    }
}
