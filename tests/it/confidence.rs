//! Few-shot examples that are picked for each input, a confidence for every field, and thresholds
//! on that confidence.

mod few_shot_examples;
mod guarantee;
mod logprob_formats;
mod probabilities;
mod saved_thresholds;
mod threshold_fallbacks;
mod thresholds;
mod triage;
mod unfinished;
mod votes;

use structout_runtime::model::{Message, Origin, Profile, Reply, Request, Token};
use structout_runtime::testing::Scripted;

/// Builds a reply from its tokens, written with `|` between them. `text@0.7` gives a token a
/// probability, and `~other@0.3` after that gives it an alternative. Any other token is certain.
fn reply_from_tokens(tokens: &str) -> Reply {
    let read = |written: &str| match written.rsplit_once('@') {
        Some((text, probability)) => (text.to_owned(), probability.parse().unwrap()),
        None => (written.to_owned(), 1.0),
    };

    let mut reply = Reply::default();
    for written in tokens.split('|') {
        let mut parts = written.split('~').map(read);
        let (text, probability) = parts.next().unwrap();
        reply.turn.text += &text;

        let mut token = Token::new(text, probability);
        for (alternative, probability) in parts {
            token = token.rival(alternative, probability);
        }
        reply.tokens.push(token);
    }
    reply
}

/// Returns a scripted model with this name that reports logprobs.
fn logprobs_model(
    name: &str,
    script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> Scripted {
    let mut profile = Profile::new("scripted", name);
    profile.probabilities = true;
    Scripted::from_fn(move |request| Ok(script(request))).with_profile(profile)
}

/// Returns the text of the request's last input, which is not an example or feedback.
fn last_input(request: &Request) -> &str {
    let mut inputs = request.messages.iter().filter_map(|message| match message {
        Message::User(turn) if turn.origin == Origin::Input => Some(turn.text.as_str()),
        _ => None,
    });
    inputs.next_back().unwrap()
}
