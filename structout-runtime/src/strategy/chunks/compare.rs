//! Compares readings to see whether they can be of one item. A reading is what one chunk has
//! extracted for an item of a list. A cut between two chunks may have left it with null fields, or
//! with shortened texts, lists and maps.

use structout_core::tree::{Quoting, Style, Tree, Value};

use super::answer::{is_blank, overlaps};

/// Returns the number of the tree's values that are not null.
pub(super) fn stated_count(tree: &Tree) -> usize {
    if tree.parts().next().is_some() {
        return tree.parts().map(stated_count).sum();
    }
    usize::from(!is_blank(tree))
}

/// Returns true if one of the readings has every value that the others have.
pub(super) fn one_covers_all(readings: &[&Tree]) -> bool {
    let fullest = readings.iter().max_by_key(|reading| stated_count(reading));
    fullest.is_some_and(|whole| readings.iter().all(|part| covers(whole, part)))
}

/// Returns true if `part` may be `whole` with some of it cut off.
pub(super) fn covers(whole: &Tree, part: &Tree) -> bool {
    match (&whole.value, &part.value) {
        _ if is_blank(part) => true,
        (Value::Object(ours), Value::Object(theirs)) => {
            has_same_fields(whole, part)
                && (ours.iter().zip(theirs)).all(|((_, ours), (_, theirs))| covers(ours, theirs))
        }
        (Value::List(ours), Value::List(theirs)) => {
            let starts_at = |first| {
                let mut pairs = ours[first..].iter().zip(theirs);
                pairs.all(|(ours, theirs)| covers(ours, theirs))
            };
            // A cut takes a list's start or its end, and never its middle.
            let missing = ours.len().checked_sub(theirs.len());
            missing.is_some_and(|missing| starts_at(0) || starts_at(missing))
        }
        (Value::Map(ours), Value::Map(theirs))
        | (Value::Flattened(ours), Value::Flattened(theirs)) => {
            let has_entry = |[key, value]: &[Tree; 2]| {
                (ours.iter()).any(|[our_key, our_value]| our_key == key && covers(our_value, value))
            };
            theirs.iter().all(has_entry)
        }
        _ => values_agree(whole, part),
    }
}

/// Returns true if no value that both trees have differs. Their lists and maps do not count, since
/// two chunks may each have seen other entries of those.
pub(super) fn fields_agree(a: &Tree, b: &Tree) -> bool {
    match &a.value {
        _ if is_blank(a) || is_blank(b) => true,
        Value::Object(_) => {
            has_same_fields(a, b) && a.parts().zip(b.parts()).all(|(a, b)| fields_agree(a, b))
        }
        Value::List(_) | Value::Map(_) | Value::Flattened(_) => true,
        _ => values_agree(a, b),
    }
}

/// Returns true if any other reading of the same item has to be equal to this one. That holds if
/// it has only numbers, booleans, and texts that are quoted or have a fixed form.
pub(super) fn is_reproducible(tree: &Tree) -> bool {
    match &tree.value {
        Value::Object(_) | Value::Tuple(_) => tree.parts().all(is_reproducible),
        Value::Text(_) => tree.is_quoted || !is_free_text(tree),
        Value::Number(_) | Value::Bool(_) => true,
        _ => false,
    }
}

/// Returns true for a text that is no date, number or fixed option.
fn is_free_text(tree: &Tree) -> bool {
    tree.quoting == Some(Quoting::Text) && tree.option_count == 0
}

/// Returns true if both trees are objects with the same keys. Two variants of an enum have not.
pub(super) fn has_same_fields(a: &Tree, b: &Tree) -> bool {
    let names = |tree| Tree::members(tree).iter().map(|(name, _)| name);
    matches!(b.value, Value::Object(_)) && names(a).eq(names(b))
}

/// Returns true if two values that have no fields may be one value of the document.
pub(super) fn values_agree(a: &Tree, b: &Tree) -> bool {
    if a == b {
        return true;
    }
    if !is_free_text(a) || !is_free_text(b) {
        return a.to_sorted_text(Style::Canonical) == b.to_sorted_text(Style::Canonical);
    }

    match (&a.place, &b.place) {
        // A text that was copied from the document may have been cut, but not changed.
        (Some(a), Some(b)) => overlaps(&a.range, &b.range),
        // The model may put a text of its own in other words each time.
        _ => true,
    }
}
