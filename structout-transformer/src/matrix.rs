//! A matrix of weights, in our own tiles or, where we have no kernel for it, in candle's.

use std::cell::OnceCell;

use candle_core::quantized::QMatMul;
use candle_core::{Device, Module, Result, Tensor, bail};

use crate::cpu::Cpu;
use crate::tiles::{Quantized, Tiles};

pub(crate) struct Matrix {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) weights: Weights,
    pub(crate) bias: Option<Vec<f32>>,
}

pub(crate) enum Weights {
    Tiles(Tiles),
    Candle(QMatMul),
}

/// The values of some tokens, one after the other. They are rounded once for all the matrices that take them.
pub(crate) struct Input {
    values: Vec<f32>,
    quantized: OnceCell<Quantized>,
}

impl Input {
    pub(crate) fn new(values: Vec<f32>) -> Self {
        Self {
            values,
            quantized: OnceCell::new(),
        }
    }
}

impl Matrix {
    pub(crate) fn multiply<C: Cpu>(&self, cpu: C, input: &Input) -> Result<Vec<f32>> {
        let tokens = input.values.len() / self.columns;
        let mut products = match &self.weights {
            _ if tokens == 0 => Vec::new(),
            Weights::Tiles(tiles) => {
                let quantized = input
                    .quantized
                    .get_or_init(|| Quantized::new(cpu, &input.values, self.columns));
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
                crate::math::add(products, bias);
            }
        }
        Ok(products)
    }

    pub(crate) fn append_row(&self, row: u32, values: &mut Vec<f32>) -> Result<()> {
        match &self.weights {
            _ if row as usize >= self.rows => {
                bail!("the tokenizer has tokens that the model lacks")
            }
            Weights::Tiles(tiles) => tiles.append_row(row as usize, values),
            Weights::Candle(matrix) => {
                values.extend(
                    matrix
                        .embedding(&Tensor::new(&[row], &Device::Cpu)?)?
                        .flatten_all()?
                        .to_vec1::<f32>()?,
                );
            }
        }
        Ok(())
    }
}
