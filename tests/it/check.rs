//! Violations and their paths.

mod schema_rules;
mod violation_paths;
