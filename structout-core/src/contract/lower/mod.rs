//! From a type's shape to its contract.

mod flatten;

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::flatten::Merged;
use super::{Applied, Choice, Contract, Def, Form, Node, Object, Prop, Role, join_docs};
use super::{probe, shadow};
use crate::shape::{Body, Constraint, Field, Kind, Named, Payload, Shape, Tagging, Variant};

/// A type used more than once goes under `$defs` when it has more parts than this.
const INLINE_PARTS: usize = 40;
const MAX_NAME: usize = 64;

pub fn lower(shape: &'static Shape) -> Contract {
    let (name, description) = match &shape.0 {
        Kind::Named(Named { options, docs, .. }) => {
            (options.tool_name, options.tool_description.unwrap_or(docs))
        }
        _ => (None, ""),
    };
    let name = name.map_or_else(|| valid_name(&shape.full_name()), str::to_owned);
    let contract = Contract::named(name, description.into());
    let mut lowering = Lowering {
        contract,
        defs: Vec::new(),
        known: HashMap::new(),
        flattening: Vec::new(),
        untagged: Vec::new(),
        described: Vec::new(),
    };
    let root = lowering.node(shape, Vec::new());
    let Lowering {
        contract,
        defs,
        untagged,
        described,
        ..
    } = lowering;
    let mut contract = contract.finished(root, defs);
    contract.flaw = contract.flaw.take().or_else(|| {
        untagged
            .iter()
            .find_map(|(name, variants)| shadow::find(&contract, name, variants))
    });
    let misdescribed = |&(named, def): &(&Named, usize)| {
        probe::find(
            &contract,
            named.name,
            &contract.defs[def].node,
            (named.wanted)(),
        )
    };
    contract.flaw = contract
        .flaw
        .clone()
        .or_else(|| described.iter().find_map(misdescribed));
    contract
}

impl Contract {
    /// The start of a contract, which notes what its nodes hold as they are made.
    pub(super) fn named(name: String, description: Cow<'static, str>) -> Self {
        Self {
            name,
            description,
            root: Form::Null.into(),
            wrapper: None,
            defs: Arc::default(),
            has_rules: false,
            has_quoted: false,
            has_sensitive: false,
            has_trim: false,
            has_null: false,
            has_escaped_names: false,
            has_imported: false,
            flaw: None,
        }
    }

    pub(super) fn finished(mut self, root: Node, defs: Vec<Def>) -> Self {
        if root.original.is_some() {
            self.description = root.docs.clone().into();
        }
        let mut contract = Self {
            defs: Arc::new(defs),
            ..self
        }
        .part(root);
        choose_shared(&mut contract);
        contract
    }
}

impl Def {
    /// One that is still empty, with a name that none of the `others` has.
    pub(super) fn named(base: &str, others: &[Self]) -> Self {
        let taken: HashSet<_> = others.iter().map(|def| &def.name).collect();
        let mut names = (1..).map(|count| {
            if count == 1 {
                base.to_owned()
            } else {
                format!("{base}_{count}")
            }
        });
        let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
        Self {
            name,
            node: Form::Null.into(),
            recursive: false,
            shared: false,
        }
    }
}

/// Providers take at most 64 ASCII letters, digits, `_` and `-`. A hash keeps changed names apart.
fn valid_name(name: &str) -> String {
    let mut valid: String = name
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
        .collect();
    if valid != name || valid.len() > MAX_NAME {
        valid.truncate(MAX_NAME - 9);
        valid = format!("{valid}_{}", &crate::fingerprint::fingerprint([name])[..8]);
    }
    valid
}

/// A name that a person or another program gave, such as `geometry.area`.
pub(crate) fn name_from(title: &str) -> String {
    let name = title.trim().replace([' ', '.', '/', ':'], "_");
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    valid_name(&if starts_well {
        name
    } else {
        format!("_{name}")
    })
}

fn choose_shared(contract: &mut Contract) {
    let mut uses = vec![0_usize; contract.defs.len()];
    let mut pending: Vec<_> = contract
        .defs
        .iter()
        .map(|def| &def.node)
        .chain([&contract.root])
        .collect();
    while let Some(node) = pending.pop() {
        if let Form::Ref(def) = node.form {
            uses[def] += 1;
        }
        pending.extend(node.children());
    }
    for def in 0..contract.defs.len() {
        let recursive = contract.reachable(&contract.defs[def].node, |_| true)[def];
        Arc::make_mut(&mut contract.defs)[def].recursive = recursive;
    }
    for (def, uses) in uses.into_iter().enumerate() {
        let large = || spend(contract, &contract.defs[def].node, INLINE_PARTS).is_none();
        let shared = contract.defs[def].recursive || (uses > 1 && large());
        Arc::make_mut(&mut contract.defs)[def].shared = shared;
    }
}

