//! The place that a contract has for a reply in plain text.

use super::{Contract, Form, Node, Role};
use crate::json::{Json, object};
use crate::shape::TextForm;

/// An enum's variant, its content, and a struct in that.
const DEEPEST: usize = 4;

impl Contract {
    /// The reply that says `text`, if the root is a string or has a place for `Prose`.
    pub fn saying(&self, text: &str) -> Option<String> {
        let root = self.resolve(&self.root);
        let is_string = matches!(root.form, Form::Text(form) if form.name == TextForm::PLAIN.name);
        let value = if is_string && root.options().is_none() {
            text.into()
        } else {
            self.holding(root, text, DEEPEST)?
        };
        Some(match self.wrapper {
            Some(wrapper) => object! { wrapper: value }.to_text(),
            None => value.to_text(),
        })
    }

    pub fn has_prose(&self) -> bool {
        self.holding(&self.root, "", DEEPEST).is_some()
    }

    /// Whether a reply in its wire form is nothing but `Prose`.
    pub fn is_prose(&self, reply: &str) -> bool {
        let reply = serde_json::from_str::<serde_json::Value>(reply).unwrap_or_default();
        let mut texts = Vec::new();
        let mut pending = vec![&reply];
        while let Some(value) = pending.pop() {
            texts.extend(value.as_str());
            pending.extend(
                value
                    .as_object()
                    .into_iter()
                    .flat_map(|members| members.values()),
            );
        }
        let says_only = |text: &str| {
            self.saying(text).is_some_and(|said| {
                serde_json::from_str::<serde_json::Value>(&said).is_ok_and(|said| said == reply)
            })
        };
        // Besides the text, it has at most a tag on each level.
        self.has_prose() && texts.len() <= DEEPEST && texts.into_iter().any(says_only)
    }

    /// The node's first value that has only tags and one `Prose`.
    fn holding<'a>(&'a self, node: &'a Node, text: &'a str, depth: usize) -> Option<Json<'a>> {
        let deeper = depth.checked_sub(1)?;
        match &self.resolve(node).form {
            Form::Text(form) if form.name == TextForm::PROSE.name => Some(text.into()),
            Form::Union(variants) => variants
                .iter()
                .find_map(|variant| self.holding(variant, text, deeper)),
            Form::Object(object)
                if object
                    .props
                    .iter()
                    .filter(|prop| prop.role != Role::Tag)
                    .count()
                    == 1 =>
            {
                let mut members = Vec::new();
                for prop in &object.props {
                    let value = match prop.role {
                        Role::Tag => (*self.resolve(&prop.node).options()?.first()?).into(),
                        _ => self.holding(&prop.node, text, deeper)?,
                    };
                    members.push((&*prop.name, value));
                }
                Some(Json::from_members(members))
            }
            _ => None,
        }
    }
}
