//! A spending cap for requests whose cost is not known until hours after they are sent.

use std::sync::Arc;

use super::ledger::Head;
use crate::model::{Failure, Request, Usage};
use crate::money::{Cap, Tariff};

/// For a request with no cap of its own.
const ASSUMED_OUTPUT_TOKENS: u32 = 4096;
/// How far too low an estimate is taken to be, until replies have shown it.
const FIRST_MARGIN: f64 = 2.0;

/// Meant to be too high.
pub(super) fn estimate(tariff: Option<&Tariff>, request: &Request) -> f64 {
    let output = request.max_tokens.unwrap_or(ASSUMED_OUTPUT_TOKENS);
    tariff.and_then(|tariff| tariff.cost(&Usage::new(request.rough_tokens(), output.into()))).unwrap_or(0.0)
}

pub(super) struct Purse {
    cap: Arc<Cap>,
    left: f64,
    /// The estimate of the requests under way.
    reserved: f64,
    /// What replies have cost, against their estimates.
    ratio: f64,
}

impl Purse {
    pub(super) fn new(most: f64, head: &Head, reserved: f64) -> Self {
        let cap = Cap::new("batch", most);
        cap.pay(head.cost);
        let spent = head.cost.unwrap_or(most);
        let ratio = if head.estimate > 0.0 { spent / head.estimate } else { FIRST_MARGIN };
        Self { cap, left: most - spent, reserved, ratio }
    }

    /// Whether there is room for the request now. If not, there may be once others have their replies.
    pub(super) fn reserve(&mut self, estimate: f64) -> Result<bool, Failure> {
        self.cap.has_room()?;
        let has_room = self.reserved * self.ratio < self.left;
        if has_room {
            self.reserved += estimate;
        }
        Ok(has_room)
    }
}
