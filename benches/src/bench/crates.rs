//! Counts the crates that a user compiles with default features off.

use std::collections::BTreeSet;

use crate::Fallible;
use crate::measure::row;
use crate::scratch::{Package, Stack};

pub fn run() -> Fallible {
    let counts = [
        count(Stack::Structout)?,
        count(Stack::Rstructor)?,
        count(Stack::HandMade)?,
    ];
    let work = format!(
        "Crates with default features off (serde and serde_json are {})",
        count(Stack::Serde)?
    );
    row(&work, &counts.map(|count| count.to_string()));
    Ok(())
}

/// Returns the number of crates that a package with `stack` depends on.
fn count(stack: Stack) -> Fallible<usize> {
    let tree =
        Package::new(stack)?.cargo(&["tree", "--edges", "normal,build", "--prefix", "none"])?;

    // The first line is the generated package itself. Each of the others starts with a name and a
    // version.
    let crates: BTreeSet<Vec<&str>> = tree
        .lines()
        .skip(1)
        .map(|line| line.split_whitespace().take(2).collect())
        .collect();
    Ok(crates.len())
}
