//! Unit tests on a generated schema, with no model and no network.
//!
//! `cargo test --example schema_tests` runs them, and `cargo run --example schema_tests` prints the
//! schema to save.

use structout_runtime::{LlmOutput, llm_output};

/// A customer's review of a product.
#[llm_output]
#[derive(Debug)]
struct Review {
    #[llm(range(min = 1, max = 5))]
    stars: u8,
    /// Null when the review gives no reason.
    #[llm(length(max = 80))]
    reason: Option<String>,
}

fn main() {
    println!("{:#}", Review::schema());
}

#[cfg(test)]
mod tests {
    use structout_runtime::schema::Dialect;
    use structout_runtime::testing::{assert_accepted, assert_compatible, samples};

    use super::*;

    /// The schema as it was saved before `reason` was added.
    const FIRST_RELEASE: &str = r#"{
        "type": "object",
        "properties": { "stars": { "type": "integer", "minimum": 1, "maximum": 5 } },
        "required": ["stars"],
        "additionalProperties": false
    }"#;

    /// Draws a review's stars. This stands for the application code under test.
    fn star_bar(review: &Review) -> String {
        "*".repeat(review.stars.into()) + &".".repeat(5 - usize::from(review.stars))
    }

    #[test]
    fn anthropic_accepts_the_schema() {
        assert_accepted::<Review>(Dialect::Anthropic);
    }

    #[test]
    fn the_schema_changes_only_on_purpose() {
        assert_eq!(Review::schema().fingerprint(), "b1b8bace53c78e3e");
    }

    #[test]
    fn stored_reviews_and_older_readers_still_work() {
        assert_compatible::<Review>(FIRST_RELEASE);
    }

    #[test]
    fn every_valid_review_can_be_drawn() {
        assert!(
            samples::<Review>(7)
                .take(100)
                .all(|sample| star_bar(&sample.value).len() == 5)
        );
    }

    #[test]
    fn six_stars_are_refused() {
        assert_eq!(
            Review::parse(r#"{"stars":6,"reason":null}"#).unwrap_err()[0].path(),
            "stars"
        );
    }
}
