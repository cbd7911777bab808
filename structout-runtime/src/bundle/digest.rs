//! The hash that identifies bundles, and from which other stored names are made.

/// Returns the SHA-256 of the parts, in hex. Registries store these hashes, so how they are made
/// must never change.
pub(super) fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    structout_core::digest::sha256_with(u64::to_be_bytes, parts)
}