/// What is left of `budget` after writing `node` in place.
fn spend(contract: &Contract, node: &Node, budget: usize) -> Option<usize> {
    match &node.form {
        Form::Ref(def) if !contract.defs[*def].recursive => {
            spend(contract, &contract.defs[*def].node, budget)
        }
        Form::Choice(choices) => budget.checked_sub(choices.len()),
        _ => node
            .children()
            .into_iter()
            .try_fold(budget.checked_sub(1)?, |left, child| {
                spend(contract, child, left)
            }),
    }
}

/// A shape's constraint on its way down to the node that it concerns.
#[derive(Clone, Copy)]
struct Pending {
    constraint: &'static Constraint,
    sent: bool,
}

/// Each constraint's address, and whether it is sent.
type AppliedIds = Vec<(*const Constraint, bool)>;

struct Lowering {
    contract: Contract,
    defs: Vec<Def>,
    /// A newtype has one definition for each set of constraints that fields put on it.
    known: HashMap<(TypeId, AppliedIds), usize>,
    flattening: Vec<TypeId>,
    /// The structs and enums that are described by their own fields, with their definitions.
    described: Vec<(&'static Named, usize)>,
    untagged: Vec<(&'static str, Vec<(&'static Variant, Node)>)>,
}

fn apply(applied: &mut Vec<Pending>, constraints: &'static [Constraint], sent: bool) {
    for constraint in constraints {
        match constraint {
            Constraint::Unsent(inner) => apply(applied, inner, false),
            _ if applied
                .iter()
                .any(|one| std::ptr::eq(one.constraint, constraint) && one.sent == sent) => {}
            _ => applied.push(Pending { constraint, sent }),
        }
    }
}

fn tag(name: &'static str, variant: &Variant) -> Prop {
    let choice = Choice {
        name: variant.name.into(),
        aliases: variant.aliases,
        docs: "".into(),
        takes_any: variant.takes_any,
    };
    Prop {
        role: Role::Tag,
        ..Prop::new(name, Form::Choice(vec![choice]).into())
    }
}

impl Lowering {
    fn flaw(&mut self, message: String) {
        self.contract.flaw.get_or_insert(message);
    }

