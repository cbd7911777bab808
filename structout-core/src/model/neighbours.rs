//! The answers of the examples nearest to an input, as a k-nearest-neighbour vote on an enum's
//! options.

use serde_json::Value;

use super::{Message, Request};

impl Request {
    /// Returns the answers of the examples that were picked for the input, nearest first. Each has
    /// its vote: 1 for the nearest, 1/2 for the next, and so on. The votes count toward an option's
    /// confidence, and toward the embedded model's choice of one.
    #[doc(hidden)]
    pub fn neighbours(&self) -> Vec<(Value, f64)> {
        let picked = self
            .messages
            .get(self.picked_examples.clone())
            .unwrap_or_default();

        let mut neighbours = Vec::new();
        for message in picked.iter().rev() {
            if let Message::Assistant(example) = message {
                // An answer that is not JSON becomes null, and still takes its rank.
                let answer = serde_json::from_str(&example.text).unwrap_or_default();
                let vote = 1.0 / (neighbours.len() + 1) as f64;
                neighbours.push((answer, vote));
            }
        }
        neighbours
    }
}
