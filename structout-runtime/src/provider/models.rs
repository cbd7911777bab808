//! What differs between one provider's models, by their names. A name that no route knows is taken for a newer model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Api;
use super::row::{CacheMark, CallIds, Provider, Route};
use crate::model::Effort::{self, High, Low, Max, Medium, Off};
use crate::model::{Forcing, Mode, Profile};
use crate::schema::Dialect;

type Efforts = BTreeMap<Effort, Value>;

/// The efforts under OpenAI's words, and the provider's own word for the highest if it has one.
pub(super) fn efforts(body: fn(&str) -> Value, highest: Option<&str>) -> Efforts {
    let words = [(Off, "none"), (Low, "low"), (Medium, "medium"), (High, "high")];
    words
        .into_iter()
        .chain(highest.map(|word| (Max, word)))
        .map(|(effort, word)| (effort, body(word)))
        .collect()
}

pub(super) fn chat_efforts(highest: Option<&str>) -> Efforts {
    efforts(|word| json!({ "reasoning_effort": word }), highest)
}

pub(super) fn claude_efforts() -> Efforts {
    let adaptive =
        |word: &str| json!({ "thinking": { "type": "adaptive" }, "output_config": { "effort": word } });
    let mut efforts = efforts(adaptive, Some("max"));
    efforts.insert(Off, json!({ "thinking": { "type": "disabled" } }));
    efforts
}

fn thinking_config(config: Value) -> Value {
    json!({ "generationConfig": { "thinkingConfig": config } })
}

pub(super) fn gemini_levels() -> Efforts {
    let levels = [(Low, "LOW"), (Medium, "MEDIUM"), (High, "HIGH")];
    levels.map(|(effort, level)| (effort, thinking_config(json!({ "thinkingLevel": level })))).into()
}

fn never_reasons(row: &mut Provider) {
    row.reasoning.clear();
}

fn always_reasons(row: &mut Provider) {
    row.reasoning.remove(&Off);
}

fn low_to_high(row: &mut Provider) {
    row.reasoning.retain(|effort, _| (Low..=High).contains(effort));
}

/// What Claude needs, through any provider.
pub(super) fn claude(row: &mut Provider) {
    row.profile.dialect = Dialect::Anthropic;
    row.profile.modes.retain(|mode| *mode != Mode::Json);
    // The newest models, and all with manual thinking, answer a forced call with an error.
    row.profile.forcing = Forcing::None;
    row.profile.temperature_with_reasoning = false;
    row.quirks.call_ids = CallIds::Plain;
}

/// What Mistral's models need of a conversation, through any provider.
pub(super) fn mistral_turns(row: &mut Provider) {
    row.quirks.call_ids = CallIds::NineAlphanumeric;
    row.quirks.refuses_user_after_tool = true;
}

/// OpenAI's rules, for a provider that puts the maker's name first.
fn by_openai(row: &mut Provider) {
    let name =
        row.profile.model.trim_start_matches('~').get("openai/".len()..).unwrap_or_default().to_owned();
    row.follow(&GPT, &name);
}

pub(super) const GPT_OSS: Route = (&["*gpt-oss*"], |row| {
    low_to_high(row);
    row.profile.temperature_with_reasoning = true;
});

const CLAUDE_WITHOUT_TEMPERATURE: Route = (
    &[
        "*opus-4-7*",
        "*opus-4.7*",
        "*opus-4-8*",
        "*opus-4.8*",
        "*opus-5*",
        "*sonnet-5*",
        "*-fable*",
        "*-mythos*",
    ],
    |row| row.profile.temperature = false,
);

pub(super) const FINE_TUNED: [Route; 1] = [(&["ft:*"], |row| {
    if row.profile.dialect == Dialect::OpenAi {
        row.profile.dialect = Dialect::OpenAiFineTuned;
    }
})];

pub(super) const GPT: [Route; 6] = [
    GPT_OSS,
    (&["gpt-3*", "gpt-4*", "chatgpt*", "ft:gpt-3*", "ft:gpt-4*", "*-chat-latest"], never_reasons),
    (&["o1*", "o3*", "o4*", "gpt-5", "gpt-5-*", "gpt-5.1-codex*"], low_to_high),
    (&["gpt-5.1*"], |row| row.reasoning.retain(|effort, _| *effort != Max)),
    (&["gpt-6-astra*", "gpt-6.1-sol*", "gpt-6.2*", "gpt-6.3*"], always_reasons),
    (&["*-pro", "*-pro-*"], |row| row.reasoning.retain(|effort, _| *effort >= High)),
];

