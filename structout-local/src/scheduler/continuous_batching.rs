//! Continuous batching: requests join and leave the batch between any two forward passes.
//!
//! Reading the weights costs as much for one token as for several. So each forward pass carries
//! tokens of all active requests, as far as memory allows. Spare capacity goes to draft tokens for
//! speculative decoding.

use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use structout_transformer::{KvCache, Transformer};

use super::job::{Job, PREFILL_CHUNK_TOKENS};
use super::prefix_cache::{PrefixCache, common_prefix_length};
use crate::error::OrFailure;

const MAX_ACTIVE_JOBS: usize = 32;
/// The limit on the batch's KV caches. A job that would exceed it waits, unless the batch is empty.
const MAX_KV_BYTES_TO_ADMIT: usize = 512 << 20;
/// Once the KV caches of the active jobs have grown past this size, only the oldest job runs.
const MAX_KV_BYTES_TO_BATCH: usize = 1 << 30;

/// Decides which jobs take part in each forward pass, and runs it.
pub(super) struct Scheduler<'a> {
    transformer: &'a Transformer,
    waiting: VecDeque<Job>,
    /// The jobs in the batch, in the order of their arrival.
    active: Vec<Job>,
    prefix_cache: PrefixCache,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(transformer: &'a Transformer) -> Self {
        Self {
            transformer,
            waiting: VecDeque::new(),
            active: Vec::new(),
            prefix_cache: PrefixCache::new(transformer.kv_bytes_per_token()),
        }
    }

    /// Serves jobs until the channel closes, and sleeps while there are none.
    pub(super) fn run(mut self, jobs: &Receiver<Job>) {
        while let Ok(job) = jobs.recv() {
            self.waiting.push_back(job);
            while !self.waiting.is_empty() || !self.active.is_empty() {
                self.waiting.extend(jobs.try_iter());
                self.admit();
                self.forward_pass();
                self.retire();
            }
        }
    }

    /// Moves waiting jobs into the batch, in order, until one of them has to wait.
    fn admit(&mut self) {
        self.waiting.retain(|job| !job.is_cancelled());

        while let Some(mut job) = self.waiting.pop_front() {
            self.reuse_longest_prefix(&mut job);
            if !self.can_admit(&job) {
                // A waiting job holds no pages, since a longer prefix may be cached by its turn.
                job.kv_cache = KvCache::default();
                self.waiting.push_front(job);
                return;
            }
            job.record_cached_tokens();
            self.active.push(job);
        }
    }

    /// Starts a job's KV cache from the longest prefix that a finished or an active job has.
    fn reuse_longest_prefix(&self, job: &mut Job) {
        // The last token is processed even if it is cached, because its logits are not.
        let tokens = &job.tokens()[..job.tokens().len() - 1];
        let reusable = |kv_cache: &KvCache| common_prefix_length(kv_cache.tokens(), tokens);

        let active = self.active.iter().map(|other| &other.kv_cache);
        let shared_tokens = active.clone().map(reusable).max().unwrap_or(0);
        let candidates = self.prefix_cache.iter().chain(active);
        if let Some(best) = candidates.max_by_key(|kv_cache| reusable(kv_cache)) {
            let length = reusable(best);
            job.kv_cache = best.clone();
            job.kv_cache.truncate(length);
        }
        job.shared_tokens = shared_tokens;
    }

    /// Returns true if `job` may join the batch now. It waits if an active job is about to cache
    /// its prefix, or if the batch is at its limit of uncached tokens, jobs or memory.
    fn can_admit(&self, job: &Job) -> bool {
        if self.active.is_empty() {
            return true;
        }

        // If an active job is about to process much more of this prompt, that is worth a wait.
        let worth_waiting = job.kv_cache.tokens().len() + self.transformer.memory_bound_tokens();
        let shares_more =
            |other: &Job| common_prefix_length(other.tokens(), job.tokens()) > worth_waiting;
        if self.active.iter().any(shares_more) {
            return false;
        }

        let uncached_tokens: usize = self.active.iter().map(Job::uncached_tokens).sum();
        let new_kv_bytes = job.unshared_tokens() * self.transformer.kv_bytes_per_token();
        uncached_tokens < PREFILL_CHUNK_TOKENS
            && self.active.len() < MAX_ACTIVE_JOBS
            && self.active_kv_bytes() + new_kv_bytes <= MAX_KV_BYTES_TO_ADMIT
    }

    /// Returns the size of the active jobs' KV caches, with a shared prefix counted once.
    fn active_kv_bytes(&self) -> usize {
        let tokens: usize = self.active.iter().map(Job::unshared_tokens).sum();
        tokens * self.transformer.kv_bytes_per_token()
    }

    /// Runs one forward pass for the batch, and lets each job generate from its logits.
    fn forward_pass(&mut self) {
        let batch_size = if self.active_kv_bytes() > MAX_KV_BYTES_TO_BATCH {
            1
        } else {
            self.active.len()
        };
        let jobs = &mut self.active[..batch_size];

        let token_budget = self.transformer.memory_bound_tokens() / batch_size.max(1);
        let mut sequences: Vec<_> = jobs
            .iter_mut()
            .filter_map(|job| job.plan_pass(token_budget))
            .collect();
        let result = self.transformer.forward(&mut sequences);

        match result.or_internal("the local model failed") {
            Ok(mut logits) => {
                for job in jobs {
                    let own_logits = logits.drain(..job.logit_count());
                    let result = job.consume_logits(own_logits.as_slice());
                    job.send_events(result);
                }
            }
            Err(failure) => {
                for job in jobs {
                    job.send_events(Err(failure.clone()));
                }
            }
        }
    }

    /// Removes the jobs that have ended or been cancelled, and keeps their KV caches for reuse.
    fn retire(&mut self) {
        for job in self.active.extract_if(.., |job| job.is_over()) {
            self.prefix_cache.insert(job.kv_cache);
        }
    }
}
