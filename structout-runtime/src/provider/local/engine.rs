//! A loaded model, and the loop that writes one reply. Everything here blocks.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::gguf_file::Content;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};

use super::calls::{Choices, Draft, Piece};
use super::cancel::Wanted;
use super::checkpoint::{self, Chat};
use super::distinct::Distinct;
use super::explain::Explain;
use super::fork::Fork;
use super::grammar;
use super::llama::{self, Llama};
use super::sample::Sampler;
use super::template::{self, Template};
use super::vocabulary::Vocabulary;
use crate::model::{ErrorKind, Failure, Finish, Format, Reply, Request, Usage};

/// Ends a reply that loops, when the caller set no cap.
const DEFAULT_MAX_TOKENS: u32 = 2048;
/// The most tokens in one pass. It bounds the attention scores' memory and the time to notice a dropped future.
const PASS_TOKENS: usize = 64;
/// llguidance's default limits are for schemas alone. A context's worth of quotable text takes more.
const GRAMMAR_FUEL: u64 = 50_000_000;
const STEP_FUEL: u64 = 5_000_000;

pub(super) struct Engine {
    llama: Llama,
    vocabulary: Arc<Vocabulary>,
    template: Template,
    parsers: ParserFactory,
}

impl Engine {
    pub(super) fn load(path: &Path, wanted: Wanted<'_>) -> Result<Self, Failure> {
        let problem = format!("cannot read {} as a GGUF model", path.display());
        let file = File::open(path).explain(&problem)?;
        let content = Content::read(&mut BufReader::new(&file)).explain(&problem)?;
        if let Some(difference) = llama::difference(&content) {
            return Err(checkpoint::unsupported(&difference));
        }
        let mut vocabulary = Vocabulary::load(&content, path)?;
        let source = match content.metadata.get(template::KEY) {
            Some(source) => source.to_string().explain(&problem)?.clone(),
            None => Chat::read(path.parent().unwrap_or(path))?.template.ok_or_else(template::missing)?,
        };
        let template = Template::new(source, &mut vocabulary)?;
        let vocabulary = Arc::new(vocabulary);

        let tokens: TokEnv = vocabulary.clone();
        let mut parsers = ParserFactory::new_simple(&tokens).explain(&problem)?;
        let limits = parsers.quiet().limits_mut();
        limits.initial_lexer_fuel = GRAMMAR_FUEL;
        limits.step_lexer_fuel = STEP_FUEL;
        // Verbose errors hold the grammar and the reply, and so users' text.
        limits.verbose_errors = false;
        Ok(Self {
            llama: Llama::load(&content, &file, wanted).explain(&problem)?,
            vocabulary,
            template,
            parsers,
        })
    }

    pub(super) fn answer(
        &mut self,
        request: &Request,
        emit: &dyn Fn(Piece) -> Result<(), Failure>,
        wanted: Wanted<'_>,
    ) -> Result<Reply, Failure> {
        let (prompt, syntax) = self.template.prompt(request, &self.vocabulary)?;
        let prompt = self.encode(&prompt)?;
        let choices = Choices::new(request, syntax)?;
        let (grammar, optional_quotes) = grammar::grammar(request, &choices)?;
        let mut matcher = self.matcher(grammar)?;
        let mut fork: Option<Fork> = None;
        let mut distinct = Distinct::new(match &request.format {
            Format::Schema(schema) if choices.tools.is_empty() => schema.unique_lists(),
            _ => &[],
        });
        let mut sampler = Sampler::new(request.temperature)?;
        let cap = (request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) as usize)
            .min(self.llama.context - prompt.len());

