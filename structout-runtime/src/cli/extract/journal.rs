//! The replies of a run that has not finished, so that the same command pays for none of them
//! again.
//!
//! The journal is a file in the user's cache folder, named by a hash of the command. Each line is a
//! JSON array of the format's version, a hash of a request, and its reply.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};
use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};

const VERSION: u32 = 1;

/// An open journal file, locked for this process.
pub(super) struct Journal {
    pub(super) path: PathBuf,
    file: File,
    /// The replies of earlier runs, by request key. Each is given once, so that a retry reaches the
    /// model. A call with votes sends one request several times, so a key can have several replies.
    earlier: Mutex<HashMap<String, VecDeque<Reply>>>,
}

/// A model that answers from the journal where it can, and adds its other replies to it.
pub(super) struct JournaledModel {
    pub(super) model: Arc<dyn Model>,
    pub(super) journal: Arc<Journal>,
}

/// Returns the first 16 bytes of the SHA-256 of a value's JSON, in hex.
fn hash(value: &impl serde::Serialize) -> String {
    let digest = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    digest
        .iter()
        .take(16)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Returns the key of a request. It leaves out the schema and the model, which the journal's name
/// covers. A request for logprobs gets the suffix `p`.
fn request_key(request: &Request) -> String {
    let key = hash(&(&request.instructions, &request.messages, request.max_tokens));
    if request.probabilities {
        key + "p"
    } else {
        key
    }
}

/// Returns the folder of the journals, and creates it if need be.
fn journal_folder() -> io::Result<PathBuf> {
    let caches = std::env::var_os("XDG_CACHE_HOME")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let caches = caches.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = caches
        .ok_or_else(|| io::Error::other("there is no home folder"))?
        .join("structout");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

impl Journal {
    /// Opens or creates the journal of a command. It loads the replies of earlier runs.
    pub(super) fn open(command: &impl serde::Serialize) -> io::Result<Self> {
        let path = journal_folder()?.join(format!("extract-{}.jsonl", hash(command)));
        let mut file = crate::files::owner_only_options()
            .read(true)
            .append(true)
            .open(&path)?;
        file.try_lock()
            .map_err(|_| io::Error::other("the same command is running already"))?;

        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut earlier = HashMap::<String, VecDeque<Reply>>::new();
        // A line that an interruption cut short does not parse, and its request is sent again.
        for line in bytes.split(|byte| *byte == b'\n') {
            if let Ok((VERSION, request, reply)) = serde_json::from_slice(line) {
                earlier.entry(request).or_default().push_back(reply);
            }
        }

        Ok(Self {
            path,
            file,
            earlier: Mutex::new(earlier),
        })
    }

    fn earlier(&self) -> MutexGuard<'_, HashMap<String, VecDeque<Reply>>> {
        self.earlier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns true if the journal had replies when it was opened.
    pub(super) fn has_earlier_replies(&self) -> bool {
        !self.earlier().is_empty()
    }

    /// Removes and returns the next earlier reply to a request.
    fn take(&self, key: &str) -> Option<Reply> {
        self.earlier().get_mut(key)?.pop_front()
    }

    /// Deletes the journal, unless it has replies and the command may be run again.
    pub(super) fn close(&self, may_resume: bool) -> io::Result<()> {
        if may_resume && self.file.metadata()?.len() > 0 {
            Ok(())
        } else {
            fs::remove_file(&self.path)
        }
    }
}

impl Model for JournaledModel {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn has_reply(&self, request: &Request) -> bool {
        self.journal
            .earlier()
            .get(&request_key(request))
            .is_some_and(|replies| !replies.is_empty())
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        let Self { model, journal } = self;
        Box::pin(async move {
            let key = request_key(request);
            if let Some(reply) = journal.take(&key) {
                return Ok(reply);
            }

            let reply = model.send(request, sink).await?;
            // The line end goes first, to close any earlier line that an interruption cut short.
            let line = format!("\n{}", serde_json::json!([VERSION, key, reply]));
            // A failed write, as on a full disk, is ignored: it only loses the chance to resume.
            let _ = (&journal.file).write_all(line.as_bytes());
            Ok(reply)
        })
    }
}
