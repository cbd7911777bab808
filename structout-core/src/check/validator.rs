//! Turns the errors of a `validator::Validate` impl into violations under wire names.
//!
//! They are read through `Serialize`, so the user's version of `validator` need not be ours.

use serde::Serialize;
use serde_json::Value;

use super::{At, Violation, ViolationKind};
use crate::path::{push_index, push_name};
use crate::shape::{Body, Field, Kind, Named, Shape};

impl At<'_> {
    /// Runs a derived `Validate`, and reports its errors under wire names.
    pub fn validate<E: Serialize>(&self, shape: &Shape, validate: impl FnOnce() -> Result<(), E>) {
        if self.runs_rules()
            && let Err(errors) = validate()
        {
            self.errors(
                &serde_json::to_value(errors).unwrap_or_default(),
                Some(shape),
                &self.path(),
            );
        }
    }

    fn errors(&self, errors: &Value, shape: Option<&Shape>, path: &str) {
        let Value::Object(errors) = errors else {
            return;
        };
        let fields = shape.map_or(&[][..], fields);
        let mut errors: Vec<_> = errors
            .iter()
            .map(|(key, errors)| {
                (
                    fields.iter().position(|field| is_named(field, key)),
                    key,
                    errors,
                )
            })
            .collect();
        errors.sort_by_key(|&(position, key, _)| {
            (
                position.unwrap_or(usize::MAX),
                key.parse::<usize>().ok(),
                key,
            )
        });
        for (position, key, errors) in errors {
            let field = position.map(|position| &fields[position]);
            let mut path = path.to_owned();
            match (field, key.parse()) {
                (Some(field), _) if field.options.flatten => {}
                (Some(field), _) => push_name(&mut path, field.name),
                (None, Ok(index)) => push_index(&mut path, index),
                (None, Err(_)) => {}
            }
            match errors {
                Value::Array(errors) => errors
                    .iter()
                    .for_each(|error| self.error(error, field, &path)),
                nested => self.errors(nested, field.map(|field| (field.shape)()).or(shape), &path),
            }
        }
    }

    fn error(&self, error: &Value, field: Option<&Field>, path: &str) {
        let code = error["code"].as_str().unwrap_or_default();
        let message = match error["message"].as_str() {
            Some(message) => message.to_owned(),
            // The field's own limits say the same, in better words.
            None if field.is_some_and(|field| field.options.mirrored.contains(&code)) => return,
            None => {
                let params = error["params"].as_object().into_iter().flatten();
                let shown = params.filter(|(name, _)| !matches!(name.as_str(), "value" | "other"));
                shown.fold(
                    format!("fails the `{code}` check"),
                    |text, (name, value)| format!("{text}, {name} {value}"),
                )
            }
        };
        self.report_once(Violation::of(ViolationKind::Rule, path, message));
    }
}

fn is_named(field: &Field, rust_name: &str) -> bool {
    field.options.rust_name.unwrap_or(field.name) == rust_name.trim_start_matches("r#")
}

/// The fields of the struct that `shape` is or holds.
fn fields(mut shape: &Shape) -> &'static [Field] {
    // Bounded, because a newtype can be a list of itself.
    for _ in 0..8 {
        shape = match &shape.0 {
            Kind::Named(Named {
                body: Body::Struct(payload),
                ..
            }) => return payload.fields(),
            Kind::Option(inner)
            | Kind::Named(Named {
                body: Body::Newtype { inner, .. },
                ..
            }) => inner,
            Kind::List { item, .. } | Kind::Set { item, .. } | Kind::Map { value: item, .. } => {
                item()
            }
            _ => break,
        };
    }
    &[]
}
