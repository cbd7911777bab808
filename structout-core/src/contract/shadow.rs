//! Finds untagged variants that serde would read as an earlier variant.

use super::{Contract, Form, Node, Object};
use crate::shape::Variant;

/// Deeper than this, two recursive types are taken to be alike.
const MAX_DEPTH: usize = 6;

pub(super) fn find(
    contract: &Contract,
    owner: &str,
    variants: &[(&Variant, Node)],
) -> Option<String> {
    variants.iter().enumerate().find_map(|(at, (later, node))| {
        let (earlier, _) =
            variants[..at].iter().find(|(_, earlier)| takes(contract, earlier, node, Need::Loss, 0))?;
        Some(format!(
            "in the untagged enum `{owner}`, serde reads `{}` as the earlier `{}`; reorder them or add a tag",
            later.name, earlier.name
        ))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    /// Any value in common will do, as other fields are already being lost.
    Overlap,
    /// The later variant is unreachable, or one of its values loses data or meets foreign constraints.
    Loss,
}

fn takes(contract: &Contract, earlier: &Node, later: &Node, need: Need, depth: usize) -> bool {
    if depth > MAX_DEPTH {
        return true;
    }
    // A conversion may refuse the value, and serde then moves on.
    if !earlier.converts.is_empty() || !contract.resolve(earlier).converts.is_empty() {
        return earlier.converts.len() == later.converts.len()
            && same_leaf(contract, earlier, later);
    }
    // serde reads a named struct from a list too, though not a variant's own fields.
    let is_named = matches!(earlier.form, Form::Ref(_));
    let (earlier, later) = (contract.resolve(earlier), contract.resolve(later));
    let inner = |earlier, later| takes(contract, earlier, later, need, depth + 1);
    let overlaps = |earlier, later| takes(contract, earlier, later, Need::Overlap, depth + 1);
    match (&earlier.form, &later.form) {
        (Form::Json, _) => true,
        (Form::Union(parts), _) => parts.iter().any(|part| inner(part, later)),
        (_, Form::Union(parts)) => parts.iter().any(|part| inner(earlier, part)),
        (Form::Nullable(_), Form::Null) => true,
        (Form::Nullable(_) | Form::Null, Form::Nullable(_)) if need == Need::Overlap => true,
        (Form::Nullable(part), _) => inner(part, later),
        (_, Form::Nullable(part)) => inner(earlier, part),
        (Form::Null, Form::Null)
        | (Form::Bool, Form::Bool)
        | (Form::Float { .. }, Form::Float { .. } | Form::Int { .. }) => true,
        (Form::Text(_), Form::Text(_) | Form::Choice(_) | Form::Json) => true,
        (Form::Choice(ours), Form::Choice(theirs)) => theirs
            .iter()
            .any(|their| ours.iter().any(|our| our.name == their.name)),
        (
            Form::Int { min, max, .. },
            Form::Int {
                min: low,
                max: high,
                ..
            },
        ) => need == Need::Overlap || !earlier.applied.is_empty() || (min <= low && high <= max),
        (Form::List { item, .. }, Form::List { item: other, .. }) => inner(item, other),
        (Form::List { item, .. }, Form::Tuple(others)) => {
            others.iter().all(|other| inner(item, other))
        }
        (Form::Tuple(ours), Form::Tuple(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| inner(a, b))
        }
        (
            Form::Map { key, value, .. },
            Form::Map {
                key: other_key,
                value: other,
                ..
            },
        ) => inner(key, other_key) && inner(value, other),
        (Form::Map { key, value, .. }, Form::Object(object)) => {
            matches!(contract.resolve(key).form, Form::Text(_))
                && object.props.iter().all(|prop| inner(value, &prop.node))
        }
        (Form::Object(ours), Form::Map { key, value, .. }) => {
            let can_name = matches!(contract.resolve(key).form, Form::Text(_));
            !ours.deny_unknown
                && ours.props.iter().all(|prop| {
                    contract.is_optional(prop) || (can_name && overlaps(&prop.node, value))
                })
        }
        (Form::Object(ours), Form::List { item, .. }) => {
            is_named && ours.props.iter().all(|prop| overlaps(&prop.node, item))
        }
        (Form::Object(ours), Form::Tuple(items)) => {
            is_named
                && ours.props.len() == items.len()
                && ours
                    .props
                    .iter()
                    .zip(items)
                    .all(|(prop, item)| overlaps(&prop.node, item))
        }
        (Form::Object(ours), Form::Object(theirs)) => {
            takes_object(contract, ours, theirs, need, depth)
        }
        _ => false,
    }
}

fn takes_object(
    contract: &Contract,
    ours: &Object,
    theirs: &Object,
    need: Need,
    depth: usize,
) -> bool {
    let drops = theirs
        .props
        .iter()
        .any(|their| ours.props.iter().all(|our| our.name != their.name));
    let need = if drops { Need::Overlap } else { need };
    !(drops && ours.deny_unknown)
        && ours.props.iter().all(|our| {
            match theirs.props.iter().find(|their| their.name == our.name) {
                Some(their) => takes(contract, &our.node, &their.node, need, depth + 1),
                None => contract.is_optional(our),
            }
        })
}

fn same_leaf(contract: &Contract, earlier: &Node, later: &Node) -> bool {
    match (
        &earlier.form,
        &later.form,
        &contract.resolve(earlier).form,
        &contract.resolve(later).form,
    ) {
        (Form::Ref(a), Form::Ref(b), ..) if a == b => true,
        (.., Form::Text(a), Form::Text(b)) => a.convert.is_some() && a.name == b.name,
        _ => false,
    }
}
