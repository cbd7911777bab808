//! Frees the original of a matrix that candle has repacked, so that it is in memory only once.
//!
//! On ARM CPUs with dot products, candle repacks 8-bit weights at their first use and then reads
//! only the repacked copy, but keeps the original too. Giving candle a shared handle to the
//! original lets us free the original. This relies on when candle reads what, which is why the
//! manifest pins candle's exact version.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::quantized::k_quants::BlockQ8_0;
use candle_core::quantized::{GgmlDType, QMatMul, QStorage, QTensor, QuantizedType};
use candle_core::{CpuStorage, DType, Device, Module, Result, Tensor};
use half::f16;

/// Makes a candle matrix, and frees its original blocks if candle turns out not to read them.
pub(crate) fn matmul_without_duplicate(weights: QTensor) -> Result<QMatMul> {
    if weights.dtype() != GgmlDType::Q8_0 {
        return QMatMul::from_qtensor(weights);
    }

    let (rows, columns) = weights.shape().dims2()?;
    let blocks = Mutex::new(GgmlDType::Q8_0.from_data(weights.data()?));
    drop(weights);
    let shared = SharedBlocks(Arc::new(Original {
        blocks,
        multiplied: AtomicBool::new(false),
    }));
    let storage = QStorage::Cpu(Box::new(shared.clone()));
    let matrix = QMatMul::QTensor(Arc::new(QTensor::new(storage, (rows, columns))?));

    // A first product makes candle repack the weights, if that helps on this CPU.
    matrix.forward(&Tensor::ones((1, columns), DType::F32, &Device::Cpu)?)?;
    if !shared.0.multiplied.load(Ordering::Relaxed) {
        *shared.blocks() = Box::new(Vec::<BlockQ8_0>::new());
    }
    Ok(matrix)
}

/// A matrix's `Q8_0` blocks as the file has them.
struct Original {
    blocks: Mutex<Box<dyn QuantizedType>>,
    /// True once candle has multiplied by these blocks, and not by a repacked copy.
    multiplied: AtomicBool,
}

/// A handle that candle takes for its storage, and that forwards each call to the original blocks.
#[derive(Clone)]
struct SharedBlocks(Arc<Original>);

impl SharedBlocks {
    fn blocks(&self) -> MutexGuard<'_, Box<dyn QuantizedType>> {
        self.0.blocks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl QuantizedType for SharedBlocks {
    fn matmul_t(&self, mkn: (usize, usize, usize), lhs: &[f32], dst: &mut [f32]) -> Result<()> {
        self.0.multiplied.store(true, Ordering::Relaxed);
        self.blocks().matmul_t(mkn, lhs, dst)
    }

    fn matmul_t_f16(&self, mkn: (usize, usize, usize), lhs: &[f16], dst: &mut [f16]) -> Result<()> {
        self.blocks().matmul_t_f16(mkn, lhs, dst)
    }

    fn dtype(&self) -> GgmlDType {
        GgmlDType::Q8_0
    }

    fn block_size(&self) -> usize {
        GgmlDType::Q8_0.block_size()
    }

    fn embedding(&self, ids: &[u32], rows: usize, hidden: usize) -> Result<CpuStorage> {
        self.blocks().embedding(ids, rows, hidden)
    }

    fn dequantize(&self, elem_count: usize) -> Result<CpuStorage> {
        self.blocks().dequantize(elem_count)
    }

    fn storage_size_in_bytes(&self) -> usize {
        self.blocks().storage_size_in_bytes()
    }

    fn size(&self) -> usize {
        self.blocks().size()
    }

    fn as_ptr(&self) -> *const u8 {
        self.blocks().as_ptr()
    }

    fn from_float(&mut self, xs: &[f32]) {
        self.blocks().from_float(xs);
    }

    fn from_float_imatrix(&mut self, xs: &[f32], imatrix_weights: &[f32], n_per_row: usize) {
        self.blocks()
            .from_float_imatrix(xs, imatrix_weights, n_per_row);
    }
}
