//! Generates random valid values of a type from a seed, for property tests.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use structout_core::contract::{Contract, Form, Node, Prop, Role};
use structout_core::json::{Json, object};
use structout_core::output::contract;
use structout_core::path::tuple_key;
use structout_core::shape::{Constraint, Num, TextForm};

use crate::{LlmOutput, Violation, ViolationKind};

/// The number of rejected values in a row at which [`samples`] panics.
const MAX_TRIES: usize = 1000;
/// The depth past which a sample avoids further recursion: it prefers null, the shortest list, and
/// a variant that is not recursive.
const SOFT_DEPTH: usize = 10;
/// The depth past which a sample is cut off with a null.
const HARD_DEPTH: usize = 60;

/// A valid value, and the reply that gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample<T> {
    /// The value.
    pub value: T,
    /// The value's JSON, as a model would write it.
    pub json: String,
}

/// Returns an endless, repeatable series of values that pass every constraint and rule. Where
/// random values would not, as under a conversion or a sum, it uses the fields' `example`s.
///
/// # Panics
/// If a thousand values in a row are rejected. The message names the field that needs an example.
pub fn samples<T: LlmOutput>(seed: u64) -> impl Iterator<Item = Sample<T>> {
    let contract = contract::<T>();
    let root = contract.wrapped_root();
    let mut sampler = Sampler {
        contract,
        rng: Rng::with_seed(seed),
        example_number: None,
    };

    std::iter::repeat_with(move || {
        let mut rejection = None;
        for attempt in 0..MAX_TRIES {
            // Only examples that go together meet a rule on several fields, so every fourth try
            // gives all fields their first example, or all their second, and so on.
            sampler.example_number = (attempt % 4 == 3).then(|| sampler.rng.usize(..));
            let json = sampler.node(&root, 0).to_text();
            match T::parser().exact(true).skip_quoted(true).parse(&json) {
                Ok(parsed) => {
                    return Sample {
                        value: parsed.value,
                        json,
                    };
                }
                Err(violations) => rejection = Some(violations),
            }
        }

        let why = rejection.map(|all| all[0].clone());
        panic!(
            "no valid `{}` in {MAX_TRIES} tries; {}",
            contract.name,
            why.map(advice).unwrap_or_default()
        )
    })
}

/// Says which fields need an example, given the violation of the last try, which used all of them.
fn advice(violation: Violation) -> String {
    let fields = match (violation.kind(), violation.path()) {
        (ViolationKind::Rule, _) => "each field that this rule reads".to_owned(),
        (_, "") => "the type".to_owned(),
        (_, path) => format!("`{path}`"),
    };
    format!(
        "the last was rejected with \"{violation}\", so give {fields} an `#[llm(example = ..)]` that passes"
    )
}

/// Generates random JSON that has the form of a contract. It aims at the constraints but may miss
/// them, so [`samples`] validates each result.
struct Sampler<'a> {
    contract: &'a Contract,
    rng: Rng,
    /// Which of its examples each field gets. With `None`, a field gets any of them half of the time.
    example_number: Option<usize>,
}

