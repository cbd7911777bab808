//! Seeded valid values of a type.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use structout_core::contract::{Contract, Form, Node, Role};
use structout_core::json::{Json, object};
use structout_core::output::contract;
use structout_core::path::tuple_key;
use structout_core::shape::{Constraint, Num, TextForm};

use crate::LlmOutput;

const TRIES: usize = 1000;
/// Below this depth, samples take the shortest way out of a recursive type.
const SOFT_DEPTH: usize = 10;
const HARD_DEPTH: usize = 60;

/// A valid value, and the reply that gives it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample<T> {
    /// The value.
    pub value: T,
    /// Its wire form.
    pub json: String,
}

/// An endless, repeatable series of values that pass every constraint and rule.
///
/// # Panics
/// If a thousand random values in a row are rejected, which a very narrow rule can cause.
pub fn samples<T: LlmOutput>(seed: u64) -> impl Iterator<Item = Sample<T>> {
    let contract = contract::<T>();
    let (root, mut sampler) = (
        contract.wrapped_root(),
        Sampler {
            contract,
            rng: Rng::with_seed(seed),
        },
    );
    std::iter::repeat_with(move || {
        let mut rejection = None;
        for _ in 0..TRIES {
            let json = sampler.node(&root, 0).to_text();
            match T::parser().exact(true).parse(&json) {
                Ok(parsed) => {
                    return Sample {
                        value: parsed.value,
                        json,
                    };
                }
                Err(violations) => rejection = Some(violations),
            }
        }
        panic!(
            "no valid `{}` in {TRIES} tries; the last was rejected: {}",
            contract.name,
            rejection.map(|why| why.to_string()).unwrap_or_default()
        )
    })
}

struct Sampler<'a> {
    contract: &'a Contract,
    rng: Rng,
}

impl Sampler<'_> {
    fn node(&mut self, node: &Node, depth: usize) -> Json<'static> {
        let deep = depth > SOFT_DEPTH;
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
            Form::Nullable(_) if deep || self.rng.u8(..4) == 0 => Json::Null,
            Form::Nullable(inner) => self.node(inner, depth + 1),
            Form::List { item, .. } => Json::List(
                (0..self.length(node, if deep { 0 } else { 3 }))
                    .map(|_| self.node(item, depth + 1))
                    .collect(),
            ),
            Form::Tuple(items) => Json::from_members(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| (tuple_key(at), self.node(item, depth + 1))),
            ),
            Form::Map { key, value, .. } => {
                let length = self.length(node, if deep { 0 } else { 3 });
                let entry = |_| object! { "key": self.node(key, depth + 1), "value": self.node(value, depth + 1) };
                Json::List((0..length).map(entry).collect())
            }
            Form::Object(object) => {
                let member = |prop: &structout_core::contract::Prop| {
                    let defaulted = prop.role == Role::Defaulted && self.rng.u8(..4) == 0;
                    (
                        prop.name.clone(),
                        if defaulted {
                            Json::Null
                        } else {
                            self.node(&prop.node, depth + 1)
                        },
                    )
                };
                Json::Object(object.props.iter().map(member).collect())
            }
            Form::Union(parts) => {
                let recurses = |part: &&Node| {
                    self.contract
                        .reachable(part, |_| true)
                        .iter()
                        .zip(self.contract.defs.iter())
                        .any(|(met, def)| *met && def.recursive)
                };
                let exit = parts.iter().find(|part| deep && !recurses(part));
                exit.or_else(|| self.rng.choice(parts))
                    .map_or(Json::Null, |part| self.node(part, depth + 1))
            }
            Form::Ref(def) => self.node(&self.contract.defs[*def].node, depth + 1),
        }
    }

    fn length(&mut self, node: &Node, spread: u64) -> u64 {
        let min = node
            .constraints()
            .filter_map(|constraint| {
                if let Constraint::MinLength(min) = constraint {
                    Some(*min)
                } else {
                    None
                }
            })
            .max()
            .unwrap_or(0);
        let max = node
            .constraints()
            .filter_map(|constraint| {
                if let Constraint::MaxLength(max) = constraint {
                    Some(*max)
                } else {
                    None
                }
            })
            .min()
            .unwrap_or(u64::MAX);
        self.rng
            .u64(min..=max.clamp(min, min.saturating_add(spread)))
    }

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

    fn float(&mut self, node: &Node, single: bool) -> Json<'static> {
        let (mut min, mut max) = (None, None);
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

    fn text(&mut self, node: &Node, form: &TextForm) -> String {
        const LETTERS: [char; 12] = ['a', 'e', 'k', 'n', 'o', 's', 'T', '7', ' ', '"', 'é', '雪'];
        let word = |rng: &mut Rng| {
            std::iter::repeat_with(|| rng.lowercase())
                .take(5)
                .collect::<String>()
        };
        let special = node.constraints().find_map(|constraint| match constraint {
            Constraint::Email => Some(format!("{}@example.com", word(&mut self.rng))),
            Constraint::Url(hosts) => Some(format!(
                "https://{}/{}",
                self.rng.choice(*hosts).unwrap_or(&"example.com"),
                word(&mut self.rng)
            )),
            Constraint::AnyUrl => Some(format!("https://example.com/{}", word(&mut self.rng))),
            Constraint::Pattern(pattern) if form.samples.is_empty() => {
                let mut text = String::new();
                self.matching(&regex_syntax::parse(pattern.source()).ok()?, &mut text);
                Some(text)
            }
            _ => constraint
                .text_bound()
                .filter(|_| self.rng.bool())
                .map(|(_, bound)| bound),
        });
        special
            .or_else(|| {
                self.rng
                    .choice(form.samples)
                    .map(|sample| (*sample).to_owned())
            })
            .unwrap_or_else(|| {
                (0..self.length(node, 12))
                    .map(|_| LETTERS[self.rng.usize(..LETTERS.len())])
                    .collect()
            })
    }

    fn matching(&mut self, hir: &Hir, text: &mut String) {
        match hir.kind() {
            HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
            HirKind::Class(Class::Unicode(class)) => {
                let printable: Vec<_> = (' '..='~')
                    .filter(|c| {
                        class
                            .iter()
                            .any(|range| (range.start()..=range.end()).contains(c))
                    })
                    .collect();
                text.extend(
                    self.rng
                        .choice(printable)
                        .or_else(|| class.iter().next().map(|range| range.start())),
                );
            }
            HirKind::Repetition(repetition) => {
                let max = repetition
                    .max
                    .unwrap_or(u32::MAX)
                    .min(repetition.min.saturating_add(6));
                (0..self.rng.u32(repetition.min..=max))
                    .for_each(|_| self.matching(&repetition.sub, text));
            }
            HirKind::Capture(capture) => self.matching(&capture.sub, text),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.matching(part, text)),
            HirKind::Alternation(parts) => self
                .rng
                .choice(parts)
                .into_iter()
                .for_each(|part| self.matching(part, text)),
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        }
    }
}
