//! SHA-256 hashes of lists of strings, for cache keys, idempotency keys and content digests.

use sha2::{Digest, Sha256};

/// Returns the SHA-256 of the parts, in hex. Each part is prefixed with its length in little-endian
/// order, so that no two lists of parts give the same bytes.
pub fn sha256<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    sha256_with(u64::to_le_bytes, parts)
}

/// Hashes like [`sha256`], with another encoding of the lengths. Stored bundle hashes have them in
/// big-endian order.
pub fn sha256_with<'a>(
    encode_length: fn(u64) -> [u8; 8],
    parts: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(encode_length(part.len() as u64));
        hasher.update(part);
    }
    hex(&hasher.finalize())
}

/// Encodes bytes as lowercase hexadecimal.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