impl Sampler<'_> {
    /// Generates a value for a node that is nested `depth` levels deep.
    fn node(&mut self, node: &Node, depth: usize) -> Json<'static> {
        if let Some(example) = self.example(node) {
            return example;
        }

        let is_deep = depth > SOFT_DEPTH;
        let max_extra_items = if is_deep { 0 } else { 3 };
        if let Some(option) = node.options().and_then(|options| self.rng.choice(options)) {
            return Json::string(option);
        }

        match &node.form {
            _ if depth > HARD_DEPTH => Json::Null,
            Form::Null | Form::Choice(_) => Json::Null,
            Form::Bool => Json::Bool(self.rng.bool()),
            &Form::Int { min, max, .. } => self.int(node, min, max),
            &Form::Float { single } => self.float(node, single),
            Form::Text(form) => Json::string(self.text(node, form)),
            Form::Json => {
                serde_json::json!({ "count": self.rng.u8(..), "flags": [self.rng.bool(), null] })
                    .to_string()
                    .into()
            }
            Form::Nullable(_) if is_deep || self.rng.u8(..4) == 0 => Json::Null,
            Form::Nullable(inner) => self.node(inner, depth + 1),
            Form::List { item, .. } => {
                let length = self.length(node, max_extra_items);
                Json::List((0..length).map(|_| self.node(item, depth + 1)).collect())
            }
            Form::Tuple(items) => {
                let member = |(index, item)| (tuple_key(index), self.node(item, depth + 1));
                Json::from_members(items.iter().enumerate().map(member))
            }
            Form::Map { key, value, .. } => {
                let length = self.length(node, max_extra_items);
                Json::List(
                    (0..length)
                        .map(|_| self.map_entry(key, value, depth + 1))
                        .collect(),
                )
            }
            Form::Object(object) => {
                let member = |prop: &Prop| (prop.name.clone(), self.property(prop, depth + 1));
                Json::Object(object.props.iter().map(member).collect())
            }
            Form::Union(parts) => {
                let non_recursive = parts
                    .iter()
                    .find(|part| is_deep && !self.is_recursive(part));
                non_recursive
                    .or_else(|| self.rng.choice(parts))
                    .map_or(Json::Null, |part| self.node(part, depth + 1))
            }
            Form::Ref(def) => self.node(&self.contract.defs[*def].node, depth + 1),
        }
    }

    fn example(&mut self, node: &Node) -> Option<Json<'static>> {
        let count = node.examples.len();
        if count == 0 || (self.example_number.is_none() && self.rng.bool()) {
            return None;
        }

        let number = self.example_number.unwrap_or_else(|| self.rng.usize(..));
        let json = serde_json::from_str::<serde_json::Value>(node.examples[number % count]);
        json.ok().map(Json::from)
    }

    fn map_entry(&mut self, key: &Node, value: &Node, depth: usize) -> Json<'static> {
        object! { "key": self.node(key, depth), "value": self.node(value, depth) }
    }

    /// Generates a property's value. One that has a default is sometimes null, which selects that
    /// default.
    fn property(&mut self, prop: &Prop, depth: usize) -> Json<'static> {
        if prop.role == Role::Defaulted
            && !prop.refuses_null()
            && self.example_number.is_none()
            && self.rng.u8(..4) == 0
        {
            Json::Null
        } else {
            self.node(&prop.node, depth)
        }
    }

    /// Returns true if a recursive definition can be reached from the node.
    fn is_recursive(&self, node: &Node) -> bool {
        let reachable = self.contract.reachable(node, |_| true);
        let mut defs = reachable.iter().zip(self.contract.defs.iter());
        defs.any(|(is_reachable, def)| *is_reachable && def.recursive)
    }

    /// Picks a length that the node allows, and that is at most `max_extra` above its minimum.
    fn length(&mut self, node: &Node, max_extra: u64) -> u64 {
        let mut min = 0;
        let mut max = u64::MAX;
        for constraint in node.constraints() {
            match constraint {
                Constraint::MinLength(bound) => min = min.max(*bound),
                Constraint::MaxLength(bound) => max = max.min(*bound),
                _ => {}
            }
        }

        self.rng
            .u64(min..=max.clamp(min, min.saturating_add(max_extra)))
    }

    /// Picks an integer within the type's range and the node's bounds. The bounds themselves and
    /// small numbers are favoured.
    fn int(&mut self, node: &Node, mut min: i128, mut max: i128) -> Json<'static> {
        for constraint in node.constraints() {
            match constraint {
                Constraint::OneOfInts(options) => {
                    return Json::int(self.rng.choice(options.iter()).copied().unwrap_or(min));
                }
                Constraint::Min(Num::Int(bound)) | Constraint::Above(Num::Int(bound)) => {
                    min = min.max(*bound)
                }
                Constraint::Max(Num::Int(bound)) | Constraint::Below(Num::Int(bound)) => {
                    max = max.min(*bound)
                }
                _ => {}
            }
        }

        let max = max.max(min);
        let choices = [
            min,
            max,
            self.rng.i128(min..=max),
            self.rng.i128(-100..=100).clamp(min, max),
            self.rng.i128(0..=20).clamp(min, max),
        ];
        Json::int(choices[self.rng.usize(..choices.len())])
    }

    /// Picks a float within the node's bounds. A missing bound is taken to be 2,000 from the other,
    /// and with no bounds the range is -1,000 to 1,000. `single` is true for an `f32`.
    fn float(&mut self, node: &Node, single: bool) -> Json<'static> {
        let mut min = None;
        let mut max = None;
        for constraint in node.constraints() {
            match constraint {
                Constraint::Min(bound) | Constraint::Above(bound) => min = Some(bound.as_f64()),
                Constraint::Max(bound) | Constraint::Below(bound) => max = Some(bound.as_f64()),
                _ => {}
            }
        }

        let min = min.unwrap_or(max.unwrap_or(1000.0) - 2000.0);
        let share = f64::from(self.rng.u16(0..=1024)) / 1024.0;
        let float = min * (1.0 - share) + max.unwrap_or(min + 2000.0) * share;
        Json::Number(if single {
            Num::Single(float as f32)
        } else {
            Num::Float(float)
        })
    }

    /// Generates a string: one that suits a constraint, or else one of the type's own samples, or
    /// else random letters.
    fn text(&mut self, node: &Node, form: &TextForm) -> String {
        const LETTERS: [char; 12] = ['a', 'e', 'k', 'n', 'o', 's', 'T', '7', ' ', '"', 'é', '雪'];

        for constraint in node.constraints() {
            if let Some(text) = self.text_for(constraint, form) {
                return text;
            }
        }
        if let Some(sample) = self.rng.choice(form.samples) {
            return (*sample).to_owned();
        }

        (0..self.length(node, 12))
            .map(|_| LETTERS[self.rng.usize(..LETTERS.len())])
            .collect()
    }

    /// Generates a string for a constraint that random letters would not meet. For a bound, such as
    /// an earliest date, it gives the bound itself half of the time.
    fn text_for(&mut self, constraint: &Constraint, form: &TextForm) -> Option<String> {
        match constraint {
            Constraint::Email => Some(format!("{}@example.com", self.word())),
            Constraint::Url(hosts) => {
                let host = self.rng.choice(*hosts).unwrap_or(&"example.com");
                Some(format!("https://{host}/{}", self.word()))
            }
            Constraint::AnyUrl => Some(format!("https://example.com/{}", self.word())),
            Constraint::Pattern(pattern) if form.samples.is_empty() => {
                let mut text = String::new();
                self.push_match(&regex_syntax::parse(pattern.source()).ok()?, &mut text);
                Some(text)
            }
            _ => {
                let (_, bound) = constraint.text_bound()?;
                self.rng.bool().then_some(bound)
            }
        }
    }

    fn word(&mut self) -> String {
        (0..5).map(|_| self.rng.lowercase()).collect()
    }

    /// Appends a random text that a parsed regular expression matches. Printable ASCII is
    /// preferred, and assertions such as `\b` are ignored.
    fn push_match(&mut self, hir: &Hir, text: &mut String) {
        match hir.kind() {
            HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
            HirKind::Class(Class::Unicode(class)) => {
                let is_in_class = |c: &char| {
                    class
                        .iter()
                        .any(|range| (range.start()..=range.end()).contains(c))
                };
                let printable: Vec<_> = (' '..='~').filter(is_in_class).collect();
                let first = class.iter().next().map(|range| range.start());
                text.extend(self.rng.choice(printable).or(first));
            }
            HirKind::Repetition(repetition) => {
                let max = repetition.max.unwrap_or(u32::MAX);
                let max = max.min(repetition.min.saturating_add(6));
                for _ in 0..self.rng.u32(repetition.min..=max) {
                    self.push_match(&repetition.sub, text);
                }
            }
            HirKind::Capture(capture) => self.push_match(&capture.sub, text),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.push_match(part, text)),
            HirKind::Alternation(parts) => {
                if let Some(part) = self.rng.choice(parts) {
                    self.push_match(part, text);
                }
            }
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
    }
}
