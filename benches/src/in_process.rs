//! A model with no network and no memory of its requests, and the long reply that is streamed.

use structout_runtime::Client;
use structout_runtime::model::{BoxFuture, Delta, Failure, Model, Profile, Reply, Request, Sink};

pub const DELTA_BYTES: usize = 4;

/// About as many deltas as one read from a socket brings.
const DELTAS_PER_YIELD: usize = 64;

struct Fixed {
    profile: Profile,
    reply: String,
}

impl Model for Fixed {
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

/// A client whose model always gives `reply`, which must be ASCII.
pub fn client(reply: &str) -> Client {
    Client::from_model(Fixed {
        profile: Profile::new("bench", "fixed"),
        reply: reply.to_owned(),
    })
}

/// Paragraphs that take 1,000 bytes each as items of a JSON list.
pub fn paragraphs(count: usize) -> Vec<String> {
    let paragraph: String = "The grinder arrived with a cracked hopper. "
        .chars()
        .cycle()
        .take(997)
        .collect();
    vec![paragraph; count]
}

pub fn article(paragraphs: &[String]) -> String {
    serde_json::json!({ "paragraphs": paragraphs }).to_string()
}
