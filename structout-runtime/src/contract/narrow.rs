//! Narrowing a field to choices that are known only at run time.

use super::{Contract, Form, Node};

impl Contract {
    /// Allows only `choices` at `path`: wire names joined by dots. Lists, maps and options are looked through.
    pub(crate) fn narrow(&mut self, path: &str, choices: &[String]) -> Result<(), String> {
        let mut distinct = std::collections::HashSet::new();
        let choices: Vec<_> =
            choices.iter().filter(|choice| distinct.insert(choice.as_str())).cloned().collect();
        if choices.is_empty() {
            return Err(format!("the choices for `{path}` are empty; give at least one"));
        }
        let steps: Vec<_> =
            path.split('.').map(|step| step.trim_end_matches("[]")).filter(|step| !step.is_empty()).collect();
        let mut root = self.root.clone();
        if !self
            .narrow_node(&mut root, &steps, &choices, 0)
            .map_err(|why| format!("the choices for `{path}` {why}"))?
        {
            return Err(format!(
                "`{path}` is not a string or enum field of `{}`; give its wire name, with dots for nesting",
                self.name
            ));
        }
        self.root = root;
        Ok(())
    }

    fn narrow_node(
        &self,
        node: &mut Node,
        steps: &[&str],
        choices: &[String],
        hops: usize,
    ) -> Result<bool, String> {
        let any = |nodes: &mut dyn Iterator<Item = &mut Node>, steps, hops| {
            let mut found = false;
            for node in nodes {
                found |= self.narrow_node(node, steps, choices, hops)?;
            }
            Ok(found)
        };
        match (&mut node.form, steps) {
            // Other fields of this type keep its definition, so the narrowed copy goes in place.
            (&mut Form::Ref(def), _) if hops <= self.defs.len() => {
                let mut copy = self.defs[def].node.clone().documented(&node.docs);
                copy.sensitive |= node.sensitive;
                copy.converts.extend(&node.converts);
                copy.rules.extend(&node.rules);
                let found = self.narrow_node(&mut copy, steps, choices, hops + 1)?;
                if found {
                    *node = copy;
                }
                Ok(found)
            }
            (Form::Nullable(inner) | Form::List { item: inner, .. } | Form::Map { value: inner, .. }, _) => {
                self.narrow_node(inner, steps, choices, hops)
            }
            (Form::Union(parts), _) => any(&mut parts.iter_mut(), steps, hops),
            (Form::Object(object), [step, rest @ ..]) => any(
                &mut object.props.iter_mut().filter(|prop| prop.name == *step).map(|prop| &mut prop.node),
                rest,
                0,
            ),
            (Form::Text(_) | Form::Choice(_), []) => {
                if let Some(allowed) = node.options()
                    && let Some(stray) = choices.iter().find(|choice| !allowed.contains(&choice.as_str()))
                {
                    return Err(format!("include {stray:?}, which the type does not allow; remove it"));
                }
                node.choices = Some(choices.to_vec());
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}
