//! The labels of the examples nearest to an input, as a vote on an enum's options.

use serde_json::Value;

use super::{Message, Request};

impl Request {
    /// The answers of the picked examples, each with its vote: 1 for the nearest, 1/2 for the next, and so on.
    #[doc(hidden)]
    pub fn neighbours(&self) -> Vec<(Value, f64)> {
        let mut neighbours = Vec::new();
        for message in self
            .messages
            .get(self.picked.clone())
            .unwrap_or_default()
            .iter()
            .rev()
        {
            if let Message::Assistant(example) = message {
                let vote = 1.0 / (neighbours.len() + 1) as f64;
                neighbours.push((
                    serde_json::from_str(&example.text).unwrap_or_default(),
                    vote,
                ));
            }
        }
        neighbours
    }
}
