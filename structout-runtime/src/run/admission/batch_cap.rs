//! The spending cap of a provider's batch, whose costs are known only hours after it is sent.

use std::sync::Arc;

use super::budget::{BatchCapReached, Budget, Spending};
use crate::model::{Failure, Message, Profile, Request, Usage};
use crate::money::Rates;

/// Estimates are multiplied by this until replies have shown how far off they are.
const INITIAL_MARGIN: f64 = 2.0;
/// With less than this share of the cap left, a request that does not fit fails at once. To keep it
/// for later would take many small rounds.
const MIN_SHARE: f64 = 0.05;
/// A guess at the tokens of an attachment, as for one page.
const ATTACHMENT_TOKENS: u64 = 2000;

/// Reserves each request's estimated cost, so that a round sends only what fits under the cap.
pub(crate) struct BatchCap {
    /// The cap as a budget, which gives the error once the replies have used it up.
    budget: Arc<Budget>,
    max_cost: f64,
    /// The part of the cap that replies have not used.
    left: f64,
    /// The sum of the estimates of the requests that have no reply yet.
    reserved: f64,
    /// Estimates are multiplied by this. Cheap replies never take it below 1, since later ones
    /// may be expensive.
    margin: f64,
    /// Some replies have come, so `margin` is measured and not a guess.
    has_replies: bool,
    /// A request that may have an attachment is waiting for its reply.
    has_pending_attachment: bool,
}

impl BatchCap {
    /// Makes the cap for one round. `spent` is what the replies so far have cost, and `estimated`
    /// is what they were expected to cost. `reserved` is the estimate for the requests that have no
    /// reply yet.
    pub(crate) fn new(max_cost: f64, spent: Option<f64>, estimated: f64, reserved: f64) -> Self {
        let budget = Budget::for_batch(max_cost);
        budget.spend(Spending {
            cost: spent,
            ..Spending::NOTHING
        });

        let spent = spent.unwrap_or(max_cost);
        let has_replies = estimated > 0.0;
        Self {
            budget,
            max_cost,
            left: max_cost - spent,
            reserved,
            margin: if has_replies {
                (spent / estimated).max(1.0)
            } else {
                INITIAL_MARGIN
            },
            has_replies,
            has_pending_attachment: reserved > 0.0,
        }
    }

    /// Estimates a request's cost with the longest reply that it allows.
    pub(crate) fn estimate(rates: Option<&Rates>, profile: &Profile, request: &Request) -> f64 {
        let input = request.estimate_tokens() + count_attachments(request) * ATTACHMENT_TOKENS;
        let usage = Usage::new(input, profile.token_cap(request).unwrap_or(0).into());
        rates.and_then(|rates| rates.cost(&usage)).unwrap_or(0.0)
    }

    /// Reserves the estimate and returns true. Returns false if the request has to wait for a later
    /// round, and fails if it is not expected to fit then either.
    pub(super) fn reserve(&mut self, estimate: f64, request: &Request) -> Result<bool, Failure> {
        self.budget.check()?;

        // An attachment can cost a thousand times the guess, so only one request with an attachment
        // is sent until a reply has set the margin.
        let is_unpredictable =
            !self.has_replies && estimate > 0.0 && count_attachments(request) > 0;
        if is_unpredictable && self.has_pending_attachment {
            return Ok(false);
        }

        let is_first = self.reserved == 0.0;
        let margin = if is_first { 1.0 } else { self.margin };
        if (self.reserved + estimate) * margin <= self.left {
            self.reserved += estimate;
            self.has_pending_attachment |= is_unpredictable;
            return Ok(true);
        }

        // With nothing reserved, no reply is coming that could leave more room for a later round.
        if is_first || self.left < self.max_cost * MIN_SHARE {
            let message = format!(
                "the batch has too little of its {} left for this call; raise `max_cost`",
                self.max_cost
            );
            return Err(BatchCapReached::failure(message));
        }
        Ok(false)
    }
}

fn count_attachments(request: &Request) -> u64 {
    let count = |message: &Message| match message {
        Message::User(turn) => turn.media.len() as u64,
        _ => 0,
    };
    request.messages.iter().map(count).sum()
}
