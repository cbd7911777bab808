//! Evaluations: cases, runs, scores and statistics.

mod agents;
mod cases;
mod misleading_scores;
mod provider_batch;
mod runs;
mod scoring;
mod statistics;
mod stored_hashes;
