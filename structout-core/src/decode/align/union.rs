//! Aligns unions: finds the one variant of an enum, or branch of a JSON Schema, that a value means.
//!
//! Branches are first ranked by a cheap look at the value's outside. The best are then aligned in
//! full as trials, and exactly one trial has to succeed.

use std::collections::HashSet;

use super::object::{field_names, match_members};
use super::spelling::find_choice;
use super::{Aligned, Aligner};
use crate::check::excerpt;
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::json::equal_with;
use crate::path::push_name;
use crate::reader::{JsonReader, starts_like_json};
use crate::reader::{Repair, RepairKind};
use crate::tree::{Member, Style, Tree, Value};

/// How many levels of unions within unions are flattened into branches.
const MAX_FLATTENED_DEPTH: usize = 4;

/// One form that a union's value can take, after nested unions have been flattened.
struct Branch<'n> {
    /// The index of the union's own variant that this branch is, or is nested in.
    variant: usize,
    node: &'n Node,
    fit: Fit,
}

/// What a shallow look at an object's members finds wrong. Fewer faults rank first, and then fewer
/// repairs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ShallowFlaws {
    /// How many members cannot be their fields' types.
    faults: usize,
    repairs: usize,
}

/// How well a value's outside fits a branch, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    No,
    /// The value fits only after a repair that changes its JSON type.
    Coerced,
    /// The value has the right JSON type, but some keys are missing or unknown.
    Loose,
    /// The value has the right JSON type and, if it is an object, exactly the right keys.
    Close,
}

impl Fit {
    fn of(node: &Node, written: &Tree) -> Self {
        match (&node.form, &written.value) {
            (Form::Null | Form::Nullable(_), Value::Null) => Self::Close,
            (Form::Nullable(inner), _) if !matches!(inner.form, Form::Ref(_)) => {
                Self::of(inner, written)
            }
            (Form::Nullable(_) | Form::Union(_) | Form::Json, _) => Self::Close,
            (Form::Choice(choices), Value::Text(text)) => {
                find_choice(choices, text).map_or(Self::No, |_| Self::Close)
            }
            (Form::Bool, Value::Bool(_))
            | (Form::Int { .. } | Form::Float { .. }, Value::Digits(_))
            | (Form::Text(_), Value::Text(_)) => Self::Close,
            (Form::List { .. } | Form::Map { .. }, Value::List(_)) => Self::Close,
            (Form::Tuple(_), Value::Object(_)) if written.get("item1").is_some() => Self::Close,
            (Form::Tuple(_), Value::List(_)) | (Form::Map { .. }, Value::Object(_)) => Self::Loose,
            (Form::Object(object), Value::Object(members)) => {
                Self::of_object(node, object, members)
            }
            (Form::Text(_), Value::Digits(_))
            | (Form::Bool | Form::Int { .. } | Form::Float { .. }, Value::Text(_))
            | (Form::List { .. }, _) => Self::Coerced,
            _ => Self::No,
        }
    }

    /// Rates an object by its tags and keys.
    fn of_object(node: &Node, object: &Object, members: &[Member]) -> Self {
        let matched = match_members(field_names(object), members);
        for (prop, found) in object.props.iter().zip(&matched.fields) {
            if !is_tag(prop) {
                continue;
            }
            let written_tag = found.first().and_then(|(_, member)| member.text());
            match (&prop.node.form, written_tag) {
                (Form::Choice(tag), Some(text)) if find_choice(tag, text).is_some() => {}
                _ => return Self::No,
            }
        }

        let takes_any_key = node.is_imported
            && object
                .props
                .iter()
                .any(|prop| prop.role == Role::FlattenedMap);
        let has_no_known_key = matched.extra.len() == members.len() && !members.is_empty();
        let has_all_fields = matched.fields.iter().all(|found| !found.is_empty());
        if has_no_known_key && !takes_any_key {
            Self::No
        } else if has_all_fields && matched.extra.is_empty() {
            Self::Close
        } else {
            Self::Loose
        }
    }
}

/// Returns true if `prop` says which variant its object is. In a JSON Schema, that is a required
/// property with one allowed string.
fn is_tag(prop: &Prop) -> bool {
    let is_constant = matches!(&prop.node.form, Form::Choice(options) if options.len() == 1);
    prop.role == Role::Tag || (prop.node.is_imported && prop.role == Role::Field && is_constant)
}

/// Returns the name of the branches' tag, and the text that was written for it.
fn written_tag<'t>(branches: &[Branch<'t>], written: &'t Tree) -> Option<(&'t str, &'t str)> {
    let Form::Object(object) = &branches.first()?.node.form else {
        return None;
    };
    let name = &object.props.iter().find(|prop| is_tag(prop))?.name;
    Some((name, written.get(name)?.text()?))
}

