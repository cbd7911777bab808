//! Gets a model ready to load: downloads its checkpoint from the Hugging Face Hub if need be, and
//! converts it once to a quantized GGUF file. Start reading at [`ModelSource::load`].

pub(crate) mod checkpoint;
mod checksum;
mod config;
mod convert;
mod hub;
mod hub_client;
mod model_cache;
mod progress;
mod source;
mod weights;

pub(crate) use self::source::ModelSource;
