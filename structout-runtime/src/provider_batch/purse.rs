//! A spending cap for requests whose cost is not known until hours after they are sent.

use std::sync::Arc;

use super::ledger::Head;
use crate::model::{ErrorKind, Failure, Message, Profile, Request, Usage};
use crate::money::{Cap, Tariff};

/// How far too low the count of input tokens is taken to be, until replies have shown it.
const FIRST_MARGIN: f64 = 2.0;
/// No call waits for less than this share of the cap, which would take many rounds of a few requests each.
const LEAST_SHARE: f64 = 0.05;

/// A guess at the tokens of an attachment, as for one page.
const ATTACHMENT_TOKENS: u64 = 2000;

fn attachments(request: &Request) -> u64 {
    let count = |message: &Message| {
        if let Message::User(turn) = message {
            turn.media.len() as u64
        } else {
            0
        }
    };
    request.messages.iter().map(count).sum()
}

/// With the longest reply that the request allows.
pub(super) fn estimate(tariff: Option<&Tariff>, profile: &Profile, request: &Request) -> f64 {
    let input = request.rough_tokens() + attachments(request) * ATTACHMENT_TOKENS;
    let usage = Usage::new(input, profile.token_cap(request).unwrap_or(0).into());
    tariff.and_then(|tariff| tariff.cost(&usage)).unwrap_or(0.0)
}

pub(super) struct Purse {
    cap: Arc<Cap>,
    left: f64,
    /// The estimate of the requests under way.
    reserved: f64,
    /// What an estimate is multiplied by. Cheap replies never lower it, since later ones may be dear.
    margin: f64,
    has_replies: bool,
    /// Whether a request that may have an attachment is under way.
    has_attachment_out: bool,
}

impl Purse {
    pub(super) fn new(most: f64, head: &Head, reserved: f64) -> Self {
        let cap = Cap::new("batch", most);
        cap.pay(head.cost);
        let spent = head.cost.unwrap_or(most);
        let has_replies = head.estimate > 0.0;
        let margin = if has_replies {
            (spent / head.estimate).max(1.0)
        } else {
            FIRST_MARGIN
        };
        Self {
            cap,
            left: most - spent,
            reserved,
            margin,
            has_replies,
            has_attachment_out: reserved > 0.0,
        }
    }

    /// Whether there is room for the request now. If not, there may be once others have their replies.
    pub(super) fn reserve(&mut self, estimate: f64, request: &Request) -> Result<bool, Failure> {
        self.cap.has_room()?;

        // An attachment can cost a thousand times the guess, so one goes ahead to set the margin.
        let is_unpredictable = !self.has_replies && estimate > 0.0 && attachments(request) > 0;
        if is_unpredictable && self.has_attachment_out {
            return Ok(false);
        }

        let is_first = self.reserved == 0.0;
        let margin = if is_first { 1.0 } else { self.margin };
        if (self.reserved + estimate) * margin <= self.left {
            self.reserved += estimate;
            self.has_attachment_out |= is_unpredictable;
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
