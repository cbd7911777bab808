//! A model that answers one input's requests from the job where it can, and stores its other replies there.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use structout_runtime::model::{BoxFuture, Failure, Model, Profile, Reply, Request, Sink};
use structout_runtime::{AttemptOutcome, Client, Error, ErrorKind};

use super::journal::Journal;
use crate::files::json_hash;
use crate::job::Job;
use crate::job::replies::{self, StoredReply};

/// The replies of one input, which the models of a fallback chain share.
struct Replies {
    job: Job,
    input: String,
    /// The replies of earlier runs. Each is given once, so that a retry reaches the model. A call with
    /// votes sends one request several times.
    earlier: Mutex<Vec<StoredReply>>,
    journal: Arc<Mutex<Journal>>,
}

struct Replaying {
    model: Arc<dyn Model>,
    replies: Arc<Replies>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns a client that replays and stores the replies of an `input`, and whether it has any.
pub(super) fn client_for(
    client: &Client,
    job: &Job,
    input: String,
    journal: &Arc<Mutex<Journal>>,
) -> rusqlite::Result<(Client, bool)> {
    let earlier = job.replies(&input)?;
    let has_replies = !earlier.is_empty();
    let replies = Arc::new(Replies {
        job: job.clone(),
        input,
        earlier: Mutex::new(earlier),
        journal: journal.clone(),
    });
    let replaying = |model| {
        Arc::new(Replaying {
            model,
            replies: replies.clone(),
        }) as _
    };
    Ok((client.clone().map_models(replaying), has_replies))
}

/// Deletes the replies that have led to an `error` and would do so again, so that the next run asks anew.
/// The replies for the chunks that were read are kept, since they would be paid for again.
pub(super) fn discard_wrong_replies(job: &Job, input: &str, error: &Error) -> rusqlite::Result<()> {
    if !matches!(
        error.kind(),
        ErrorKind::Invalid | ErrorKind::Truncated | ErrorKind::Refused
    ) {
        return Ok(());
    }

    let attempts = || error.report().attempts.iter();
    let read: HashSet<_> = attempts()
        .filter(|attempt| attempt.outcome == AttemptOutcome::Valid)
        .map(|attempt| &attempt.chunk)
        .collect();
    let wrong = || attempts().filter(|attempt| !read.contains(&attempt.chunk));
    let ids: Vec<_> = wrong()
        .filter_map(|attempt| attempt.request_id.as_ref()?.parse().ok())
        .collect();
    let cost = wrong().filter_map(|attempt| attempt.cost).sum();
    job.transact(|database| replies::discard(database, input, Some(&ids), cost))
}

impl Replaying {
    /// Returns the hash of a request. It leaves out the cap on tokens, which only changes a reply that is
    /// discarded.
    fn key(&self, request: &Request) -> String {
        let profile = self.model.profile();
        let model = (profile.id(), profile.connection_hash.as_deref());
        let schema = (
            request.answer.fingerprint(),
            request.answer.structural_fingerprint(),
        );
        json_hash(&(
            model,
            schema,
            &request.instructions,
            &request.messages,
            request.temperature,
            request.probabilities,
        ))
    }

    fn take_earlier(&self, key: &str) -> Option<StoredReply> {
        let mut earlier = lock(&self.replies.earlier);
        let index = earlier.iter().position(|stored| stored.request == key)?;
        Some(earlier.remove(index))
    }
}

impl Model for Replaying {
    fn profile(&self) -> &Profile {
        self.model.profile()
    }

    fn has_reply(&self, request: &Request) -> bool {
        let key = self.key(request);
        lock(&self.replies.earlier)
            .iter()
            .any(|stored| stored.request == key)
            || lock(&self.replies.journal).replies(request).is_some()
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        let Replies {
            job,
            input,
            journal,
            ..
        } = &*self.replies;
        Box::pin(async move {
            let key = self.key(request);
            let (id, mut reply) = match self.take_earlier(&key) {
                Some(stored) => (Ok(stored.id), stored.reply),
                None => {
                    let journaled = lock(journal)
                        .replies(request)
                        .and_then(|replies| replies.pop_front());
                    let reply = match journaled {
                        Some(reply) => reply,
                        None => self.model.send(request, sink).await?,
                    };
                    (job.add_reply(input, &key, &reply), reply)
                }
            };

            // The id comes back in the run's report. A failed write only loses the chance to resume.
            reply.request_id = id.ok().map(|id| id.to_string());
            Ok(reply)
        })
    }
}
