//! Examples that are picked for each input, a confidence for every field, and thresholds on it.

mod guarantee;
mod picking;
mod probabilities;
mod thresholds;
mod votes;
mod wire;

use structout_runtime::model::{Message, Origin, Profile, Reply, Request, Token};
use structout_runtime::testing::Scripted;

/// A reply from its tokens, with `|` between them. `text@0.7` gives one a probability, and `~rival@0.3` after that a
/// rival. Any other is certain.
fn weighed(tokens: &str) -> Reply {
    let read = |written: &str| match written.rsplit_once('@') {
        Some((text, probability)) => (text.to_owned(), probability.parse().unwrap()),
        None => (written.to_owned(), 1.0),
    };
    let mut reply = Reply::default();
    for written in tokens.split('|') {
        let mut parts = written.split('~').map(read);
        let (text, probability) = parts.next().unwrap();
        reply.turn.text += &text;
        reply
            .tokens
            .push(parts.fold(Token::new(text, probability), |token, rival| {
                token.rival(rival.0, rival.1)
            }));
    }
    reply
}

/// A model of this name that has probabilities.
fn weighing(name: &str, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Scripted {
    let mut profile = Profile::new("scripted", name);
    profile.probabilities = true;
    Scripted::from_fn(move |request| Ok(script(request))).with_profile(profile)
}

fn input(request: &Request) -> &str {
    let mut inputs = request.messages.iter().filter_map(|message| match message {
        Message::User(turn) if turn.origin == Origin::Input => Some(turn.text.as_str()),
        _ => None,
    });
    inputs.next_back().unwrap()
}
