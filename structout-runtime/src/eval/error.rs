use std::fmt;
use std::path::Path;

/// Why cases could not be read, or an evaluation could not be run, loaded or compared.
#[derive(Clone)]
pub struct EvalError {
    problems: Vec<String>,
}

impl EvalError {
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self { problems: vec![problem.into()] }
    }

    /// An error if there is any problem.
    pub(super) fn any(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self { problems }) }
    }

    pub(super) fn file(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(cause.to_string()).within(path)
    }

    pub(super) fn within(self, path: &Path) -> Self {
        Self {
            problems: self.problems.iter().map(|problem| format!("{}: {problem}", path.display())).collect(),
        }
    }

    /// Every problem that was found. `Display` shows the first twenty.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let mut lines: Vec<_> =
            self.problems.iter().take(SHOWN).map(|line| super::text::printable(line)).collect();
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

impl std::error::Error for EvalError {}
