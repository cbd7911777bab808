//! serde reads an untagged enum as the first variant that it can, knowing nothing of constraints or of which variant
//! was checked. So its reading is played through here, in steps that count against the budget: in a recursive type it
//! takes exponential time.

use super::Aligner;
use crate::contract::{Choice, Form, Node, Object, Prop, Role};
use crate::number::Num;
use crate::shape::Constraint;
use crate::tree::{Key, Tree, Value};

fn has_name(name: &str, aliases: &[&str], written: Option<&str>) -> bool {
    written.is_some_and(|written| name == written || aliases.contains(&written))
}

fn is_choice(choices: &[Choice], written: Option<&str>) -> bool {
    let takes_any = |choice: &Choice| choice.takes_any && written.is_some();
    choices
        .iter()
        .any(|choice| takes_any(choice) || has_name(&choice.name, choice.aliases, written))
}

fn size(tree: &Tree) -> usize {
    1 + tree.text().map_or(0, |text| text.len() / 32) + tree.parts().map(size).sum::<usize>()
}

fn tree_of(json: &serde_json::Value) -> Tree {
    use serde_json::Value as Plain;
    Tree::from(match json {
        Plain::Null => Value::Null,
        Plain::Bool(flag) => Value::Bool(*flag),
        Plain::Number(number) => Value::Number(number.as_i128().map_or(Num::Float(0.0), Num::Int)),
        Plain::String(text) => Value::Text(text.clone()),
        Plain::Array(items) => Value::List(items.iter().map(tree_of).collect()),
        Plain::Object(members) => Value::Object(
            members
                .iter()
                .map(|(key, value)| (key.clone().into(), tree_of(value)))
                .collect(),
        ),
    })
}

