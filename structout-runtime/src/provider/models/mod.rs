//! What differs between one provider's models, by their names. The rules list the older models, so that an unknown name
//! gets what is safe for the newest ones.

pub(super) mod claude;
pub(super) mod gemini;
pub(super) mod gpt;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Api;
use super::row::{CacheMark, CallIds, Provider, Route};
use crate::model::Effort::{self, High, Low, Max, Medium, Off};
use crate::model::Mode;
use crate::schema::Dialect;

type Efforts = BTreeMap<Effort, Value>;

/// The efforts under OpenAI's words, and the provider's own word for the highest if it has one.
pub(super) fn efforts(body: fn(&str) -> Value, highest: Option<&str>) -> Efforts {
    let words = [
        (Off, "none"),
        (Low, "low"),
        (Medium, "medium"),
        (High, "high"),
    ];
    words
        .into_iter()
        .chain(highest.map(|word| (Max, word)))
        .map(|(effort, word)| (effort, body(word)))
        .collect()
}

pub(super) fn chat_efforts(highest: Option<&str>) -> Efforts {
    efforts(|word| json!({ "reasoning_effort": word }), highest)
}

/// Returns the major and minor version that follow `prefix` in a name, such as (4, 5) in `claude-haiku-4-5`.
fn version_after(prefix: &str, name: &str) -> Option<(u8, u8)> {
    // A longer number is a date.
    let number = |text: &str| text.parse().ok().filter(|_| text.len() <= 2);
    let mut parts = name.split_once(prefix)?.1.split(['-', '.', '@', ':']);
    let major = number(parts.next()?.trim_end_matches(char::is_alphabetic))?;
    Some((major, parts.next().and_then(number).unwrap_or(0)))
}

fn never_reasons(row: &mut Provider) {
    row.reasoning.clear();
    row.profile.reasons_by_default = false;
}

fn always_reasons(row: &mut Provider) {
    row.reasoning.remove(&Off);
    row.profile.reasons_by_default = true;
}

/// Keeps only these efforts, of a model that always reasons.
fn reasons_at(row: &mut Provider, efforts: &[Effort]) {
    row.reasoning.retain(|effort, _| efforts.contains(effort));
    always_reasons(row);
}

fn low_to_high(row: &mut Provider) {
    reasons_at(row, &[Low, Medium, High]);
}

/// What Mistral's models need of a conversation, through any provider.
pub(super) fn mistral_turns(row: &mut Provider) {
    row.quirks.call_ids = CallIds::NineAlphanumeric;
    row.quirks.refuses_user_after_tool = true;
}

pub(super) const GPT_OSS: Route = (&["*gpt-oss*"], gpt::efforts);

pub(super) const FINE_TUNED: [Route; 1] = [(&["ft:*"], |row| {
    if row.profile.dialect == Dialect::OpenAi {
        row.profile.dialect = Dialect::OpenAiFineTuned;
    }
})];

/// Moves a Bedrock row to the wire format and the path under which a family is served.
fn serve_under(row: &mut Provider, api: Api, path: &str) {
    if let Some(host) = row.base_url.strip_suffix(".api.aws/v1") {
        row.base_url = format!("{host}.api.aws/{path}/v1");
    }
    if api != row.api {
        let usual = Provider::new(&row.profile.provider, api, "");
        row.api = api;
        row.reasoning = usual.reasoning;
        let model = std::mem::take(&mut row.profile.model);
        row.profile = usual.profile;
        row.profile.model = model;
        row.quirks.call_ids = usual.quirks.call_ids;
        row.quirks.cache_mark = usual.quirks.cache_mark;
    }
}

pub(super) const BEDROCK: [Route; 3] = [
    (&["*openai.*"], |row| {
        if !row.profile.model.contains("gpt-oss") {
            serve_under(row, Api::Responses, "openai");
        }
        gpt::efforts(row);
    }),
    (&["google.gemma-4*", "xai.*"], |row| {
        serve_under(row, Api::Chat, "openai")
    }),
    (&["*anthropic.*"], |row| {
        serve_under(row, Api::Anthropic, "anthropic");
        claude::on_messages(row);
        // This endpoint refuses a schema that it is to enforce, and fetches no attachment.
        row.profile.modes = vec![Mode::Tool, Mode::Prompt];
        row.profile.image_urls = false;
        row.quirks.refuses_strict_tools = true;
    }),
];

pub(super) const DEEPSEEK: [Route; 2] = [
    (&["deepseek-flash*"], |row| row.profile.images = true),
    (&["deepseek-chat"], |row| {
        row.profile.reasons_by_default = false
    }),
];

pub(super) const QWEN: [Route; 1] = [(&["qwq*", "qvq*", "*-thinking*"], |row| {
    always_reasons(row);
    row.extra_body.remove("enable_thinking");
    row.profile
        .modes
        .retain(|mode| matches!(mode, Mode::Tool | Mode::Prompt));
})];

pub(super) const GROQ: [Route; 3] = [
    (&["*llama*", "*kimi*"], never_reasons),
    (&["*gpt-oss*", "*qwen3.8*"], low_to_high),
    (&["*qwen3-*"], |row| {
        let words = [(Off, "none"), (Medium, "default")];
        row.reasoning = words
            .map(|(effort, word)| (effort, json!({ "reasoning_effort": word })))
            .into();
        row.profile.reasons_by_default = true;
    }),
];

pub(super) const MISTRAL: [Route; 6] = [
    // Every model that reasons takes `high`.
    (&["*"], |row| reasons_at(row, &[High])),
    (
        &["mistral-small*", "mistral-medium*", "magistral*"],
        |row| {
            row.reasoning
                .insert(Off, json!({ "reasoning_effort": "none" }));
            row.profile.reasons_by_default = false;
        },
    ),
    (&["mistral-large-4*", "mistral-large-latest"], |row| {
        row.reasoning = chat_efforts(None);
        low_to_high(row);
    }),
    (&["*glm-5*", "*glm-latest"], |row| {
        row.reasoning = chat_efforts(None);
        reasons_at(row, &[Low, High]);
    }),
    (
        &[
            "ministral*",
            "codestral*",
            "devstral*",
            "pixtral*",
            "voxtral*",
            "open-*",
            "mistral-large-2*",
        ],
        never_reasons,
    ),
    (
        &[
            "mistral-small-24*",
            "mistral-small-25*",
            "mistral-medium-25*",
        ],
        never_reasons,
    ),
];

pub(super) const VLLM: [Route; 2] = [GPT_OSS, (&["mistralai/*"], mistral_turns)];

/// OpenRouter forwards a request as it is, so each maker's rules hold.
pub(super) const OPENROUTER: [Route; 5] = [
    (&["anthropic/*"], |row| {
        claude::conversation(row);
        claude::limits(row);
        row.quirks.cache_mark = Some(CacheMark::Control);
    }),
    (&["google/gemini*"], |row| {
        row.profile.dialect = Dialect::Gemini;
        gemini::limits(row);
    }),
    (&["mistralai/*"], mistral_turns),
    (&["openai/*"], |row| {
        row.profile.temperature_with_reasoning = false;
        row.quirks.call_ids = CallIds::Short(40);
        gpt::efforts(row);
    }),
    (&["*-thinking*"], always_reasons),
];
