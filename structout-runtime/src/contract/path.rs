//! Finding a field by its path.

use super::{Contract, Form, Node};

impl Contract {
    /// The nodes at `path`, one for each variant that has the field. Lists are not looked into.
    pub(crate) fn find(&self, path: &str) -> Vec<&Node> {
        path.split('.').filter(|step| !step.is_empty()).fold(vec![&self.root], |mut pending, step| {
            let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
            while let Some(node) = pending.pop().map(|node| self.resolve(node)) {
                match &node.form {
                    _ if !seen.insert(std::ptr::from_ref(node)) => {}
                    Form::Object(object) => found
                        .extend(object.props.iter().filter(|prop| prop.name == step).map(|prop| &prop.node)),
                    Form::Nullable(_) | Form::Union(_) => pending.extend(node.children()),
                    _ => {}
                }
            }
            found
        })
    }
}