impl Aligner<'_> {
    /// Makes sure that serde will read `tree` as the variant `own`, after it has tried the `earlier` ones.
    pub(super) fn claim(&mut self, earlier: &[Node], own: &Node, mut tree: Tree) -> Tree {
        if tree.faulty || !own.is_untagged || earlier.is_empty() {
            return tree;
        }
        tree.is_tried_in_turn = true;
        self.add_decoys(earlier, own, &mut tree);
        match earlier
            .iter()
            .find(|variant| self.serde_takes(variant, &tree))
        {
            Some(variant) => {
                let variant = self.sketch(self.reading.contract.resolve(variant));
                self.reject(&format!(
                    "would be taken for {variant}; give it in exactly that form, or change it"
                ));
                Tree {
                    faulty: true,
                    ..tree
                }
            }
            None => tree,
        }
    }

    /// serde finds a field missing only once it has read all the others. So each earlier variant gets one of the
    /// fields that `own` lacks and ignores, with a value that fails it at once.
    fn add_decoys(&self, earlier: &[Node], own: &Node, tree: &mut Tree) {
        let contract = self.reading.contract;
        let (Form::Object(own), Value::Object(members)) =
            (&contract.resolve(own).form, &mut tree.value)
        else {
            return;
        };
        if own.deny_unknown
            || own
                .props
                .iter()
                .any(|prop| matches!(prop.role, Role::Spliced | Role::Variant))
        {
            return;
        }
        let is_decoy = |prop: &&Prop| {
            let is_converted =
                |node: &Node| !node.converts.is_empty() && !matches!(node.form, Form::Text(_));
            !prop.is_flattened
                && !is_converted(&prop.node)
                && !contract
                    .alternatives(&prop.node)
                    .into_iter()
                    .any(is_converted)
                && !own
                    .props
                    .iter()
                    .any(|own| has_name(&own.name, own.aliases, Some(&prop.name)))
        };
        for variant in earlier {
            if let Form::Object(object) = &contract.resolve(variant).form
                && let Some(prop) = object.props.iter().find(is_decoy)
                && members.iter().all(|(name, _)| *name != prop.name)
            {
                members.push((prop.name.clone(), Value::Decoy.into()));
            }
        }
    }

    fn serde_takes(&mut self, node: &Node, tree: &Tree) -> bool {
        if !self.descend() {
            return false;
        }
        let has_form = self.has_form(node, tree);
        self.depth -= 1;
        has_form && node.converts.iter().all(|convert| convert(tree).is_ok())
    }

    fn has_form(&mut self, node: &Node, tree: &Tree) -> bool {
        let (contract, items) = (self.reading.contract, tree.items());
        match (&node.form, &tree.value) {
            (_, Value::Json(json)) => self.has_form(node, &tree_of(json)),
            // A struct with a name can be read from a list of its fields.
            (Form::Ref(_), Value::List(_) | Value::Tuple(_))
                if matches!(contract.resolve(node).form, Form::Object(_)) =>
            {
                let Form::Object(Object { props, .. }) = &contract.resolve(node).form else {
                    return false;
                };
                props
                    .get(items.len()..)
                    .is_some_and(|rest| rest.iter().all(|prop| prop.role == Role::Defaulted))
                    && props
                        .iter()
                        .zip(items)
                        .all(|(prop, item)| self.serde_takes(&prop.node, item))
            }
            (Form::Ref(def), _) => self.serde_takes(&contract.defs[*def].node, tree),
            (Form::Null | Form::Nullable(_), Value::Null) => true,
            (Form::Nullable(inner), _) => self.serde_takes(inner, tree),
            (Form::Union(parts), _) => {
                // serde copies the whole value before it tries a variant.
                self.spend(size(tree));
                parts.iter().any(|part| self.serde_takes(part, tree))
            }
            (Form::Text(form), _) if form.convert.is_some() => true,
            (_, Value::Decoy) => !node.converts.is_empty(),
            (Form::Json, _) => {
                self.spend(size(tree));
                true
            }
            (Form::Bool, Value::Bool(_))
            | (Form::Float { .. }, Value::Number(_))
            | (Form::Text(_), Value::Text(_)) => true,
            (&Form::Int { min, max, nonzero }, &Value::Number(Num::Int(int))) => {
                (min..=max).contains(&int) && !(nonzero && int == 0)
            }
            (Form::Choice(choices), Value::Text(text)) => is_choice(choices, Some(text)),
            (Form::Choice(choices), _) => {
                matches!(tree.lifted()[..], [(key, Tree { value: Value::Null, .. })] if is_choice(choices, key.text()))
            }
            (Form::List { item, is_array, .. }, Value::List(_) | Value::Tuple(_)) => {
                let is_length = |constraint: &Constraint| matches!(constraint, Constraint::MaxLength(length) if *length == items.len() as u64);
                (!is_array || node.constraints().any(is_length))
                    && items.iter().all(|one| self.serde_takes(item, one))
            }
            (Form::Tuple(nodes), Value::List(_) | Value::Tuple(_)) => {
                nodes.len() == items.len()
                    && nodes
                        .iter()
                        .zip(items)
                        .all(|(node, item)| self.serde_takes(node, item))
            }
            (Form::Map { .. }, Value::Object(_) | Value::Map(_)) => tree
                .lifted()
                .into_iter()
                .all(|entry| self.takes_entry(node, entry)),
            (Form::Object(object), Value::Object(_) | Value::Map(_)) => {
                self.takes_members(object, tree)
            }
            _ => false,
        }
    }

    fn takes_entry(&mut self, map: &Node, (written, tree): (Key<'_>, &Tree)) -> bool {
        let Form::Map { key, value, .. } = &map.form else {
            return false;
        };
        let has_key = match written {
            Key::Name(name) => self.serde_takes(key, &Value::Text(name.to_owned()).into()),
            Key::Typed(typed) => self.serde_takes(key, typed),
        };
        has_key && self.serde_takes(value, tree)
    }

    fn takes_members(&mut self, object: &Object, tree: &Tree) -> bool {
        let (spliced, fields): (Vec<_>, Vec<_>) = object
            .props
            .iter()
            .partition(|prop| prop.role == Role::Spliced);
        let field = |key: Key<'_>| {
            fields
                .iter()
                .copied()
                .find(|prop| has_name(&prop.name, prop.aliases, key.text()))
        };
        let mut members: Vec<_> = tree
            .lifted()
            .into_iter()
            .map(|entry| (field(entry.0), entry))
            .collect();
        self.spend(members.len());
        let is_given = |prop: &Prop| {
            members
                .iter()
                .any(|(found, _)| found.is_some_and(|found| std::ptr::eq(found, prop)))
        };
        // Variants are known by their tags and keys before anything else is read.
        let is_variant = fields
            .iter()
            .all(|prop| !matches!(prop.role, Role::Tag | Role::Variant) || is_given(prop));
        let is_complete = fields
            .iter()
            .all(|prop| self.reading.contract.is_optional(prop) || is_given(prop));
        let is_closed = object.deny_unknown
            || matches!(
                fields[..],
                [Prop {
                    role: Role::Variant,
                    is_flattened: false,
                    ..
                }]
            );
        members.sort_by_key(|(prop, _)| match prop {
            Some(prop) => (prop.role != Role::Tag, prop.is_flattened),
            None => (true, !is_closed),
        });
        let mut takes = |(prop, entry): (Option<&Prop>, (Key<'_>, &Tree))| match prop {
            Some(prop) => self.serde_takes(&prop.node, entry.1),
            None => !is_closed && spliced.iter().all(|map| self.takes_entry(&map.node, entry)),
        };
        is_variant && members.into_iter().all(&mut takes) && is_complete
    }
}
