//! Lists the operations that a record's type allows, and makes the contract of a reply that uses them.
//!
//! Each operation is one variant of a union, with a tag such as `set lines[i].quantity`, so that its
//! value has that field's own schema. A value is never nullable: clearing is an operation of its own.

use super::ChangeKind;
use super::flattened::{Part, Split};
use crate::contract::{Applied, Choice, Contract, Form, Name, Node, Object, Prop, Role};
use crate::path::push_name;
use crate::shape::{Constraint, TextForm};

/// The field of the reply that has the list of changes.
pub(super) const CHANGES: &str = "changes";
/// The field of a change that names its operation.
pub(super) const TAG: &str = "change";
pub(super) const PASSAGE: &str = "passage";
pub(super) const VALUE: &str = "value";

const REPLY_DOCS: &str = "The changes to the current record that the input states or asks for, and \
    no others. The list is empty if there are none. Each passage is the words of the input that \
    give the change. An index is an item's number in the current record.";

/// How many operations a type may have. A provider refuses a far smaller schema already.
const MAX_OPERATIONS: usize = 2000;
/// How many levels of a recursive type can be changed field by field.
const MAX_RECURSION: usize = 3;

/// One thing that a change can do, at one place of the type.
pub(super) struct Operation {
    pub(super) tag: String,
    pub(super) kind: ChangeKind,
    pub(super) steps: Vec<Step>,
    /// What a cleared value becomes.
    pub(super) empty: serde_json::Value,
    /// True if the value is set whole only while there is none, since its parts have operations.
    pub(super) only_if_null: bool,
    /// The members that the value replaces, if it is only the flattened variant of an object.
    pub(super) members: Option<Vec<Name>>,
}

/// One step from a value to a part of it.
#[derive(Clone)]
pub(super) enum Step {
    Field(Name),
    /// Enters the content of an externally tagged variant, which the value has to be.
    Content(Name),
    /// Enters a list's item, whose index the change has in this field.
    Item(String),
    /// Enters a map's entry, whose key the change has in the `field`. The entries of a flattened map
    /// stand among other members, whose names are `reserved`.
    Entry {
        field: String,
        reserved: Vec<String>,
    },
    /// Stays at the value, which has to be the variant whose `tag` has this `name`.
    Variant {
        tag: Name,
        name: String,
    },
}

/// A place in the record's type.
#[derive(Clone, Default)]
struct Place {
    steps: Vec<Step>,
    /// The place as a tag shows it, such as `lines[i].quantity`.
    text: String,
    /// The fields of a change that give the indexes and the keys on the way.
    selectors: Vec<Prop>,
    /// The recursive definitions on the way, each as often as it was entered.
    recursion: Vec<usize>,
    is_sensitive: bool,
}

impl Place {
    fn field(&self, prop: &Prop) -> Self {
        let mut place = self.clone();
        place.steps.push(match prop.role {
            Role::Variant => Step::Content(prop.name.clone()),
            _ => Step::Field(prop.name.clone()),
        });
        push_name(&mut place.text, &prop.name);
        place
    }

    fn item(&self) -> Self {
        let letters = ["i", "j", "k"].get(self.selectors.len());
        let field = letters.map_or_else(|| format!("i{}", self.selectors.len()), |i| (*i).into());
        let index = Form::Int {
            min: 0,
            max: u32::MAX.into(),
            nonzero: false,
        };
        self.select(Step::Item(field.clone()), field, index.into())
    }

    fn entry(&self, key: &Node, reserved: Vec<String>) -> Self {
        let field = match self.selectors.len() {
            0 => "key".to_owned(),
            count => format!("key{}", count + 1),
        };
        let step = Step::Entry {
            field: field.clone(),
            reserved,
        };
        self.select(step, field, key.clone())
    }

    fn select(&self, step: Step, field: String, mut node: Node) -> Self {
        let mut place = self.clone();
        place.steps.push(step);
        place.text += &format!("[{field}]");
        node.sensitive |= self.is_sensitive && !matches!(node.form, Form::Int { .. });
        place.selectors.push(Prop::new(field, node));
        place
    }

    fn variant(&self, tag: &Prop) -> Self {
        let mut place = self.clone();
        let name = tag.node.options().unwrap_or_default().concat();
        place.text += &format!("({name})");
        place.steps.push(Step::Variant {
            tag: tag.name.clone(),
            name,
        });
        place
    }
}

