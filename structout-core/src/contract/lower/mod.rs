//! Lowers a type's shape to its contract, by resolving serde's attributes into JSON forms.
//!
//! A shape mirrors the Rust definition. A contract is a tree of nodes, each of which describes one
//! position in the JSON. A rule is a user's validation function.

mod deserialize_mismatch;
mod enums;
mod fields;
mod flatten;
mod unsatisfiable;
mod untagged_overlap;

use std::any::TypeId;
use std::collections::{HashMap, HashSet};

use self::fields::optional;
use self::flatten::Merged;
use super::names::valid_name;
use super::{Applied, Clearing, Contract, Def, Form, Node, Object};
use crate::shape::{Body, Constraint, Field, Kind, Named, Payload, Rules, Shape, Variant, Wire};

/// Builds the contract of a type. If the type is unusable, [`Contract::config_error`] has the first
/// reason.
pub(crate) fn lower(shape: &'static Shape) -> Contract {
    let (name, description) = match &shape.0 {
        Kind::Named(Named { options, docs, .. }) => {
            (options.tool_name, options.tool_description.unwrap_or(docs))
        }
        _ => (None, ""),
    };
    let name = name.map_or_else(|| valid_name(&shape.full_name()), str::to_owned);

    let mut lowering = Lowering {
        contract: Contract::empty(name, description.into()),
        defs: Vec::new(),
        def_indices: HashMap::new(),
        flattening: Vec::new(),
        deferred: DeferredChecks::default(),
        is_at_root: matches!(shape.0, Kind::Named(_)),
    };
    let root = lowering.lower_shape(shape, Vec::new());
    let mut contract = lowering.contract.finish(root, lowering.defs);

    if contract.config_error.is_none() {
        contract.config_error = lowering.deferred.first_error(&contract);
    }
    contract
}

/// The parts whose checks follow references, and so have to wait for the finished contract.
#[derive(Default)]
struct DeferredChecks {
    /// Each named type with its index in `defs`, to compare with what its `Deserialize` reads.
    named: Vec<(&'static Named, usize)>,
    /// Each field that has a wire type, with its node, to compare in the same way.
    wire_fields: Vec<(&'static Field, &'static Wire, Node)>,
    /// Each enum's name and its untagged variants, which must not overlap.
    untagged: Vec<(&'static str, Vec<(&'static Variant, Node)>)>,
}

impl DeferredChecks {
    fn first_error(&self, contract: &Contract) -> Option<String> {
        let overlaps = (self.untagged.iter())
            .filter_map(|(name, variants)| untagged_overlap::find(contract, name, variants));
        let fields = self.wire_fields.iter().filter_map(|(field, wire, node)| {
            deserialize_mismatch::of_field(contract, field, wire, node)
        });
        // The innermost type comes first, since one that only wraps it fails for the same reason.
        let types = self.named.iter().rev().filter_map(|&(named, def)| {
            deserialize_mismatch::of_type(contract, named, &contract.defs[def].node)
        });

        let mut errors = overlaps.chain(fields).chain(types);
        errors.next().or_else(|| unsatisfiable::find(contract))
    }
}

/// A shape's constraint on its way down to the node that it concerns.
#[derive(Clone, Copy)]
struct Pending {
    constraint: &'static Constraint,
    /// True if a schema may state the constraint as a keyword, and false under `unsent`.
    sent: bool,
}

/// The identity of a list of constraints, for use as a key: each one's address and `sent` flag.
type AppliedIds = Vec<(*const Constraint, bool)>;

/// The state of lowering one type.
struct Lowering {
    /// The contract so far, which has its flags but no nodes.
    contract: Contract,
    defs: Vec<Def>,
    /// The index in `defs` of each named type. A newtype has one definition for each set of
    /// constraints that fields put on it.
    def_indices: HashMap<(TypeId, AppliedIds), usize>,
    /// The types that are being flattened into the current object, for detecting a cycle.
    flattening: Vec<TypeId>,
    deferred: DeferredChecks,
    /// True until the whole answer's type is entered, if that is a struct or an enum.
    is_at_root: bool,
}

/// Adds `constraints` to `applied`, without duplicates. Those inside `unsent` are added as not
/// sent.
fn add_constraints(applied: &mut Vec<Pending>, constraints: &'static [Constraint], sent: bool) {
    for constraint in constraints {
        match constraint {
            Constraint::Unsent(inner) => add_constraints(applied, inner, false),
            _ if applied.iter().any(|pending| {
                std::ptr::eq(pending.constraint, constraint) && pending.sent == sent
            }) => {}
            _ => applied.push(Pending { constraint, sent }),
        }
    }
}

/// Returns true if `sensitive` is among the constraints.
fn is_sensitive(applied: &[Pending]) -> bool {
    applied
        .iter()
        .any(|pending| matches!(pending.constraint, Constraint::Sensitive))
}

