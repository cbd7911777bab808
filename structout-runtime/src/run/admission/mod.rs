//! Admission control: the one place that decides whether a request may be sent, and when.
//!
//! A live request goes through [`Admission::admit`], which may wait. A request for a provider's
//! batch goes through [`Admission::reserve`], which never waits.

mod batch_cap;
mod budget;
mod rate_limiter;
mod throttle;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use batch_cap::BatchCap;
pub(crate) use budget::BatchCapReached;
pub(crate) use rate_limiter::{PerMinute, RateLimiter, RateLimiters};
pub(super) use throttle::RateLimitScope;
use tokio::time::Instant;

use self::budget::{Budget, Spending};
use self::throttle::Throttle;
use super::{Attempt, Limits};
use crate::model::{ErrorKind, Failure, Reply, Request, Usage};

/// When a request meets a provider's rate limit, other runs pause for at most this long. A run that
/// goes on to wait for longer extends the pause itself.
const MAX_COOLDOWN: Duration = Duration::from_secs(60);

/// The budgets and rate limits that a run's requests are subject to. Clones share them.
#[derive(Clone)]
pub(crate) struct Admission {
    /// The call's budget, followed by those of any child runs on the way down to this run.
    budgets: Vec<Arc<Budget>>,
    /// The spending cap of the `Batch` that the call belongs to, if it has one.
    batch_budget: Option<Arc<Budget>>,
    rate_limiters: RateLimiters,
    /// Paces the runs of a `Batch`, or those of a call's chunks, and pauses them all after a 429.
    throttle: Option<Arc<Throttle>>,
    /// True if the call is in a `Batch`, where the deadline stands still while a request waits for
    /// a rate limiter.
    is_in_batch: bool,
    /// The cooldown after a rate limit for which the provider has named no delay.
    backoff: Duration,
}

/// The limits that all calls of one `Batch` share.
#[derive(Clone)]
pub(crate) struct BatchLimits {
    throttle: Arc<Throttle>,
    budget: Option<Arc<Budget>>,
}

impl BatchLimits {
    /// Makes the limits of a batch that leaves `interval` between two requests, and has
    /// `spent` a part of its `max_cost` before it was interrupted.
    pub(crate) fn new(interval: Duration, max_cost: Option<f64>, spent: f64) -> Self {
        let budget = max_cost.map(Budget::for_batch);
        if let Some(budget) = &budget {
            budget.spend(Spending {
                cost: Some(spent),
                ..Spending::NOTHING
            });
        }
        Self {
            throttle: Throttle::new(interval),
            budget,
        }
    }

    pub(crate) fn max_cost(&self) -> Option<f64> {
        self.budget.as_ref()?.max_cost()
    }

    pub(crate) fn has_reached_max_cost(&self) -> bool {
        self.budget
            .as_ref()
            .is_some_and(|budget| budget.check().is_err())
    }
}

/// Permission to send one request. Give it to [`Admission::release`] with the result.
#[derive(Default)]
pub(super) struct Permit {
    /// How long the request waited without that counting against the deadline.
    pub(super) excused_wait: Duration,
    /// How long the rate limiter makes the next request wait for this one. It comes from an
    /// estimate of the tokens, and is corrected once the reply has their count.
    interval: Option<Duration>,
}

/// Why a request was not admitted.
pub(super) enum Denial {
    /// A budget is used up, which ends the run.
    OverBudget(Failure),
    /// The rate limiter has no room before the deadline, so another model may take over.
    RateLimited(Failure),
}

/// The likely size of a request and its reply, for a budget to set aside.
#[derive(Clone, Copy)]
pub(crate) struct Forecast {
    pub(super) usage: Usage,
    /// The cost of `usage`, if the model has a price.
    pub(super) cost: Option<f64>,
}

impl Admission {
    pub(crate) fn new(
        limits: &Limits,
        rate_limiters: RateLimiters,
        batch: Option<BatchLimits>,
    ) -> Self {
        Self {
            budgets: vec![Budget::for_call(limits)],
            batch_budget: batch.as_ref().and_then(|batch| batch.budget.clone()),
            rate_limiters,
            is_in_batch: batch.is_some(),
            throttle: batch.map(|batch| batch.throttle),
            backoff: limits.backoff,
        }
    }

    /// Prepares for `count` child runs that each read a part of the input.
    ///
    /// Each child brings its own `max_requests`. The limits on tokens and cost do not grow, since
    /// they bound what the call costs. While one child waits out a rate limit, so do the others.
    pub(super) fn share_among(&mut self, count: usize, limits: &Limits) {
        if let Some(call) = self.budgets.first() {
            call.set_max_requests(u64::from(limits.requests).saturating_mul(count.max(1) as u64));
        }
        self.throttle
            .get_or_insert_with(|| Throttle::new(Duration::ZERO));
    }

    /// Returns the admission of a child run that has `max_requests` of its own as well.
    pub(super) fn for_child(&self, limits: &Limits) -> Self {
        let mut child = self.clone();
        child.budgets.push(Budget::for_child_run(limits.requests));
        child
    }

    fn all_budgets(&self) -> impl Iterator<Item = &Arc<Budget>> {
        self.budgets.iter().chain(&self.batch_budget)
    }

