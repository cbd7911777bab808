//! Converts a plain-text reply to JSON, for a contract that accepts one: its root is a string, or
//! can consist of nothing but enum tags and one `Prose` value.

use serde_json::Value;

use super::{Contract, Form, Node, Role};
use crate::json::{Json, object};
use crate::shape::TextForm;

/// The number of levels that are searched for `Prose`: an enum, its variant, a struct in that, and
/// its field.
const MAX_DEPTH: usize = 4;

impl Contract {
    /// Returns the JSON reply that stands for the plain-text reply `text`, if the root is a string
    /// or can be `Prose` alone.
    pub fn prose_to_json(&self, text: &str) -> Option<String> {
        let root = self.resolve(&self.root);
        let is_string = matches!(root.form, Form::Text(form) if form.name == TextForm::PLAIN.name);
        let value = if is_string && root.options().is_none() {
            text.into()
        } else {
            self.prose_value(root, text, MAX_DEPTH)?
        };

        Some(match self.wrapper {
            Some(wrapper) => object! { wrapper: value }.to_text(),
            None => value.to_text(),
        })
    }

    /// Returns true if an answer can consist of nothing but enum tags and one `Prose`.
    pub fn has_prose(&self) -> bool {
        self.prose_value(&self.root, "", MAX_DEPTH).is_some()
    }

    /// Returns true if a JSON reply holds nothing but enum tags and one `Prose`.
    pub fn is_prose(&self, reply: &str) -> bool {
        let reply = serde_json::from_str::<Value>(reply).unwrap_or_default();
        let mut texts = Vec::new();
        let mut pending = vec![&reply];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => texts.push(text.as_str()),
                Value::Object(members) => pending.extend(members.values()),
                _ => {}
            }
        }

        let gives_reply = |text: &str| {
            self.prose_to_json(text).is_some_and(|json| {
                serde_json::from_str::<Value>(&json).is_ok_and(|json| json == reply)
            })
        };
        // Besides its prose, a prose reply has at most one tag on each level, so a reply with more
        // strings needs no search.
        self.has_prose() && texts.len() <= MAX_DEPTH && texts.into_iter().any(gives_reply)
    }

    /// Builds the first value of `node` that consists only of tags and one `Prose`, with `text` as
    /// the prose. `depth` is the number of levels still to search.
    fn prose_value<'a>(&'a self, node: &'a Node, text: &'a str, depth: usize) -> Option<Json<'a>> {
        let deeper = depth.checked_sub(1)?;
        match &self.resolve(node).form {
            Form::Text(form) if form.name == TextForm::PROSE.name => Some(text.into()),
            Form::Union(variants) => variants
                .iter()
                .find_map(|variant| self.prose_value(variant, text, deeper)),
            Form::Object(object) => {
                let fields = object.props.iter().filter(|prop| prop.role != Role::Tag);
                if fields.count() != 1 {
                    return None;
                }

                let mut members = Vec::new();
                for prop in &object.props {
                    let value = match prop.role {
                        Role::Tag => (*self.resolve(&prop.node).options()?.first()?).into(),
                        _ => self.prose_value(&prop.node, text, deeper)?,
                    };
                    members.push((&*prop.name, value));
                }
                Some(Json::from_members(members))
            }
            _ => None,
        }
    }
}
