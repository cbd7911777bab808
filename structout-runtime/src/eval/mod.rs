//! Measures how often answers are right, on a fixed set of labelled cases.
//!
//! [`Cases`] are read and checked against the type, an [`Eval`] runs them, and the result is a [`Run`]: a saved
//! record that gives a [`Summary`], a [`Comparison`] with another run, a page, and a [`Gate`]'s [`Verdict`].

mod arguments;
mod calibration;
mod cases;
mod compare;
mod compare_html;
mod comparer;
mod confusion;
mod corrections;
mod coverage;
mod error;
mod fields;
mod file;
mod gate;
mod html;
mod identity;
mod journal;
mod lists;
mod metric;
mod outcomes;
mod overlap;
mod plots;
mod redaction;
mod results;
mod runner;
mod saved;
mod score;
mod scorers;
mod selection;
mod summary;
mod text;
mod threshold;
mod trivial;

pub use calibration::Bin;
pub use cases::{Case, Cases};
pub use compare::{Comparison, Flip, Paired};
pub use comparer::Comparer;
pub use confusion::Confusion;
pub use corrections::Corrections;
pub use error::EvalError;
pub use gate::{Gate, GateCheck, Verdict};
pub use metric::{Metric, Unit};
pub use runner::{Eval, Progress};
pub use saved::{Bucket, CaseResult, FieldResult, Run, Score, Setup};
pub use summary::{Slice, Summary};

pub use crate::Price;