/// Returns the contract of a list of changes to a `record`, and the operations that it offers.
pub(super) fn of(record: &Contract) -> Result<(Contract, Vec<Operation>), String> {
    let mut builder = Builder {
        record,
        operations: Vec::new(),
        variants: Vec::new(),
        refusal: None,
    };
    builder.visit(&record.root, &Place::default());
    if let Some(refusal) = builder.refusal {
        return Err(refusal);
    }

    let name = &record.name;
    if !(1..=MAX_OPERATIONS).contains(&builder.operations.len()) {
        return Err(format!(
            "`{name}` cannot be updated: a record needs from 1 to {MAX_OPERATIONS} places to change"
        ));
    }

    let list = Form::List {
        item: Box::new(Form::Union(builder.variants).into()),
        item_rules: None,
        count: None,
        is_array: false,
    };
    let changes = Prop::new(CHANGES, Node::from(list).with_docs(REPLY_DOCS));
    let mut reply = record.with_root(object(vec![changes]));
    reply.has_quoted = true;
    reply.has_trim = true;
    Ok((reply, builder.operations))
}

fn object(props: Vec<Prop>) -> Node {
    Node::from(Form::Object(Object {
        props,
        deny_unknown: true,
        ..Object::default()
    }))
}

/// Collects the operations, each with its variant of the reply's union.
struct Builder<'a> {
    record: &'a Contract,
    operations: Vec<Operation>,
    variants: Vec<Node>,
    /// Why the type cannot be updated, if a part of it cannot.
    refusal: Option<String>,
}

