use serde_json::{Map, Value, json};

use super::variable;
use crate::model::{Forcing, Mode, Profile};
use crate::schema::Dialect;

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Chat Completions.
    Chat,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Api {
    /// The feature that compiles the format in, and whether it is on.
    pub(super) fn feature(self) -> (&'static str, bool) {
        match self {
            Self::Responses | Self::Chat => ("openai", cfg!(feature = "openai")),
            Self::Anthropic => ("anthropic", cfg!(feature = "anthropic")),
            Self::Gemini => ("gemini", cfg!(feature = "gemini")),
        }
    }
}

/// All that sets one provider apart. Change a built-in row or make a new one, and pass it to
/// [`ClientBuilder::provider`](crate::ClientBuilder::provider).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Provider {
    /// The wire format.
    pub api: Api,
    /// What precedes the format's own path, such as `https://api.openai.com/v1`. Empty if there is no default.
    pub base_url: String,
    /// The environment variable that holds the key.
    pub key_variable: Option<String>,
    /// Whether a missing key is an error. It never is with a base URL of the caller's.
    pub needs_key: bool,
    /// The header that carries the key. `authorization` gets the `Bearer` prefix.
    pub key_header: String,
    /// The name of the token cap in Chat Completions.
    pub token_cap_field: String,
    /// Whether a Chat Completions stream must be asked for its usage.
    pub asks_for_usage: bool,
    /// Whether Chat Completions needs `reasoning_content` on every turn that calls a tool.
    pub needs_reasoning: bool,
    /// Merged into every request body, before the call's own additions.
    pub extra_body: Map<String, Value>,
    /// What its models can do. The client fills in the model's name.
    pub profile: Profile,
}

pub(super) const NAMES: [&str; 14] = [
    "openai",
    "openai-chat",
    "azure",
    "anthropic",
    "gemini",
    "deepseek",
    "qwen",
    "groq",
    "mistral",
    "openrouter",
    "ollama",
    "vllm",
    "llamacpp",
    "compatible",
];

impl Provider {
    /// A row with the format's usual settings and no key variable.
    pub fn new(name: impl Into<String>, api: Api, base_url: impl Into<String>) -> Self {
        let usual = Profile { images: true, pdfs: api != Api::Chat, ..Profile::new(name, "") };
        let (key_header, profile) = match api {
            Api::Responses => ("authorization", usual),
            // Many servers turn a schema into a grammar that the model never sees and that blocks tool calls.
            Api::Chat => {
                ("authorization", Profile { shows_schema: false, schema_with_tools: false, ..usual })
            }
            // The newest models, and all with manual thinking, answer a forced call with an error.
            Api::Anthropic => {
                let modes = vec![Mode::Native, Mode::Tool, Mode::Prompt];
                ("x-api-key", Profile { dialect: Dialect::Anthropic, modes, forcing: Forcing::None, ..usual })
            }
            Api::Gemini => {
                ("x-goog-api-key", Profile { dialect: Dialect::Gemini, schema_with_tools: false, ..usual })
            }
        };
        Self {
            api,
            base_url: base_url.into(),
            key_variable: None,
            needs_key: false,
            key_header: key_header.into(),
            token_cap_field: "max_tokens".into(),
            asks_for_usage: true,
            needs_reasoning: false,
            extra_body: Map::new(),
            profile,
        }
    }

    /// The built-in row of this name.
    pub fn named(name: &str) -> Option<Self> {
        let (api, base_url, key_variable) = match name {
            "openai" => (Api::Responses, "https://api.openai.com/v1", "OPENAI_API_KEY"),
            "openai-chat" => (Api::Chat, "https://api.openai.com/v1", "OPENAI_API_KEY"),
            "azure" => (Api::Responses, "", "AZURE_OPENAI_API_KEY"),
            "anthropic" => (Api::Anthropic, "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            "gemini" => (Api::Gemini, "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
            "deepseek" => (Api::Chat, "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
            "qwen" => {
                (Api::Chat, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY")
            }
            "groq" => (Api::Chat, "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
            "mistral" => (Api::Chat, "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
            "openrouter" => (Api::Chat, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
            "ollama" => (Api::Chat, "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
            "vllm" => (Api::Chat, "http://127.0.0.1:8000/v1", "VLLM_API_KEY"),
            "llamacpp" => (Api::Chat, "http://127.0.0.1:8080/v1", "LLAMA_API_KEY"),
            "compatible" => (Api::Chat, "", "STRUCTOUT_API_KEY"),
            _ => return None,
        };
        let mut row = Self::new(name, api, base_url);
        row.key_variable = Some(key_variable.into());
        row.needs_key = base_url.starts_with("https:") || name == "azure";
        row.add_quirks(name);
        Some(row)
    }

    fn add_quirks(&mut self, name: &str) {
        let profile = &mut self.profile;
        match name {
            "openai-chat" => {
                self.token_cap_field = "max_completion_tokens".into();
                (profile.shows_schema, profile.schema_with_tools, profile.pdfs) = (true, true, true);
            }
            "azure" => {
                self.key_header = "api-key".into();
                if let Some(endpoint) = variable("AZURE_OPENAI_ENDPOINT") {
                    self.base_url = format!("{}/openai/v1", endpoint.trim().trim_end_matches('/'));
                }
            }
            // Both think by default, and then refuse a forced call.
            "deepseek" => {
                self.needs_reasoning = true;
                profile.modes = vec![Mode::Json, Mode::Tool, Mode::Prompt];
                (profile.forcing, profile.images) = (Forcing::None, false);
            }
            "qwen" => {
                profile.modes = vec![Mode::Json, Mode::Native, Mode::Tool, Mode::Prompt];
                profile.forcing = Forcing::None;
            }
            "groq" => {
                self.token_cap_field = "max_completion_tokens".into();
                (profile.shows_schema, profile.schema_with_stream) = (true, false);
            }
            "mistral" => self.asks_for_usage = false,
            "openrouter" => {
                // Otherwise a route may drop the schema without a word.
                self.extra_body.insert("provider".into(), json!({ "require_parameters": true }));
                profile.pdfs = true;
            }
            "ollama" => (profile.dialect, profile.forcing) = (Dialect::LlamaCpp, Forcing::None),
            "llamacpp" => (profile.dialect, profile.forcing) = (Dialect::LlamaCpp, Forcing::Required),
            "compatible" => profile.forcing = Forcing::Required,
            _ => {}
        }
    }
}
