//! Finds untagged variants that serde would read as an earlier variant.
//!
//! An earlier variant "captures" a later one if serde, which tries them in order, would read the
//! later one's values as the earlier one. A node describes the JSON of one variant or field.

use crate::contract::{Contract, Form, Node, Object};
use crate::shape::Variant;

/// The depth past which two recursive types are assumed to overlap.
const MAX_DEPTH: usize = 6;

/// Returns an error message for the first untagged variant of the enum `owner` that an earlier
/// variant captures.
pub(super) fn find(
    contract: &Contract,
    owner: &str,
    variants: &[(&Variant, Node)],
) -> Option<String> {
    for (index, (later, later_node)) in variants.iter().enumerate() {
        for (earlier, earlier_node) in &variants[..index] {
            if captures(contract, earlier_node, later_node, Criterion::Loss, 0)
                || reads_skipped_field(contract, earlier_node, later_node)
            {
                return Some(format!(
                    "in the untagged enum `{owner}`, serde reads `{}` as the earlier `{}`; \
                     reorder them or add a tag",
                    later.name, earlier.name
                ));
            }
        }
    }
    None
}

/// Returns true if `earlier` has a field that `later` skips. serde is given that field's default, and
/// could then read the value as `earlier`.
fn reads_skipped_field(contract: &Contract, earlier: &Node, later: &Node) -> bool {
    let Form::Object(later) = &contract.resolve(later).form else {
        return false;
    };
    let mut props = contract.resolve(earlier).props().iter();
    props.any(|prop| later.skipped.iter().any(|field| field.name == prop.name))
}

/// How much two nodes must have in common to count as a conflict.
#[derive(Clone, Copy, PartialEq)]
enum Criterion {
    /// Any value in common is a conflict. This applies once the earlier variant is known to lack a
    /// field of the later one, since reading a value as the earlier one would drop that field.
    Overlap,
    /// There is a conflict only if the later variant is unreachable, or if one of its values would
    /// lose data or face the earlier variant's constraints.
    Loss,
}

/// Returns true if serde would read values of `later` as `earlier`, in a way that meets
/// `criterion`.
fn captures(
    contract: &Contract,
    earlier: &Node,
    later: &Node,
    criterion: Criterion,
    depth: usize,
) -> bool {
    if depth > MAX_DEPTH {
        return true;
    }
    // A conversion may reject the value, and serde then tries the next variant.
    if !earlier.converts.is_empty() || !contract.resolve(earlier).converts.is_empty() {
        return earlier.converts.len() == later.converts.len()
            && is_same_type(contract, earlier, later);
    }

    // serde reads a named struct from a list too, though not a variant's own fields.
    let is_named = matches!(earlier.form, Form::Ref(_));
    let earlier = contract.resolve(earlier);
    let later = contract.resolve(later);
    let inner = |earlier, later| captures(contract, earlier, later, criterion, depth + 1);

    match (&earlier.form, &later.form) {
        (Form::Json, _) => true,
        (Form::Union(parts), _) => parts.iter().any(|part| inner(part, later)),
        (_, Form::Union(parts)) => parts.iter().any(|part| inner(earlier, part)),
        (Form::Nullable(_), Form::Null) => true,
        (Form::Nullable(_) | Form::Null, Form::Nullable(_)) if criterion == Criterion::Overlap => {
            true
        }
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
        ) => {
            criterion == Criterion::Overlap
                || !earlier.applied.is_empty()
                || (min <= low && high <= max)
        }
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
        (Form::Object(ours), Form::Object(theirs)) => {
            captures_object(contract, ours, theirs, criterion, depth)
        }
        (Form::Object(ours), form) => captures_collection(contract, ours, form, is_named, depth),
        _ => false,
    }
}

/// Returns true if serde would read a map, a list or a tuple of the form `later` as `object`.
/// `is_named` is true if the object is a named struct, and not a variant's own fields.
fn captures_collection(
    contract: &Contract,
    object: &Object,
    later: &Form,
    is_named: bool,
    depth: usize,
) -> bool {
    let props = &object.props;
    let overlaps =
        |earlier, later| captures(contract, earlier, later, Criterion::Overlap, depth + 1);
    match later {
        Form::Map { key, value, .. } => {
            let has_string_keys = matches!(contract.resolve(key).form, Form::Text(_));
            !object.deny_unknown
                && props.iter().all(|prop| {
                    contract.is_optional(prop) || (has_string_keys && overlaps(&prop.node, value))
                })
        }
        Form::List { item, .. } => is_named && props.iter().all(|prop| overlaps(&prop.node, item)),
        Form::Tuple(items) => {
            is_named
                && props.len() == items.len()
                && props
                    .iter()
                    .zip(items)
                    .all(|(prop, item)| overlaps(&prop.node, item))
        }
        _ => false,
    }
}

/// Returns true if serde would read the later object, `theirs`, as the earlier one, `ours`.
fn captures_object(
    contract: &Contract,
    ours: &Object,
    theirs: &Object,
    criterion: Criterion,
    depth: usize,
) -> bool {
    let drops_fields = theirs
        .props
        .iter()
        .any(|their| ours.props.iter().all(|our| our.name != their.name));
    let criterion = if drops_fields {
        Criterion::Overlap
    } else {
        criterion
    };
    !(drops_fields && ours.deny_unknown)
        && ours.props.iter().all(|our| {
            match theirs.props.iter().find(|their| their.name == our.name) {
                Some(their) => captures(contract, &our.node, &their.node, criterion, depth + 1),
                None => contract.is_optional(our),
            }
        })
}

/// Returns true if two nodes are the same named type, or the same type in a string, such as a date.
fn is_same_type(contract: &Contract, earlier: &Node, later: &Node) -> bool {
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
