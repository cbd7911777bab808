//! The hash by which the hub names a file's contents.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use sha1::Sha1;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;

pub(super) enum Checksum {
    /// Of a large file's bytes.
    Sha256(String),
    /// Of a small file, as git stores it.
    GitBlob(String),
}

impl Checksum {
    /// `None` for a tag that is no hash, as a mirror's can be.
    pub(super) fn from_etag(etag: &str) -> Option<Self> {
        let digits = etag
            .trim_start_matches("W/")
            .trim_matches('"')
            .to_ascii_lowercase();
        match digits.len() {
            _ if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) => None,
            64 => Some(Self::Sha256(digits)),
            40 => Some(Self::GitBlob(digits)),
            _ => None,
        }
    }

    pub(super) fn matches(&self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        Ok(match self {
            Self::Sha256(digits) => hash(Sha256::new(), file)? == *digits,
            Self::GitBlob(digits) => {
                let header = format!("blob {}\0", file.metadata()?.len());
                hash(Sha1::new_with_prefix(header), file)? == *digits
            }
        })
    }
}

fn hash(mut hasher: impl Digest, file: File) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 20, file);
    while !reader.fill_buf()?.is_empty() {
        hasher.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hex(&hasher.finalize()))
}
