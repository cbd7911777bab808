//! Finds constraints that contradict each other, and recursion with no end. The macro sees neither
//! through a constant nor across types.

use std::ptr;

use crate::contract::{Contract, Form, Node};
use crate::shape::Constraint;

/// Returns an error message if no reply could satisfy the contract.
pub(super) fn find(contract: &Contract) -> Option<String> {
    if let Some(node) = contract.nodes().find(|node| is_contradictory(node)) {
        return Some(contradiction(contract, node));
    }

    let finite = finite_defs(contract);
    let mut defs = contract.defs.iter().zip(finite);
    let (endless, _) = defs.find(|(def, is_finite)| def.recursive && !is_finite)?;
    Some(format!(
        "each `{}` holds another, so no value can end; put that one in an `Option` or a list",
        endless.name
    ))
}

/// Returns the message for a node whose constraints leave no value.
fn contradiction(contract: &Contract, node: &Node) -> String {
    let fields = contract.nodes().flat_map(|owner| match &owner.form {
        Form::Object(object) => &object.props[..],
        _ => &[],
    });
    let is_own = |own: &Node| ptr::eq(own, node);
    let subject = fields
        .filter(|prop| is_own(&prop.node) || prop.node.children().into_iter().any(is_own))
        .last()
        .map_or("a type".into(), |prop| format!("`{}`", prop.name));
    if node.options().is_some_and(|all| all.is_empty()) {
        return format!("no value of {subject} is allowed, since its `one_of` is empty");
    }

    let unit = match node.form {
        Form::Text(_) => "character",
        _ => "item",
    };
    let requirements = node.constraints().filter_map(|one| one.requirement(unit));
    let requirements = requirements.collect::<Vec<_>>().join(" and ");
    format!("no value of {subject} can {requirements}; change its constraints")
}

/// Returns true if the node's own constraints leave no value.
fn is_contradictory(node: &Node) -> bool {
    let is_whole = matches!(node.form, Form::Int { .. });
    let (mut min, mut max) = (f64::NEG_INFINITY, f64::INFINITY);
    // An exclusive bound moves to the nearest value that it allows.
    let above = |bound: f64| {
        if is_whole {
            bound + 1.0
        } else {
            bound.next_up()
        }
    };
    for constraint in node.constraints() {
        match constraint {
            Constraint::Min(bound) => min = min.max(bound.as_f64()),
            Constraint::Max(bound) => max = max.min(bound.as_f64()),
            Constraint::Above(bound) => min = min.max(above(bound.as_f64())),
            Constraint::Below(bound) => max = max.min(-above(-bound.as_f64())),
            _ => {}
        }
    }

    let lengths = allowed_lengths(node);
    let allows = |text: &&str| {
        let matches = |constraint: &Constraint| match constraint {
            Constraint::Pattern(pattern) => pattern.regex().is_some_and(|own| own.is_match(text)),
            _ => true,
        };
        lengths.contains(&(text.chars().count() as u64)) && node.constraints().all(matches)
    };
    let has_no_option = node.options().is_some_and(|all| !all.iter().any(allows));
    min > max || lengths.is_empty() || has_no_option
}

fn allowed_lengths(node: &Node) -> std::ops::RangeInclusive<u64> {
    let (mut min, mut max) = (0, u64::MAX);
    for constraint in node.constraints() {
        match constraint {
            Constraint::MinLength(bound) => min = min.max(*bound),
            Constraint::MaxLength(bound) => max = max.min(*bound),
            _ => {}
        }
    }
    min..=max
}

/// Returns, for each definition, whether it has a value of finite size.
fn finite_defs(contract: &Contract) -> Vec<bool> {
    let mut finite = vec![false; contract.defs.len()];
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        // A definition mostly refers to later ones, so few rounds are needed in this order.
        for (index, def) in contract.defs.iter().enumerate().rev() {
            if !finite[index] && is_finite(contract, &def.node, &finite) {
                finite[index] = true;
                has_changed = true;
            }
        }
    }
    finite
}

fn is_finite(contract: &Contract, node: &Node, finite_defs: &[bool]) -> bool {
    let has_end = |inner: &Node| is_finite(contract, inner, finite_defs);
    match &node.form {
        Form::Ref(def) => finite_defs[*def],
        Form::Nullable(_) => true,
        Form::Union(parts) => parts.iter().any(has_end),
        Form::List { .. } | Form::Map { .. } if allowed_lengths(node).contains(&0) => true,
        Form::Object(object) => {
            let mut props = object.props.iter();
            props.all(|prop| contract.is_optional(prop) || has_end(&prop.node))
        }
        _ => node.children().into_iter().all(has_end),
    }
}