/// Keeps those trials of a JSON Schema's branches that drop the fewest fields, then break the
/// fewest constraints, and then need the fewest repairs.
fn keep_least_flawed(trials: &mut Vec<Aligned>) {
    let count_flaws = |trial: &Aligned| {
        let count = |is: fn(RepairKind) -> bool| {
            trial
                .repairs
                .iter()
                .filter(|repair| is(repair.kind))
                .count()
        };
        let dropped = count(|kind| kind == RepairKind::ExtraField);
        let changed =
            count(|kind| !matches!(kind, RepairKind::MissingField | RepairKind::PlainForm));
        (
            dropped,
            trial.violations.len(),
            changed,
            trial.repairs.len(),
        )
    };
    let fewest = trials.iter().map(count_flaws).min();
    trials.retain(|trial| Some(count_flaws(trial)) == fewest);

    // One branch may take a null that another reads as a property left out.
    let plain = |trial: &Aligned| trial.tree.to_plain(Style::Verbatim);
    trials.dedup_by(|later, earlier| equal_with(&plain(later), &plain(earlier), PartialEq::eq));

    // If all that remain break a constraint, the violations of one are enough for the re-ask.
    if trials
        .first()
        .is_some_and(|trial| !trial.violations.is_empty())
    {
        trials.truncate(1);
    }
}

