//! The functions that hear of each attempt, of each wait for a rate limit, and of each run's end.

use std::sync::Arc;
use std::time::Duration;

use super::{Attempt, AuditRecord};

type Hook<T> = Arc<dyn Fn(&T) + Send + Sync>;
/// Takes how many fallbacks follow the model, which a child run's shorter line-up does not change, and how long the
/// run will wait for it.
pub(crate) type RateLimitHook = Arc<dyn Fn(usize, Duration) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) on_attempt: Vec<Hook<Attempt>>,
    pub(crate) on_rate_limit: Option<RateLimitHook>,
    pub(crate) on_audit: Vec<Hook<AuditRecord>>,
}

impl Hooks {
    /// Adds a fallback client's hooks, which hear only of its own `models`.
    pub(crate) fn add_fallback(&mut self, fallback: &Self, models: &[String]) {
        add_for_models(&mut self.on_attempt, &fallback.on_attempt, models, |attempt| &attempt.model);
        add_for_models(&mut self.on_audit, &fallback.on_audit, models, |record| &record.model);
    }
}

fn add_for_models<T: 'static>(
    hooks: &mut Vec<Hook<T>>,
    added: &[Hook<T>],
    models: &[String],
    model_of: fn(&T) -> &String,
) {
    for hook in added {
        // Clones of one client have the same hooks.
        if hooks.iter().any(|known| Arc::ptr_eq(known, hook)) {
            continue;
        }
        let (hook, models) = (hook.clone(), models.to_vec());
        hooks.push(Arc::new(move |event| {
            if models.contains(model_of(event)) {
                hook(event);
            }
        }));
    }
}
