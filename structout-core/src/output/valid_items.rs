//! Salvages a list's valid items from an answer that is not valid as a whole.

use std::collections::HashSet;

use super::LlmOutput;
use crate::decode::{Aligned, Decoder};
use crate::path::{Step, join_path};
use crate::tree::{Tree, Value};
use crate::violation::Violation;

/// The items of a list that pass their own checks, and what is wrong with the rest of the answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ValidItems<I> {
    /// Each valid item, paired with its index in the list.
    pub items: Vec<(usize, I)>,
    /// The violations of the other items, and any that concern the list or other fields.
    pub violations: Vec<Violation>,
}

/// Returns the valid items of the list at `path` in `tree`, or `None` if there is no list there.
/// `tree` is an answer from `Decoder::align`, and `violations` are all that it has.
pub fn valid_items<I: LlmOutput>(
    decoder: &Decoder<'_>,
    tree: &Tree,
    mut violations: Vec<Violation>,
    path: &str,
) -> Option<ValidItems<I>> {
    let contract = decoder.contract;
    let steps = contract.steps(path);
    let Value::List(all) = &tree.find(&steps)?.value else {
        return None;
    };

    let item_of =
        |violation: &Violation| match contract.steps(violation.path()).strip_prefix(&steps[..]) {
            Some([Step::Item(index), ..]) => Some(*index),
            _ => None,
        };
    let invalid: HashSet<_> = violations.iter().filter_map(item_of).collect();
    // A violation's path starts with the root's wrapper, which the caller may have left out.
    let path = match contract.wrapper {
        Some(wrapper) if steps.is_empty() => wrapper,
        _ => path,
    };

    let mut items = Vec::new();
    // Rules wait for an answer in which every value has its type, so they may not have run yet.
    for (index, item) in all.iter().enumerate() {
        if invalid.contains(&index) {
            continue;
        }

        let aligned = Aligned {
            tree: item.clone(),
            violations: Vec::new(),
            repairs: Vec::new(),
        };
        let decoded = decoder.lift(aligned, I::__walk, &join_path(path, &format!("[{index}]")));
        match decoded.into_result() {
            Ok((item, _)) => items.push((index, item)),
            Err(more) => violations.extend(more.0),
        }
    }
    Some(ValidItems { items, violations })
}