        // The last token is read even if it is cached, because its logits are not.
        let cached = self.llama.keep_prefix(prompt.split_last().map_or(&[][..], |(_, before)| before));
        let mut unread = prompt[cached..].to_vec();
        let mut usage = Usage { cached_tokens: cached as u64, ..Usage::new(prompt.len() as u64, 0) };
        let mut draft = Draft::new(&choices);
        let finish = loop {
            let room = cap - usage.output_tokens as usize;
            if matcher.is_error() {
                return Err(stuck(&matcher, usage));
            } else if matcher.is_stopped() {
                break Finish::Stop;
            } else if room == 0 {
                break Finish::Length;
            }
            // Tokens that the grammar forces need no logits. They are read with the next pass, if there is one.
            let mut tokens = matcher.compute_ff_tokens();
            tokens.truncate(room);
            if tokens.is_empty() {
                let mut allowed = matcher.compute_mask().map_err(|_| stuck(&matcher, usage))?;
                let logits = self.read(&std::mem::take(&mut unread), wanted)?;
                if let Some(back) = fork.take_if(|fork| !fork.holds(&logits, &allowed)) {
                    self.llama.rewind(back.position);
                    draft.bytes.truncate(back.bytes);
                    matcher = back.matcher;
                    tokens = vec![back.null];
                } else {
                    let written = draft.bytes.trim_ascii_end();
                    if fork.is_none() && optional_quotes.iter().any(|key| written.ends_with(key.as_bytes())) {
                        let trie = self.vocabulary.tok_trie();
                        fork = Fork::new(
                            &matcher,
                            draft.bytes.len(),
                            self.llama.position(),
                            &logits,
                            &allowed,
                            trie,
                        );
                    }
                    let Some(mut token) = sampler.pick(&logits, &allowed) else {
                        let message = "the tokenizer is not this model's: it has tokens that the model lacks";
                        return Err(Failure::config(message));
                    };
                    while distinct.refuses(self.vocabulary.tok_trie().token(token)) {
                        allowed.disallow_token(token);
                        // A list that is still too short cannot end.
                        let Some(other) = sampler.pick(&logits, &allowed) else { break };
                        token = other;
                    }
                    tokens.push(token);
                }
            }
            usage.output_tokens += tokens.len() as u64;
            let trie = self.vocabulary.tok_trie();
            if tokens.iter().any(|token| trie.eos_tokens().contains(token)) {
                break Finish::Stop;
            }
            matcher.consume_tokens(&tokens).map_err(|_| stuck(&matcher, usage))?;
            for token in &tokens {
                distinct.write(trie.token(*token), &mut draft.bytes);
            }
            if draft.bytes.len() > request.max_reply_bytes {
                let message = format!("the reply is over the limit of {} bytes", request.max_reply_bytes);
                return Err(Failure { usage, ..Failure::new(ErrorKind::TooLarge, message) });
            }
            if fork.as_ref().is_some_and(|fork| fork.is_past(&draft.bytes)) {
                fork = None;
            }
            // A string that may yet be dropped is not streamed.
            if fork.is_none()
                && let Some(piece) = draft.piece(false)
            {
                emit(piece)?;
            }
            unread.extend(tokens);
        };
        if let Some(piece) = draft.piece(true) {
            emit(piece)?;
        }
        Ok(Reply { turn: draft.finish(), finish, usage, ..Reply::default() })
    }

    /// The prompt's tokens, which leave room for at least one more.
    fn encode(&self, prompt: &str) -> Result<Vec<u32>, Failure> {
        let context = self.llama.context;
        let too_long = |size: String| {
            let message = format!(
                "the prompt has {size}, which leaves no room in the model's context of {context} tokens"
            );
            Failure::new(ErrorKind::TooLarge, message)
        };
        // Tokenizing megabytes takes seconds and much memory, so what cannot fit is refused first.
        if prompt.len() / self.vocabulary.tok_trie().max_token_len().max(1) > context {
            return Err(too_long(format!("{} bytes", prompt.len())));
        }
        let tokens = self.vocabulary.encode_prompt(prompt)?;
        if tokens.len() >= context { Err(too_long(format!("{} tokens", tokens.len()))) } else { Ok(tokens) }
    }

    fn matcher(&self, grammar: String) -> Result<Matcher, Failure> {
        let matcher = Matcher::new(self.parsers.create_parser(TopLevelGrammar::from_lark(grammar)));
        match matcher.get_error() {
            Some(error) => Err(unenforceable(&error)),
            None => Ok(matcher),
        }
    }

    /// Feeds `tokens` to the model, and returns the logits of the token after them.
    fn read(&mut self, tokens: &[u32], wanted: Wanted<'_>) -> Result<Vec<f32>, Failure> {
        let problem = "the local model failed";
        let mut state = None;
        for pass in tokens.chunks(PASS_TOKENS) {
            wanted()?;
            state = Some(self.llama.feed(pass).explain(problem)?);
        }
        let state =
            state.ok_or_else(|| Failure::config(format!("{problem}: its chat template wrote nothing")))?;
        self.llama.logits(&state).explain(problem)
    }
}

/// The lines after the first can show the grammar, which holds users' text.
fn unenforceable(error: &str) -> Failure {
    let first_line = error.lines().next().unwrap_or_default();
    Failure::config(format!("the local model cannot enforce the schema: {first_line}"))
}

fn stuck(matcher: &Matcher, usage: Usage) -> Failure {
    let error = matcher.get_error().unwrap_or_default();
    let failure = if error.starts_with("NoExtension") {
        Failure::new(
            ErrorKind::Invalid,
            "no reply can meet the schema: nothing in the input fits a `quoted` field",
        )
    } else {
        unenforceable(&error)
    };
    Failure { usage, ..failure }
}
