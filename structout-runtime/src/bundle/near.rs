/// The known name that a new one seems to be meant as.
pub(super) fn near<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let known: Vec<_> = known.into_iter().collect();
    if known.contains(&name) {
        return None;
    }
    let distance =
        |other: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), &other.to_lowercase());
    let most = if name.len() < 8 { 1 } else { 2 };
    known
        .into_iter()
        .filter(|other| distance(other) <= most)
        .min_by_key(distance)
}
