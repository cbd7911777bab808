//! Reads a checkpoint's `config.json`, and rejects a model that the forward pass cannot run.

use std::f32::consts::TAU;
use std::path::Path;

use serde::{Deserialize, Deserializer};
use structout_core::model::Failure;
use structout_transformer::{Architecture, DEFAULT_ROPE_BASE};

use super::checkpoint::{self, CONFIG_FILE};
use crate::error::{OrFailure, unsupported};

/// The parts of `config.json` that the tensors' shapes do not tell, under that file's names.
#[derive(Deserialize)]
pub(super) struct ModelConfig {
    #[serde(deserialize_with = "deserialize_architecture", rename = "model_type")]
    pub(super) architecture: Architecture,
    pub(super) num_hidden_layers: u32,
    pub(super) num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    pub(super) rms_norm_eps: f32,
    max_position_embeddings: u32,
    sliding_window: Option<u32>,
    use_sliding_window: Option<bool>,
    /// Despite its name, this list has a 1 for each layer that does use RoPE.
    no_rope_layers: Option<Vec<u8>>,
    rope_theta: Option<f32>,
    rope_scaling: Option<RopeConfig>,
    /// Newer checkpoints have this in place of `rope_theta` and `rope_scaling`.
    rope_parameters: Option<RopeConfig>,
}

/// A model's RoPE scaling. The last four fields belong to the `llama3` type.
#[derive(Deserialize)]
struct RopeConfig {
    rope_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl ModelConfig {
    /// Reads the configuration in `folder`, and fails if the model is not supported.
    pub(super) fn read(folder: &Path) -> Result<Self, Failure> {
        let path = folder.join(CONFIG_FILE);
        let json = checkpoint::read_json(&path)?;

        let model_type = json["model_type"].as_str().unwrap_or("unnamed");
        if architecture_of(model_type).is_none() {
            return Err(unsupported(&format!("the `{model_type}` architecture")));
        }
        if let Some(activation) = json["hidden_act"].as_str()
            && activation != "silu"
        {
            return Err(unsupported(&format!("the `{activation}` activation")));
        }
        if !json["quantization_config"].is_null() {
            return Err(unsupported("safetensors that are already quantized"));
        }

        let config: Self = serde_json::from_value(json)
            .or_config(format_args!("cannot read {}", path.display()))?;

        // This call rejects an unknown RoPE scaling now, before any weights are read.
        config.rope_divisors(0)?;
        for (layer, uses_rope) in config.no_rope_layers.iter().flatten().enumerate() {
            if (*uses_rope == 1) != config.architecture.uses_rope_in(layer) {
                return Err(unsupported("these `no_rope_layers`"));
            }
        }
        Ok(config)
    }

    pub(super) fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// Returns the context length, cut to any sliding window. Within its window, sliding attention
    /// is plain attention.
    pub(super) fn context_length(&self) -> u32 {
        match self.sliding_window {
            Some(window) if self.use_sliding_window != Some(false) => {
                self.max_position_embeddings.min(window)
            }
            _ => self.max_position_embeddings,
        }
    }

    pub(super) fn rope_base(&self) -> f32 {
        self.rope_theta
            .or_else(|| self.rope_parameters.as_ref()?.rope_theta)
            .unwrap_or(DEFAULT_ROPE_BASE)
    }

    /// Returns what each RoPE frequency is divided by. Llama 3 lowers the low frequencies to reach
    /// a longer context.
    pub(super) fn rope_divisors(&self, head_dim: usize) -> Result<Vec<f32>, Failure> {
        let pairs = head_dim / 2;
        let Some(rope) = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref()) else {
            return Ok(vec![1.0; pairs]);
        };

        let divisors = match rope.rope_type.as_deref() {
            Some("default") => Some(vec![1.0; pairs]),
            Some("llama3") => rope.llama3_divisors(self.rope_base(), pairs),
            _ => None,
        };
        divisors.ok_or_else(|| unsupported("this `rope_scaling`"))
    }
}

impl RopeConfig {
    /// Returns divisors that go from 1 for short wavelengths to `factor` for long ones, or `None`
    /// if a setting is missing.
    fn llama3_divisors(&self, base: f32, pairs: usize) -> Option<Vec<f32>> {
        let factor = self.factor?;
        let low = self.low_freq_factor?;
        let high = self.high_freq_factor?;
        let trained_length = self.original_max_position_embeddings?;

        let divisor = |pair: usize| {
            let wavelength = TAU * base.powf(pair as f32 / pairs as f32);
            let unscaled = ((trained_length / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            1.0 / ((1.0 - unscaled) / factor + unscaled)
        };
        Some((0..pairs).map(divisor).collect())
    }
}

fn deserialize_architecture<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Architecture, D::Error> {
    architecture_of(&String::deserialize(deserializer)?)
        .ok_or_else(|| serde::de::Error::custom("the architecture is unknown"))
}

/// Returns the architecture for a `model_type`. Mistral has the same one as Llama.
fn architecture_of(model_type: &str) -> Option<Architecture> {
    match model_type {
        "mistral" => Some(Architecture::Llama),
        name => Architecture::from_name(name),
    }
}
