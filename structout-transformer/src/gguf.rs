//! What a GGUF file says about its network, and its tensors, each checked against the shape that it must have.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Error, Result, bail};

use crate::math::Norm;
use crate::matrix::{Matrix, Weights};
use crate::memory::Heads;
use crate::rotation::Rotation;
use crate::tiles::{BLOCK, STORED_BLOCK_BYTES, Tiles};

pub const DEFAULT_ROPE_BASE: f32 = 10_000.0;

/// The names of a file's settings. All but the first follow the architecture's name.
pub mod key {
    pub const ARCHITECTURE: &str = "general.architecture";
    pub const LAYERS: &str = "block_count";
    pub const CONTEXT: &str = "context_length";
    pub const HEADS: &str = "attention.head_count";
    pub const KV_HEADS: &str = "attention.head_count_kv";
    pub const EPSILON: &str = "attention.layer_norm_rms_epsilon";
    pub const ROPE_BASE: &str = "rope.freq_base";
}

#[derive(Clone, Copy, PartialEq)]
pub enum Architecture {
    Llama,
    SmolLm3,
    Qwen2,
    Qwen3,
}

impl Architecture {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Llama, Self::SmolLm3, Self::Qwen2, Self::Qwen3]
            .into_iter()
            .find(|known| known.name() == name)
    }

    /// GGUF and `config.json` agree on these.
    pub fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::SmolLm3 => "smollm3",
            Self::Qwen2 => "qwen2",
            Self::Qwen3 => "qwen3",
        }
    }

    pub fn key(self, setting: &str) -> String {
        format!("{}.{setting}", self.name())
    }

    /// Whether GGUF puts the two values of a rotary pair side by side. A checkpoint never does.
    pub fn pairs_are_adjacent(self) -> bool {
        matches!(self, Self::Llama | Self::SmolLm3)
    }

    /// SmolLM3 tells every fourth layer no positions.
    pub fn rotates_in(self, layer: usize) -> bool {
        self != Self::SmolLm3 || layer % 4 != 3
    }

    pub fn norms_heads(self) -> bool {
        self == Self::Qwen3
    }
}

fn text<'a>(content: &'a Content, key: &str) -> Option<&'a str> {
    Some(content.metadata.get(key)?.to_string().ok()?)
}

fn architecture(content: &Content) -> std::result::Result<Architecture, String> {
    let name = text(content, key::ARCHITECTURE).unwrap_or("unnamed");
    let architecture =
        Architecture::named(name).ok_or_else(|| format!("the `{name}` architecture"))?;
    match text(content, &architecture.key("rope.scaling.type")).unwrap_or("none") {
        "none" => Ok(architecture),
        scaling => Err(format!("`{scaling}` rope scaling")),
    }
}

/// What makes a file's network differ from those here.
pub fn difference(content: &Content) -> Option<String> {
    architecture(content).err()
}

pub(crate) struct Gguf<'a> {
    content: &'a Content,
    path: &'a Path,
    pub(crate) architecture: Architecture,
}

impl<'a> Gguf<'a> {
    pub(crate) fn new(content: &'a Content, path: &'a Path) -> Result<Self> {
        Ok(Self {
            content,
            path,
            architecture: architecture(content).map_err(Error::Msg)?,
        })
    }

    fn setting(&self, name: &str) -> Result<&Value> {
        let key = self.architecture.key(name);
        self.content
            .metadata
            .get(&key)
            .ok_or_else(|| Error::Msg(format!("it has no `{key}`")))
    }

    pub(crate) fn count(&self, name: &str) -> Result<usize> {
        Ok(self.setting(name)?.to_u64()? as usize)
    }

    pub(crate) fn has(&self, tensor: &str) -> bool {
        self.content.tensor_infos.contains_key(tensor)
    }

    fn info(&self, tensor: &str) -> Result<&TensorInfo> {
        self.content
            .tensor_infos
            .get(tensor)
            .ok_or_else(|| Error::Msg(format!("it has no tensor `{tensor}`")))
    }

    /// A matrix's rows and columns.
    pub(crate) fn shape(&self, name: &str) -> Result<(usize, usize)> {
        let (rows, columns) = self.info(&format!("{name}.weight"))?.shape.dims2()?;
        if !(1..1 << 24).contains(&rows) || !(1..1 << 24).contains(&columns) {
            bail!("`{name}` has {rows} rows and {columns} columns");
        }
        Ok((rows, columns))
    }

