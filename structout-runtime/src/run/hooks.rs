//! The application's functions that hear of each attempt and of each run's end.

use std::sync::Arc;

use super::{Attempt, AuditRecord};

type Hook<T> = Arc<dyn Fn(&T) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) on_attempt: Vec<Hook<Attempt>>,
    pub(crate) on_audit: Vec<Hook<AuditRecord>>,
}
