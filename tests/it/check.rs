//! Violations and their paths.

mod violation_paths;
