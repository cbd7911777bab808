//! A model that answers a repeated request from a file. Decoding is greedy, so the rows of the
//! accuracy table can share replies.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use structout_runtime::ErrorKind;
use structout_runtime::model::{BoxFuture, Failure, Format, Model, Profile, Reply, Request, Sink};

/// Wraps a model, and caches its replies in memory and in a file.
pub struct ReplyCache {
    model: Arc<dyn Model>,
    replies: Mutex<HashMap<String, Reply>>,
    /// The file to which each new reply is appended, as a line of JSON.
    log: File,
}

impl ReplyCache {
    /// Opens or creates the cache's file at `path`, and loads the replies in it.
    pub fn open(model: Arc<dyn Model>, path: &Path) -> io::Result<Self> {
        let log = OpenOptions::new().create(true).append(true).open(path)?;
        let lines = fs::read(path)?;

        // A line that an interruption cut short is skipped, and its request is sent again.
        let mut replies = HashMap::new();
        for line in lines.split(|byte| *byte == b'\n') {
            if let Ok((key, reply)) = serde_json::from_slice(line) {
                replies.insert(key, reply);
            }
        }

        Ok(Self {
            model,
            replies: Mutex::new(replies),
            log,
        })
    }

    /// Returns the cache key: the parts of `request` in which this example's calls differ.
    fn key(&self, request: &Request) -> String {
        let schema = if let Format::Schema(schema) = &request.format {
            schema.fingerprint()
        } else {
            ""
        };
        let model = self.model.profile().id();
        serde_json::json!([
            model,
            schema,
            request.instructions,
            request.messages,
            request.probabilities
        ])
        .to_string()
    }

    fn lookup(&self, key: &str) -> Option<Reply> {
        self.replies
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(key)
            .cloned()
    }

    fn insert(&self, key: String, reply: &Reply) -> io::Result<()> {
        // The line break comes first, so that a reply never joins a line that was cut short.
        (&self.log).write_all(format!("\n{}", serde_json::json!([key, reply])).as_bytes())?;
        self.replies
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key, reply.clone());
        Ok(())
    }
}

impl Model for ReplyCache {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        self.model.prepare()
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            // A request with a temperature is a sample for a vote, which has to be drawn anew.
            if request.temperature.is_some() {
                return self.model.send(request, None).await;
            }

            let key = self.key(request);
            if let Some(reply) = self.lookup(&key) {
                return Ok(reply);
            }

            let reply = self.model.send(request, None).await?;
            self.insert(key, &reply).map_err(|error| {
                Failure::new(ErrorKind::Config, format!("cannot save a reply: {error}"))
            })?;
            Ok(reply)
        })
    }
}
