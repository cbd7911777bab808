//! The progress bar of the commands that send many requests.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Creates a bar on standard error, which is drawn only if that is a terminal.
pub fn progress_bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len}{msg} in {elapsed} {prefix}");
    ProgressBar::no_length()
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// Sets the number of inputs, and starts the bar's clock and spinner.
pub fn start_bar(bar: &ProgressBar, total: usize) {
    bar.set_length(total as u64);
    bar.reset_elapsed();
    bar.enable_steady_tick(Duration::from_millis(250));
}

/// Shows how many inputs are done, and how many of those failed.
pub fn advance(bar: &ProgressBar, done: usize, failed: usize) {
    bar.set_message(if failed == 0 {
        String::new()
    } else {
        format!(" ({failed} failed)")
    });
    bar.set_position(done as u64);
}
