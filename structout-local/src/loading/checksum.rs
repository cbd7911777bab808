//! Verifies a downloaded file against the hash that the hub gives as its ETag.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;

/// A file's expected hash, in lower-case hexadecimal digits.
pub(super) enum Checksum {
    /// The SHA-256 of the file's bytes, which the hub gives for a large file.
    Sha256(String),
    /// The SHA-1 of the file as a git blob, which the hub gives for a small file.
    GitBlob(String),
}

impl Checksum {
    /// Parses an ETag. Returns `None` if it is not a hash, which can happen with a mirror.
    pub(super) fn from_etag(etag: &str) -> Option<Self> {
        let digits = etag
            .trim_start_matches("W/")
            .trim_matches('"')
            .to_ascii_lowercase();
        if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }

        // A SHA-256 has 64 hexadecimal digits, and the SHA-1 of a Git blob has 40.
        match digits.len() {
            64 => Some(Self::Sha256(digits)),
            40 => Some(Self::GitBlob(digits)),
            _ => None,
        }
    }

    pub(super) fn matches(&self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        Ok(match self {
            Self::Sha256(digits) => hex_digest(Sha256::new(), file)? == *digits,
            Self::GitBlob(digits) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                hex_digest(Sha1::new_with_prefix(header), file)? == *digits
            }
        })
    }
}

fn hex_digest(mut hasher: impl Digest, file: File) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, file);
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hex(&hasher.finalize()))
}
