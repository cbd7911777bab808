//! The fields of a type that a ranker can learn: the `quoted` scalars that every answer has.

use structout_core::contract::{Contract, Form, Node, Role};
use structout_core::path::join_path;
use structout_core::shape::Constraint;
use structout_core::tree::{Quoting, Tree, Value};

/// The most levels of objects that are searched for fields, which also ends a recursive type.
const MAX_DEPTH: usize = 8;
/// The most fields that are learned, since each has weights of its own.
const MAX_FIELDS: usize = 64;

/// A `quoted` text, number, date or time that is in no list, map, variant or optional object.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    /// The path, as in a violation.
    pub(crate) path: String,
    /// The name of each object around the field, and then its own.
    names: Vec<String>,
    pub(super) quoting: Quoting,
    pub(super) is_nullable: bool,
    /// True if JSON has the value as a string, as it has a date or a decimal.
    is_string: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fields {
    pub(super) all: Vec<Field>,
    /// True if the type also has a value that only a model can give, such as a list or an enum.
    pub(super) has_others: bool,
}

impl Fields {
    pub(crate) fn of(contract: &Contract) -> Self {
        let mut fields = Self::default();
        fields.add(contract, &contract.root, &[]);
        fields
    }

    fn add(&mut self, contract: &Contract, node: &Node, names: &[String]) {
        let node = contract.resolve(node);
        let (scalar, is_nullable) = match &node.form {
            Form::Object(object) if names.len() < MAX_DEPTH => {
                for prop in &object.props {
                    if matches!(prop.role, Role::Field | Role::Defaulted) {
                        let names = [names, &[prop.name.to_string()]].concat();
                        self.add(contract, &prop.node, &names);
                    } else {
                        self.has_others = true;
                    }
                }
                return;
            }
            Form::Nullable(inner) => (contract.resolve(inner), true),
            _ => (node, false),
        };

        let is_quoted = |constraint: &Constraint| matches!(constraint, Constraint::Quoted);
        let has_room = !names.is_empty() && self.all.len() < MAX_FIELDS;
        match scalar.quoting() {
            // A text seldom states an instant's UTC offset, which is then the model's to infer.
            Some(quoting)
                if quoting != Quoting::Instant
                    && has_room
                    && scalar.constraints().any(is_quoted) =>
            {
                self.all.push(Field {
                    path: (names.iter()).fold(String::new(), |path, name| join_path(&path, name)),
                    names: names.to_vec(),
                    quoting,
                    is_nullable,
                    is_string: matches!(scalar.form, Form::Text(_)),
                });
            }
            _ => self.has_others = true,
        }
    }
}

impl Field {
    /// Returns the field's value in an answer, in its wire form. The inner `None` is a null, and the
    /// outer one a value that is missing or invalid.
    pub(crate) fn get(&self, answer: &Tree) -> Option<Option<String>> {
        let part = (self.names.iter()).try_fold(answer, |object, name| object.get(name))?;
        match part.value {
            Value::Null | Value::Absent => Some(None),
            _ => part.search_key().map(|(_, value)| Some(value)),
        }
    }

    /// Returns the field's part of an answer, which is added if the answer lacks it.
    pub(super) fn part<'t>(&self, answer: &'t mut Tree) -> &'t mut Tree {
        self.names.iter().fold(answer, |object, name| {
            if !matches!(object.value, Value::Object(_)) {
                object.value = Value::Object(Vec::new());
            }
            let Value::Object(members) = &mut object.value else {
                unreachable!("the value has just been made an object");
            };
            let index = members.iter().position(|(key, _)| key == name);
            let index = index.unwrap_or_else(|| {
                members.push((name.clone().into(), Tree::default()));
                members.len() - 1
            });
            &mut members[index].1
        })
    }

    /// Gives the field a value in its wire form, or null.
    pub(crate) fn set(&self, answer: &mut Tree, value: Option<&str>) {
        self.part(answer).value = match value {
            None => Value::Null,
            Some(value) if self.is_string => Value::Text(value.to_owned()),
            Some(value) => Value::Digits(value.to_owned()),
        };
    }
}
