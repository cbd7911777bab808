//! The table of built-in provider specs. What differs between one provider's models is in `models`.

use serde_json::json;

use super::models::{claude, gemini, gpt};
use super::spec::ErrorPattern::{Code, Message};
use super::spec::{CacheMark, CallIds, Provider};
use super::{Api, addresses, models, unknown_variant};
use crate::model::ErrorKind::{BadRequest, Quota, RateLimited, TooLarge};
use crate::model::{Effort, Forcing, Mode};
use crate::schema::Dialect;

/// A provider's name, wire format, base URL and key variable, and the function that sets the rest
/// of its spec. The base URL is empty if it has to come from the environment or the caller.
type Entry = (
    &'static str,
    Api,
    &'static str,
    &'static str,
    fn(&mut Provider),
);

#[rustfmt::skip]
const TABLE: [Entry; 18] = [
    ("openai", Api::Responses, "https://api.openai.com/v1", "OPENAI_API_KEY", openai),
    ("openai-chat", Api::Chat, "https://api.openai.com/v1", "OPENAI_API_KEY", openai_chat),
    ("azure", Api::Responses, "", "AZURE_OPENAI_API_KEY", azure),
    ("azure-entra", Api::Responses, "", "AZURE_OPENAI_AD_TOKEN", azure_entra),
    ("anthropic", Api::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", anthropic),
    ("gemini", Api::Gemini, "https://generativelanguage.googleapis.com/v1beta",
        "GEMINI_API_KEY", gemini),
    ("vertex", Api::Gemini, "", "GOOGLE_OAUTH_ACCESS_TOKEN", vertex),
    ("vertex-anthropic", Api::Anthropic, "", "GOOGLE_OAUTH_ACCESS_TOKEN", vertex_anthropic),
    ("bedrock", Api::Chat, "", "AWS_BEARER_TOKEN_BEDROCK", bedrock),
    ("deepseek", Api::Chat, "https://api.deepseek.com", "DEEPSEEK_API_KEY", deepseek),
    ("qwen", Api::Chat, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY", qwen),
    ("groq", Api::Chat, "https://api.groq.com/openai/v1", "GROQ_API_KEY", groq),
    ("mistral", Api::Chat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", mistral),
    ("openrouter", Api::Chat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", openrouter),
    ("ollama", Api::Chat, "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", ollama),
    ("vllm", Api::Chat, "http://127.0.0.1:8000/v1", "VLLM_API_KEY", vllm),
    ("llamacpp", Api::Chat, "http://127.0.0.1:8080/v1", "LLAMA_API_KEY", llamacpp),
    ("compatible", Api::Chat, "", "STRUCTOUT_API_KEY", compatible),
];

/// The providers that have a batch service. The clouds serve the same formats, but not their batch
/// endpoints.
const WITH_BATCHES: [&str; 4] = ["openai", "openai-chat", "anthropic", "gemini"];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.into_iter().map(|(name, ..)| name)
}

/// Returns the built-in spec of this name, with any base URL that the environment gives it.
pub(super) fn spec(name: &str) -> Option<Provider> {
    let (_, api, base_url, key_variable, configure) =
        TABLE.into_iter().find(|entry| entry.0 == name)?;

    let mut spec = Provider::new(name, api, base_url);
    spec.key_variable = Some(key_variable.into());
    spec.needs_key = base_url.starts_with("https:");
    spec.profile.has_batches = WITH_BATCHES.contains(&name);
    configure(&mut spec);

    if let Some(url) = addresses::gateway(name) {
        spec.base_url = url;
        spec.needs_key = false;
    }
    Some(spec)
}

/// Applies the settings that every spec of a wire format starts with.
pub(super) fn set_format_defaults(spec: &mut Provider) {
    match spec.api {
        Api::Responses => {
            spec.reasoning = models::responses_efforts();
            spec.profile.temperature_with_reasoning = false;
            spec.quirks.call_ids = CallIds::Short(64);
            spec.quirks.overrides = models::FINE_TUNED.into();
        }
        Api::Anthropic => {
            spec.key_header = "x-api-key".into();
            spec.reasoning = claude::efforts();
            claude::set_conversation_rules(spec);
            spec.quirks.cache_mark = Some(CacheMark::Control);
            spec.quirks.overrides = vec![(&["claude-*"], claude::on_messages)];
            spec.quirks.errors = &[
                (Message(400, "prompt is too long"), TooLarge),
                (Message(400, "exceed context limit"), TooLarge),
                (Message(400, "credit balance is too low"), Quota),
                (Message(400, "you have reached your specified"), Quota),
            ];
        }
        Api::Gemini => {
            spec.key_header = "x-goog-api-key".into();
            spec.reasoning = gemini::efforts();
            spec.profile.dialect = Dialect::Gemini;
            spec.profile.schema_with_tools = false;
            spec.quirks.overrides = vec![(&["*"], gemini::on_generate_content)];
            spec.quirks.errors = &[(
                Message(400, "exceeds the maximum number of tokens allowed"),
                TooLarge,
            )];
        }
        Api::Chat => {
            spec.reasoning = models::chat_efforts(None);
            // Many servers turn a schema into a grammar that the model never sees and that blocks
            // tool calls.
            spec.profile.shows_schema = false;
            spec.profile.schema_with_tools = false;
            spec.profile.pdfs = false;
            spec.quirks.overrides = models::FINE_TUNED.into();
        }
        _ => unknown_variant(),
    }
}

/// Applies the settings that OpenAI's service and Azure's have in common.
fn openai_or_azure(spec: &mut Provider) {
    spec.profile.probabilities = true;
    spec.profile.probabilities_with_reasoning = false;
    spec.quirks.takes_cache_key = true;
}

fn openai(spec: &mut Provider) {
    openai_or_azure(spec);
    spec.quirks.overrides.extend(gpt::AT_OPENAI);
}

fn openai_chat(spec: &mut Provider) {
    openai(spec);
    spec.token_cap_field = "max_completion_tokens".into();
    spec.reasoning = models::chat_efforts(Some("xhigh"));
    spec.profile.shows_schema = true;
    spec.profile.schema_with_tools = true;
    spec.profile.pdfs = true;
    spec.profile.temperature_with_reasoning = false;
    spec.quirks.call_ids = CallIds::Short(40);
}

/// Configures Azure OpenAI with a Microsoft Entra ID token in place of an API key.
fn azure_entra(spec: &mut Provider) {
    openai_or_azure(spec);
    spec.quirks.overrides.extend(gpt::AT_AZURE);
    addresses::azure(spec);
}

fn azure(spec: &mut Provider) {
    azure_entra(spec);
    spec.key_header = "api-key".into();
    spec.quirks.token_is_bearer = true;
}

fn anthropic(spec: &mut Provider) {
    spec.quirks.overrides = vec![(&["*"], claude::on_messages)];
    spec.quirks.max_request_bytes = Some(32_000_000);
}

fn gemini(spec: &mut Provider) {
    spec.quirks.takes_store = true;
}

fn vertex(spec: &mut Provider) {
    addresses::vertex(spec, "v1beta1", "google");
    spec.quirks
        .overrides
        .push((&["gemini-2*"], |spec| spec.profile.probabilities = true));
    // Vertex ignores the temperature only from Gemini 3.6, so 3.5 still gets one.
    spec.quirks
        .overrides
        .push((&["gemini-3.5*"], |spec| spec.profile.temperature = true));
}

fn vertex_anthropic(spec: &mut Provider) {
    anthropic(spec);
    addresses::vertex(spec, "v1", "anthropic");
    spec.quirks.is_on_vertex = true;
    spec.profile.image_urls = false;
}

fn bedrock(spec: &mut Provider) {
    addresses::bedrock(spec);
    spec.token_cap_field = "max_completion_tokens".into();
    spec.profile.forcing = Forcing::None;
    spec.quirks.overrides = models::BEDROCK.into();
    spec.quirks.errors = &[
        (Message(400, "input is too long"), TooLarge),
        (Message(400, "maximum context length"), TooLarge),
    ];
}

fn deepseek(spec: &mut Provider) {
    let thinking = |word| json!({ "thinking": { "type": "enabled" }, "reasoning_effort": word });
    spec.reasoning = [
        (Effort::Off, json!({ "thinking": { "type": "disabled" } })),
        (Effort::Low, thinking("low")),
        (Effort::High, thinking("high")),
        (Effort::Max, thinking("max")),
    ]
    .into();
    spec.needs_reasoning = true;
    spec.profile.reasons_by_default = true;
    spec.profile.probabilities = true;
    spec.profile.modes = vec![Mode::Json, Mode::Tool, Mode::Prompt];
    // DeepSeek thinks by default, and then refuses a forced call.
    spec.profile.forcing = Forcing::None;
    spec.profile.images = false;
    spec.quirks.overrides = models::DEEPSEEK.into();
    spec.quirks.errors = &[(Message(400, "maximum context length is"), TooLarge)];
}

fn qwen(spec: &mut Provider) {
    spec.reasoning = Effort::ALL
        .map(|effort| (effort, json!({ "enable_thinking": effort != Effort::Off })))
        .into();
    // Thinking is on by default. A model that thinks may refuse JSON mode, a forced tool call or a
    // request that is not streamed, so it is turned off unless the call asks for it.
    spec.extra_body
        .insert("enable_thinking".into(), false.into());
    spec.profile.modes = vec![Mode::Json, Mode::Native, Mode::Tool, Mode::Prompt];
    spec.profile.forcing = Forcing::None;
    spec.profile.format_with_reasoning = false;
    spec.quirks.reasons_only_in_streams = true;
    spec.quirks.overrides = models::QWEN.into();
    spec.quirks.errors = &[
        // Qwen gives this code for a rate limit, and `Arrearage` for a lack of credit.
        (Code("insufficient_quota"), RateLimited),
        (Code("Arrearage"), Quota),
        (Message(400, "range of input length should be"), TooLarge),
    ];
}

fn groq(spec: &mut Provider) {
    spec.token_cap_field = "max_completion_tokens".into();
    spec.profile.shows_schema = true;
    spec.profile.schema_with_stream = false;
    spec.quirks.overrides = models::GROQ.into();
    spec.quirks.errors = &[(Message(400, "reduce the length of the messages"), TooLarge)];
}

fn mistral(spec: &mut Provider) {
    models::set_mistral_conversation_rules(spec);
    spec.asks_for_usage = false;
    spec.quirks.seed_field = Some("random_seed");
    spec.quirks.takes_cache_key = true;
    spec.quirks.overrides.extend(models::MISTRAL);
    spec.quirks.errors = &[
        (Code("invalid_request_prompt_too_long"), TooLarge),
        (Message(400, "maximum context length"), TooLarge),
    ];
}

fn openrouter(spec: &mut Provider) {
    // Without `require_parameters`, OpenRouter may pick a provider that silently drops the schema.
    spec.extra_body
        .insert("provider".into(), json!({ "require_parameters": true }));
    spec.reasoning = models::responses_efforts();
    spec.profile.pdfs = true;
    spec.quirks.overrides = models::OPENROUTER.into();
    spec.quirks.errors = &[
        (Message(400, "maximum context length is"), TooLarge),
        (Message(400, "prompt is too long"), TooLarge),
        (
            Message(400, "exceeds the maximum number of tokens allowed"),
            TooLarge,
        ),
    ];
}

/// Applies the settings that all self-hosted servers share.
fn self_hosted(spec: &mut Provider) {
    spec.profile.probabilities = true;
    // Without a temperature these servers sample at 0.8 or 1, so one input gets several answers.
    spec.quirks.default_temperature = Some(0.0);
}

fn ollama(spec: &mut Provider) {
    spec.reasoning = models::chat_efforts(Some("max"));
    spec.profile.dialect = Dialect::LlamaCpp;
    spec.profile.forcing = Forcing::None;
    spec.profile.image_urls = false;
    spec.profile.gifs = false;
    self_hosted(spec);
    spec.quirks.drops_messages = true;
    spec.quirks.overrides = vec![models::GPT_OSS];
    spec.quirks.errors = &[(Message(400, "exceeded max context length"), TooLarge)];
}

/// Configures any server that copies Chat Completions and has no spec of its own.
fn compatible(spec: &mut Provider) {
    spec.profile.forcing = Forcing::Required;
    self_hosted(spec);
    spec.quirks.overrides.push(models::BEHIND_GATEWAY);
}

fn vllm(spec: &mut Provider) {
    self_hosted(spec);
    spec.quirks.overrides = models::VLLM.into();
    spec.quirks.errors = &[(Message(400, "maximum context length is"), TooLarge)];
}

fn llamacpp(spec: &mut Provider) {
    let thinking =
        |effort| json!({ "chat_template_kwargs": { "enable_thinking": effort != Effort::Off } });
    spec.reasoning = Effort::ALL.map(|effort| (effort, thinking(effort))).into();
    spec.profile.dialect = Dialect::LlamaCpp;
    spec.profile.forcing = Forcing::Required;
    self_hosted(spec);
    // llama.cpp answers 500 to whatever it cannot do with a request.
    spec.quirks.errors = &[
        (Message(500, "requires --jinja flag"), BadRequest),
        (Message(500, "input is not supported"), BadRequest),
        (Message(500, "jinja exception"), BadRequest),
        (Message(500, "unable to generate parser"), BadRequest),
        (Message(500, "json schema conversion failed"), BadRequest),
    ];
}
