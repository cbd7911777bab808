//! Lists the strings that a node allows, if they are a fixed set. They come from an enum, from
//! `one_of`, or from the choices that a call has narrowed the node to.

use super::{Form, Node};
use crate::shape::Constraint;

impl Node {
    /// Returns the number of options in the node's shortest list of them, for `Tree::option_count`.
    /// Returns zero if there is no list, or if the value is `quoted` and so is a copy of the input.
    pub(crate) fn option_count(&self) -> usize {
        let mut counts = Vec::from_iter(self.choices.as_ref().map(Vec::len));
        if let Form::Choice(choices) = &self.form {
            counts.push(choices.len());
        }
        for constraint in self.constraints() {
            match constraint {
                Constraint::OneOf(list) => counts.push(list.len()),
                Constraint::Quoted => return 0,
                _ => {}
            }
        }
        counts.into_iter().min().unwrap_or(0)
    }

    /// Returns the only strings that the node allows, if they are a fixed set.
    pub fn options(&self) -> Option<Vec<&str>> {
        if let Some(choices) = &self.choices {
            return Some(choices.iter().map(|(name, _)| name.as_str()).collect());
        }
        if let Form::Choice(choices) = &self.form {
            return Some(choices.iter().map(|choice| choice.name.as_ref()).collect());
        }

        // Several `one_of` constraints allow only what they have in common.
        let mut common: Option<Vec<&str>> = None;
        for constraint in self.constraints() {
            if let Constraint::OneOf(list) = constraint {
                match &mut common {
                    Some(common) => common.retain(|option| list.contains(option)),
                    None => common = Some(list.to_vec()),
                }
            }
        }
        common
    }

    /// Returns the options that have a description, each with that description. A description from
    /// the call replaces the type's.
    pub(crate) fn described_options(&self) -> Vec<(&str, &str)> {
        let own = if let Form::Choice(own) = &self.form {
            &own[..]
        } else {
            &[]
        };
        let mut described: Vec<_> = own
            .iter()
            .map(|choice| (&*choice.name, &*choice.docs))
            .collect();

        if let Some(choices) = &self.choices {
            described.retain(|(option, _)| {
                choices
                    .iter()
                    .any(|(name, docs)| name == option && docs.is_empty())
            });
            described.extend(
                choices
                    .iter()
                    .map(|(name, docs)| (name.as_str(), docs.as_str())),
            );
        }

        described.retain(|(_, docs)| !docs.is_empty());
        described
    }
}
