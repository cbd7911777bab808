//! The caller's callbacks for each attempt and for each run's end.

use std::sync::Arc;

use super::{Attempt, AuditRecord};

type Hook<T> = Arc<dyn Fn(&T) + Send + Sync>;
/// A callback for a run's end. It gets the attempts too, so that a fallback client's hook can be
/// limited to the runs that asked its models.
type AuditHook = Arc<dyn Fn(&AuditRecord, &[Attempt]) + Send + Sync>;

/// The callbacks of one client.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) on_attempt: Vec<Hook<Attempt>>,
    pub(crate) on_audit: Vec<AuditHook>,
}

impl Hooks {
    /// Adds a fallback client's hooks. They are called only for the models that `is_own` accepts,
    /// and for the runs that asked one of those.
    pub(crate) fn add_fallback(
        &mut self,
        fallback: &Self,
        is_own: impl Fn(&str) -> bool + Clone + Send + Sync + 'static,
    ) {
        for hook in new_hooks(&fallback.on_attempt, &self.on_attempt) {
            let is_own = is_own.clone();
            self.on_attempt.push(Arc::new(move |attempt| {
                if is_own(&attempt.model) {
                    hook(attempt);
                }
            }));
        }

        for hook in new_hooks(&fallback.on_audit, &self.on_audit) {
            let is_own = is_own.clone();
            self.on_audit.push(Arc::new(move |record, attempts| {
                if is_own(&record.model) || attempts.iter().any(|attempt| is_own(&attempt.model)) {
                    hook(record, attempts);
                }
            }));
        }
    }
}

/// Returns the hooks that are not among the `known` ones. Two clones of a client share their hooks,
/// which must not be called twice.
fn new_hooks<T: ?Sized>(hooks: &[Arc<T>], known: &[Arc<T>]) -> Vec<Arc<T>> {
    hooks
        .iter()
        .filter(|hook| !known.iter().any(|known| Arc::ptr_eq(known, hook)))
        .cloned()
        .collect()
}
