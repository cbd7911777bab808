//! One reply as it is written. It takes logits and adds tokens, and knows nothing of passes or caches.

mod open;

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};
use structout_core::model::{
    Effort, ErrorKind, Failure, Finish, Format, Reply, Request, Token, Usage,
};

use self::open::{Doubt, Mark};
use super::calls::{Choices, Draft, Piece};
use super::chances::Chances;
use super::distinct::Distinct;
use super::engine::{Engine, unenforceable};
use super::grammar::{self, Keys};
use super::guess::Guess;
use super::neighbours::{self, Votes};
use super::respell::respelled;
use super::sample::Sampler;
use super::thought::Thought;
use super::vocabulary::Vocabulary;

/// Ends a reply that loops, when the caller set no cap.
const DEFAULT_MAX_TOKENS: u32 = 2048;

pub(super) struct Writer {
    /// The prompt, and then the reply.
    pub(super) tokens: Vec<u32>,
    pub(super) usage: Usage,
    /// Until it is set, the writer needs the logits that follow `tokens`.
    pub(super) finish: Option<Finish>,
    vocabulary: Arc<Vocabulary>,
    thought: Option<Thought>,
    matcher: Matcher,
    keys: Keys,
    /// The value being written, if it may yet be taken back.
    open: Option<(Mark, Doubt)>,
    /// The answer's tokens, if their probabilities are needed.
    weighed: Option<Vec<Token>>,
    /// Forced tokens that wait for their logits, to be weighed.
    forced: Vec<u32>,
    /// `None` if options are written token by token.
    votes: Option<HashMap<String, Votes>>,
    gives_tokens: bool,
    distinct: Distinct,
    sampler: Sampler,
    draft: Draft,
    /// For the answer alone.
    max_tokens: usize,
    max_bytes: usize,
    context: usize,
}

