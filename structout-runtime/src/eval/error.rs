use std::error::Error;
use std::fmt;
use std::path::Path;

use structout_core::cause::Cause;

/// Why cases could not be read, or an evaluation could not be run, loaded or compared.
///
/// Its [`source`](Error::source) is the I/O or JSON error behind it, or the [error](crate::Error) that stopped an
/// evaluation. A list of problems in cases has none.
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

    /// An error if there is any problem.
    pub(super) fn any(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self {
                problems,
                cause: Cause::default(),
            })
        }
    }

    /// A file could not be read or written.
    pub(super) fn file(path: &Path, error: impl Error + Send + Sync + 'static) -> Self {
        Self::new(error.to_string()).caused_by(error).within(path)
    }

    pub(super) fn caused_by(self, error: impl Error + Send + Sync + 'static) -> Self {
        Self {
            cause: Cause::new(error),
            ..self
        }
    }

    /// Names the file before each problem.
    pub(super) fn within(mut self, path: &Path) -> Self {
        for problem in &mut self.problems {
            *problem = format!("{}: {problem}", path.display());
        }
        self
    }

    /// Every problem that was found. `Display` shows the first twenty.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let mut lines: Vec<_> = self
            .problems
            .iter()
            .take(SHOWN)
            .map(|line| super::text::printable(line))
            .collect();
        if self.problems.len() > SHOWN {
            lines.push(format!("and {} more", self.problems.len() - SHOWN));
        }
        f.write_str(&lines.join("\n"))
    }
}

/// The same as `Display`, so that `?` in a test or in `main` prints lines that can be read.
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
