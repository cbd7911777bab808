//! Limits on the requests, tokens and money that a call or a batch may use.

use std::error::Error;
use std::fmt;
use std::ops::Add;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::{ErrorKind, Failure};
use crate::run::{Attempt, Limits};

/// An amount of requests, tokens and money.
#[derive(Clone, Copy)]
pub(super) struct Spending {
    pub(super) requests: u64,
    pub(super) tokens: u64,
    /// The cost is unknown once any request has had no known cost.
    pub(super) cost: Option<f64>,
}

impl Spending {
    pub(super) const NOTHING: Self = Self {
        requests: 0,
        tokens: 0,
        cost: Some(0.0),
    };

    /// Returns an attempt's tokens and cost. Its request is counted apart, when it is sent.
    pub(super) fn of(attempt: &Attempt) -> Self {
        Self {
            requests: 0,
            tokens: attempt.usage.total(),
            cost: attempt.cost_toward_cap(),
        }
    }
}

impl Add for Spending {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests.saturating_add(other.requests),
            tokens: self.tokens.saturating_add(other.tokens),
            cost: self.cost.and_then(|cost| Some(cost + other.cost?)),
        }
    }
}

/// A set of limits, and how much of them is used. No request is sent once any is reached.
pub(crate) struct Budget {
    owner: Owner,
    state: Mutex<State>,
}

/// What a budget limits.
enum Owner {
    Run,
    Batch,
}

/// The source of the failure of a call that its batch's spending cap has stopped. Unlike a call's
/// own budget, that says nothing about the call.
#[derive(Debug)]
pub(crate) struct BatchCapReached;

impl BatchCapReached {
    pub(super) fn failure(message: String) -> Failure {
        Failure::new(ErrorKind::Budget, message).caused_by(Self)
    }

    pub(crate) fn is_source_of(error: &dyn Error) -> bool {
        error.source().is_some_and(|source| source.is::<Self>())
    }
}

impl fmt::Display for BatchCapReached {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the batch's spending cap has no room")
    }
}

impl Error for BatchCapReached {}

/// A budget's limits, and what counts against them.
struct State {
    max_requests: Option<u64>,
    max_tokens: Option<u64>,
    max_cost: Option<f64>,
    spent: Spending,
    /// The forecasts of the requests that are going into a provider's batch.
    reserved: Spending,
}

impl Budget {
    fn new(
        owner: Owner,
        max_requests: Option<u32>,
        max_tokens: Option<u64>,
        max_cost: Option<f64>,
    ) -> Arc<Self> {
        let state = State {
            max_requests: max_requests.map(u64::from),
            max_tokens,
            max_cost,
            spent: Spending::NOTHING,
            reserved: Spending::NOTHING,
        };
        Arc::new(Self {
            owner,
            state: Mutex::new(state),
        })
    }

    /// Returns the budget that a call shares with all of its child runs.
    pub(super) fn for_call(limits: &Limits) -> Arc<Self> {
        Self::new(
            Owner::Run,
            Some(limits.requests),
            limits.total_tokens,
            limits.cost,
        )
    }

    pub(super) fn for_requests(max_requests: u32) -> Arc<Self> {
        Self::new(Owner::Run, Some(max_requests), None, None)
    }

    pub(crate) fn for_batch(max_cost: f64) -> Arc<Self> {
        Self::new(Owner::Batch, None, None, Some(max_cost))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn max_cost(&self) -> Option<f64> {
        self.state().max_cost
    }

    pub(super) fn set_max_requests(&self, max_requests: u64) {
        self.state().max_requests = Some(max_requests);
    }

    pub(super) fn spend(&self, spending: Spending) {
        let mut state = self.state();
        state.spent = state.spent + spending;
    }

    pub(super) fn reserve(&self, spending: Spending) {
        let mut state = self.state();
        state.reserved = state.reserved + spending;
    }

    /// Fails if a limit is reached. The limit on cost does not apply if the request `is_prepaid`.
    pub(crate) fn check(&self, is_prepaid: bool) -> Result<(), Failure> {
        let state = self.state();
        let Some(problem) = state.reached_limit(state.spent, is_prepaid) else {
            return Ok(());
        };
        Err(match self.owner {
            Owner::Run => Failure::new(ErrorKind::Budget, format!("the run {problem}")),
            Owner::Batch => BatchCapReached::failure(format!("the batch {problem}")),
        })
    }

    /// Returns true if no limit would be reached even once the reserved requests are paid for.
    pub(super) fn has_unreserved_room(&self) -> bool {
        let state = self.state();
        state
            .reached_limit(state.spent + state.reserved, false)
            .is_none()
    }

    /// Returns how many more requests of this cost fit under the limit on cost.
    pub(super) fn room_for(&self, cost: f64) -> usize {
        let state = self.state();
        let Some(max_cost) = state.max_cost else {
            return usize::MAX;
        };
        let left = max_cost - state.spent.cost.unwrap_or(max_cost);
        (left / cost) as usize
    }
}

impl State {
    /// Describes the first limit that `spent` has reached, with the setting that raises it.
    fn reached_limit(&self, spent: Spending, is_prepaid: bool) -> Option<String> {
        if let Some(max) = self.max_requests
            && spent.requests >= max
        {
            return Some(format!("has used its {max} requests; raise `max_requests`"));
        }
        if let Some(max) = self.max_tokens
            && spent.tokens >= max
        {
            return Some(format!(
                "has used {} tokens of its {max}; raise `max_total_tokens`",
                spent.tokens
            ));
        }
        if is_prepaid {
            return None;
        }

        let max = self.max_cost?;
        match spent.cost {
            Some(cost) if cost < max => None,
            Some(cost) => Some(format!(
                "has spent {} of its {max}; raise `max_cost`",
                cost as f32
            )),
            None => Some(
                "cannot keep to its `max_cost`: a reply had no count of tokens, or tokens with no \
                 price"
                    .to_owned(),
            ),
        }
    }
}
