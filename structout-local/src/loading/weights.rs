//! Reads the tensors of a checkpoint's safetensors files, one at a time to keep memory low.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use structout_core::model::{ErrorKind, Failure};

use super::checkpoint;
use crate::error::OrFailure;

/// The limit that the safetensors format sets on a file's header.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A checkpoint's open safetensors files, with an index of their tensors by name.
#[derive(Default)]
pub(super) struct Weights {
    files: Vec<File>,
    tensors: HashMap<String, TensorLocation>,
    /// The size of all the files together.
    pub(super) total_bytes: u64,
}

struct TensorLocation {
    /// An index into [`Weights::files`].
    file_index: usize,
    /// Where the file's header ends. The offsets in `info` count from there.
    data_start: u64,
    info: TensorInfo,
}

impl Weights {
    pub(super) fn open(folder: &Path) -> Result<Self, Failure> {
        let mut weights = Self::default();
        for path in checkpoint::list_files(folder, checkpoint::is_weights_file)? {
            weights.add_file(&path)?;
        }
        Ok(weights)
    }

    /// Indexes the tensors of a file, which has its JSON header's length, the header and the data.
    fn add_file(&mut self, path: &Path) -> Result<(), Failure> {
        let context = format!("cannot read {}", path.display());
        let mut file = File::open(path).or_storage(&context)?;

        let mut length = [0; 8];
        file.read_exact(&mut length).or_storage(&context)?;
        let header_bytes = u64::from_le_bytes(length).min(MAX_HEADER_BYTES);
        let mut header = Vec::new();
        (&file)
            .take(header_bytes)
            .read_to_end(&mut header)
            .or_storage(&context)?;
        let header: Metadata = serde_json::from_slice(&header).or_storage(&context)?;

        let data_start = 8 + header_bytes;
        let file_bytes = file.metadata().or_storage(&context)?.len();
        for (name, info) in header.tensors() {
            if data_start.saturating_add(info.data_offsets.1 as u64) > file_bytes {
                let message = format!("{context}: the file is cut short");
                return Err(Failure::new(ErrorKind::Storage, message));
            }
            let location = TensorLocation {
                file_index: self.files.len(),
                data_start,
                info: info.clone(),
            };
            self.tensors.insert(name, location);
        }

        self.total_bytes += file_bytes;
        self.files.push(file);
        Ok(())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(super) fn read(&self, name: &str) -> Result<Tensor, Failure> {
        let context = format!("cannot read the checkpoint's tensor `{name}`");
        let Some(location) = self.tensors.get(name) else {
            return Err(Failure::config(format!("{context}: it is missing")));
        };

        let info = &location.info;
        let (start, end) = info.data_offsets;
        let mut file = &self.files[location.file_index];
        let mut bytes = vec![0; end.saturating_sub(start)];
        file.seek(SeekFrom::Start(location.data_start + start as u64))
            .or_storage(&context)?;
        file.read_exact(&mut bytes).or_storage(&context)?;

        let dtype = DType::try_from(info.dtype).or_config(&context)?;
        Tensor::from_raw_buffer(&bytes, dtype, &info.shape, &Device::Cpu).or_storage(&context)
    }
}
