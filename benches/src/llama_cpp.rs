//! Runs llama.cpp in this process, as the peer of the embedded model. Like llama.cpp's own server,
//! it caches the prompts' common prefix, gives each request a sequence, advances all sequences in
//! each forward pass, and constrains sampling with a grammar.

use std::ffi::CStr;
use std::num::NonZeroU32;

use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::model::{LlamaChatMessage, LlamaChatTemplate, LlamaModel};
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use structout_runtime::Usage;
use structout_runtime::model::{Format, Message, Reply, Request};

use crate::Fallible;
use crate::measure::ensure;

/// The size of the KV cache, which all sequences share.
const CONTEXT_TOKENS: u32 = 4096;
const MAX_SEQUENCES: u32 = 32;
const DEFAULT_MAX_TOKENS: u32 = 200;

/// A loaded model, with its KV cache.
pub struct LlamaCpp {
    model: &'static LlamaModel,
    context: LlamaContext<'static>,
    /// The factory that compiles a JSON Schema into a grammar for this model's tokens.
    parsers: ParserFactory,
    /// The prompt that sequence 0 has in the KV cache, from the previous call of `answer`.
    cached: Vec<LlamaToken>,
}

/// The state of one request while its reply is generated.
struct Sequence {
    id: i32,
    /// The prompt's tokens, followed by those generated so far.
    tokens: Vec<LlamaToken>,
    /// The number of `tokens` that are in the KV cache.
    read: usize,
    sampler: LlamaSampler,
    /// The reply so far, which may end within a UTF-8 character.
    text: Vec<u8>,
    usage: Usage,
    max_tokens: u64,
    has_ended: bool,
}

/// Returns the CPU instruction sets that llama.cpp was built with. Fails if the build lacks AVX2 or
/// AVX-512 VNNI and the CPU has it, since the comparison would be unfair.
#[allow(unsafe_code, reason = "llama-cpp-2 does not wrap this function")]
pub fn instructions() -> Fallible<String> {
    // SAFETY: The function returns a NUL-terminated string, which stays until its next call, and
    // only this thread calls it.
    let info = unsafe { CStr::from_ptr(llama_cpp_sys_2::llama_print_system_info()) }.to_str()?;
    #[cfg(target_arch = "x86_64")]
    for (name, found) in [
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("AVX512_VNNI", is_x86_feature_detected!("avx512vnni")),
    ] {
        let advice = format!(
            "llama.cpp was built without {name}; build it anew with CFLAGS and \
             CXXFLAGS set to -march=native"
        );
        ensure(!found || info.contains(&format!("{name} = 1")), advice)?;
    }
    Ok(info.replace(" = 1 |", "").trim().to_owned())
}

