//! Reads a model's architecture, hyperparameters and tensors from a GGUF file, and checks each
//! tensor against the shape that it must have.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::Path;

use candle_core::quantized::gguf_file::{Content, TensorInfo, Value};
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Error, Result, bail};

use crate::architecture::Architecture;
use crate::candle_repack::matmul_without_duplicate;
use crate::kv_cache::AttentionShape;
use crate::math::RmsNorm;
use crate::matrix::{Matrix, Weights};
use crate::rope::Rope;
use crate::tiles::Tiles;

/// The base of the RoPE frequencies (`rope_theta`) in a model that names none.
pub const DEFAULT_ROPE_BASE: f32 = 10_000.0;

/// The GGUF metadata keys that are read here, and that `structout-local` writes in a conversion.
/// All but `ARCHITECTURE` need the prefix that [`Architecture::key`] adds.
pub mod key {
    pub const ARCHITECTURE: &str = "general.architecture";
    pub const LAYERS: &str = "block_count";
    pub const CONTEXT_LENGTH: &str = "context_length";
    pub const HEADS: &str = "attention.head_count";
    pub const KV_HEADS: &str = "attention.head_count_kv";
    pub const EPSILON: &str = "attention.layer_norm_rms_epsilon";
    pub const ROPE_BASE: &str = "rope.freq_base";
}

/// The limit on a matrix's rows and columns. A damaged header could otherwise overflow a size.
const MAX_DIMENSION: usize = (1 << 24) - 1;

fn metadata_string<'a>(content: &'a Content, key: &str) -> Option<&'a str> {
    Some(content.metadata.get(key)?.to_string().ok()?)
}

/// Returns the file's architecture, or a description of the feature that is not supported.
fn supported_architecture(content: &Content) -> std::result::Result<Architecture, String> {
    let name = metadata_string(content, key::ARCHITECTURE).unwrap_or("unnamed");
    let architecture =
        Architecture::from_name(name).ok_or_else(|| format!("the `{name}` architecture"))?;
    match metadata_string(content, &architecture.key("rope.scaling.type")).unwrap_or("none") {
        "none" => Ok(architecture),
        scaling => Err(format!("`{scaling}` rope scaling")),
    }
}

/// Names the architecture or the RoPE scaling of a file, if the forward pass does not support it.
pub fn unsupported_feature(content: &Content) -> Option<String> {
    supported_architecture(content).err()
}

