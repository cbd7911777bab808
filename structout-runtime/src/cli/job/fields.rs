//! A schema as a tree of fields, from which the review page makes its form and `export` its columns.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use structout_core::contract::{Contract, Form, Node, Role};
use structout_core::tree::Quoting;
use structout_runtime::{Output, Violation};

/// Past this many fields, further records are edited and exported as JSON.
const MAX_FIELDS: usize = 2_000;

#[derive(Serialize)]
pub struct Field {
    /// The property's name, which is empty for the root and for a list's item.
    pub name: String,
    pub description: String,
    /// True if the value may be null or left out.
    pub is_optional: bool,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Serialize)]
#[serde(tag = "shape", rename_all = "snake_case")]
pub enum Shape {
    Scalar {
        kind: Kind,
        options: Vec<String>,
    },
    /// `has_others` is true if the record may have properties beside its fields.
    Record {
        fields: Vec<Field>,
        has_others: bool,
    },
    List {
        item: Box<Field>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Text,
    Number,
    Boolean,
    Date,
    DateTime,
    /// A map, a tuple, a union or a type that contains itself.
    Json,
}

impl Field {
    pub fn of(output: &Output) -> Self {
        Self::of_node(&output.contract, "", &output.contract.root, &mut 0)
    }

    fn of_node(contract: &Contract, name: &str, node: &Node, count: &mut usize) -> Self {
        *count += 1;
        let scalar = |kind| Shape::Scalar {
            kind,
            options: Vec::new(),
        };
        let mut within = |inner: &Node, is_nullable: bool| {
            let mut field = Self::of_node(contract, name, inner, count);
            field.is_optional |= is_nullable;
            if !node.docs.is_empty() {
                field.description.clone_from(&node.docs);
            }
            field
        };

        let shape = match &node.form {
            Form::Nullable(inner) => return within(inner, true),
            Form::Ref(index) if !contract.defs[*index].recursive => {
                return within(&contract.defs[*index].node, false);
            }
            Form::Bool => scalar(Kind::Boolean),
            Form::Int { .. } | Form::Float { .. } => scalar(Kind::Number),
            Form::Text(form) if form.quoting == Quoting::Date => scalar(Kind::Date),
            Form::Text(form) if form.quoting == Quoting::Instant => scalar(Kind::DateTime),
            Form::Text(_) | Form::Choice(_) => Shape::Scalar {
                kind: Kind::Text,
                options: node
                    .options()
                    .into_iter()
                    .flatten()
                    .map(str::to_owned)
                    .collect(),
            },
            _ if *count > MAX_FIELDS => scalar(Kind::Json),
            Form::List { item, .. } => Shape::List {
                item: Box::new(Self::of_node(contract, "", item, count)),
            },
            Form::Object(object) => {
                let named = object
                    .props
                    .iter()
                    .filter(|prop| prop.role != Role::FlattenedMap);
                let fields: Vec<_> = named
                    .map(|prop| {
                        let mut field = Self::of_node(contract, &prop.name, &prop.node, count);
                        field.is_optional |= prop.role == Role::Defaulted;
                        field
                    })
                    .collect();
                Shape::Record {
                    has_others: fields.len() < object.props.len(),
                    fields,
                }
            }
            _ => scalar(Kind::Json),
        };
        Self {
            name: name.to_owned(),
            description: node.docs.clone(),
            is_optional: false,
            shape,
        }
    }

    /// Returns the path and the kind of each value, which two schemas of one job have in common.
    pub fn outline(&self) -> BTreeSet<String> {
        let inner = match &self.shape {
            Shape::Scalar { kind, .. } => BTreeSet::from([format!("{kind:?}")]),
            Shape::Record { fields, .. } => fields.iter().flat_map(Self::outline).collect(),
            Shape::List { item } => item.outline(),
        };
        inner
            .iter()
            .map(|path| format!("{:?} {path}", self.name))
            .collect()
    }
}

/// Returns a violation's path in the printed value, which lacks the wrapper that a model writes
/// around a list or a scalar.
pub fn plain_path(output: &Output, violation: &Violation) -> String {
    let unwrapped = output
        .contract
        .wrapper
        .and_then(|wrapper| violation.path().strip_prefix(wrapper));
    unwrapped.unwrap_or(violation.path()).to_owned()
}
