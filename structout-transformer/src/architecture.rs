//! The families of models that the forward pass supports, and how they differ.

/// A family of models that the forward pass supports.
#[derive(Clone, Copy, PartialEq)]
pub enum Architecture {
    Llama,
    SmolLm3,
    Qwen2,
    Qwen3,
}

impl Architecture {
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Llama, Self::SmolLm3, Self::Qwen2, Self::Qwen3]
            .into_iter()
            .find(|known| known.name() == name)
    }

    /// Returns the name that both GGUF and `config.json` have for the architecture.
    pub fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::SmolLm3 => "smollm3",
            Self::Qwen2 => "qwen2",
            Self::Qwen3 => "qwen3",
        }
    }

    /// Returns the full metadata key of one of this architecture's settings.
    pub fn key(self, setting: &str) -> String {
        format!("{}.{setting}", self.name())
    }

    /// Returns true if GGUF puts the two dimensions of a RoPE pair side by side. A Hugging Face
    /// checkpoint never does.
    pub fn has_interleaved_rope(self) -> bool {
        matches!(self, Self::Llama | Self::SmolLm3)
    }

    /// Returns true if `layer` applies RoPE. SmolLM3 leaves it out of every fourth layer.
    pub fn uses_rope_in(self, layer: usize) -> bool {
        self != Self::SmolLm3 || layer % 4 != 3
    }

    /// Returns true if each query head and key head is normalized before RoPE.
    pub fn has_qk_norm(self) -> bool {
        self == Self::Qwen3
    }
}