    fn node(&mut self, shape: &'static Shape, mut applied: Vec<Pending>) -> Node {
        let mut each = Vec::new();
        for one in &applied {
            if let Constraint::Each(constraints) = one.constraint {
                apply(&mut each, constraints, one.sent);
            }
        }
        let mut converts = Vec::new();
        let form = match &shape.0 {
            Kind::Named(named) => return Form::Ref(self.def(shape, named, applied)).into(),
            Kind::Option(inner) => {
                self.contract.has_null = true;
                return Form::Nullable(Box::new(self.node(inner, applied))).into();
            }
            Kind::Unit => Form::Null,
            Kind::Bool => Form::Bool,
            &Kind::Int { min, max, nonzero } => Form::Int { min, max, nonzero },
            &Kind::Float { single } => Form::Float { single },
            Kind::Json => Form::Json,
            #[cfg(feature = "schemars")]
            Kind::Imported {
                name,
                schema,
                convert,
            } => {
                match super::import::import_into(&schema(), &mut self.contract, &mut self.defs) {
                    Ok((mut node, _)) => {
                        node.converts.push(*convert);
                        return node;
                    }
                    Err(error) => self.flaw(format!(
                        "the schema of `{}` cannot be used: {error}",
                        name()
                    )),
                }
                Form::Null
            }
            Kind::Text(form) => {
                apply(&mut applied, form.constraints, true);
                converts.extend(form.convert);
                Form::Text(form)
            }
            Kind::List {
                item,
                rules,
                length,
            } => {
                apply(&mut applied, length, true);
                Form::List {
                    item: Box::new(self.node(item(), each)),
                    item_rules: Some(*rules),
                    count: None,
                    is_array: !length.is_empty(),
                }
            }
            &Kind::Set { item, rules, count } => {
                apply(&mut applied, &[Constraint::Unique], true);
                let mut item = self.node(item(), each);
                item.rules.push(rules);
                Form::List {
                    item: Box::new(item),
                    item_rules: None,
                    count: Some(count),
                    is_array: false,
                }
            }
            Kind::Tuple(items) => Form::Tuple(
                items
                    .iter()
                    .map(|item| self.node(item(), Vec::new()))
                    .collect(),
            ),
            &Kind::Map {
                key,
                value,
                key_rules,
                value_rules,
                count,
            } => {
                let (mut key, mut value) = (self.node(key(), Vec::new()), self.node(value(), each));
                key.rules.push(key_rules);
                value.rules.push(value_rules);
                Form::Map {
                    key: Box::new(key),
                    value: Box::new(value),
                    count,
                }
            }
        };
        let has =
            |wanted: fn(&Constraint) -> bool| applied.iter().any(|one| wanted(one.constraint));
        let (trim, sensitive) = (
            has(|constraint| matches!(constraint, Constraint::Trim)),
            has(|constraint| matches!(constraint, Constraint::Sensitive)),
        );
        self.contract.has_quoted |= has(|constraint| matches!(constraint, Constraint::Quoted));
        self.contract.has_sensitive |= sensitive;
        self.contract.has_trim |= trim;
        applied.retain(|one| {
            !matches!(
                one.constraint,
                Constraint::Trim | Constraint::Sensitive | Constraint::Each(_)
            )
        });
        for one in &applied {
            if let Form::Text(text) = form
                && let Some((_, bound)) = one.constraint.text_bound()
                && text
                    .order
                    .is_some_and(|order| order(&bound, &bound).is_none())
            {
                self.flaw(format!(
                    "the bound {bound} of a `range` must {}",
                    text.demand().unwrap_or_default()
                ));
            }
            if let Constraint::Pattern(pattern) = one.constraint
                && pattern.regex().is_none()
            {
                self.flaw(format!(
                    "the pattern {} is too large to compile; simplify it",
                    pattern.source()
                ));
            }
        }
        let own = |one: Pending| Applied {
            constraint: one.constraint.clone(),
            sent: one.sent,
        };
        Node {
            applied: applied.into_iter().map(own).collect(),
            trim,
            sensitive,
            converts,
            ..form.into()
        }
    }

    fn def(
        &mut self,
        shape: &'static Shape,
        named: &'static Named,
        applied: Vec<Pending>,
    ) -> usize {
        let key = (
            (named.id)(),
            applied
                .iter()
                .map(|one| (std::ptr::from_ref(one.constraint), one.sent))
                .collect(),
        );
        let index = self.defs.len();
        let known = *self.known.entry(key).or_insert(index);
        if known != index {
            return known;
        }
        self.defs
            .push(Def::named(&valid_name(&shape.full_name()), &self.defs));
        self.contract.has_rules |= named.options.has_rules;

        if matches!(named.body, Body::Struct(_) | Body::Enum(_)) {
            self.described.push((named, index));
        }
        let outer = std::mem::take(&mut self.flattening);
        let sensitive = applied
            .iter()
            .any(|one| matches!(one.constraint, Constraint::Sensitive));
        let mut node = match &named.body {
            Body::Struct(payload) => self.payload(named, *payload),
            Body::Enum(variants) => self.variants(named, variants),
            Body::Newtype { field, .. } => self.field(field, applied),
            &Body::Converted {
                wire,
                rules,
                convert,
            } => {
                let mut node = self.node(wire, applied);
                node.rules.push(rules);
                node.converts.push(convert);
                node
            }
        };
        node.sensitive |= sensitive;
        self.contract.has_sensitive |= sensitive;
        self.flattening = outer;
        self.defs[index].node = node.documented(named.docs);
        index
    }

    fn field(&mut self, field: &'static Field, mut applied: Vec<Pending>) -> Node {
        self.contract.has_null |= field.options.default;
        apply(&mut applied, field.constraints, true);
        // Marked here, so that a sensitive field shares its type's definition with other fields.
        let marks = applied.len();
        applied.retain(|one| !matches!(one.constraint, Constraint::Sensitive));
        let sensitive = applied.len() < marks;
        let mut node = self.node((field.shape)(), applied).documented(field.docs);
        node.sensitive |= sensitive;
        self.contract.has_sensitive |= sensitive;
        if let Some((rules, convert)) = field.options.via {
            node.rules.push(rules);
            node.converts.push(convert);
        }
        node
    }

