//! One reply as it is written. It takes logits and adds tokens, and knows nothing of passes or caches.

use std::sync::Arc;

use llguidance::Matcher;
use llguidance::toktrie::{SimpleVob, TokenizerEnv};

use super::calls::{Choices, Draft, Piece};
use super::distinct::Distinct;
use super::engine::{Engine, unenforceable};
use super::fork::Fork;
use super::grammar;
use super::guess::Guess;
use super::sample::Sampler;
use super::thought::Thought;
use super::vocabulary::Vocabulary;
use crate::model::{Effort, ErrorKind, Failure, Finish, Format, Reply, Request, Usage};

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
    optional_quotes: Vec<String>,
    fork: Option<Fork>,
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
        let (grammar, optional_quotes) = grammar::grammar(request, &choices)?;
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
        let mut writer = Self {
            usage: Usage::new(tokens.len() as u64, 0),
            tokens,
            finish: None,
            vocabulary: Arc::clone(&engine.vocabulary),
            thought,
            matcher: engine.matcher(grammar)?,
            optional_quotes,
            fork: None,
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
            let token = self.pick(logits)?;
            self.write(&[token])?;
        }
        self.write_forced()
    }

    /// What may well come next, in at most `most` tokens.
    pub(super) fn guess(&self, most: usize) -> Guess {
        match self.thought {
            Some(_) => Guess::default(),
            None => {
                Guess::new(&self.tokens, &self.matcher, self.vocabulary.tok_trie(), most.min(self.room()))
            }
        }
    }

    /// What has settled since the last piece. A string that may yet be dropped has not.
    pub(super) fn piece(&mut self) -> Option<Piece> {
        let ended = self.finish.is_some();
        if ended || self.fork.is_none() { self.draft.piece(ended) } else { None }
    }

    pub(super) fn reply(&self) -> Option<Reply> {
        let finish = self.finish.clone()?;
        Some(Reply { turn: self.draft.finish(), finish, usage: self.usage, ..Reply::default() })
    }

    /// How many more tokens the answer may have.
    fn room(&self) -> usize {
        let written = (self.usage.output_tokens - self.usage.reasoning_tokens) as usize;
        (self.max_tokens - written).min(self.context.saturating_sub(self.tokens.len()))
    }

    fn think(&mut self, logits: &[f32]) -> Result<(), Failure> {
        let Some(mut thought) = self.thought.take() else { return Ok(()) };
        let token = self.sampler.pick(logits, &thought.allowed)?;
        let before = self.tokens.len();
        if thought.write(token, &mut self.tokens) {
            self.thought = Some(thought);
        }
        self.usage.reasoning_tokens += (self.tokens.len() - before) as u64;
        self.usage.output_tokens = self.usage.reasoning_tokens;
        Ok(())
    }

    /// Tokens that the grammar forces need no logits.
    fn write_forced(&mut self) -> Result<(), Failure> {
        while self.finish.is_none() && self.thought.is_none() {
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
                self.write(&forced)?;
            }
        }
        Ok(())
    }

    fn pick(&mut self, logits: &[f32]) -> Result<u32, Failure> {
        let mut allowed = self.matcher.compute_mask().map_err(|_| self.stuck())?;
        if let Some(back) = self.fork.take_if(|fork| !fork.holds(logits, &allowed)) {
            self.tokens.truncate(back.position);
            self.draft.bytes.truncate(back.bytes);
            self.matcher = back.matcher;
            return Ok(back.null);
        }
        self.fork_at_optional_quote(logits, &allowed);
        let mut token = self.sampler.pick(logits, &allowed)?;
        while self.distinct.refuses(self.vocabulary.tok_trie().token(token)) {
            allowed.disallow_token(token);
            // A list that is still too short cannot end.
            let Ok(other) = self.sampler.pick(logits, &allowed) else { break };
            token = other;
        }
        Ok(token)
    }

    fn fork_at_optional_quote(&mut self, logits: &[f32], allowed: &SimpleVob) {
        let written = self.draft.bytes.trim_ascii_end();
        if self.fork.is_none() && self.optional_quotes.iter().any(|key| written.ends_with(key.as_bytes())) {
            let trie = self.vocabulary.tok_trie();
            self.fork =
                Fork::new(&self.matcher, self.draft.bytes.len(), self.tokens.len(), logits, allowed, trie);
        }
    }

    fn write(&mut self, tokens: &[u32]) -> Result<(), Failure> {
        self.usage.output_tokens += tokens.len() as u64;
        let trie = self.vocabulary.tok_trie();
        if tokens.iter().any(|token| trie.eos_tokens().contains(token)) {
            self.finish = Some(Finish::Stop);
            return Ok(());
        }
        self.matcher.consume_tokens(tokens).map_err(|_| self.stuck())?;
        for token in tokens {
            self.distinct.write(trie.token(*token), &mut self.draft.bytes);
        }
        if self.draft.bytes.len() > self.max_bytes {
            let message = format!("the reply is over the limit of {} bytes", self.max_bytes);
            return Err(Failure { usage: self.usage, ..Failure::new(ErrorKind::TooLarge, message) });
        }
        self.fork.take_if(|fork| fork.is_past(&self.draft.bytes));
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
        Failure { usage: self.usage, ..failure }
    }
}
