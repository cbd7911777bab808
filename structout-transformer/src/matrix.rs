//! A weight matrix and its product with activations, by our own kernel or by one of candle's.

use std::cell::OnceCell;

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Result, Tensor, bail};

use crate::cpu::Cpu;
use crate::math;
use crate::tiles::{QuantizedActivations, Tiles};

/// A linear layer or an embedding table. It has a row for each output and a column for each input.
pub(crate) struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) weights: Weights,
    pub(crate) bias: Option<Vec<f32>>,
}

/// How a matrix is stored, which decides the kernel that multiplies by it.
pub(crate) enum Weights {
    /// 8-bit weights, laid out for our own kernel.
    Tiles(Tiles),
    /// Weights for which we have no kernel.
    Candle(QMatMul),
}

/// The input of a matrix product: one vector for each token, end to end.
pub(crate) struct Activations {
    values: Vec<f32>,
    /// The values in 8 bits, computed once for all the matrices that take this input.
    quantized: OnceCell<QuantizedActivations>,
}

impl Activations {
    pub(crate) fn new(values: Vec<f32>) -> Self {
        Self {
            values,
            quantized: OnceCell::new(),
        }
    }
}

impl Matrix {
    /// Returns the product with each token's vector, plus the bias: `rows` values for each token.
    pub(crate) fn multiply<C: Cpu>(&self, cpu: C, input: &Activations) -> Result<Vec<f32>> {
        let tokens = input.values.len() / self.columns;
        if tokens == 0 {
            return Ok(Vec::new());
        }

        let mut products = match &self.weights {
            Weights::Tiles(tiles) => {
                let quantized = input
                    .quantized
                    .get_or_init(|| QuantizedActivations::new(cpu, &input.values, self.columns));
                let mut products = vec![0.0; tokens * self.rows];
                tiles.multiply(cpu, quantized, self.rows, &mut products);
                products
            }
            Weights::Candle(matrix) => {
                let input =
                    Tensor::from_slice(&input.values, (tokens, self.columns), &Device::Cpu)?;
                matrix.forward(&input)?.flatten_all()?.to_vec1()?
            }
        };

        if let Some(bias) = &self.bias {
            for products in products.chunks_mut(self.rows) {
                math::add(products, bias);
            }
        }
        Ok(products)
    }

    /// Appends one row, dequantized, to `values`. This is how a token's embedding is looked up.
    pub(crate) fn append_row(&self, row: u32, values: &mut Vec<f32>) -> Result<()> {
        if row as usize >= self.rows {
            bail!("the tokenizer has tokens that the model lacks");
        }

        match &self.weights {
            Weights::Tiles(tiles) => tiles.append_row(row as usize, values),
            Weights::Candle(matrix) => {
                let embedding = matrix.embedding(&Tensor::new(&[row], &Device::Cpu)?)?;
                values.extend(embedding.flatten_all()?.to_vec1::<f32>()?);
            }
        }
        Ok(())
    }
}