/// A GGUF file whose header has been read. Tensors are read from `path` on demand.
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
            architecture: supported_architecture(content).map_err(Error::Msg)?,
        })
    }

    /// Looks up one of the architecture's settings, by a name from [`key`].
    fn setting(&self, name: &str) -> Result<&Value> {
        let key = self.architecture.key(name);
        self.content
            .metadata
            .get(&key)
            .ok_or_else(|| Error::Msg(format!("it has no `{key}`")))
    }

    pub(crate) fn integer_setting(&self, name: &str) -> Result<usize> {
        Ok(self.setting(name)?.to_u64()? as usize)
    }

    pub(crate) fn has_tensor(&self, tensor: &str) -> bool {
        self.content.tensor_infos.contains_key(tensor)
    }

    fn info(&self, tensor: &str) -> Result<&TensorInfo> {
        self.content
            .tensor_infos
            .get(tensor)
            .ok_or_else(|| Error::Msg(format!("it has no tensor `{tensor}`")))
    }

    /// Returns a matrix's numbers of rows and columns.
    pub(crate) fn matrix_shape(&self, name: &str) -> Result<(usize, usize)> {
        let (rows, columns) = self.info(&format!("{name}.weight"))?.shape.dims2()?;
        if rows.min(columns) == 0 || rows.max(columns) > MAX_DIMENSION {
            bail!("`{name}` has {rows} rows and {columns} columns");
        }
        Ok((rows, columns))
    }

    /// Reads the numbers of heads, and derives their size from the first layer's query matrix.
    pub(crate) fn attention_shape(&self) -> Result<AttentionShape> {
        let query_heads = self.integer_setting(key::HEADS)?;
        let kv_heads = self.integer_setting(key::KV_HEADS).unwrap_or(query_heads);
        let (query_rows, _) = self.matrix_shape("blk.0.attn_q")?;
        let head_dim = query_rows.checked_div(query_heads).unwrap_or(0);
        if head_dim == 0 || !head_dim.is_multiple_of(2) || !query_heads.is_multiple_of(kv_heads) {
            bail!("its attention heads do not fit its tensors");
        }

        Ok(AttentionShape {
            query_heads,
            kv_heads,
            head_dim,
        })
    }

    /// Computes the RoPE frequencies from their base and the file's scaling divisors, if any.
    pub(crate) fn rope(&self, head_dim: usize) -> Result<Rope> {
        let pairs = head_dim / 2;
        let base = self
            .setting(key::ROPE_BASE)
            .map_or(Ok(DEFAULT_ROPE_BASE), Value::to_f32)?;
        let divisors = self
            .optional_vector("rope_freqs.weight", pairs)?
            .unwrap_or_else(|| vec![1.0; pairs]);

        let frequency =
            |(pair, divisor): (usize, &f32)| base.powf(-(pair as f32) / pairs as f32) / divisor;
        Ok(Rope {
            frequencies: divisors.iter().enumerate().map(frequency).collect(),
            is_interleaved: self.architecture.has_interleaved_rope(),
        })
    }

    fn info_with_shape(&self, tensor: &str, shape: &[usize]) -> Result<&TensorInfo> {
        let info = self.info(tensor)?;
        if info.shape.dims() != shape {
            bail!(
                "`{tensor}` has the shape {:?}, and not {shape:?}",
                info.shape.dims()
            );
        }
        Ok(info)
    }

    /// Opens the file at the start of a tensor. A file that ends before the tensor does is an I/O
    /// error, by which callers tell a damaged file from an unsupported one.
    fn open_at(&self, info: &TensorInfo) -> io::Result<File> {
        let mut file = File::open(self.path)?;
        let start = self.content.tensor_data_offset.saturating_add(info.offset);
        let blocks = info.shape.elem_count() / info.ggml_dtype.block_size();
        let bytes = blocks as u64 * info.ggml_dtype.type_size() as u64;
        if start.saturating_add(bytes) > file.metadata()?.len() {
            return Err(io::Error::new(
                io::ErrorKind::UnexpectedEof,
                "the file is cut short",
            ));
        }

        file.seek(SeekFrom::Start(start))?;
        Ok(file)
    }

    fn read(&self, info: &TensorInfo) -> Result<QTensor> {
        let mut file = self.open_at(info)?;
        info.read(&mut file, self.content.tensor_data_offset, &Device::Cpu)
    }

    /// Reads a one-dimensional tensor of this length as `f32`.
    fn vector(&self, tensor: &str, length: usize) -> Result<Vec<f32>> {
        self.read(self.info_with_shape(tensor, &[length])?)?
            .dequantize(&Device::Cpu)?
            .to_vec1()
    }

    fn optional_vector(&self, tensor: &str, length: usize) -> Result<Option<Vec<f32>>> {
        if !self.has_tensor(tensor) {
            return Ok(None);
        }
        self.vector(tensor, length).map(Some)
    }

    pub(crate) fn norm(&self, name: &str, length: usize) -> Result<RmsNorm> {
        let weights = self.vector(&format!("{name}.weight"), length)?;
        Ok(RmsNorm {
            weights,
            epsilon: self.setting(key::EPSILON)?.to_f32()?,
        })
    }

    /// Loads a matrix that is only ever multiplied by, so that candle need not keep its original
    /// blocks.
    pub(crate) fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix> {
        self.load_matrix(name, rows, columns, matmul_without_duplicate)
    }

    /// Loads a matrix whose rows can also be looked up, for which candle needs its original blocks.
    pub(crate) fn embedding_table(&self, name: &str) -> Result<Matrix> {
        let (rows, columns) = self.matrix_shape(name)?;
        self.load_matrix(name, rows, columns, QMatMul::from_qtensor)
    }

    /// Loads a matrix and any bias. Weights that our kernel does not take go to `to_candle`.
    fn load_matrix(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
        to_candle: fn(QTensor) -> Result<QMatMul>,
    ) -> Result<Matrix> {
        let info = self.info_with_shape(&format!("{name}.weight"), &[rows, columns])?;
        if !columns.is_multiple_of(info.ggml_dtype.block_size()) {
            bail!("the rows of `{name}` are not whole blocks");
        }

        // On ARM, candle's kernel uses dot-product instructions and ours does not.
        let weights = if info.ggml_dtype == GgmlDType::Q8_0 && !cfg!(target_arch = "aarch64") {
            Weights::Tiles(Tiles::read(&mut self.open_at(info)?, rows, columns)?)
        } else {
            Weights::Candle(to_candle(self.read(info)?)?)
        };
        Ok(Matrix {
            rows,
            columns,
            weights,
            bias: self.optional_vector(&format!("{name}.bias"), rows)?,
        })
    }
}
