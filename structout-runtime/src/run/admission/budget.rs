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

/// A set of limits, and how much of them is used.
pub(super) struct Budget {
    owner: Owner,
    state: Mutex<State>,
}

/// What a budget limits.
enum Owner {
    /// A call, or one of its child runs.
    Call,
    /// A `Batch` or a provider's batch.
    Batch,
}

/// Marks a `Budget` failure as caused by the spending cap of a whole batch. It is the failure's
/// `Error::source`.
///
/// Such a failure is not the call's fault. So an evaluation does not score it, and chunks and votes
/// do not work around it.
#[derive(Debug)]
pub(crate) struct BatchCapReached;

impl BatchCapReached {
    pub(super) fn failure(message: String) -> Failure {
        Failure::new(ErrorKind::Budget, message).caused_by(Self)
    }

    /// Returns true if a batch's spending cap has caused `error`.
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
    /// The forecasts of the requests that are going into a provider's batch. They need no release,
    /// since the call is started anew in the next round, with new budgets.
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
            Owner::Call,
            Some(limits.requests),
            limits.total_tokens,
            limits.cost,
        )
    }

    /// Returns a child run's own budget. That limits only requests, since the call's budget limits
    /// tokens and cost.
    pub(super) fn for_child_run(max_requests: u32) -> Arc<Self> {
        Self::new(Owner::Call, Some(max_requests), None, None)
    }

    pub(super) fn for_batch(max_cost: f64) -> Arc<Self> {
        Self::new(Owner::Batch, None, None, Some(max_cost))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn max_cost(&self) -> Option<f64> {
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

    /// Fails if a limit is reached.
    pub(super) fn check(&self) -> Result<(), Failure> {
        let state = self.state();
        self.fail_on(state.reached_limit(state.spent))
    }

    /// Fails if the limit on requests or the limit on tokens is reached.
    pub(super) fn check_counts(&self) -> Result<(), Failure> {
        let state = self.state();
        self.fail_on(state.reached_count_limit(state.spent))
    }

    fn fail_on(&self, reached_limit: Option<String>) -> Result<(), Failure> {
        let Some(problem) = reached_limit else {
            return Ok(());
        };
        Err(match self.owner {
            Owner::Call => Failure::new(ErrorKind::Budget, format!("the run {problem}")),
            Owner::Batch => BatchCapReached::failure(format!("the batch {problem}")),
        })
    }

    /// Returns true if there is room for a request even once the reserved ones are paid for.
    pub(super) fn has_unreserved_room(&self) -> bool {
        let state = self.state();
        state.reached_limit(state.spent + state.reserved).is_none()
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
    fn reached_limit(&self, spent: Spending) -> Option<String> {
        self.reached_count_limit(spent)
            .or_else(|| self.reached_cost_limit(spent))
    }

    fn reached_count_limit(&self, spent: Spending) -> Option<String> {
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
        None
    }

    fn reached_cost_limit(&self, spent: Spending) -> Option<String> {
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
