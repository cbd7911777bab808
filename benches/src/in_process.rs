//! A model with no network and no memory of its requests, and the long reply that is streamed.

use structout_runtime::Client;
use structout_runtime::model::{BoxFuture, Delta, Failure, Model, Profile, Reply, Request, Sink};

/// The size of each delta in a streamed reply.
pub const DELTA_BYTES: usize = 4;

/// The model yields after this many deltas, which is about what one read from a socket brings.
const DELTAS_PER_YIELD: usize = 64;

/// A model that always gives the same reply.
struct FixedModel {
    profile: Profile,
    reply: String,
}

impl Model for FixedModel {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn send<'a>(
        &'a self,
        _: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            if let Some(sink) = sink {
                for (index, start) in (0..self.reply.len()).step_by(DELTA_BYTES).enumerate() {
                    sink(Delta::Text(
                        &self.reply[start..self.reply.len().min(start + DELTA_BYTES)],
                    ));
                    if index % DELTAS_PER_YIELD == 0 {
                        tokio::task::yield_now().await;
                    }
                }
            }
            tokio::task::yield_now().await;
            Ok(Reply::text(self.reply.as_str()))
        })
    }
}

/// Returns a client whose model always gives `reply`, which must be ASCII.
pub fn client(reply: &str) -> Client {
    Client::from_model(FixedModel {
        profile: Profile::new("bench", "fixed"),
        reply: reply.to_owned(),
    })
}

/// Returns paragraphs that take 1,000 bytes each as items of a JSON list: 997 characters, two
/// quotation marks and a comma.
pub fn paragraphs(count: usize) -> Vec<String> {
    let paragraph: String = "The grinder arrived with a cracked hopper. "
        .chars()
        .cycle()
        .take(997)
        .collect();
    vec![paragraph; count]
}

/// Returns the JSON reply for an `Article` with these paragraphs.
pub fn article(paragraphs: &[String]) -> String {
    serde_json::json!({ "paragraphs": paragraphs }).to_string()
}
