//! Typo suggestions for the names of providers, environments and nodes.

/// Returns the known name that `name` seems to be a typo of, or `None` if `name` is known itself.
pub(super) fn suggest_name<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let known: Vec<_> = known.into_iter().collect();
    if known.contains(&name) {
        return None;
    }

    let distance =
        |other: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    // A short name is allowed only one edit, because two would match many unrelated names.
    let max_distance = if name.len() < 8 { 1 } else { 2 };
    known
        .into_iter()
        .filter(|other| distance(other) <= max_distance)
        .min_by_key(distance)
}
