//! A short hash that is the same in every build, for telling whether something has changed.

/// Returns the 64-bit FNV-1a hash of the parts, in hex. The hash is not cryptographic, so it
/// detects change but guards no secret.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    // The byte 0xff never occurs in UTF-8, so it marks the end of each part unambiguously.
    let bytes = parts
        .into_iter()
        .flat_map(|part| part.bytes().chain([0xff]));
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}
