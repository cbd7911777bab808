//! A model in memory: its weights, tokenizer, chat template and grammar compiler, which all
//! requests share. Everything here blocks.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::quantized::gguf_file::Content;
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use structout_core::model::{ErrorKind, Failure};
use structout_transformer::{Instructions, Transformer};

use crate::cancel::Cancellation;
use crate::error::{
    OrFailure, gguf_header_error_kind, open_error_kind, transformer_error_kind, unsupported,
};
use crate::grammar::unenforceable;
use crate::loading::checkpoint::ChatConfig;
use crate::prompt::chat_template::{self, ChatTemplate};
use crate::prompt::vocabulary::Vocabulary;

// These bound the work of llguidance's lexer. Its defaults are for schemas alone, and a grammar
// with a whole context of quotable text takes more.
const INITIAL_LEXER_FUEL: u64 = 50_000_000;
const STEP_LEXER_FUEL: u64 = 5_000_000;

/// The parts of a loaded model.
pub(crate) struct Engine {
    pub(crate) transformer: Transformer,
    pub(crate) vocabulary: Arc<Vocabulary>,
    pub(crate) chat_template: ChatTemplate,
    parser_factory: ParserFactory,
}

impl Engine {
    /// Loads the GGUF file at `path`.
    pub(crate) fn load(path: &Path, cancellation: &Cancellation) -> Result<Self, Failure> {
        let context = format!("cannot read {} as a GGUF model", path.display());
        let file = File::open(path).or_classify(open_error_kind, &context)?;
        let content = Content::read(&mut BufReader::new(&file))
            .or_classify(gguf_header_error_kind, &context)?;
        if let Some(feature) = structout_transformer::unsupported_feature(&content) {
            return Err(unsupported(&feature));
        }

        let instructions = Instructions::fastest();
        tracing::debug!(
            instructions = instructions.name(),
            "loading the embedded model"
        );
        let is_cancelled = || cancellation.is_cancelled();
        let transformer = Transformer::load(&content, path, instructions, &is_cancelled)
            .or_classify(transformer_error_kind, &context)?;

        let mut vocabulary = Vocabulary::load(&content, path, transformer.vocab_size())?;
        let template_source = match content.metadata.get(chat_template::GGUF_KEY) {
            Some(source) => source.to_string().or_storage(&context)?.clone(),
            None => ChatConfig::read(path.parent().unwrap_or(path))?
                .template
                .ok_or_else(chat_template::missing)?,
        };
        let chat_template = ChatTemplate::new(&template_source, &mut vocabulary)?;
        let vocabulary = Arc::new(vocabulary);

        let token_env: TokEnv = vocabulary.clone();
        let mut parser_factory = ParserFactory::new_simple(&token_env).or_config(&context)?;
        let limits = parser_factory.quiet().limits_mut();
        limits.initial_lexer_fuel = INITIAL_LEXER_FUEL;
        limits.step_lexer_fuel = STEP_LEXER_FUEL;
        // Verbose errors hold the grammar and the reply, and so users' text.
        limits.verbose_errors = false;

        Ok(Self {
            transformer,
            vocabulary,
            chat_template,
            parser_factory,
        })
    }

    /// Tokenizes a prompt. Fails unless at least one more token fits in the context.
    pub(crate) fn tokenize_prompt(&self, prompt: &str) -> Result<Vec<u32>, Failure> {
        let context_length = self.transformer.context_length();
        let too_long = |size: String| {
            let message = format!(
                "the prompt has {size}, which leaves no room in the model's context of \
                 {context_length} tokens"
            );
            Failure::new(ErrorKind::TooLarge, message)
        };

        // Tokenizing megabytes takes seconds and much memory, so what cannot fit is rejected first.
        let min_tokens = prompt.len() / self.vocabulary.tok_trie().max_token_len().max(1);
        if min_tokens > context_length {
            return Err(too_long(format!("{} bytes", prompt.len())));
        }

        let tokens = self.vocabulary.encode_prompt(prompt)?;
        if tokens.is_empty() {
            return Err(Failure::config("the model's chat template wrote nothing"));
        }
        if tokens.len() >= context_length {
            return Err(too_long(format!("{} tokens", tokens.len())));
        }
        Ok(tokens)
    }

    /// Compiles a Lark grammar into the matcher that says which tokens may come next.
    pub(crate) fn matcher(&self, lark: String) -> Result<Matcher, Failure> {
        let grammar = TopLevelGrammar::from_lark(lark);
        let matcher = Matcher::new(self.parser_factory.create_parser(grammar));
        match matcher.get_error() {
            Some(error) => Err(unenforceable(&error)),
            None => Ok(matcher),
        }
    }
}
