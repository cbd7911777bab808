//! The limits on one file, which hold for it and all its attachments together.

use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::error::{DocumentError, DocumentErrorKind, Result};

pub(crate) const MAX_FILE_BYTES: usize = 128 << 20;
pub(crate) const MAX_TEXT_BYTES: usize = 32 << 20;
/// The most bytes that a file's compressed parts may unpack to.
pub(crate) const MAX_UNPACKED_BYTES: usize = 256 << 20;
pub(crate) const MAX_PAGES: usize = 2_000;
/// The most pixels in one image, which holds a page that is scanned at 600 dpi, and most photos.
const MAX_PIXELS: u64 = 64_000_000;
/// How deeply the elements of XML or HTML may be nested.
pub(crate) const MAX_ELEMENT_DEPTH: usize = 512;
/// How many emails may be attached within each other.
pub(crate) const MAX_ATTACHMENT_DEPTH: usize = 8;
/// How long a file may take, or the work between two runs of OCR.
const MAX_TIME: Duration = Duration::from_secs(60);
/// The stack of the thread that reads, which holds the deepest nesting that a parser allows.
const STACK_BYTES: usize = 32 << 20;

/// What is left of the limits that add up over a file.
pub(crate) struct Budget {
    unpacked_bytes: usize,
    deadline: Arc<Mutex<Instant>>,
}

fn lock(deadline: &Mutex<Instant>) -> MutexGuard<'_, Instant> {
    deadline.lock().unwrap_or_else(PoisonError::into_inner)
}

fn too_slow() -> DocumentError {
    DocumentError::too_large(format!("{} seconds of reading", MAX_TIME.as_secs()))
}

pub(crate) fn too_much_unpacked() -> DocumentError {
    DocumentError::too_large(format!(
        "{} MiB when it is unpacked",
        MAX_UNPACKED_BYTES >> 20
    ))
}

pub(crate) fn check_pages(count: usize) -> Result<()> {
    if count > MAX_PAGES {
        return Err(DocumentError::too_large(format!("{MAX_PAGES} pages")));
    }
    Ok(())
}

pub(crate) fn check_pixels(width: u32, height: u32) -> Result<()> {
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        let limit = format!("{} million pixels in an image", MAX_PIXELS / 1_000_000);
        return Err(DocumentError::too_large(limit));
    }
    Ok(())
}

impl Budget {
    /// Does `work` that has a time `limit` of its own, and starts the file's time anew after it.
    pub(crate) fn apart<T>(&self, limit: Duration, work: impl FnOnce() -> T) -> T {
        *lock(&self.deadline) += limit;
        let result = work();
        *lock(&self.deadline) = Instant::now() + MAX_TIME;
        result
    }

    /// Returns how many more bytes may be unpacked.
    pub(crate) fn unpacked_bytes_left(&self) -> usize {
        MAX_UNPACKED_BYTES - self.unpacked_bytes
    }

    /// Counts bytes that have been unpacked, or are about to be.
    pub(crate) fn unpack(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.unpacked_bytes_left() {
            return Err(too_much_unpacked());
        }
        self.unpacked_bytes += bytes;
        Ok(())
    }

    /// Fails once the time is up. The caller has its error by then, so this only ends the work.
    pub(crate) fn check_time(&self) -> Result<()> {
        if Instant::now() < *lock(&self.deadline) {
            Ok(())
        } else {
            Err(too_slow())
        }
    }
}

/// Ends the work of [`within_limits`] with an error, from a callback that cannot return one.
pub(crate) fn abort(error: DocumentError) -> ! {
    resume_unwind(Box::new(error))
}

/// Does `work` on a thread of its own, so that a parser's panic or endless loop becomes an error.
pub(crate) fn within_limits<T: Send + 'static>(
    work: impl FnOnce(Budget) -> Result<T> + Send + 'static,
) -> Result<T> {
    let deadline = Arc::new(Mutex::new(Instant::now() + MAX_TIME));
    let budget = Budget {
        unpacked_bytes: 0,
        deadline: deadline.clone(),
    };

    let (sender, receiver) = channel();
    let thread = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || drop(sender.send(work(budget))))
        .map_err(|error| DocumentError::new(DocumentErrorKind::Io, error.to_string()))?;
    loop {
        let left = lock(&deadline).saturating_duration_since(Instant::now());
        match receiver.recv_timeout(left) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) if left.is_zero() => return Err(too_slow()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }

    match thread.join().err().map(|panic| panic.downcast()) {
        Some(Ok(error)) => Err(*error),
        _ => Err(DocumentError::damaged("its parser gave up")),
    }
}
