//! Makes `Failure`s of the right kind, mostly from the errors of other libraries.

use std::error::Error;
use std::fmt::Display;
use std::io;

use structout_core::model::{ErrorKind, Failure};

/// Wraps a library's error in a failure whose message is `context: error`, with it as the source.
pub(crate) trait OrFailure<T, E>: Sized {
    /// Fails with the kind that `kind_of` gives for the error.
    fn or_classify(
        self,
        kind_of: impl FnOnce(&E) -> ErrorKind,
        context: impl Display,
    ) -> Result<T, Failure>;

    /// Fails as `Config`: the user has set something up in a way that cannot work.
    fn or_config(self, context: impl Display) -> Result<T, Failure> {
        self.or_classify(|_| ErrorKind::Config, context)
    }

    /// Fails as `Storage`: a file could not be read or written, or is damaged.
    fn or_storage(self, context: impl Display) -> Result<T, Failure> {
        self.or_classify(|_| ErrorKind::Storage, context)
    }

    /// Fails as `Internal`: neither the user's setup nor a file is to blame.
    fn or_internal(self, context: impl Display) -> Result<T, Failure> {
        self.or_classify(|_| ErrorKind::Internal, context)
    }
}

impl<T, E: Display + Into<Box<dyn Error + Send + Sync>>> OrFailure<T, E> for Result<T, E> {
    fn or_classify(
        self,
        kind_of: impl FnOnce(&E) -> ErrorKind,
        context: impl Display,
    ) -> Result<T, Failure> {
        self.map_err(|error| {
            Failure::new(kind_of(&error), format!("{context}: {error}")).caused_by(error)
        })
    }
}

/// Returns the failure for a model that needs `feature`, which the forward pass lacks.
pub(crate) fn unsupported(feature: &str) -> Failure {
    Failure::config(format!(
        "the local provider runs Llama, Mistral, SmolLM and Qwen, and does not support {feature}"
    ))
}

/// Classifies an error in opening a file or a folder that the user has to provide.
pub(crate) fn open_error_kind(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::Config,
        _ => ErrorKind::Storage,
    }
}

/// Classifies an error in reading a GGUF header. The file is damaged, unless it is in another
/// format, or has a version or a type of weights that candle does not know.
pub(crate) fn gguf_header_error_kind(error: &candle_core::Error) -> ErrorKind {
    // candle tells damaged from unsupported files only by its messages, which is safe to rely on
    // because `structout-transformer` pins candle's version.
    let signs_of_unsupported = [
        "unknown magic",
        "unsupported magic/version",
        "unknown dtype",
    ];
    let message = error.to_string();
    if signs_of_unsupported
        .iter()
        .any(|words| message.contains(words))
    {
        ErrorKind::Config
    } else {
        ErrorKind::Storage
    }
}

/// Classifies an error of `Transformer::load`, whose documentation says what each error means.
pub(crate) fn transformer_error_kind(error: &candle_core::Error) -> ErrorKind {
    use candle_core::Error::{Io, WithBacktrace, Wrapped};

    match error {
        WithBacktrace { inner, .. } => transformer_error_kind(inner),
        Io(error) if error.kind() == io::ErrorKind::OutOfMemory => ErrorKind::Internal,
        Io(_) => ErrorKind::Storage,
        Wrapped(_) => ErrorKind::Internal,
        _ => ErrorKind::Config,
    }
}
