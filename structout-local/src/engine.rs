//! A loaded model, and how it starts on a request. Everything here blocks.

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

use super::cancel::Wanted;
use super::checkpoint::{self, Chat};
use super::explain::Explain;
use super::template::{self, Template};
use super::vocabulary::Vocabulary;

/// llguidance's default limits are for schemas alone. A context's worth of quotable text takes more.
const GRAMMAR_FUEL: u64 = 50_000_000;
const STEP_FUEL: u64 = 5_000_000;

pub(super) struct Engine {
    pub(super) transformer: Transformer,
    pub(super) vocabulary: Arc<Vocabulary>,
    pub(super) template: Template,
    parsers: ParserFactory,
}

impl Engine {
    pub(super) fn load(path: &Path, wanted: Wanted<'_>) -> Result<Self, Failure> {
        let problem = format!("cannot read {} as a GGUF model", path.display());
        let file = File::open(path).explain(&problem)?;
        let content = Content::read(&mut BufReader::new(&file)).explain(&problem)?;
        if let Some(difference) = structout_transformer::difference(&content) {
            return Err(checkpoint::unsupported(&difference));
        }
        let instructions = Instructions::fastest();
        tracing::debug!(
            instructions = instructions.name(),
            "loading the embedded model"
        );
        let transformer = Transformer::load(&content, path, instructions, &|| wanted().is_ok())
            .explain(&problem)?;

        let mut vocabulary = Vocabulary::load(&content, path, transformer.vocabulary())?;
        let source = match content.metadata.get(template::KEY) {
            Some(source) => source.to_string().explain(&problem)?.clone(),
            None => Chat::read(path.parent().unwrap_or(path))?
                .template
                .ok_or_else(template::missing)?,
        };
        let template = Template::new(&source, &mut vocabulary)?;
        let vocabulary = Arc::new(vocabulary);

        let tokens: TokEnv = vocabulary.clone();
        let mut parsers = ParserFactory::new_simple(&tokens).explain(&problem)?;
        let limits = parsers.quiet().limits_mut();
        limits.initial_lexer_fuel = GRAMMAR_FUEL;
        limits.step_lexer_fuel = STEP_FUEL;
        // Verbose errors hold the grammar and the reply, and so users' text.
        limits.verbose_errors = false;

        Ok(Self {
            transformer,
            vocabulary,
            template,
            parsers,
        })
    }

    /// The prompt's tokens, which leave room for at least one more.
    pub(super) fn encode(&self, prompt: &str) -> Result<Vec<u32>, Failure> {
        let context = self.transformer.context();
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
        if tokens.is_empty() {
            return Err(Failure::config("the model's chat template wrote nothing"));
        }
        if tokens.len() >= context {
            Err(too_long(format!("{} tokens", tokens.len())))
        } else {
            Ok(tokens)
        }
    }

    pub(super) fn matcher(&self, grammar: String) -> Result<Matcher, Failure> {
        let matcher = Matcher::new(
            self.parsers
                .create_parser(TopLevelGrammar::from_lark(grammar)),
        );
        match matcher.get_error() {
            Some(error) => Err(unenforceable(&error)),
            None => Ok(matcher),
        }
    }
}

/// The lines after the first can show the grammar, which holds users' text.
pub(super) fn unenforceable(error: &str) -> Failure {
    let first_line = error.lines().next().unwrap_or_default();
    Failure::config(format!(
        "the local model cannot enforce the schema: {first_line}"
    ))
}