impl Builder<'_> {
    /// Adds the operations on the value at `place`, and on its parts.
    fn visit(&mut self, node: &Node, place: &Place) {
        let mut place = place.clone();
        let (node, is_nullable) = self.unwrap(node, &mut place);
        let entries = |def| place.recursion.iter().filter(|other| *other == def).count();
        let is_too_deep = place
            .recursion
            .iter()
            .any(|def| entries(def) > MAX_RECURSION);
        if is_too_deep || self.operations.len() > MAX_OPERATIONS {
            return;
        }

        // The plain form of a converted value need not have the parts that the model writes.
        let has_parts = node.converts.is_empty() && !node.is_cited();
        let empty = match &node.form {
            Form::Null => return,
            Form::List {
                item,
                is_array: true,
                ..
            } if has_parts => {
                if is_nullable {
                    self.add(ChangeKind::Set, &place, Some(&node)).only_if_null = true;
                }
                self.visit(item, &place.item());
                None
            }
            Form::List { item, count, .. } if has_parts => {
                let new_item = Node::clone(item).with_docs(&node.docs);
                self.add(ChangeKind::Add, &place, Some(&new_item));
                self.add(ChangeKind::Remove, &place.item(), None);
                // A set's item is not changed in place, since it could merge with another.
                if count.is_none() {
                    self.visit(item, &place.item());
                }
                Some(serde_json::json!([]))
            }
            Form::Map { key, value, .. } if has_parts => {
                self.visit_map(value, &place.entry(key, Vec::new()));
                Some(serde_json::json!({}))
            }
            Form::Object(object) if has_parts => {
                self.add_creation(&node, &place, is_nullable);
                self.visit_object(object, &place);
                None
            }
            Form::Union(_) if has_parts => {
                self.visit_union(&node, &place, is_nullable);
                None
            }
            _ => {
                self.add(ChangeKind::Set, &place, Some(&node));
                None
            }
        };

        let empty = is_nullable.then(serde_json::Value::default).or(empty);
        if let Some(empty) = empty {
            self.add(ChangeKind::Clear, &place, None).empty = empty;
        }
    }

    /// Returns the node behind any references and options, and whether there was an option.
    fn unwrap(&self, node: &Node, place: &mut Place) -> (Node, bool) {
        let mut node = node.clone();
        let mut is_nullable = false;
        // The loop is bounded, so that a newtype of an option of itself cannot hang it.
        for _ in 0..3 * (self.record.defs.len() + 1) {
            node = match &node.form {
                Form::Ref(def) => {
                    let is_recursive = self.record.defs[*def].recursive;
                    place.recursion.extend(is_recursive.then_some(*def));
                    self.record.inlined(&node, *def)
                }
                Form::Nullable(inner) => {
                    is_nullable = true;
                    inner.in_place_of(&node)
                }
                Form::Union(parts) if parts.first().is_some_and(Node::is_clearing) => {
                    is_nullable = true;
                    parts[1].in_place_of(&node)
                }
                _ => break,
            };
        }

        // A lenient function could read a null, which would clear the value without saying so.
        node.own_reader = None;
        node.original = None;
        place.is_sensitive |= node.sensitive;
        (node, is_nullable)
    }

    /// Adds the operation that sets an object whole, where the record can lack it.
    fn add_creation(&mut self, node: &Node, place: &Place, is_nullable: bool) {
        if is_nullable || matches!(place.steps.last(), Some(Step::Entry { .. })) {
            self.add(ChangeKind::Set, place, Some(node)).only_if_null = true;
        }
    }

    /// Adds the operations on an enum, or on a struct that has flattened enums or `Option`s.
    fn visit_union(&mut self, node: &Node, place: &Place, is_nullable: bool) {
        let split = match Split::of(self.record, node) {
            Ok(Some(split)) => split,
            Ok(None) => {
                self.add(ChangeKind::Set, place, Some(node));
                return self.visit_variants(node, place);
            }
            Err(refusal) => return self.refusal = Some(refusal),
        };

        self.add_creation(node, place, is_nullable);
        self.visit_object(&split.shared, place);
        for Part { variants, names } in split.parts {
            let mut own = place.clone();
            own.text += &format!("{{{}}}", names.join(","));
            self.add(ChangeKind::Set, &own, Some(&variants)).members = Some(names);
            self.visit_variants(&variants, place);
        }
    }

    fn visit_map(&mut self, value: &Node, entry: &Place) {
        self.add(ChangeKind::Remove, entry, None);
        self.visit(value, entry);
    }

    fn visit_object(&mut self, object: &Object, place: &Place) {
        for prop in &object.props {
            match (prop.role, &prop.node.form) {
                (Role::Tag, _) => {}
                (Role::FlattenedMap, Form::Map { key, value, .. }) => {
                    self.visit_map(value, &place.entry(key, object.member_names()));
                }
                (Role::Defaulted, _) if prop.node.is_imported => {
                    self.visit_optional(&prop.node, &place.field(prop));
                }
                _ => self.visit(&prop.node, &place.field(prop)),
            }
        }
    }

    /// Adds the operations on a JSON Schema's property that the record may leave out.
    fn visit_optional(&mut self, node: &Node, place: &Place) {
        let mut inner = place.clone();
        let (value, is_nullable) = self.unwrap(node, &mut inner);
        if !is_nullable && matches!(value.form, Form::Object(_)) {
            self.add_creation(&value, &inner, true);
        }
        self.add(ChangeKind::Remove, place, None);
        self.visit(node, place);
    }

    /// Adds the operations on the fields of each tagged variant of an enum.
    fn visit_variants(&mut self, node: &Node, place: &Place) {
        for variant in self.record.alternatives(node).into_iter().rev() {
            let Form::Object(object) = &variant.form else {
                continue;
            };

            let tags = object.props.iter().filter(|prop| prop.role == Role::Tag);
            let within = tags.fold(place.clone(), |place, tag| place.variant(tag));
            let is_external = matches!(&object.props[..], [only] if only.role == Role::Variant);
            if is_external || within.steps.len() > place.steps.len() {
                self.visit_object(object, &within);
            }
        }
    }

    /// Adds an operation that takes a `value` of this node, if it takes one.
    fn add(&mut self, kind: ChangeKind, place: &Place, value: Option<&Node>) -> &mut Operation {
        let verb = match kind {
            ChangeKind::Set => "set",
            ChangeKind::Clear => "clear",
            ChangeKind::Add => "add to",
            ChangeKind::Remove => "remove",
        };
        let tag = format!("{verb} {}", place.text).trim_end().to_owned();

        let mut passage = Node::from(Form::Text(&TextForm::PLAIN));
        passage.trim = true;
        passage.sensitive = place.is_sensitive;
        passage.applied = [Constraint::MinLength(1), Constraint::Quoted]
            .map(|constraint| Applied {
                constraint,
                sent: true,
            })
            .into();

        let mut props = vec![
            Prop::tag(TAG, Choice::new(tag.clone(), "")),
            Prop::new(PASSAGE, passage),
        ];
        props.extend(place.selectors.iter().cloned());
        if let Some(mut value) = value.cloned() {
            value.sensitive |= place.is_sensitive;
            props.push(Prop::new(VALUE, value));
        }
        self.variants.push(object(props));

        let index = self.operations.len();
        self.operations.push(Operation {
            tag,
            kind,
            steps: place.steps.clone(),
            empty: serde_json::Value::Null,
            only_if_null: false,
            members: None,
        });
        &mut self.operations[index]
    }
}
