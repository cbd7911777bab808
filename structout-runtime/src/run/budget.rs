//! The layer round a model that keeps all the child runs of a call to one budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::model::{BoxFuture, ErrorKind, Failure, Model, Profile, Reply, Request, Sink};
use crate::run::{Limits, Report};

pub(super) struct Budget {
    /// What the children are called.
    name: &'static str,
    most_requests: u64,
    most_tokens: Option<u64>,
    requests: AtomicU64,
    tokens: AtomicU64,
}

impl Budget {
    /// Each share brings a run's requests. A cap on tokens is a cap on what the call costs, so it does not grow.
    pub(super) fn new(
        name: &'static str,
        limits: &Limits,
        shares: usize,
        so_far: &Report,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            most_requests: u64::from(limits.requests).saturating_mul(shares as u64),
            most_tokens: limits.total_tokens,
            requests: (so_far.attempts.len() as u64).into(),
            tokens: so_far.usage.total().into(),
        })
    }

    pub(super) fn cover(self: &Arc<Self>, model: &Arc<dyn Model>) -> Arc<dyn Model> {
        Arc::new(Budgeted {
            model: model.clone(),
            budget: self.clone(),
        })
    }

    fn take_request(&self) -> Result<(), Failure> {
        let used = self.tokens.load(Relaxed);
        let spent = match self.most_tokens.filter(|limit| used >= *limit) {
            Some(limit) => format!("{used} tokens of their {limit}; raise `max_total_tokens`"),
            None if self.requests.fetch_add(1, Relaxed) < self.most_requests => return Ok(()),
            None => format!(
                "their {} requests; raise `max_requests`",
                self.most_requests
            ),
        };
        Err(Failure::new(
            ErrorKind::Budget,
            format!("the {} have used {spent}", self.name),
        ))
    }
}

struct Budgeted {
    model: Arc<dyn Model>,
    budget: Arc<Budget>,
}

impl Model for Budgeted {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async {
            self.model
                .prepare()
                .await
                .and_then(|()| self.budget.take_request())
        })
    }

    fn has_reply(&self, request: &Request) -> bool {
        self.model.has_reply(request)
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let result = self.model.send(request, sink).await;
            let usage = result
                .as_ref()
                .map_or_else(|failure| failure.usage, |reply| reply.usage);
            self.budget.tokens.fetch_add(usage.total(), Relaxed);
            result
        })
    }
}
