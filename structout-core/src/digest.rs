use sha2::{Digest, Sha256};

/// SHA-256 in hex. Each part goes in after its length, so that no two lists of parts give the same bytes.
pub fn sha256<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    sha256_with(u64::to_le_bytes, parts)
}

/// Like [`sha256`], for a stored format that has its own byte order for the lengths.
pub fn sha256_with<'a>(
    length: fn(u64) -> [u8; 8],
    parts: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(length(part.len() as u64));
        hasher.update(part);
    }
    hex(&hasher.finalize())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
