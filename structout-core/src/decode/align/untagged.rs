//! Makes sure that serde reads an untagged enum as the variant that was validated.
//!
//! serde takes the first variant that it can read, and knows nothing of constraints. So its search
//! is simulated here. The simulation counts against the aligner's budget of steps, because in a
//! recursive type that search takes exponential time.
//!
//! A node is the contract's description of one value, and a `tree` here is a value that has been
//! aligned already.

use super::Aligner;
use crate::contract::{Choice, Form, Node, Object, Prop, Role};
use crate::number::Num;
use crate::shape::Constraint;
use crate::tree::{KeyDeserializer, Tree, Value};

/// Returns true if `written` is exactly `name` or one of its `aliases`, as serde requires.
fn has_name(name: &str, aliases: &[&str], written: Option<&str>) -> bool {
    written.is_some_and(|written| name == written || aliases.contains(&written))
}

/// Returns true if serde reads `written` as one of these unit variants.
fn is_choice(choices: &[Choice], written: Option<&str>) -> bool {
    let is_catch_all = |choice: &Choice| choice.is_catch_all && written.is_some();
    choices
        .iter()
        .any(|choice| is_catch_all(choice) || has_name(&choice.name, choice.aliases, written))
}

/// Returns the steps to charge for one copy of `tree`.
fn copy_cost(tree: &Tree) -> usize {
    1 + tree.text().map_or(0, |text| text.len() / 32) + tree.parts().map(copy_cost).sum::<usize>()
}

/// Converts JSON for the simulation, in which the value of a float does not matter.
fn json_to_tree(json: &serde_json::Value) -> Tree {
    use serde_json::Value as Plain;
    Tree::from(match json {
        Plain::Null => Value::Null,
        Plain::Bool(flag) => Value::Bool(*flag),
        Plain::Number(number) => Value::Number(number.as_i128().map_or(Num::Float(0.0), Num::Int)),
        Plain::String(text) => Value::Text(text.clone()),
        Plain::Array(items) => Value::List(items.iter().map(json_to_tree).collect()),
        Plain::Object(members) => Value::Object(
            members
                .iter()
                .map(|(key, value)| (key.clone().into(), json_to_tree(value)))
                .collect(),
        ),
    })
}