    fn payload(&mut self, owner: &'static Named, payload: Payload) -> Node {
        match payload {
            Payload::Unit => Form::Null.into(),
            Payload::Newtype(field) => self.field(field, Vec::new()),
            Payload::Tuple(fields) => Form::Tuple(
                fields
                    .iter()
                    .map(|field| self.field(field, Vec::new()))
                    .collect(),
            )
            .into(),
            Payload::Fields(fields) => {
                let merged = self.merge(owner, fields);
                self.objects(owner, merged)
            }
        }
    }

    fn objects(&mut self, owner: &Named, merged: Vec<Merged>) -> Node {
        let mut nodes = Vec::new();
        for Merged {
            props,
            docs,
            deny_unknown,
            is_untagged,
        } in merged
        {
            let mut names = HashSet::new();
            if let Some(twice) = props.iter().find(|prop| !names.insert(&prop.name)) {
                self.flaw(format!(
                    "`{}` has two fields named `{}` on the wire; rename one",
                    owner.name, twice.name
                ));
            }
            self.contract.has_escaped_names |= props
                .iter()
                .any(|prop| prop.name.contains(|c| matches!(c, '"' | '\\' | ..' ')));
            let object = Object {
                props,
                deny_unknown: deny_unknown || owner.options.deny_unknown_fields,
            };
            nodes.push(
                Node {
                    is_untagged,
                    ..Node::from(Form::Object(object))
                }
                .documented(&docs),
            );
        }
        union(nodes)
    }

    fn variants(&mut self, owner: &'static Named, variants: &'static [Variant]) -> Node {
        let (mut choices, mut nodes, mut untagged) = (Vec::new(), Vec::new(), Vec::new());
        for variant in variants {
            match (variant.tagging, variant.payload) {
                (Tagging::External, Payload::Unit) => {
                    let (name, docs) = (variant.name.into(), variant.docs.into());
                    choices.push(Choice {
                        name,
                        aliases: variant.aliases,
                        docs,
                        takes_any: variant.takes_any,
                    });
                }
                (Tagging::Untagged, payload) => {
                    let node = Node {
                        is_untagged: true,
                        ..self.payload(owner, payload)
                    }
                    .documented(variant.docs);
                    untagged.push((variant, node.clone()));
                    nodes.push(node);
                }
                _ => {
                    let merged = self.variant_objects(owner, variant);
                    nodes.push(self.objects(owner, merged));
                }
            }
        }
        if !choices.is_empty() {
            nodes.insert(0, Form::Choice(choices).into());
        }
        self.untagged.push((owner.name, untagged));
        union(nodes)
    }

    fn variant_objects(&mut self, owner: &'static Named, variant: &'static Variant) -> Vec<Merged> {
        let one = |props| {
            vec![Merged {
                props,
                ..Merged::default()
            }]
        };
        let mut merged = match (variant.tagging, variant.payload) {
            (Tagging::External, payload) => one(vec![Prop {
                aliases: variant.aliases,
                role: Role::Variant,
                ..Prop::new(variant.name, self.payload(owner, payload))
            }]),
            (Tagging::Adjacent { .. }, Payload::Unit) => one(Vec::new()),
            (Tagging::Adjacent { content, .. }, payload) => {
                one(vec![Prop::new(content, self.payload(owner, payload))])
            }
            (_, Payload::Newtype(field)) => self.flatten(owner, field, "entries", (field.shape)()),
            (_, Payload::Tuple(_)) => self.cannot_flatten(owner, variant.name),
            (_, payload) => self.merge(owner, payload.fields()),
        };
        for object in &mut merged {
            if let Tagging::Internal { tag: name } | Tagging::Adjacent { tag: name, .. } =
                variant.tagging
            {
                object.props.insert(0, tag(name, variant));
            }
            object.is_untagged |= matches!(variant.tagging, Tagging::Untagged);
            object.docs = join_docs(variant.docs, &object.docs);
        }
        merged
    }
}

fn union(nodes: Vec<Node>) -> Node {
    match <[Node; 1]>::try_from(nodes) {
        Ok([only]) => only,
        Err(nodes) => Form::Union(nodes).into(),
    }
}
