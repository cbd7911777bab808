//! Model overrides: what differs between one provider's models, matched by their names. The rules
//! list the older models, so that an unknown name gets what is safe for the newest ones. Each
//! constant that is named for a provider lists its overrides, as patterns of names with a change to
//! the spec.

pub(super) mod claude;
pub(super) mod gemini;
pub(super) mod gpt;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Api;
use super::spec::{CacheMark, CallIds, ModelOverride, Provider};
use crate::model::Effort::{self, High, Low, Max, Medium, Off};
use crate::model::Mode;
use crate::schema::Dialect;

/// The reasoning efforts that a model takes, each with the object that it adds to a request's body.
type Efforts = BTreeMap<Effort, Value>;

/// Returns the efforts under OpenAI's names, which `body` puts into an object. `highest` is the
/// provider's own name for [`Effort::Max`], if it has one.
fn efforts(body: fn(&str) -> Value, highest: Option<&str>) -> Efforts {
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

/// Returns the efforts as the `reasoning_effort` of Chat Completions.
pub(super) fn chat_efforts(highest: Option<&str>) -> Efforts {
    efforts(|word| json!({ "reasoning_effort": word }), highest)
}

/// Returns the efforts as the `reasoning.effort` of Responses, which OpenRouter takes too.
pub(super) fn responses_efforts() -> Efforts {
    efforts(
        |word| json!({ "reasoning": { "effort": word } }),
        Some("xhigh"),
    )
}

/// Returns the major and minor version that follow `prefix` in a name, such as (4, 5) in
/// `claude-haiku-4-5`.
fn version_after(prefix: &str, name: &str) -> Option<(u8, u8)> {
    // A number of more than two digits is a date, and not a version.
    let number = |text: &str| text.parse().ok().filter(|_| text.len() <= 2);
    let mut parts = name.split_once(prefix)?.1.split(['-', '.', '@', ':']);
    let major = number(parts.next()?.trim_end_matches(char::is_alphabetic))?;
    Some((major, parts.next().and_then(number).unwrap_or(0)))
}

/// Sets up a model that cannot reason.
fn never_reasons(spec: &mut Provider) {
    spec.reasoning.clear();
    spec.profile.reasons_by_default = false;
}

/// Sets up a model whose reasoning cannot be turned off.
fn always_reasons(spec: &mut Provider) {
    spec.reasoning.remove(&Off);
    spec.profile.reasons_by_default = true;
}

/// Sets up a model that always reasons, and takes only these efforts.
fn reasons_at(spec: &mut Provider, efforts: &[Effort]) {
    spec.reasoning.retain(|effort, _| efforts.contains(effort));
    always_reasons(spec);
}

/// Sets up a model that always reasons, at a low, medium or high effort.
fn reasons_low_to_high(spec: &mut Provider) {
    reasons_at(spec, &[Low, Medium, High]);
}

/// Sets what Mistral's models need of a conversation, through any provider.
pub(super) fn set_mistral_conversation_rules(spec: &mut Provider) {
    spec.quirks.call_ids = CallIds::NineAlphanumeric;
    spec.quirks.refuses_user_after_tool = true;
}

fn is_gpt_oss(spec: &Provider) -> bool {
    spec.profile.model.to_ascii_lowercase().contains("gpt-oss")
}

/// The override for OpenAI's open-weight models on any server.
pub(super) const GPT_OSS: ModelOverride = (&["*gpt-oss*"], gpt::set_efforts);

/// The override for closed-weight models, which a compatible server can offer only as a gateway.
/// Many of them refuse a temperature, so they get no default one.
pub(super) const BEHIND_GATEWAY: ModelOverride = (
    &[
        "*gpt-*",
        "*claude*",
        "*gemini*",
        "o1*",
        "o3*",
        "o4*",
        "openai/o*",
    ],
    |spec| {
        if !is_gpt_oss(spec) {
            spec.quirks.default_temperature = None;
        }
    },
);

/// The override for OpenAI's fine-tuned models, whose strict mode takes fewer schema keywords.
pub(super) const FINE_TUNED: [ModelOverride; 1] = [(&["ft:*"], |spec| {
    if spec.profile.dialect == Dialect::OpenAi {
        spec.profile.dialect = Dialect::OpenAiFineTuned;
    }
})];

/// Moves a Bedrock spec to the wire format and the path under which a family of models is served.
fn serve_under(spec: &mut Provider, api: Api, path: &str) {
    if let Some(host) = spec.base_url.strip_suffix(".api.aws/v1") {
        spec.base_url = format!("{host}.api.aws/{path}/v1");
    }

    if api != spec.api {
        let defaults = Provider::new(&spec.profile.provider, api, "");
        spec.api = api;
        spec.reasoning = defaults.reasoning;
        let model = std::mem::take(&mut spec.profile.model);
        spec.profile = defaults.profile;
        spec.profile.model = model;
        spec.quirks.call_ids = defaults.quirks.call_ids;
        spec.quirks.cache_mark = defaults.quirks.cache_mark;
    }
}

pub(super) const BEDROCK: [ModelOverride; 3] = [
    (&["*openai.*"], |spec| {
        if !is_gpt_oss(spec) {
            serve_under(spec, Api::Responses, "openai");
        }
        gpt::set_efforts(spec);
    }),
    (&["google.gemma-4*", "xai.*"], |spec| {
        serve_under(spec, Api::Chat, "openai")
    }),
    (&["*anthropic.*"], |spec| {
        serve_under(spec, Api::Anthropic, "anthropic");
        claude::on_messages(spec);
        // This endpoint refuses a schema that it is to enforce, and fetches no attachment.
        spec.profile.modes = vec![Mode::Tool, Mode::Prompt];
        spec.profile.image_urls = false;
        spec.quirks.refuses_strict_tools = true;
    }),
];

pub(super) const DEEPSEEK: [ModelOverride; 2] = [
    (&["deepseek-flash*"], |spec| spec.profile.images = true),
    (&["deepseek-chat"], |spec| {
        spec.profile.reasons_by_default = false
    }),
];

pub(super) const QWEN: [ModelOverride; 1] = [(&["qwq*", "qvq*", "*-thinking*"], |spec| {
    always_reasons(spec);
    spec.extra_body.remove("enable_thinking");
    spec.profile
        .modes
        .retain(|mode| matches!(mode, Mode::Tool | Mode::Prompt));
})];

pub(super) const GROQ: [ModelOverride; 3] = [
    (&["*llama*", "*kimi*"], never_reasons),
    (&["*gpt-oss*", "*qwen3.8*"], reasons_low_to_high),
    (&["*qwen3-*"], |spec| {
        let words = [(Off, "none"), (Medium, "default")];
        spec.reasoning = words
            .map(|(effort, word)| (effort, json!({ "reasoning_effort": word })))
            .into();
        spec.profile.reasons_by_default = true;
    }),
];

pub(super) const MISTRAL: [ModelOverride; 6] = [
    // Every model that reasons takes `high`.
    (&["*"], |spec| reasons_at(spec, &[High])),
    (
        &["mistral-small*", "mistral-medium*", "magistral*"],
        |spec| {
            spec.reasoning
                .insert(Off, json!({ "reasoning_effort": "none" }));
            spec.profile.reasons_by_default = false;
        },
    ),
    (&["mistral-large-4*", "mistral-large-latest"], |spec| {
        spec.reasoning = chat_efforts(None);
        reasons_low_to_high(spec);
    }),
    (&["*glm-5*", "*glm-latest"], |spec| {
        spec.reasoning = chat_efforts(None);
        reasons_at(spec, &[Low, High]);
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

pub(super) const VLLM: [ModelOverride; 2] =
    [GPT_OSS, (&["mistralai/*"], set_mistral_conversation_rules)];

/// The overrides for OpenRouter. It forwards a request as it is, so each maker's rules apply.
pub(super) const OPENROUTER: [ModelOverride; 5] = [
    (&["anthropic/*"], |spec| {
        claude::set_conversation_rules(spec);
        claude::set_capabilities(spec);
        spec.quirks.cache_mark = Some(CacheMark::Control);
    }),
    (&["google/gemini*"], |spec| {
        spec.profile.dialect = Dialect::Gemini;
        gemini::set_capabilities(spec);
    }),
    (&["mistralai/*"], set_mistral_conversation_rules),
    (&["openai/*"], |spec| {
        spec.profile.temperature_with_reasoning = false;
        spec.quirks.call_ids = CallIds::Short(40);
        gpt::set_efforts(spec);
    }),
    (&["*-thinking*"], always_reasons),
];