    /// Fails if a budget is used up.
    fn check_budgets(&self) -> Result<(), Failure> {
        self.all_budgets().try_for_each(|budget| budget.check())
    }

    /// Fails if a limit on requests or on tokens is reached. Spending caps are not checked.
    pub(super) fn check_counts(&self) -> Result<(), Failure> {
        self.all_budgets()
            .try_for_each(|budget| budget.check_counts())
    }

    /// Waits until the rate limits allow the request, and counts it against the budgets.
    ///
    /// If the model `has_stored_reply`, as from a recording, the request reaches no provider. No
    /// rate limit or spending cap then holds it back.
    pub(super) async fn admit(
        &self,
        scope: RateLimitScope<'_>,
        request: &Request,
        has_stored_reply: bool,
        time_left: Duration,
    ) -> Result<Permit, Denial> {
        let mut permit = Permit::default();
        if has_stored_reply {
            self.check_counts().map_err(Denial::OverBudget)?;
        } else {
            self.check_budgets().map_err(Denial::OverBudget)?;
            permit = self
                .wait_for_turn(scope, request, time_left)
                .await
                .map_err(Denial::RateLimited)?;
            // Other requests may have been paid for meanwhile.
            self.check_budgets().map_err(Denial::OverBudget)?;
        }

        self.count_request();
        Ok(permit)
    }

    async fn wait_for_turn(
        &self,
        scope: RateLimitScope<'_>,
        request: &Request,
        time_left: Duration,
    ) -> Result<Permit, Failure> {
        let mut permit = Permit::default();
        if let Some(throttle) = &self.throttle {
            let queued = Instant::now();
            throttle.wait(scope).await;
            permit.excused_wait += queued.elapsed();
        }

        if let Some(limiter) = self.rate_limiters.get(&scope.profile.provider) {
            let queued = Instant::now();
            let max_wait = if self.is_in_batch {
                Duration::MAX
            } else {
                time_left
            };
            permit.interval = Some(limiter.acquire(request, max_wait).await?);
            if self.is_in_batch {
                permit.excused_wait += queued.elapsed();
            }
        }
        Ok(permit)
    }

    /// Tells the rate limits how an admitted request has ended.
    pub(super) fn release(
        &self,
        scope: RateLimitScope<'_>,
        permit: Permit,
        result: &Result<Reply, Failure>,
    ) {
        if let Some(interval) = permit.interval
            && let Some(limiter) = self.rate_limiters.get(&scope.profile.provider)
        {
            limiter.correct(interval, result);
        }

        // The other runs have to slow down even if this one gives up.
        if let Err(failure) = result
            && failure.kind == ErrorKind::RateLimited
        {
            self.cool_down(
                scope,
                failure
                    .retry_after
                    .unwrap_or(self.backoff)
                    .min(MAX_COOLDOWN),
            );
        }
    }

    /// Holds back the requests that other runs of the batch or the call would send to this model.
    pub(super) fn cool_down(&self, scope: RateLimitScope<'_>, delay: Duration) {
        if let Some(throttle) = &self.throttle {
            throttle.cool_down(scope, delay);
        }
    }

    /// Sets a request's forecast aside in the call's budgets and in the provider batch's cap.
    ///
    /// Returns false if the request has to wait for a later round, when the replies may have left
    /// room for it. `batch_estimate` is its cost by [`BatchCap::estimate`].
    pub(crate) fn reserve(
        &self,
        request: &Request,
        forecast: Forecast,
        batch_cap: Option<&mut BatchCap>,
        batch_estimate: f64,
    ) -> Result<bool, Failure> {
        self.check_budgets()?;
        if !self
            .budgets
            .iter()
            .all(|budget| budget.has_unreserved_room())
        {
            return Ok(false);
        }
        if let Some(cap) = batch_cap
            && !cap.reserve(batch_estimate, request)?
        {
            return Ok(false);
        }

        let spending = Spending {
            requests: 1,
            tokens: forecast.usage.total(),
            cost: forecast.cost,
        };
        for budget in &self.budgets {
            budget.reserve(spending);
        }
        Ok(true)
    }

    /// Counts a request when it is sent, so that concurrent child runs cannot exceed their limit.
    pub(super) fn count_request(&self) {
        for budget in &self.budgets {
            budget.spend(Spending {
                requests: 1,
                ..Spending::NOTHING
            });
        }
    }

    /// Adds the tokens and the cost of a request that has just ended.
    pub(super) fn charge(&self, attempt: &Attempt) {
        for budget in self.all_budgets() {
            budget.spend(Spending::of(attempt));
        }
    }

    /// Charges the call's budgets for the attempts from before a checkpoint. The cap of the current
    /// `Batch` is not charged, since they were not made in it.
    pub(super) fn restore(&self, attempts: &[Attempt]) {
        for attempt in attempts {
            for budget in &self.budgets {
                budget.spend(Spending {
                    requests: 1,
                    ..Spending::of(attempt)
                });
            }
        }
    }

    /// Returns how many more requests of this cost fit under every spending cap.
    pub(super) fn room_for(&self, cost: f64) -> usize {
        self.all_budgets()
            .map(|budget| budget.room_for(cost))
            .min()
            .unwrap_or(usize::MAX)
    }
}
