//! Measures how often answers are right, on a fixed set of labelled cases.
//!
//! [`Cases`] are read and checked against the type, an [`Eval`] runs them, and the result is a
//! [`Run`]: a saved record that gives a [`Summary`], a [`Comparison`] with another run, an HTML
//! page, and a [`Gate`]'s [`Verdict`].

mod calibration;
mod cases;
mod comparer;
mod comparison;
mod comparison_html;
mod confusion;
mod corrections;
mod covered_fields;
mod dispatch;
mod error;
mod fields;
mod file;
mod gate;
mod html;
mod journal;
mod journal_identity;
mod learn_then_test;
mod list_matching;
mod majority_baseline;
mod metric;
mod opinions;
mod plots;
mod precision_recall;
mod redaction;
mod report;
mod results;
mod risk_coverage;
mod runner;
mod saved;
mod score;
mod scorers;
mod statistics;
mod summary;
mod terminal;
mod threshold;
mod tool_arguments;

pub use calibration::Bin;
pub use cases::{Case, Cases};
pub use comparer::Comparer;
pub use comparison::{Comparison, Flip, Paired};
pub use confusion::Confusion;
pub use corrections::Corrections;
pub use error::EvalError;
pub use gate::{Gate, GateCheck, Verdict};
pub use metric::{Metric, Unit};
pub use runner::{Eval, Progress};
pub use saved::{Bucket, CaseResult, FieldResult, Run, Score, Setup};
#[doc(hidden)]
pub use statistics::wilson_interval;
pub use summary::{Slice, Summary};

pub use crate::Price;
