//! Locks that let only one message of a customer be handled at a time. Each turn of a chat reads
//! the history that the turn before has saved.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

use super::{Fallible, private_append_options};

/// One lock for each customer, which holds across tasks and processes.
pub struct CustomerLocks {
    /// The folder of the lock files.
    folder: PathBuf,
    /// The mutexes of this process, held by weak references so that idle customers are forgotten.
    by_customer: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// A held lock. The customer's next message waits until this is dropped.
pub struct CustomerGuard {
    _among_processes: File,
    _in_process: OwnedMutexGuard<()>,
}

impl CustomerLocks {
    pub fn in_folder(folder: PathBuf) -> Fallible<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self {
            folder,
            by_customer: Mutex::default(),
        })
    }

    /// Waits for the customer's lock. Tokio's mutex serves this process's messages in order, and a
    /// file's lock keeps other processes out.
    pub async fn lock(&self, customer: &str) -> Fallible<CustomerGuard> {
        let in_process = self.mutex(customer).lock_owned().await;

        // Hex makes a safe file name of any id.
        let name: String = customer.bytes().map(|byte| format!("{byte:02x}")).collect();
        let file = private_append_options().open(self.folder.join(format!("{name}.lock")))?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??;
        Ok(CustomerGuard {
            _among_processes: locked,
            _in_process: in_process,
        })
    }

    /// Returns the customer's mutex, and forgets those that nobody holds or waits for.
    fn mutex(&self, customer: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut mutexes = self
            .by_customer
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        mutexes.retain(|_, mutex| mutex.strong_count() > 0);

        let mutex = mutexes
            .get(customer)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        mutexes.insert(customer.to_owned(), Arc::downgrade(&mutex));
        mutex
    }
}
