//! The error type of evaluations.

use std::error::Error;
use std::fmt;
use std::path::Path;

use structout_core::cause::Cause;

use crate::escape::escape_controls;

/// Why cases could not be read, or an evaluation could not be run, loaded or compared.
///
/// The error's [`source`](Error::source) is the underlying I/O or JSON error, or the
/// [error](crate::Error) that stopped an evaluation. A list of problems in cases has no source.
#[derive(Clone)]
pub struct EvalError {
    problems: Vec<String>,
    cause: Cause,
}

impl EvalError {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self {
            problems: vec![problem.into()],
            cause: Cause::default(),
        }
    }

    /// Returns an error with these problems, or `Ok` if there are none.
    pub(super) fn fail_if_any(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self {
                problems,
                cause: Cause::default(),
            })
        }
    }

    /// Returns the error for a file that could not be read or written.
    pub(super) fn file(path: &Path, error: impl Error + Send + Sync + 'static) -> Self {
        Self::new(error.to_string()).caused_by(error).in_file(path)
    }

    pub(super) fn caused_by(self, error: impl Error + Send + Sync + 'static) -> Self {
        Self {
            cause: Cause::new(error),
            ..self
        }
    }

    /// Puts the file's path before each problem.
    pub(super) fn in_file(mut self, path: &Path) -> Self {
        for problem in &mut self.problems {
            *problem = format!("{}: {problem}", path.display());
        }
        self
    }

    /// Returns every problem that was found. `Display` shows the first twenty.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN_PROBLEMS: usize = 20;

        let mut lines: Vec<_> = self
            .problems
            .iter()
            .take(MAX_SHOWN_PROBLEMS)
            .map(|line| escape_controls(line))
            .collect();
        if self.problems.len() > MAX_SHOWN_PROBLEMS {
            lines.push(format!(
                "and {} more",
                self.problems.len() - MAX_SHOWN_PROBLEMS
            ));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// Prints what `Display` does, so that `?` in a test or in `main` gives lines that can be read.
impl fmt::Debug for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error for EvalError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.get()
    }
}