    pub(crate) fn heads(&self) -> Result<Heads> {
        let queries = self.count(key::HEADS)?;
        let keys = self.count(key::KV_HEADS).unwrap_or(queries);
        let size = self
            .shape("blk.0.attn_q")?
            .0
            .checked_div(queries)
            .unwrap_or(0);
        if size == 0 || !size.is_multiple_of(2) || !queries.is_multiple_of(keys) {
            bail!("its attention heads do not fit its tensors");
        }
        Ok(Heads {
            queries,
            keys,
            size,
        })
    }

    pub(crate) fn rotation(&self, heads: Heads) -> Result<Rotation> {
        let pairs = heads.size / 2;
        let base = self
            .setting(key::ROPE_BASE)
            .map_or(Ok(DEFAULT_ROPE_BASE), Value::to_f32)?;
        let divisors = self
            .optional_vector("rope_freqs.weight", pairs)?
            .unwrap_or_else(|| vec![1.0; pairs]);
        let frequency =
            |(pair, divisor): (usize, &f32)| base.powf(-(pair as f32) / pairs as f32) / divisor;
        Ok(Rotation {
            frequencies: divisors.iter().enumerate().map(frequency).collect(),
            pairs_are_adjacent: self.architecture.pairs_are_adjacent(),
        })
    }

    fn checked(&self, tensor: &str, shape: &[usize]) -> Result<&TensorInfo> {
        let info = self.info(tensor)?;
        if info.shape.dims() != shape {
            bail!(
                "`{tensor}` has the shape {:?}, and not {shape:?}",
                info.shape.dims()
            );
        }
        Ok(info)
    }

    fn read(&self, info: &TensorInfo) -> Result<QTensor> {
        info.read(
            &mut File::open(self.path)?,
            self.content.tensor_data_offset,
            &Device::Cpu,
        )
    }

    fn vector(&self, tensor: &str, length: usize) -> Result<Vec<f32>> {
        self.read(self.checked(tensor, &[length])?)?
            .dequantize(&Device::Cpu)?
            .to_vec1()
    }

    fn optional_vector(&self, tensor: &str, length: usize) -> Result<Option<Vec<f32>>> {
        self.has(tensor)
            .then(|| self.vector(tensor, length))
            .transpose()
    }

    pub(crate) fn norm(&self, name: &str, length: usize) -> Result<Norm> {
        let weights = self.vector(&format!("{name}.weight"), length)?;
        Ok(Norm {
            weights,
            epsilon: self.setting(key::EPSILON)?.to_f32()?,
        })
    }

    pub(crate) fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        self.load_matrix(name, rows, columns, crate::loan::held_once)
    }

    /// A matrix whose rows can also be looked up.
    pub(crate) fn table(&self, name: &str) -> Result<Matrix> {
        let (rows, columns) = self.shape(name)?;
        self.load_matrix(name, rows, columns, QMatMul::from_qtensor)
    }

    fn load_matrix(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
        in_candle: fn(QTensor) -> Result<QMatMul>,
    ) -> Result<Matrix> {
        let info = self.checked(&format!("{name}.weight"), &[rows, columns])?;
        if !columns.is_multiple_of(info.ggml_dtype.block_size()) {
            bail!("the rows of `{name}` are not whole blocks");
        }
        // On ARM, candle has dot products and we have none.
        let weights = if info.ggml_dtype == GgmlDType::Q8_0 && !cfg!(target_arch = "aarch64") {
            Weights::Tiles(self.tiles(info, rows, columns)?)
        } else {
            Weights::Candle(in_candle(self.read(info)?)?)
        };
        Ok(Matrix {
            rows,
            columns,
            weights,
            bias: self.optional_vector(&format!("{name}.bias"), rows)?,
        })
    }

    fn tiles(&self, info: &TensorInfo, rows: usize, columns: usize) -> Result<Tiles> {
        let mut file = File::open(self.path)?;
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        let bytes = rows as u64 * (columns / BLOCK * STORED_BLOCK_BYTES) as u64;
        if start.saturating_add(bytes) > file.metadata()?.len() {
            bail!("the file is cut short");
        }
        file.seek(SeekFrom::Start(start))?;
        Ok(Tiles::read(&mut file, rows, columns)?)
    }
}
