//! The lines of a run that has not finished, so that the same command goes on from there.
//!
//! It is a file in the user's cache folder, named by a hash of the command. Each line is a JSON array of the format's
//! version, a hash of one input, whether that gave a value, and its line of output.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use super::Line;

const VERSION: u32 = 1;

pub struct Journal {
    pub path: PathBuf,
    file: File,
    kept: HashMap<String, Line>,
}

pub fn hash(value: &impl serde::Serialize) -> String {
    let digest = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    digest.iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

impl Journal {
    pub fn open(command: &impl serde::Serialize) -> io::Result<Self> {
        let caches = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let folder = caches.ok_or_else(|| io::Error::other("there is no home folder"))?.join("structout");
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("extract-{}.jsonl", hash(command)));
        let mut options = File::options();
        // It holds what was extracted.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.read(true).append(true).create(true).open(&path)?;
        file.try_lock().map_err(|_| io::Error::other("the same command is running already"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut kept = HashMap::new();
        // A line that an interruption cut short does not parse, and its input is sent again.
        for line in bytes.split(|byte| *byte == b'\n') {
            if let Ok((VERSION, input, has_value, json)) = serde_json::from_slice(line) {
                kept.insert(input, Line { has_value, json });
            }
        }
        Ok(Self { path, file, kept })
    }

    pub fn get(&self, input: &str) -> Option<&Line> {
        self.kept.get(input)
    }

    pub fn keep(&mut self, input: &str, line: &Line) -> io::Result<()> {
        // The line end goes first, to close a line that was cut short.
        let entry = serde_json::json!([VERSION, input, line.has_value, line.json]);
        self.file.write_all(format!("\n{entry}").as_bytes())
    }

    /// Removes it, unless something in it is `needed` by another try.
    pub fn close(self, needed: bool) -> io::Result<()> {
        let is_empty = self.file.metadata()?.len() == 0;
        // Closed first, for systems that cannot remove an open file.
        drop(self.file);
        if needed && !is_empty { Ok(()) } else { fs::remove_file(self.path) }
    }
}
