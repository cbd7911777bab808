//! A spending cap for requests whose cost is not known until hours after they are sent.

use std::sync::Arc;

use super::ledger::Head;
use crate::model::{ErrorKind, Failure, Request, Usage};
use crate::money::{Cap, Tariff};

/// How far too low the count of input tokens is taken to be, until replies have shown it.
const FIRST_MARGIN: f64 = 2.0;
/// No call waits for less than this share of the cap, which would take many rounds of a few requests each.
const LEAST_SHARE: f64 = 0.05;

/// With the longest reply that the request allows.
pub(super) fn estimate(tariff: Option<&Tariff>, request: &Request) -> f64 {
    let usage = Usage::new(request.rough_tokens(), request.max_tokens.unwrap_or(0).into());
    tariff.and_then(|tariff| tariff.cost(&usage)).unwrap_or(0.0)
}

pub(super) struct Purse {
    cap: Arc<Cap>,
    left: f64,
    /// The estimate of the requests under way.
    reserved: f64,
    /// What an estimate is multiplied by. Cheap replies never lower it, since later ones may be dear.
    margin: f64,
}

impl Purse {
    pub(super) fn new(most: f64, head: &Head, reserved: f64) -> Self {
        let cap = Cap::new("batch", most);
        cap.pay(head.cost);
        let spent = head.cost.unwrap_or(most);
        let margin = if head.estimate > 0.0 { (spent / head.estimate).max(1.0) } else { FIRST_MARGIN };
        Self { cap, left: most - spent, reserved, margin }
    }

    /// Whether there is room for the request now. If not, there may be once others have their replies.
    pub(super) fn reserve(&mut self, estimate: f64) -> Result<bool, Failure> {
        self.cap.has_room()?;
        let is_first = self.reserved == 0.0;
        let margin = if is_first { 1.0 } else { self.margin };
        if (self.reserved + estimate) * margin <= self.left {
            self.reserved += estimate;
            return Ok(true);
        }
        if is_first || self.left < self.cap.most * LEAST_SHARE {
            let message = format!(
                "the batch has too little of its {} left for this call; raise `max_cost`",
                self.cap.most
            );
            return Err(Failure::new(ErrorKind::Budget, message));
        }
        Ok(false)
    }
}
