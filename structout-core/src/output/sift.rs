//! A list's valid items, from an answer that is not valid as a whole.

use std::collections::HashSet;

use super::LlmOutput;
use crate::Violation;
use crate::decode::{Aligned, Reading};
use crate::path::{Step, joined};
use crate::tree::{Tree, Value};

/// The items of a list that pass their own checks, and what is wrong with the rest of the answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ValidItems<I> {
    /// Each valid item, after its index in the list.
    pub items: Vec<(usize, I)>,
    /// The violations of the other items, and any that concern the list or other fields.
    pub violations: Vec<Violation>,
}

/// `None` if no list could be read at `path`.
pub fn sift<I: LlmOutput>(
    reading: &Reading<'_>,
    tree: &Tree,
    mut violations: Vec<Violation>,
    path: &str,
) -> Option<ValidItems<I>> {
    let (contract, steps) = (reading.contract, reading.contract.steps(path));
    let Value::List(all) = &tree.find(&steps)?.value else {
        return None;
    };
    let item_of =
        |violation: &Violation| match contract.steps(violation.path()).strip_prefix(&steps[..]) {
            Some([Step::Item(index), ..]) => Some(*index),
            _ => None,
        };
    let wrong: HashSet<_> = violations.iter().filter_map(item_of).collect();
    let path = contract
        .wrapper
        .filter(|_| steps.is_empty())
        .unwrap_or(path);
    let mut items = Vec::new();
    // Rules wait for an answer in which every part has its type, so they may not have run yet.
    for (index, item) in all
        .iter()
        .enumerate()
        .filter(|(index, _)| !wrong.contains(index))
    {
        let aligned = Aligned {
            tree: item.clone(),
            violations: Vec::new(),
            repairs: Vec::new(),
        };
        let decoded = reading.lift(aligned, I::__walk, &joined(path, &format!("[{index}]")));
        match decoded.accepted() {
            Ok((item, _)) => items.push((index, item)),
            Err(more) => violations.extend(more.0),
        }
    }
    Some(ValidItems { items, violations })
}
