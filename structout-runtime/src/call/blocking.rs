//! Calls from code that is not async.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

use super::Extract;
use crate::model::{ErrorKind, Failure};
use crate::{Error, LlmOutput, Outcome};

/// The runtime of all blocking calls, since a client's connections belong to the runtime that
/// opened them. Its one thread polls them between calls, and each call runs on its caller's thread.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("structout")
        .enable_all()
        .build()
});

/// # From synchronous code
impl<T: LlmOutput + Send> Extract<T> {
    /// Runs the call, and blocks this thread until it has a value. Any number of threads may do so
    /// at once.
    ///
    /// ```
    /// use structout_runtime::testing::Scripted;
    ///
    /// let client = Scripted::texts([r#"{"value": 3}"#]).client();
    /// assert_eq!(client.extract::<u8>("How many wheels has a tricycle?").blocking()?, 3);
    /// # Ok::<(), structout_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// See [`ErrorKind`](crate::ErrorKind). Inside a tokio runtime it is `Config`, and nothing is
    /// sent.
    #[doc(alias("run_sync", "sync"))]
    pub fn blocking(self) -> Result<T, Error> {
        Ok(self.run_blocking()?.value)
    }

    /// Blocks as [`Extract::blocking`] does, and returns the report and the history too.
    ///
    /// # Errors
    /// As for [`Extract::blocking`].
    pub fn run_blocking(self) -> Result<Outcome<T>, Error> {
        if Handle::try_current().is_ok() {
            let advice = "a blocking call cannot be made inside a tokio runtime; await it, or in \
                `spawn_blocking` use `Handle::current().block_on(call.run())`";
            return Err(Failure::config(advice).into());
        }

        match &*RUNTIME {
            Ok(runtime) => runtime.block_on(self.run()),
            Err(error) => Err(Failure::new(
                ErrorKind::Internal,
                format!("cannot start a runtime for blocking calls: {error}"),
            )
            .into()),
        }
    }
}