/// Returns the constraints inside `each(..)`, which concern a collection's items.
fn item_constraints(applied: &[Pending]) -> Vec<Pending> {
    let mut of_items = Vec::new();
    for pending in applied {
        if let Constraint::Each(constraints) = pending.constraint {
            add_constraints(&mut of_items, constraints, pending.sent);
        }
    }
    of_items
}

impl Lowering {
    /// Records why the type is unusable, unless an earlier reason is known.
    fn report_error(&mut self, message: String) {
        self.contract.config_error.get_or_insert(message);
    }

    /// Lowers a shape, with the constraints that its field and any newtypes around it put on it.
    fn lower_shape(&mut self, shape: &'static Shape, mut applied: Vec<Pending>) -> Node {
        let of_items = item_constraints(&applied);
        let form = match &shape.0 {
            Kind::Named(named) => return Form::Ref(self.lower_named(shape, named, applied)).into(),
            Kind::Option(inner) => {
                self.contract.has_null = true;
                let inner = match optional(inner) {
                    Some(value) => self.lower_clearable(value, applied, Clearing::SomeNone),
                    None => self.lower_shape(inner, applied),
                };
                return Form::Nullable(Box::new(inner)).into();
            }
            Kind::Unit => Form::Null,
            Kind::Bool => Form::Bool,
            &Kind::Int { min, max, nonzero } => Form::Int { min, max, nonzero },
            &Kind::Float { single } => Form::Float { single },
            Kind::Json => Form::Json,
            #[cfg(feature = "schemars")]
            &Kind::Imported {
                name,
                schema,
                convert,
            } => match self.lower_imported(name, schema, convert) {
                Some(mut node) => {
                    node.sensitive |= is_sensitive(&applied);
                    self.contract.has_sensitive |= node.sensitive;
                    return node;
                }
                // The error has been recorded, and null stands in for the type.
                None => Form::Null,
            },
            Kind::Text(form) => {
                add_constraints(&mut applied, form.constraints, true);
                Form::Text(form)
            }
            &Kind::List {
                item,
                rules,
                length,
            } => {
                add_constraints(&mut applied, length, true);
                Form::List {
                    item: Box::new(self.lower_shape(item(), of_items)),
                    item_rules: Some(rules),
                    count: None,
                    is_array: !length.is_empty(),
                }
            }
            &Kind::Set { item, rules, count } => {
                add_constraints(&mut applied, &[Constraint::Unique], true);
                Form::List {
                    item: self.lower_with_rules(item(), of_items, rules),
                    item_rules: None,
                    count: Some(count),
                    is_array: false,
                }
            }
            Kind::Tuple(items) => {
                let items = items
                    .iter()
                    .map(|item| self.lower_shape(item(), Vec::new()));
                Form::Tuple(items.collect())
            }
            &Kind::Map {
                key,
                value,
                key_rules,
                value_rules,
                count,
            } => Form::Map {
                key: self.lower_with_rules(key(), Vec::new(), key_rules),
                value: self.lower_with_rules(value(), of_items, value_rules),
                count,
            },
        };
        self.constrain(form, applied)
    }

    /// Lowers a set's item or a map's key or value, whose rules have to run during decoding.
    fn lower_with_rules(
        &mut self,
        shape: &'static Shape,
        applied: Vec<Pending>,
        rules: Rules,
    ) -> Box<Node> {
        let mut node = self.lower_shape(shape, applied);
        node.rules.push(rules);
        Box::new(node)
    }

    /// Imports the JSON Schema of a `Schemars` type, or records why that fails.
    #[cfg(feature = "schemars")]
    fn lower_imported(
        &mut self,
        name: fn() -> String,
        schema: fn() -> String,
        convert: crate::shape::Convert,
    ) -> Option<Node> {
        match super::import::import_into(&schema(), &mut self.contract, &mut self.defs) {
            Ok((mut node, _)) => {
                node.converts.push(convert);
                Some(node)
            }
            Err(error) => {
                self.report_error(format!(
                    "the schema of `{}` cannot be used: {error}",
                    name()
                ));
                None
            }
        }
    }

    /// Builds the node for a form and its constraints, and notes them in the contract's flags.
    fn constrain(&mut self, form: Form, applied: Vec<Pending>) -> Node {
        let mut node = Node::from(form);
        if let Form::Text(text) = node.form {
            node.converts.extend(text.convert);
        }

        for Pending { constraint, sent } in applied {
            match constraint {
                Constraint::Trim => node.trim = true,
                Constraint::Sensitive => node.sensitive = true,
                // The items' nodes have the constraints inside `each(..)` already.
                Constraint::Each(_) => {}
                _ => {
                    self.check_constraint(&node.form, constraint);
                    self.contract.has_quoted |= matches!(constraint, Constraint::Quoted);
                    node.applied.push(Applied {
                        constraint: constraint.clone(),
                        sent,
                    });
                }
            }
        }

        self.contract.has_sensitive |= node.sensitive;
        self.contract.has_trim |= node.trim;
        node
    }