impl Aligner<'_> {
    /// Makes sure that serde will read `tree` as the `chosen` variant, and not as one of the
    /// `earlier` ones that it tries first. Otherwise this rejects the value.
    pub(super) fn ensure_serde_picks(
        &mut self,
        earlier: &[Node],
        chosen: &Node,
        mut tree: Tree,
    ) -> Tree {
        if tree.faulty || !chosen.is_untagged || earlier.is_empty() {
            return tree;
        }

        tree.is_later_untagged_variant = true;
        self.add_decoys(earlier, chosen, &mut tree);
        match earlier
            .iter()
            .find(|variant| self.serde_accepts(variant, &tree))
        {
            Some(variant) => {
                let variant = self.describe_branch(self.decoder.contract.resolve(variant));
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

    /// Adds decoys, which are members that make serde give up early on the `earlier` variants.
    ///
    /// serde finds a field missing only once it has read all the others. So for each earlier
    /// variant, one of its fields is added with a value that fails at once. The field is one that
    /// `chosen` does not have, and so ignores.
    fn add_decoys(&self, earlier: &[Node], chosen: &Node, tree: &mut Tree) {
        let contract = self.decoder.contract;
        let (Form::Object(chosen), Value::Object(members)) =
            (&contract.resolve(chosen).form, &mut tree.value)
        else {
            return;
        };
        // The chosen variant would not ignore a decoy if it denies unknown fields, has a flattened
        // map or is externally tagged.
        if chosen.deny_unknown
            || chosen
                .props
                .iter()
                .any(|prop| matches!(prop.role, Role::FlattenedMap | Role::Variant))
        {
            return;
        }

        // A user's conversion might accept the decoy, so a field that has one is not used.
        let can_be_decoy = |prop: &&Prop| {
            let is_converted =
                |node: &Node| !node.converts.is_empty() && !matches!(node.form, Form::Text(_));
            !prop.is_flattened
                && !is_converted(&prop.node)
                && !contract
                    .alternatives(&prop.node)
                    .into_iter()
                    .any(is_converted)
                && !chosen
                    .props
                    .iter()
                    .any(|own| has_name(&own.name, own.aliases, Some(&prop.name)))
        };

        for variant in earlier {
            if let Form::Object(object) = &contract.resolve(variant).form
                && let Some(prop) = object.props.iter().find(can_be_decoy)
                && members.iter().all(|(name, _)| *name != prop.name)
            {
                members.push((prop.name.clone(), Value::Decoy.into()));
            }
        }
    }

    /// Returns true if serde would deserialize `tree` as `node`, conversions included.
    fn serde_accepts(&mut self, node: &Node, tree: &Tree) -> bool {
        if !self.descend() {
            return false;
        }
        let has_form = self.serde_accepts_form(node, tree);
        self.depth -= 1;
        has_form && node.converts.iter().all(|convert| convert(tree).is_ok())
    }

    /// Returns true if serde would deserialize `tree` as `node`, before the node's own conversions.
    fn serde_accepts_form(&mut self, node: &Node, tree: &Tree) -> bool {
        let contract = self.decoder.contract;
        let items = tree.items();
        match (&node.form, &tree.value) {
            (_, Value::Json(json)) => self.serde_accepts_form(node, &json_to_tree(json)),
            // A struct with a name can be read from a list of its fields.
            (Form::Ref(_), Value::List(_) | Value::Tuple(_))
                if matches!(contract.resolve(node).form, Form::Object(_)) =>
            {
                self.serde_accepts_field_list(contract.resolve(node), items)
            }
            (Form::Ref(def), _) => self.serde_accepts(&contract.defs[*def].node, tree),
            (Form::Null | Form::Nullable(_), Value::Null) => true,
            (Form::Nullable(inner), _) => self.serde_accepts(inner, tree),
            (Form::Union(variants), _) => {
                // serde copies the whole value before it tries a variant.
                self.spend(copy_cost(tree));
                variants
                    .iter()
                    .any(|variant| self.serde_accepts(variant, tree))
            }
            // For a string with its own syntax, and for a decoy, the node's conversions decide.
            // `serde_accepts` runs them.
            (Form::Text(form), _) if form.convert.is_some() => true,
            (_, Value::Decoy) => !node.converts.is_empty(),
            (Form::Json, _) => {
                self.spend(copy_cost(tree));
                true
            }
            (Form::Bool, Value::Bool(_))
            | (Form::Float { .. }, Value::Number(_))
            | (Form::Text(_), Value::Text(_)) => true,
            (&Form::Int { min, max, nonzero }, &Value::Number(Num::Int(int))) => {
                (min..=max).contains(&int) && !(nonzero && int == 0)
            }
            (Form::Choice(choices), Value::Text(text)) => is_choice(choices, Some(text)),
            // A unit variant can also be read from `{"name": null}`.
            (Form::Choice(choices), _) => match tree.serde_entries()[..] {
                [(key, content)] => content.value == Value::Null && is_choice(choices, key.text()),
                _ => false,
            },
            (Form::List { item, is_array, .. }, Value::List(_) | Value::Tuple(_)) => {
                let is_length = |constraint: &Constraint| match constraint {
                    Constraint::MaxLength(length) => *length == items.len() as u64,
                    _ => false,
                };
                (!is_array || node.constraints().any(is_length))
                    && items.iter().all(|one| self.serde_accepts(item, one))
            }
            (Form::Tuple(nodes), Value::List(_) | Value::Tuple(_)) => {
                nodes.len() == items.len()
                    && nodes
                        .iter()
                        .zip(items)
                        .all(|(node, item)| self.serde_accepts(node, item))
            }
            (Form::Map { .. }, Value::Object(_) | Value::Map(_)) => tree
                .serde_entries()
                .into_iter()
                .all(|entry| self.serde_accepts_entry(node, entry)),
            (Form::Object(object), Value::Object(_) | Value::Map(_)) => {
                self.serde_accepts_members(object, tree)
            }
            _ => false,
        }
    }

    /// Returns true if serde would read `items` as the fields of the struct `node`, in their order.
    fn serde_accepts_field_list(&mut self, node: &Node, items: &[Tree]) -> bool {
        let Form::Object(Object { props, .. }) = &node.form else {
            return false;
        };
        let Some((given, omitted)) = props.split_at_checked(items.len()) else {
            return false;
        };
        omitted.iter().all(|prop| prop.role == Role::Defaulted)
            && given
                .iter()
                .zip(items)
                .all(|(prop, item)| self.serde_accepts(&prop.node, item))
    }

    /// Returns true if serde would read this key and value as an entry of `map`.
    fn serde_accepts_entry(
        &mut self,
        map: &Node,
        (written, tree): (KeyDeserializer<'_>, &Tree),
    ) -> bool {
        let Form::Map { key, value, .. } = &map.form else {
            return false;
        };
        let has_key = match written {
            KeyDeserializer::Name(name) => {
                self.serde_accepts(key, &Value::Text(name.to_owned()).into())
            }
            KeyDeserializer::Typed(typed) => self.serde_accepts(key, typed),
        };
        has_key && self.serde_accepts(value, tree)
    }

    /// Returns true if serde would read the members of `tree` as `object`.
    fn serde_accepts_members(&mut self, object: &Object, tree: &Tree) -> bool {
        let (flattened_maps, fields): (Vec<_>, Vec<_>) = object
            .props
            .iter()
            .partition(|prop| prop.role == Role::FlattenedMap);
        let field = |key: KeyDeserializer<'_>| {
            fields
                .iter()
                .copied()
                .find(|prop| has_name(&prop.name, prop.aliases, key.text()))
        };
        let mut members: Vec<_> = tree
            .serde_entries()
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
        let has_tags = fields
            .iter()
            .all(|prop| !matches!(prop.role, Role::Tag | Role::Variant) || is_given(prop));
        let is_complete = fields
            .iter()
            .all(|prop| self.decoder.contract.is_optional(prop) || is_given(prop));
        let is_externally_tagged =
            matches!(fields[..], [only] if only.role == Role::Variant && !only.is_flattened);
        let is_closed = object.deny_unknown || is_externally_tagged;

        // Follow serde's order, so that the steps are spent as serde would spend them: tags come
        // first, and flattened fields last.
        members.sort_by_key(|(prop, _)| match prop {
            Some(prop) => (prop.role != Role::Tag, prop.is_flattened),
            None => (true, !is_closed),
        });
        let mut accepts = |(prop, entry): (Option<&Prop>, (KeyDeserializer<'_>, &Tree))| match prop
        {
            Some(prop) => self.serde_accepts(&prop.node, entry.1),
            None => {
                !is_closed
                    && flattened_maps
                        .iter()
                        .all(|map| self.serde_accepts_entry(&map.node, entry))
            }
        };
        has_tags && members.into_iter().all(&mut accepts) && is_complete
    }
}
