//! Makes the names of tools and definitions valid for providers, and unique.

use std::collections::HashSet;

use super::Def;
use crate::fingerprint::fingerprint;

/// The maximum length of a name that providers accept.
const MAX_NAME_LENGTH: usize = 64;
/// The number of hex digits in the hash that ends a changed name.
const HASH_LENGTH: usize = 8;

/// Returns a name of at most 64 ASCII letters, digits, `_` and `-`, as providers require. A name
/// that has to change ends in a hash of the original, so that different names stay different.
pub(super) fn valid_name(name: &str) -> String {
    let mut valid: String = name
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
        .collect();
    if valid != name || valid.len() > MAX_NAME_LENGTH {
        valid.truncate(MAX_NAME_LENGTH - HASH_LENGTH - 1);
        valid = format!("{valid}_{}", &fingerprint([name])[..HASH_LENGTH]);
    }
    valid
}

/// Makes a valid name from a title that a person or another program gave, such as `geometry.area`.
pub(crate) fn name_from(title: &str) -> String {
    let mut name = title.trim().replace([' ', '.', '/', ':'], "_");
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        name.insert(0, '_');
    }
    valid_name(&name)
}

/// Returns `base`, with a number appended if one of `defs` has that name already.
pub(super) fn unique_name(base: &str, defs: &[Def]) -> String {
    let taken: HashSet<_> = defs.iter().map(|def| &def.name).collect();
    let mut name = base.to_owned();
    let mut number = 1;
    while taken.contains(&name) {
        number += 1;
        name = format!("{base}_{number}");
    }
    name
}