impl LlamaCpp {
    /// Loads a GGUF file, to run on all cores.
    pub fn load(file: &str) -> Fallible<Self> {
        let mut backend = LlamaBackend::init()?;
        backend.void_logs();
        // The backend and the model are leaked because the context borrows them. The process ends
        // with the benchmark.
        let backend = Box::leak(Box::new(backend));
        let model = Box::leak(Box::new(LlamaModel::load_from_file(
            backend,
            file,
            &LlamaModelParams::default(),
        )?));
        let threads = i32::try_from(std::thread::available_parallelism()?.get())?;
        let settings = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(CONTEXT_TOKENS))
            .with_n_batch(CONTEXT_TOKENS)
            .with_n_seq_max(MAX_SEQUENCES)
            .with_kv_unified(true)
            .with_n_threads(threads)
            .with_n_threads_batch(threads);
        let parsers = ParserFactory::new_simple(&LlamaSampler::llguidance_tok_env(model))?;
        Ok(Self {
            model,
            context: model.new_context(backend, settings)?,
            parsers,
            cached: Vec::new(),
        })
    }

    /// Answers up to [`MAX_SEQUENCES`] requests at once.
    pub fn answer(&mut self, requests: &[Request]) -> Fallible<Vec<Reply>> {
        let mut sequences = Vec::new();
        for (id, request) in (0..).zip(requests) {
            sequences.push(self.sequence(id, request)?);
        }
        self.reuse_cached_prefix(&mut sequences)?;
        self.generate(&mut sequences)?;

        let reply = |sequence: Sequence| {
            let mut reply = Reply::text(String::from_utf8_lossy(&sequence.text));
            reply.usage = sequence.usage;
            reply
        };
        Ok(sequences.into_iter().map(reply).collect())
    }

    /// Keeps the cached prefix that all prompts share, and gives it to every sequence. At least one
    /// token of each prompt is left to read, since sampling needs its logits.
    fn reuse_cached_prefix(&mut self, sequences: &mut [Sequence]) -> Fallible {
        let shared = |sequence: &Sequence| {
            sequence
                .tokens
                .iter()
                .zip(&self.cached)
                .take_while(|(a, b)| a == b)
                .count()
        };
        let prefix = sequences
            .iter()
            .map(|sequence| shared(sequence).min(sequence.tokens.len() - 1))
            .min()
            .unwrap_or(0);
        self.context
            .clear_kv_cache_seq(None, Some(prefix as u32), None)?;
        self.context.llama_kv_cache_seq_keep(0);
        for sequence in &mut *sequences {
            sequence.read = prefix;
            self.context.copy_kv_cache_seq(0, sequence.id, None, None)?;
        }
        self.cached.clone_from(&sequences[0].tokens);
        Ok(())
    }

    /// Runs forward passes until all sequences have ended. Each pass reads the new tokens of the
    /// unfinished ones, and samples one token for each.
    fn generate(&mut self, sequences: &mut [Sequence]) -> Fallible {
        let mut batch = LlamaBatch::new(CONTEXT_TOKENS as usize, 1);
        while sequences.iter().any(|sequence| !sequence.has_ended) {
            batch.clear();
            // Each row is the position in the batch of a sequence's last token.
            let mut rows = Vec::new();
            for sequence in sequences.iter_mut().filter(|sequence| !sequence.has_ended) {
                for position in sequence.read..sequence.tokens.len() {
                    let is_last = position + 1 == sequence.tokens.len();
                    batch.add(
                        sequence.tokens[position],
                        position as i32,
                        &[sequence.id],
                        is_last,
                    )?;
                }
                sequence.read = sequence.tokens.len();
                rows.push((batch.n_tokens() - 1, sequence));
            }
            self.context.decode(&mut batch)?;
            for (row, sequence) in rows {
                let token = sequence.sampler.sample(&self.context, row);
                sequence.add(token, self.model);
            }
        }
        Ok(())
    }

    /// Renders a request with the ChatML template, and returns its tokens.
    pub fn prompt(&self, request: &Request) -> Fallible<Vec<LlamaToken>> {
        let mut turns = vec![LlamaChatMessage::new(
            "system".into(),
            request.instructions.clone(),
        )?];
        for message in &request.messages {
            turns.push(match message {
                Message::User(user) => LlamaChatMessage::new("user".into(), user.text.clone())?,
                // The JSON gets the spaces that the embedded model puts in its examples.
                Message::Assistant(turn) => LlamaChatMessage::new(
                    "assistant".into(),
                    turn.text.replace("\":", "\": ").replace(",\"", ", \""),
                )?,
                _ => return Err("the benchmark has no tools".into()),
            });
        }
        let prompt =
            self.model
                .apply_chat_template(&LlamaChatTemplate::new("chatml")?, &turns, true)?;
        Ok(self.model.vocab().tokenize(prompt.as_bytes(), false, true))
    }

    /// Creates a request's sequence, with a greedy sampler that follows any schema.
    fn sequence(&self, id: i32, request: &Request) -> Fallible<Sequence> {
        let tokens = self.prompt(request)?;
        let mut samplers = Vec::new();
        if let Format::Schema(schema) = &request.format {
            let mut schema: Value = serde_json::from_str(schema.as_json())?;
            schema["x-guidance"] = json!({
                "lenient": true, "whitespace_flexible": false,
                "item_separator": ", ", "key_separator": ": ",
            });
            let parser = self
                .parsers
                .create_parser(TopLevelGrammar::from_json_schema(schema))?;
            samplers.push(LlamaSampler::from(Matcher::new(Ok(parser))));
        }
        samplers.push(LlamaSampler::greedy());
        Ok(Sequence {
            id,
            usage: Usage::new(tokens.len() as u64, 0),
            tokens,
            read: 0,
            sampler: LlamaSampler::chain_simple(samplers),
            text: Vec::new(),
            max_tokens: request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).into(),
            has_ended: false,
        })
    }
}

impl Sequence {
    /// Appends a generated token. The reply ends at the end token, at the token cap, or as soon as
    /// it is complete JSON, which saves the pass for the end token.
    fn add(&mut self, token: LlamaToken, model: &LlamaModel) {
        self.tokens.push(token);
        self.text
            .extend(model.vocab().token_to_piece(token, false, None));
        self.usage.output_tokens += 1;
        self.has_ended = model.vocab().is_eog(token)
            || self.usage.output_tokens == self.max_tokens
            || serde_json::from_slice::<Value>(&self.text).is_ok();
    }
}
