//! The table of providers. What differs between one provider's models is in `models`.

use serde_json::json;

use super::Api;
use super::models::{claude, gemini, gpt};
use super::row::Sign::{Code, Words};
use super::row::{CacheMark, CallIds, Provider};
use super::{addresses, models};
use crate::model::ErrorKind::{BadRequest, Quota, RateLimited, TooLarge};
use crate::model::{Effort, Forcing, Mode};
use crate::schema::Dialect;

/// The name, the format, the address, the key's variable, and whatever else sets it apart.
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
    ("gemini", Api::Gemini, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY", gemini),
    ("vertex", Api::Gemini, "", "GOOGLE_OAUTH_ACCESS_TOKEN", vertex),
    ("vertex-anthropic", Api::Anthropic, "", "GOOGLE_OAUTH_ACCESS_TOKEN", vertex_anthropic),
    ("bedrock", Api::Chat, "", "AWS_BEARER_TOKEN_BEDROCK", bedrock),
    ("deepseek", Api::Chat, "https://api.deepseek.com", "DEEPSEEK_API_KEY", deepseek),
    ("qwen", Api::Chat, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY", qwen),
    ("groq", Api::Chat, "https://api.groq.com/openai/v1", "GROQ_API_KEY", groq),
    ("mistral", Api::Chat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY", mistral),
    ("openrouter", Api::Chat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", openrouter),
    ("ollama", Api::Chat, "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", ollama),
    ("vllm", Api::Chat, "http://127.0.0.1:8000/v1", "VLLM_API_KEY", vllm),
    ("llamacpp", Api::Chat, "http://127.0.0.1:8080/v1", "LLAMA_API_KEY", llamacpp),
    ("compatible", Api::Chat, "", "STRUCTOUT_API_KEY", compatible),
];

/// The clouds serve these formats too, but not their batch routes.
const WITH_BATCHES: [&str; 4] = ["openai", "openai-chat", "anthropic", "gemini"];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.into_iter().map(|(name, ..)| name)
}

pub(super) fn row(name: &str) -> Option<Provider> {
    let (_, api, base_url, key_variable, finish) =
        TABLE.into_iter().find(|entry| entry.0 == name)?;
    let mut row = Provider::new(name, api, base_url);
    row.key_variable = Some(key_variable.into());
    row.needs_key = base_url.starts_with("https:");
    row.profile.has_batches = WITH_BATCHES.contains(&name);
    finish(&mut row);
    if let Some(url) = addresses::gateway(name) {
        row.base_url = url;
        row.needs_key = false;
    }
    Some(row)
}

/// What every row of a wire format starts with.
pub(super) fn format(row: &mut Provider) {
    match row.api {
        Api::Responses => {
            row.reasoning = models::efforts(
                |word| json!({ "reasoning": { "effort": word } }),
                Some("xhigh"),
            );
            row.profile.temperature_with_reasoning = false;
            row.quirks.call_ids = CallIds::Short(64);
            row.quirks.routes = models::FINE_TUNED.into();
        }
        Api::Anthropic => {
            row.key_header = "x-api-key".into();
            row.reasoning = claude::efforts();
            claude::conversation(row);
            row.quirks.cache_mark = Some(CacheMark::Control);
            row.quirks.routes = vec![(&["claude-*"], claude::on_messages)];
            row.quirks.errors = &[
                (Words(400, "prompt is too long"), TooLarge),
                (Words(400, "exceed context limit"), TooLarge),
                (Words(400, "credit balance is too low"), Quota),
                (Words(400, "you have reached your specified"), Quota),
            ];
        }
        Api::Gemini => {
            row.key_header = "x-goog-api-key".into();
            row.reasoning = gemini::efforts();
            row.profile.dialect = Dialect::Gemini;
            row.profile.schema_with_tools = false;
            row.quirks.routes = vec![(&["*"], gemini::on_generate_content)];
            row.quirks.errors = &[(
                Words(400, "exceeds the maximum number of tokens allowed"),
                TooLarge,
            )];
        }
        Api::Chat | _ => {
            row.reasoning = models::chat_efforts(None);
            // Many servers turn a schema into a grammar that the model never sees and that blocks tool calls.
            row.profile.shows_schema = false;
            row.profile.schema_with_tools = false;
            row.profile.pdfs = false;
            row.quirks.routes = models::FINE_TUNED.into();
        }
    }
}

/// What OpenAI's service and Azure's have in common.
fn openai_or_azure(row: &mut Provider) {
    row.profile.probabilities = true;
    row.profile.probabilities_with_reasoning = false;
    row.quirks.takes_cache_key = true;
}

fn openai(row: &mut Provider) {
    openai_or_azure(row);
    row.quirks.routes.extend(gpt::AT_OPENAI);
}

fn openai_chat(row: &mut Provider) {
    openai(row);
    row.token_cap_field = "max_completion_tokens".into();
    row.reasoning = models::chat_efforts(Some("xhigh"));
    row.profile.shows_schema = true;
    row.profile.schema_with_tools = true;
    row.profile.pdfs = true;
    row.profile.temperature_with_reasoning = false;
    row.quirks.call_ids = CallIds::Short(40);
}

fn azure_entra(row: &mut Provider) {
    openai_or_azure(row);
    row.quirks.routes.extend(gpt::AT_AZURE);
    addresses::azure(row);
}

fn azure(row: &mut Provider) {
    azure_entra(row);
    row.key_header = "api-key".into();
    row.quirks.token_is_bearer = true;
}

fn anthropic(row: &mut Provider) {
    row.quirks.routes = vec![(&["*"], claude::on_messages)];
    row.quirks.max_request_bytes = Some(32_000_000);
}

fn gemini(row: &mut Provider) {
    row.quirks.takes_store = true;
}

fn vertex(row: &mut Provider) {
    addresses::vertex(row, "v1beta1", "google");
    row.quirks
        .routes
        .push((&["gemini-2*"], |row| row.profile.probabilities = true));
    // Vertex ignores the temperature only from 3.6.
    row.quirks
        .routes
        .push((&["gemini-3.5*"], |row| row.profile.temperature = true));
}

fn vertex_anthropic(row: &mut Provider) {
    anthropic(row);
    addresses::vertex(row, "v1", "anthropic");
    row.quirks.is_on_vertex = true;
    row.profile.image_urls = false;
}

fn bedrock(row: &mut Provider) {
    addresses::bedrock(row);
    row.token_cap_field = "max_completion_tokens".into();
    row.profile.forcing = Forcing::None;
    row.quirks.routes = models::BEDROCK.into();
    row.quirks.errors = &[
        (Words(400, "input is too long"), TooLarge),
        (Words(400, "maximum context length"), TooLarge),
    ];
}

fn deepseek(row: &mut Provider) {
    let thinking = |word| json!({ "thinking": { "type": "enabled" }, "reasoning_effort": word });
    row.reasoning = [
        (Effort::Off, json!({ "thinking": { "type": "disabled" } })),
        (Effort::Low, thinking("low")),
        (Effort::High, thinking("high")),
        (Effort::Max, thinking("max")),
    ]
    .into();
    row.needs_reasoning = true;
    row.profile.reasons_by_default = true;
    row.profile.probabilities = true;
    row.profile.modes = vec![Mode::Json, Mode::Tool, Mode::Prompt];
    // It thinks by default, and then refuses a forced call.
    row.profile.forcing = Forcing::None;
    row.profile.images = false;
    row.quirks.routes = models::DEEPSEEK.into();
    row.quirks.errors = &[(Words(400, "maximum context length is"), TooLarge)];
}

fn qwen(row: &mut Provider) {
    row.reasoning = Effort::ALL
        .map(|effort| (effort, json!({ "enable_thinking": effort != Effort::Off })))
        .into();
    // Thinking is on by default, and models have then refused JSON mode, forced calls and unstreamed ones.
    row.extra_body
        .insert("enable_thinking".into(), false.into());
    row.profile.modes = vec![Mode::Json, Mode::Native, Mode::Tool, Mode::Prompt];
    row.profile.forcing = Forcing::None;
    row.profile.format_with_reasoning = false;
    row.quirks.reasons_only_in_streams = true;
    row.quirks.routes = models::QWEN.into();
    row.quirks.errors = &[
        (Code("insufficient_quota"), RateLimited),
        (Code("Arrearage"), Quota),
        (Words(400, "range of input length should be"), TooLarge),
    ];
}

fn groq(row: &mut Provider) {
    row.token_cap_field = "max_completion_tokens".into();
    row.profile.shows_schema = true;
    row.profile.schema_with_stream = false;
    row.quirks.routes = models::GROQ.into();
    row.quirks.errors = &[(Words(400, "reduce the length of the messages"), TooLarge)];
}

fn mistral(row: &mut Provider) {
    models::mistral_turns(row);
    row.asks_for_usage = false;
    row.quirks.takes_cache_key = true;
    row.quirks.routes.extend(models::MISTRAL);
    row.quirks.errors = &[
        (Code("invalid_request_prompt_too_long"), TooLarge),
        (Words(400, "maximum context length"), TooLarge),
    ];
}

fn openrouter(row: &mut Provider) {
    // Otherwise a route may drop the schema without a word.
    row.extra_body
        .insert("provider".into(), json!({ "require_parameters": true }));
    row.reasoning = models::efforts(
        |word| json!({ "reasoning": { "effort": word } }),
        Some("xhigh"),
    );
    row.profile.pdfs = true;
    row.quirks.routes = models::OPENROUTER.into();
    row.quirks.errors = &[
        (Words(400, "maximum context length is"), TooLarge),
        (Words(400, "prompt is too long"), TooLarge),
        (
            Words(400, "exceeds the maximum number of tokens allowed"),
            TooLarge,
        ),
    ];
}

fn ollama(row: &mut Provider) {
    row.reasoning = models::chat_efforts(Some("max"));
    row.profile.dialect = Dialect::LlamaCpp;
    row.profile.forcing = Forcing::None;
    row.profile.image_urls = false;
    row.profile.gifs = false;
    row.profile.probabilities = true;
    // Without one it samples at 1, whatever the model's own file says.
    row.quirks.default_temperature = Some(0.0);
    row.quirks.drops_messages = true;
    row.quirks.routes = vec![models::GPT_OSS];
    row.quirks.errors = &[(Words(400, "exceeded max context length"), TooLarge)];
}

fn compatible(row: &mut Provider) {
    row.profile.forcing = Forcing::Required;
    row.profile.probabilities = true;
}

fn vllm(row: &mut Provider) {
    row.profile.probabilities = true;
    row.quirks.routes = models::VLLM.into();
    row.quirks.errors = &[(Words(400, "maximum context length is"), TooLarge)];
}

fn llamacpp(row: &mut Provider) {
    let thinking =
        |effort| json!({ "chat_template_kwargs": { "enable_thinking": effort != Effort::Off } });
    row.reasoning = Effort::ALL.map(|effort| (effort, thinking(effort))).into();
    row.profile.dialect = Dialect::LlamaCpp;
    row.profile.forcing = Forcing::Required;
    row.profile.probabilities = true;
    // It answers 500 to whatever it cannot do with a request.
    row.quirks.errors = &[
        (Words(500, "requires --jinja flag"), BadRequest),
        (Words(500, "input is not supported"), BadRequest),
        (Words(500, "jinja exception"), BadRequest),
        (Words(500, "unable to generate parser"), BadRequest),
        (Words(500, "json schema conversion failed"), BadRequest),
    ];
}
