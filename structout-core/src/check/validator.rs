//! Turns the errors of a `validator::Validate` impl into violations. Their paths use wire names,
//! which are the fields' names in JSON and not in Rust.
//!
//! The errors are read through `Serialize`, so the user's version of `validator` need not be ours.

use serde::Serialize;
use serde_json::Value;

use super::At;
use crate::path::{push_index, push_name};
use crate::shape::{Body, Field, Kind, Named, Shape};
use crate::violation::{Violation, ViolationKind};

/// How many options, newtypes and collections are looked through for a struct. There has to be a
/// limit, because a newtype can be a list of itself.
const MAX_WRAPPING_DEPTH: usize = 8;

impl At<'_> {
    /// Runs a derived `Validate`, and reports its errors under wire names.
    pub fn validate<E: Serialize>(&self, shape: &Shape, validate: impl FnOnce() -> Result<(), E>) {
        if self.runs_rules()
            && let Err(errors) = validate()
        {
            self.report_errors(
                &serde_json::to_value(errors).unwrap_or_default(),
                Some(shape),
                &self.path(),
            );
        }
    }

    /// Reports a serialised `ValidationErrors`. Its keys are fields' Rust names or list indexes,
    /// and each value is a list of errors or another such map.
    fn report_errors(&self, errors: &Value, shape: Option<&Shape>, path: &str) {
        let Value::Object(errors) = errors else {
            return;
        };
        let fields = shape.map_or(&[][..], struct_fields);

        // The map has no order of its own, so sort it by field and then by list index.
        let mut entries = Vec::new();
        for (key, errors) in errors {
            let position = fields.iter().position(|field| has_rust_name(field, key));
            entries.push((position, key, errors));
        }
        entries.sort_by_key(|&(position, key, _)| {
            let index = key.parse::<usize>().ok();
            (position.unwrap_or(usize::MAX), index, key)
        });

        for (position, key, errors) in entries {
            let field = position.map(|position| &fields[position]);
            // The model could not correct a field that it does not write.
            if field.is_some_and(|field| field.options.skip) {
                continue;
            }

            let mut path = path.to_owned();
            match (field, key.parse()) {
                (Some(field), _) if field.options.flatten => {}
                (Some(field), _) => push_name(&mut path, field.name),
                (None, Ok(index)) => push_index(&mut path, index),
                // A key such as `__all__` stands for the struct as a whole.
                (None, Err(_)) => {}
            }

            if let Value::Array(errors) = errors {
                for error in errors {
                    self.report_error(error, field, &path);
                }
            } else {
                let inner_shape = field.map(|field| (field.shape)()).or(shape);
                self.report_errors(errors, inner_shape, &path);
            }
        }
    }

    /// Reports one serialised `ValidationError`. If it has no message, one is made from its code
    /// and parameters.
    fn report_error(&self, error: &Value, field: Option<&Field>, path: &str) {
        let code = error["code"].as_str().unwrap_or_default();
        // One of the field's own constraints reports the same error, with its bounds.
        if field.is_some_and(|field| field.options.validator_codes.contains(&code)) {
            return;
        }

        let message = match error["message"].as_str() {
            Some(message) => message.to_owned(),
            None => {
                let params = error["params"].as_object().into_iter().flatten();
                // These two parameters hold fields' values, which may be sensitive.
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

fn has_rust_name(field: &Field, rust_name: &str) -> bool {
    field.options.rust_name.unwrap_or(field.name) == rust_name.trim_start_matches("r#")
}

/// Returns the fields of the struct that `shape` is, or that it holds in an option, a newtype or a
/// collection.
fn struct_fields(mut shape: &Shape) -> &'static [Field] {
    for _ in 0..MAX_WRAPPING_DEPTH {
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
