//! The few-shot examples that a call picks from a pool, for each input.

use super::Extract;
use super::job::Job;
use crate::examples::ExamplePicker;
use crate::{Examples, LlmOutput};

/// # Examples picked for each input
/// See the [guide](crate::guide::trust).
impl<T: LlmOutput + Send> Extract<T> {
    /// Shows the model the `count` cases of the pool that are most like the input, after any fixed
    /// examples. Each chunk of a long input gets its own. The report has their ids.
    #[doc(alias("few_shot", "dynamic_examples", "example_selector"))]
    pub fn examples_from(mut self, pool: &Examples, count: usize) -> Self {
        let picker = ExamplePicker::new(pool, count);
        self.job.task.settings.pool = Some(picker.fingerprint());
        self.job.input.picker = Some(picker);
        self
    }
}

impl Job {
    /// Picks the input's examples, unless the call is resumed or cannot work, since a ranking may
    /// cost a request of its own.
    pub(super) async fn pick_examples(&mut self) {
        if self.resume.is_none()
            && self.checked_models().is_ok()
            && let Err(failure) = self.input.pick_examples(&self.task).await
        {
            self.setup_error = Some(failure);
        }
    }
}
