//! The lock on a batch's folder, without which two workers would each send the same requests.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::file::file_failure;
use crate::model::{ErrorKind, Failure};

/// Holds a folder until it is dropped, or the process ends.
pub(super) struct FolderLock(File);

impl FolderLock {
    /// Takes the lock, or fails with `Busy` if another worker has it.
    pub(super) fn acquire(folder: &Path) -> Result<Self, Failure> {
        let path = folder.join("lock");
        let file = File::create(&path).map_err(file_failure(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(file_failure(&path)(error)),
            Err(TryLockError::WouldBlock) => Err(Failure::new(
                ErrorKind::Busy,
                format!(
                    "{}: another process or task is working on this batch; wait until it has ended",
                    folder.display()
                ),
            )),
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing the file is not enough, since a child process that is starting shares it.
        let _ = self.0.unlock();
    }
}