impl Aligner<'_> {
    pub(super) fn align_union(&mut self, node: &Node, variants: &[Node], written: &Tree) -> Tree {
        let mut branches = Vec::new();
        self.collect_branches(variants, written, 0, &mut branches);
        let best = branches
            .iter()
            .map(|branch| branch.fit)
            .max()
            .unwrap_or(Fit::No);
        if best <= Fit::Coerced
            && let Some(aligned) = self.align_unwrapped(node, written)
        {
            return self.adopt(aligned);
        }

        // Of the variants that are sure to fail, only the nearest is kept, for its violations.
        let mut ranked = self.rank_variants(node, &branches, best, written);
        let nearest_failing = ranked
            .iter()
            .find(|(flaws, _)| flaws.faults > 0)
            .map(|(_, index)| *index);
        ranked.retain(|(flaws, _)| flaws.faults == 0);

        let mut trials = Vec::new();
        for (_, index) in ranked {
            let trial = self.attempt(|aligner| {
                let tree = aligner.align(&variants[index], written);
                aligner.ensure_serde_picks(&variants[..index], &variants[index], tree)
            });
            let is_exact = trial.fits() && trial.repairs.is_empty();
            if is_exact && (trial.violations.is_empty() || !node.is_imported) {
                return self.adopt(trial);
            }
            trials.push(trial);
        }

        let (mut fitting, faulty): (Vec<_>, Vec<_>) = trials.into_iter().partition(Aligned::fits);
        if nearest_failing.is_some() || !faulty.is_empty() {
            self.discard_lossy_trials(&mut fitting, &branches, written);
        }
        if node.is_imported {
            keep_least_flawed(&mut fitting);
        }
        fitting.dedup_by(|a, b| a.tree == b.tree);
        if fitting.len() > 1 {
            return self.reject("fits more than one variant; give exactly the fields of one");
        }
        if let Some(only) = fitting.pop() {
            return self.adopt(only);
        }

        // No variant fits, so report the violations of the one that comes nearest.
        let nearest_trial = faulty
            .into_iter()
            .min_by_key(|trial| trial.violations.len());
        match (nearest_trial, nearest_failing) {
            (Some(trial), _) if best > Fit::Coerced => self.adopt(trial),
            (_, Some(index)) => self.align(&variants[index], written),
            _ => self.reject_all_branches(&branches, written),
        }
    }

    /// Returns the indexes of the variants that are worth a trial, with the least flawed first.
    /// `best` is the best fit of any branch.
    fn rank_variants(
        &mut self,
        node: &Node,
        branches: &[Branch<'_>],
        best: Fit,
        written: &Tree,
    ) -> Vec<(ShallowFlaws, usize)> {
        if best == Fit::No {
            return Vec::new();
        }

        // A JSON Schema's branches may differ only in what they leave optional, or in their
        // constraints.
        let min_fit = if node.is_imported {
            best.min(Fit::Loose)
        } else {
            best
        };
        let fitting = branches.iter().filter(|branch| branch.fit >= min_fit);
        let has_alternatives = fitting.clone().count() > 1;

        let mut ranked = Vec::new();
        for branch in fitting {
            let flaws = if has_alternatives {
                self.shallow_flaws(branch.node, written)
            } else {
                ShallowFlaws::default()
            };
            ranked.push((flaws, branch.variant));
        }
        ranked.sort_unstable();
        ranked.dedup();
        ranked
    }

    /// Rejects a value that is like no branch, with a message that lists them all.
    fn reject_all_branches(&mut self, branches: &[Branch<'_>], written: &Tree) -> Tree {
        let forms: Vec<_> = branches
            .iter()
            .map(|branch| self.describe_branch(branch.node))
            .collect();
        let demand = format!("be one of {}", forms.join(", "));

        match written_tag(branches, written) {
            Some((name, text)) if !self.sensitive => {
                let found = excerpt(text);
                self.reject(&format!("must {demand}, but its {name:?} is {found}"))
            }
            _ => self.container_mismatch(&demand, written),
        }
    }

    /// Aligns the value inside a string or a wrapper object, and returns the result if it fits.
    fn align_unwrapped(&mut self, node: &Node, written: &Tree) -> Option<Aligned> {
        let nested = written
            .text()
            .filter(|text| starts_like_json(text))
            .and_then(JsonReader::parse_value)
            .map(|inner| inner.with_span(&written.span));
        let (kind, inner) = match (&nested, written.members()) {
            (Some(inner), _) => (RepairKind::NestedJson, inner),
            (None, [(key, member)])
                if !member.members().is_empty() && self.is_neutral_key(key, node) =>
            {
                (RepairKind::Wrapper, member)
            }
            _ => return None,
        };

        let aligned = self.attempt(|aligner| {
            aligner.repair(kind);
            aligner.align_form(node, inner)
        });
        aligned.fits().then_some(aligned)
    }

    /// Tries those members of an object that need no recursion against the fields of `branch`. It
    /// looks no deeper, so that a wrong variant of a recursive type is not read to its end.
    fn shallow_flaws(&mut self, branch: &Node, written: &Tree) -> ShallowFlaws {
        let mut flaws = ShallowFlaws::default();
        let Form::Object(object) = &branch.form else {
            return flaws;
        };

        let contract = self.decoder.contract;
        let matched = match_members(field_names(object), written.members());
        for (prop, found) in object.props.iter().zip(matched.fields) {
            let Some((_, member)) = found.first() else {
                continue;
            };
            let is_shallow = match &member.value {
                Value::Text(text) => !starts_like_json(text),
                Value::List(_) | Value::Object(_) => {
                    contract.resolve(&prop.node).children().is_empty()
                }
                _ => true,
            };
            if is_shallow {
                let trial = self.attempt(|aligner| aligner.align_field(prop, member));
                flaws.faults += usize::from(!trial.fits());
                flaws.repairs += trial.repairs.len();
            }
        }
        flaws
    }

    /// Discards the trials that drop a member for which some fitting branch has a field. A bad
    /// value in one variant's field must not turn the reply into another variant that lacks the
    /// field.
    fn discard_lossy_trials(
        &self,
        trials: &mut Vec<Aligned>,
        branches: &[Branch<'_>],
        written: &Tree,
    ) {
        let mut field_paths = HashSet::new();
        for branch in branches.iter().filter(|branch| branch.fit >= Fit::Loose) {
            let Form::Object(object) = &branch.node.form else {
                continue;
            };
            let matched = match_members(field_names(object), written.members());
            for (key, member) in matched.fields.into_iter().flatten() {
                if !matches!(member.value, Value::Null) {
                    let mut path = self.path.clone();
                    push_name(&mut path, key);
                    field_paths.insert(path);
                }
            }
        }

        let loses_field = |repair: &Repair| {
            repair.kind == RepairKind::ExtraField && field_paths.contains(&repair.path)
        };
        trials.retain(|trial| !trial.repairs.iter().any(loses_field));
    }

    /// Adds a branch to `out` for each of `variants`, or for each of its own if it is a union too.
    fn collect_branches<'n>(
        &self,
        variants: &'n [Node],
        written: &Tree,
        depth: usize,
        out: &mut Vec<Branch<'n>>,
    ) where
        Self: 'n,
    {
        for (variant, node) in variants.iter().enumerate() {
            let node = self.decoder.contract.resolve(node);
            match &node.form {
                Form::Union(inner) if depth < MAX_FLATTENED_DEPTH => {
                    let first_nested = out.len();
                    self.collect_branches(inner, written, depth + 1, out);
                    for branch in &mut out[first_nested..] {
                        branch.variant = variant;
                    }
                }
                _ => {
                    let fit = Fit::of(node, written);
                    out.push(Branch { variant, node, fit });
                }
            }
        }
    }

    /// Describes a branch's outside for a message, as in `{"type": "circle", "radius": ..}`.
    pub(super) fn describe_branch(&self, node: &Node) -> String {
        let quote = |text: &str| format!("{text:?}");
        match &node.form {
            Form::Choice(choices) => choices
                .iter()
                .map(|choice| quote(&choice.name))
                .collect::<Vec<_>>()
                .join(", "),
            Form::Object(object) => {
                let mut fields = Vec::new();
                for prop in &object.props {
                    let value = if is_tag(prop) {
                        self.describe_branch(&prop.node)
                    } else {
                        "..".to_owned()
                    };
                    fields.push(format!("{}: {value}", quote(&prop.name)));
                }
                format!("{{{}}}", fields.join(", "))
            }
            Form::Null | Form::Nullable(_) => "null".into(),
            Form::Bool => "a boolean".into(),
            Form::Int { .. } => "an integer".into(),
            Form::Float { .. } => "a number".into(),
            Form::List { .. } | Form::Map { .. } => "a list".into(),
            Form::Tuple(_) | Form::Union(_) | Form::Ref(_) => "an object".into(),
            Form::Text(_) | Form::Json => "a string".into(),
        }
    }
}
