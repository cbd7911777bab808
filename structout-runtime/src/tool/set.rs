//! A set of tools whose arguments have different types.

use std::fmt;
use std::sync::Arc;

use super::{AnyTool, Tool};
use crate::LlmOutput;

/// Tools that are built once, and given to any number of calls with
/// [`Extract::tools`](crate::Extract::tools). Clones share the tools.
#[derive(Clone, Default)]
#[must_use]
#[doc(alias("ToolSet", "toolkit"))]
pub struct Tools(pub(crate) Vec<Arc<dyn AnyTool>>);

impl Tools {
    /// Returns an empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool.
    pub fn with<A: LlmOutput + Send>(mut self, tool: Tool<A>) -> Self {
        self.0.push(Arc::new(tool));
        self
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.0.iter().map(|tool| tool.spec().name());
        f.debug_list().entries(names).finish()
    }
}
