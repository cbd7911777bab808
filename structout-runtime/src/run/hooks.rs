//! The functions that hear of each attempt, of each wait for a rate limit, and of each run's end.

use std::sync::Arc;
use std::time::Duration;

use super::{Attempt, AuditRecord};

type Hook<T> = Arc<dyn Fn(&T) + Send + Sync>;
/// Takes the place of the model in the line-up, and how long the run will wait for it.
pub(crate) type RateLimitHook = Arc<dyn Fn(usize, Duration) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) on_attempt: Vec<Hook<Attempt>>,
    pub(crate) on_rate_limit: Option<RateLimitHook>,
    pub(crate) on_audit: Vec<Hook<AuditRecord>>,
}