/// Only known names get the mark: an older model refuses it, and a newer one caches without it too.
pub(super) const GPT_WITH_BREAKPOINTS: Route =
    (&["gpt-5.6*", "gpt-6*"], |row| row.quirks.cache_mark = Some(CacheMark::Breakpoint));

pub(super) const CLAUDE: [Route; 6] = [
    CLAUDE_WITHOUT_TEMPERATURE,
    (&["claude-*"], |row| row.quirks.reasons_unasked = true),
    (&["claude-3*", "claude-4*", "claude-haiku-4*", "claude-sonnet-4*", "claude-opus-4*"], |row| {
        let budget =
            |effort: Effort| json!({ "thinking": { "type": "enabled", "budget_tokens": effort.tokens() } });
        row.reasoning.extend([Low, Medium, High].map(|effort| (effort, budget(effort))));
        row.reasoning.remove(&Max);
        row.quirks.reasons_unasked = false;
    }),
    (&["claude-sonnet-4-6*", "claude-opus-4-6*", "claude-opus-4-7*", "claude-opus-4-8*"], |row| {
        row.reasoning = claude_efforts();
    }),
    (&["claude-sonnet-5-5*"], |row| {
        row.reasoning.insert(Off, json!({ "thinking": { "type": "between_tools" } }));
    }),
    (&["claude-opus-5-5*", "claude-fable*", "claude-mythos*"], always_reasons),
];

pub(super) const GEMINI: [Route; 3] = [
    (&["gemini-2.5*"], |row| {
        let budget = |effort: Effort| thinking_config(json!({ "thinkingBudget": effort.tokens() }));
        row.reasoning = [Off, Low, Medium, High].map(|effort| (effort, budget(effort))).into();
    }),
    (&["gemini-2.5-pro*"], always_reasons),
    (&["gemini-1*", "gemini-2.0*", "gemma*"], never_reasons),
];

pub(super) const BEDROCK: [Route; 2] = [
    // OpenAI's own models are served through Responses alone, under another path.
    (&["openai.gpt-5*", "openai.gpt-6*"], |row| {
        let responses = Provider::new(&row.profile.provider, Api::Responses, "");
        if let Some(host) = row.base_url.strip_suffix(".api.aws/v1") {
            row.base_url = format!("{host}.api.aws/openai/v1");
        }
        row.api = responses.api;
        row.reasoning = responses.reasoning;
        row.profile = Profile { model: std::mem::take(&mut row.profile.model), ..responses.profile };
        row.quirks.call_ids = responses.quirks.call_ids;
    }),
    (&["openai.*"], by_openai),
];

pub(super) const DEEPSEEK: [Route; 1] = [(&["deepseek-flash*"], |row| row.profile.images = true)];

pub(super) const QWEN: [Route; 1] = [(&["qwq*", "qvq*", "*-thinking*"], |row| {
    always_reasons(row);
    row.extra_body.remove("enable_thinking");
    row.profile.modes.retain(|mode| matches!(mode, Mode::Tool | Mode::Prompt));
})];

pub(super) const GROQ: [Route; 3] = [
    (&["*llama*", "*kimi*"], never_reasons),
    (&["*gpt-oss*", "*qwen3.8*"], low_to_high),
    (&["*qwen3-*"], |row| {
        let words = [(Off, "none"), (Medium, "default")];
        row.reasoning = words.map(|(effort, word)| (effort, json!({ "reasoning_effort": word }))).into();
    }),
];

pub(super) const MISTRAL: [Route; 2] = [
    (&["mistral-large-4*", "mistral-large-latest"], always_reasons),
    (&["ministral*", "codestral*", "devstral*", "pixtral*", "open-*", "mistral-large-2*"], never_reasons),
];

pub(super) const VLLM: [Route; 2] = [GPT_OSS, (&["mistralai/*"], mistral_turns)];

/// OpenRouter forwards a request as it is, so each maker's rules hold.
pub(super) const OPENROUTER: [Route; 7] = [
    CLAUDE_WITHOUT_TEMPERATURE,
    (&["anthropic/*"], |row| {
        claude(row);
        row.quirks.cache_mark = Some(CacheMark::Control);
    }),
    (&["google/gemini*"], |row| row.profile.dialect = Dialect::Gemini),
    (&["mistralai/*"], mistral_turns),
    (&["openai/*"], |row| {
        row.profile.temperature_with_reasoning = false;
        row.quirks.call_ids = CallIds::Short(40);
        by_openai(row);
    }),
    (&["*-opus-5.5*", "*-sonnet-5.5*", "*-fable*", "*-mythos*", "*-thinking*"], always_reasons),
    (&["google/gemini-2.5-pro*", "google/gemini-3*", "google/gemini-4*"], always_reasons),
];
