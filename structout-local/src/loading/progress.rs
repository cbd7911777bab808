//! The progress bar of a download or a conversion.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Returns a bar that counts bytes. It is drawn on standard error, and only if that is a terminal.
pub(super) fn bar(message: &'static str, total_bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    );
    ProgressBar::new(total_bytes)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(message)
        .with_finish(ProgressFinish::AndClear)
}