impl Writer {
    pub(super) fn new(engine: &Engine, request: &Request) -> Result<Self, Failure> {
        let prompt = engine.template.prompt(request, &engine.vocabulary)?;
        let tokens = engine.encode(&prompt.text)?;
        let choices = Choices::new(request, prompt.syntax)?;
        let (grammar, keys) = grammar::grammar(request, &choices)?;
        let unique_lists = match &request.format {
            Format::Schema(schema) if choices.tools.is_empty() => schema.unique_lists(),
            _ => &[],
        };

        // A request's cap includes the room for its effort.
        let effort = request.reasoning.map_or(0, Effort::tokens);
        let cap = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS + effort);
        let thought_tokens = if cap > effort { effort } else { cap / 2 } as usize;
        let context = engine.transformer.context();
        let mut thought = None;
        if let Some(closing) = &prompt.thought_closing {
            let most = thought_tokens.min((context - tokens.len()) / 2);
            thought = Some(Thought::new(closing, most, &engine.vocabulary)?);
        }
        let weighs_options = (request.probabilities || !request.picked.is_empty())
            && request.temperature.unwrap_or(0.0) == 0.0
            && !(keys.options.single.is_empty() && keys.options.lists.is_empty());
        let mut writer = Self {
            usage: Usage::new(tokens.len() as u64, 0),
            tokens,
            finish: None,
            vocabulary: Arc::clone(&engine.vocabulary),
            thought,
            matcher: engine.matcher(grammar)?,
            keys,
            open: None,
            weighed: (request.probabilities || weighs_options).then(Vec::new),
            forced: Vec::new(),
            votes: weighs_options.then(|| neighbours::votes(request)),
            gives_tokens: request.probabilities,
            distinct: Distinct::new(unique_lists),
            sampler: Sampler::new(request.temperature)?,
            draft: Draft::new(choices),
            max_tokens: cap as usize - thought_tokens,
            max_bytes: request.max_reply_bytes,
            context,
        };
        writer.write_forced()?;
        Ok(writer)
    }

    /// Writes the token that the model picks, and all that has to follow it.
    pub(super) fn choose(&mut self, logits: &[f32]) -> Result<(), Failure> {
        if self.thought.is_some() {
            self.think(logits)?;
        } else {
            self.answer(logits)?;
        }
        self.write_forced()
    }

    /// What may well come next, in at most `most` tokens.
    pub(super) fn guess(&self, most: usize) -> Guess {
        let trie = self.vocabulary.tok_trie();
        let most = most.min(self.room());
        if self.thought.is_some() {
            Guess::default()
        } else if self.weighed.is_some() {
            Guess::of_each(&self.tokens, &self.forced, &self.matcher, trie, most)
        } else {
            Guess::new(&self.tokens, &self.matcher, trie, most)
        }
    }

    /// What has settled since the last piece. A string that may yet be dropped has not.
    pub(super) fn piece(&mut self) -> Option<Piece> {
        let ended = self.finish.is_some();
        if ended || self.open.is_none() {
            self.draft.piece(ended)
        } else {
            None
        }
    }

    pub(super) fn reply(&self) -> Option<Reply> {
        let finish = self.finish.clone()?;
        let tokens = self
            .weighed
            .as_ref()
            .filter(|_| self.gives_tokens)
            .cloned()
            .unwrap_or_default();
        let mut reply = Reply::default();
        reply.turn = self.draft.finish();
        reply.finish = finish;
        reply.usage = self.usage;
        reply.tokens = tokens;
        Some(reply)
    }

    /// How many more tokens the answer may have.
    fn room(&self) -> usize {
        let written = (self.usage.output_tokens - self.usage.reasoning_tokens) as usize;
        self.max_tokens
            .saturating_sub(written)
            .min(self.context.saturating_sub(self.tokens.len()))
    }

    fn think(&mut self, logits: &[f32]) -> Result<(), Failure> {
        let Some(mut thought) = self.thought.take() else {
            return Ok(());
        };
        let token = self.sampler.pick(logits, &thought.allowed)?;
        let before = self.tokens.len();
        if thought.write(token, &mut self.tokens) {
            self.thought = Some(thought);
        }
        self.usage.reasoning_tokens += (self.tokens.len() - before) as u64;
        self.usage.output_tokens = self.usage.reasoning_tokens;
        Ok(())
    }

    /// Tokens that the grammar forces need no logits, unless they are to be weighed.
    fn write_forced(&mut self) -> Result<(), Failure> {
        while self.finish.is_none() && self.thought.is_none() && self.forced.is_empty() {
            if self.matcher.is_error() {
                return Err(self.stuck());
            } else if self.matcher.is_stopped() {
                self.finish = Some(Finish::Stop);
            } else if self.room() == 0 {
                self.finish = Some(Finish::Length);
            } else {
                let mut forced = self.matcher.compute_ff_tokens();
                if forced.is_empty() {
                    break;
                }
                forced.truncate(self.room());
                if self.weighed.is_some() {
                    self.forced = forced;
                } else {
                    self.write(&forced)?;
                    self.settle()?;
                }
            }
        }
        Ok(())
    }

    /// Writes one token of the answer.
    fn answer(&mut self, logits: &[f32]) -> Result<(), Failure> {
        let vocabulary = Arc::clone(&self.vocabulary);
        let trie = vocabulary.tok_trie();
        self.open_option();
        let mut allowed = None;
        if self.forced.is_empty() {
            allowed = Some(self.matcher.compute_mask().map_err(|_| self.stuck())?);
        }
        let respelled = allowed
            .as_ref()
            .and_then(|allowed| respelled(logits, allowed, &mut self.matcher, &vocabulary));
        let logits = respelled.as_deref().unwrap_or(logits);
        let chances = LazyCell::new(|| Chances::of(logits));
        let mut others = Vec::new();
        let token = if let Some(mut allowed) = allowed {
            if let Some((_, Doubt::Quote(fork))) = &mut self.open
                && !fork.holds(&chances, &allowed)
            {
                let null = fork.null.clone();
                self.go_back(vec![null])?;
                return self.settle();
            }
            if self.open.is_none() && self.is_at_optional_quote() {
                self.open_quote(&chances, &allowed);
            }
            let token = self.pick(logits, &mut allowed)?;
            if let Some((_, Doubt::Option(search))) = &self.open {
                others = search.others(token, &allowed, &chances);
            }
            token
        } else {
            self.forced.remove(0)
        };
        if self.weighed.is_none() {
            self.write(&[token])?;
            return self.settle();
        }
        others.push(token);
        let mut described = chances.describe(&others, trie);
        let Some(own) = described.pop() else {
            return Ok(());
        };
        if let Some((_, Doubt::Option(search))) = &mut self.open {
            for (other, described) in others.into_iter().zip(described) {
                search.pass_over(other, described);
            }
            search.take(token, own.clone());
        }
        self.write_weighed(token, own)?;
        self.settle()
    }

    fn pick(&mut self, logits: &[f32], allowed: &mut SimpleVob) -> Result<u32, Failure> {
        let mut token = self.sampler.pick(logits, allowed)?;
        while self
            .distinct
            .refuses(self.vocabulary.tok_trie().token(token))
        {
            allowed.disallow_token(token);
            // A list that is still too short cannot end.
            let Ok(other) = self.sampler.pick(logits, allowed) else {
                break;
            };
            token = other;
        }
        Ok(token)
    }

    /// The reply with the item that a `unique` list holds back.
    fn written(&self) -> Vec<u8> {
        [&self.draft.bytes, self.distinct.held()].concat()
    }

    fn write_weighed(&mut self, id: u32, token: Token) -> Result<(), Failure> {
        let length = |writer: &Self| writer.draft.bytes.len() + writer.distinct.held().len();
        let before = length(self);
        self.write(&[id])?;
        let written = (length(self) < before + token.bytes.len()).then(|| self.written());
        let Some(weighed) = self.weighed.as_mut().filter(|_| self.finish.is_none()) else {
            return Ok(());
        };
        let Some(written) = written else {
            weighed.push(token);
            return Ok(());
        };
        // A repeat was left out, and so are its tokens. One stands for what is left of those at its ends.
        let mut rest = &written[..];
        let kept = weighed.iter().take_while(|token| {
            rest.strip_prefix(&token.bytes[..])
                .inspect(|after| rest = after)
                .is_some()
        });
        let kept = kept.count();
        weighed.truncate(kept);
        weighed.push(Token::new(rest, token.probability));
        Ok(())
    }

    fn write(&mut self, tokens: &[u32]) -> Result<(), Failure> {
        self.usage.output_tokens += tokens.len() as u64;
        let trie = self.vocabulary.tok_trie();
        if tokens.iter().any(|token| trie.eos_tokens().contains(token)) {
            self.finish = Some(Finish::Stop);
            return Ok(());
        }
        self.matcher
            .consume_tokens(tokens)
            .map_err(|_| self.stuck())?;
        for token in tokens {
            self.distinct
                .write(trie.token(*token), &mut self.draft.bytes);
            if let Some((mark, _)) = &mut self.open {
                mark.value.extend(trie.token(*token));
            }
        }
        if self.draft.bytes.len() > self.max_bytes {
            let message = format!("the reply is over the limit of {} bytes", self.max_bytes);
            return Err(Failure::new(ErrorKind::TooLarge, message).with_usage(self.usage));
        }
        self.tokens.extend_from_slice(tokens);
        Ok(())
    }

    fn stuck(&self) -> Failure {
        let error = self.matcher.get_error().unwrap_or_default();
        let failure = if error.starts_with("NoExtension") {
            Failure::new(
                ErrorKind::Invalid,
                "no reply can meet the schema: nothing in the input fits a `quoted` field",
            )
        } else {
            unenforceable(&error)
        };
        failure.with_usage(self.usage)
    }
}
