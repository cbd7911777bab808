//! One customer's messages are handled one at a time, since each turn reads what the last has written.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

use super::{Fallible, private};

pub struct Queues {
    folder: PathBuf,
    by_customer: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// The next message waits until this is dropped.
pub struct Place {
    _among_processes: File,
    _in_process: OwnedMutexGuard<()>,
}

impl Queues {
    pub fn in_folder(folder: PathBuf) -> Fallible<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self {
            folder,
            by_customer: Mutex::default(),
        })
    }

    /// Tokio's mutex serves this process's messages in order, and a file's lock keeps other processes out.
    pub async fn wait(&self, customer: &str) -> Fallible<Place> {
        let in_process = self.queue(customer).lock_owned().await;

        let name: String = customer.bytes().map(|byte| format!("{byte:02x}")).collect();
        let file = private().open(self.folder.join(format!("{name}.lock")))?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??;
        Ok(Place {
            _among_processes: locked,
            _in_process: in_process,
        })
    }

    fn queue(&self, customer: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut queues = self
            .by_customer
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let queue = queues
            .get(customer)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        queues.insert(customer.to_owned(), Arc::downgrade(&queue));
        queue
    }
}