    /// Reports the errors in a constraint that cannot be found at compile time.
    fn check_constraint(&mut self, form: &Form, constraint: &Constraint) {
        // A bound that cannot be compared with itself is not a value of the type.
        if let Form::Text(text) = form
            && let Some(order) = text.compare
            && let Some((_, bound)) = constraint.text_bound()
            && order(&bound, &bound).is_none()
        {
            self.report_error(format!(
                "the bound {bound} of a `range` must {}",
                text.requirement().unwrap_or_default()
            ));
        }

        if let Constraint::Pattern(pattern) = constraint
            && pattern.regex().is_none()
        {
            self.report_error(format!(
                "the pattern {} is no valid regex, or is too large to compile",
                pattern.source()
            ));
        }
    }

    /// Returns the index of a named type's definition, and lowers the type if it has none yet.
    fn lower_named(
        &mut self,
        shape: &'static Shape,
        named: &'static Named,
        mut applied: Vec<Pending>,
    ) -> usize {
        let is_root = std::mem::take(&mut self.is_at_root);
        self.note_unstored_field(named, is_root);

        let applied_ids = applied
            .iter()
            .map(|pending| (std::ptr::from_ref(pending.constraint), pending.sent))
            .collect();
        let key = ((named.id)(), applied_ids);
        if let Some(&index) = self.def_indices.get(&key) {
            return index;
        }

        let index = self.defs.len();
        self.def_indices.insert(key, index);
        let name = valid_name(&shape.full_name());
        self.defs.push(Def::placeholder(&name, &self.defs));
        self.contract.has_rules |= named.options.has_rules;
        self.deferred.named.push((named, index));

        // The definition is an object of its own, so nothing is being flattened into it yet.
        let outer = std::mem::take(&mut self.flattening);
        if let Body::Converted { constraints, .. } = named.body {
            add_constraints(&mut applied, constraints, true);
        }
        let sensitive = is_sensitive(&applied);
        let mut node = match &named.body {
            Body::Struct(payload) => self.lower_payload(named, *payload),
            Body::Enum(variants) => self.lower_enum(named, variants),
            Body::Newtype { field, .. } => self.lower_field(field, applied),
            &Body::Converted {
                wire,
                rules,
                convert,
                ..
            } => {
                let mut node = self.lower_shape(wire, applied);
                node.rules.push(rules);
                node.converts.push(convert);
                node
            }
        };

        node.sensitive |= sensitive;
        self.contract.has_sensitive |= sensitive;
        if !named.options.examples.is_empty() {
            node.examples = named.options.examples;
        }
        self.flattening = outer;
        self.defs[index].node = node.with_docs(named.docs);
        index
    }

    /// Lowers the fields of a struct or a variant of `owner`.
    fn lower_payload(&mut self, owner: &'static Named, payload: Payload) -> Node {
        match payload {
            Payload::Unit => Form::Null.into(),
            Payload::Newtype(field) => self.lower_field(field, Vec::new()),
            Payload::Tuple(fields) => Form::Tuple(
                fields
                    .iter()
                    .map(|field| self.lower_field(field, Vec::new()))
                    .collect(),
            )
            .into(),
            Payload::Fields(fields) => {
                let merged = self.merge_fields(owner, fields);
                self.lower_objects(owner, merged)
            }
        }
    }

    /// Builds one node from the objects that a struct or a variant can be.
    fn lower_objects(&mut self, owner: &Named, merged: Vec<Merged>) -> Node {
        let mut nodes = Vec::new();
        for Merged {
            props,
            skipped,
            docs,
            deny_unknown,
            is_untagged,
        } in merged
        {
            let mut names = HashSet::new();
            if let Some(duplicate) = props.iter().find(|prop| !names.insert(&prop.name)) {
                self.report_error(format!(
                    "`{}` has two fields named `{}` on the wire; rename one",
                    owner.name, duplicate.name
                ));
            }

            self.contract.has_escaped_names |=
                props.iter().any(|prop| prop.name.contains(needs_escape));
            let object = Object {
                props,
                deny_unknown: deny_unknown || owner.options.deny_unknown_fields,
                skipped,
                clearing: None,
            };
            let mut node = Node::from(Form::Object(object)).with_docs(&docs);
            node.is_untagged = is_untagged;
            nodes.push(node);
        }
        union(nodes)
    }
}

/// Returns true if JSON escapes this character: a quote, a backslash or a control character.
fn needs_escape(c: char) -> bool {
    matches!(c, '"' | '\\' | ..' ')
}

/// Returns the union of the nodes, or the node itself if there is only one.
fn union(nodes: Vec<Node>) -> Node {
    match <[Node; 1]>::try_from(nodes) {
        Ok([only]) => only,
        Err(nodes) => Form::Union(nodes).into(),
    }
}
