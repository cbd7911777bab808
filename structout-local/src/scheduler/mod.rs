//! The thread that runs the model's forward passes for all requests.

mod continuous_batching;
mod job;
mod prefix_cache;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use structout_core::model::Failure;

use self::continuous_batching::Scheduler;
pub(crate) use self::job::{Event, Job};
use crate::engine::Engine;
use crate::error::OrFailure;

/// Starts the thread, and returns the sender for its jobs. Dropping the sender ends the thread.
pub(crate) fn start(engine: Arc<Engine>) -> Result<Sender<Job>, Failure> {
    let (sender, jobs) = mpsc::channel();
    let serve = move || {
        // A panic in a library fails the requests at hand, and a new scheduler serves later ones.
        let run = || Scheduler::new(&engine.transformer).run(&jobs);
        while catch_unwind(AssertUnwindSafe(run)).is_err() {}
    };

    std::thread::Builder::new()
        .name("structout".into())
        .spawn(serve)
        .or_internal("cannot start the local model")?;
    Ok(sender)
}
