//! Aligns unions: finds the one variant that a value means. A union is a Rust enum, or a list of
//! alternatives that was imported from a JSON Schema.
//!
//! A variant is one of the union's own alternatives. A branch is an alternative once nested unions
//! are flattened, so a variant that is itself a union has several branches. Branches are rated by a
//! cheap look at the outside of the `written` value. The variants of the best are then aligned in
//! full as trials, whose violations and repairs count only if the trial is adopted.
//!
//! A trial fits if its value has the variant's type, and is faulty otherwise. One that fits can
//! still have violations, from constraints or rules that the value breaks.

use std::collections::HashSet;

use super::object::{field_names, match_members};
use super::spelling::find_choice;
use super::{Aligned, Aligner};
use crate::check::{excerpt, quote};
use crate::contract::{Form, Node, Object, Prop, Role};
use crate::json::equal_with;
use crate::path::push_name;
use crate::reader::{JsonReader, Repair, RepairKind, starts_like_json};
use crate::tree::{Member, Style, Tree, Value};

/// How many levels of unions within unions are flattened into branches.
const MAX_FLATTENED_DEPTH: usize = 4;

/// One form that a union's value can take, after nested unions have been flattened.
struct Branch<'n> {
    /// The index of the union's own variant that this branch is, or is nested in.
    variant: usize,
    /// The contract's description of the branch, with references resolved.
    node: &'n Node,
    likeness: Likeness,
}

/// What a shallow look at an object's members finds. Fewer faulty members rank first, and then
/// fewer repairs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ShallowScore {
    /// How many members cannot be their fields' types.
    faulty_members: usize,
    /// How many repairs the members need.
    repairs: usize,
}

/// How much a value's outside (its JSON type, tags and keys) is like a branch, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// The value has another JSON type, a wrong tag, an unknown option or none of the keys.
    No,
    /// The value needs a repair that changes its JSON type.
    Coerced,
    /// The value is an object with missing or unknown keys, or a tuple or a map as serde writes it.
    Loose,
    /// The value has the right JSON type and, if it is an object, exactly the right keys.
    Close,
}

impl Likeness {
    /// Rates `written` against the branch `node`.
    fn of(node: &Node, written: &Tree) -> Self {
        match (&node.form, &written.value) {
            (Form::Null | Form::Nullable(_), Value::Null) => Self::Close,
            (Form::Nullable(inner), _) if !matches!(inner.form, Form::Ref(_)) => {
                Self::of(inner, written)
            }
            // Free-form JSON takes anything. A reference or a deeply nested union cannot be rated
            // from here, so it is left to a trial.
            (Form::Nullable(_) | Form::Union(_) | Form::Json, _) => Self::Close,
            (Form::Choice(choices), Value::Text(text)) => {
                find_choice(choices, text).map_or(Self::No, |_| Self::Close)
            }
            (Form::Bool, Value::Bool(_))
            | (Form::Int { .. } | Form::Float { .. }, Value::Digits(_))
            | (Form::Text(_), Value::Text(_)) => Self::Close,
            // In the wire form, which is the JSON that the model is asked for, a map is a list of
            // entries and a tuple is an object with the keys `item1`, `item2` and so on.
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
            let tag_text = found.first().and_then(|(_, member)| member.text());
            match (&prop.node.form, tag_text) {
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

/// Returns the name of the first branch's tag, and the text that was written for it.
fn written_tag<'t>(branches: &[Branch<'t>], written: &'t Tree) -> Option<(&'t str, &'t str)> {
    let Form::Object(object) = &branches.first()?.node.form else {
        return None;
    };
    let name = &object.props.iter().find(|prop| is_tag(prop))?.name;
    Some((name, written.get(name)?.text()?))
}

/// Keeps the best of the fitting trials of a union that was imported from a JSON Schema. The fewest
/// dropped members win, then the fewest violations, then the fewest repairs that change a value,
/// and last the fewest repairs of any kind.
fn keep_best_imported_trials(trials: &mut Vec<Aligned>) {
    let sort_key = |trial: &Aligned| {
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
    let lowest = trials.iter().map(sort_key).min();
    trials.retain(|trial| Some(sort_key(trial)) == lowest);

    // One variant may take a null that another reads as a property left out. Trials that differ
    // only in that count as one, and the first is kept.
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
    /// Aligns `written` with the one of `variants` that it means. `node` is the union itself.
    ///
    /// The first trial that fits with no repair wins. Without one, exactly one reading of the value
    /// must fit, and otherwise the value is rejected.
    pub(super) fn align_union(&mut self, node: &Node, variants: &[Node], written: &Tree) -> Tree {
        // Rate the branches. A value that is hardly like any may be a string or a wrapper object
        // with the real value inside.
        let mut branches = Vec::new();
        self.collect_branches(variants, written, 0, &mut branches);
        let best = branches
            .iter()
            .map(|branch| branch.likeness)
            .max()
            .unwrap_or(Likeness::No);
        if best <= Likeness::Coerced
            && let Some(aligned) = self.align_unwrapped(node, written)
        {
            return self.adopt(aligned);
        }

        // Rank the variants. One with a faulty member cannot fit and gets no trial, but the nearest
        // of those is remembered, for its violations.
        let mut ranked = self.rank_variants(node, &branches, best, written);
        let nearest_untried = ranked
            .iter()
            .find(|(score, _)| score.faulty_members > 0)
            .map(|(_, index)| *index);
        ranked.retain(|(score, _)| score.faulty_members == 0);

        // Try the variants in order, and stop at one that fits with no repair. A JSON Schema's
        // variants may differ only in their constraints, so there it must have no violation either.
        let mut trials = Vec::new();
        for (_, index) in ranked {
            let trial = self.run_trial(|aligner| {
                let tree = aligner.align(&variants[index], written);
                aligner.ensure_serde_picks(&variants[..index], &variants[index], tree)
            });
            let fits_as_written = trial.fits() && trial.repairs.is_empty();
            if fits_as_written && (trial.violations.is_empty() || !node.is_imported) {
                return self.adopt(trial);
            }
            trials.push(trial);
        }

        // Narrow down the trials that fit. The value is ambiguous if more than one remains.
        let (mut fitting, faulty): (Vec<_>, Vec<_>) = trials.into_iter().partition(Aligned::fits);
        if nearest_untried.is_some() || !faulty.is_empty() {
            self.discard_lossy_trials(&mut fitting, &branches, written);
        }
        if node.is_imported {
            keep_best_imported_trials(&mut fitting);
        }
        fitting.dedup_by(|a, b| a.tree == b.tree);
        if fitting.len() > 1 {
            return self.reject("fits more than one variant; give exactly the fields of one");
        }
        if let Some(only) = fitting.pop() {
            return self.adopt(only);
        }

        // No variant fits, so report the violations of the one that comes nearest, or else list the
        // branches.
        let nearest_trial = faulty
            .into_iter()
            .min_by_key(|trial| trial.violations.len());
        match (nearest_trial, nearest_untried) {
            (Some(trial), _) if best > Likeness::Coerced => self.adopt(trial),
            (_, Some(index)) => self.align(&variants[index], written),
            _ => self.reject_all_branches(&branches, written),
        }
    }

    /// Returns the indexes of the variants that are worth a trial, each with its score and the
    /// lowest score first. `best` is the highest likeness of any branch.
    fn rank_variants(
        &mut self,
        node: &Node,
        branches: &[Branch<'_>],
        best: Likeness,
        written: &Tree,
    ) -> Vec<(ShallowScore, usize)> {
        if best == Likeness::No {
            return Vec::new();
        }

        // A JSON Schema's variants may differ only in what they leave optional, or in their
        // constraints, so a loose likeness is enough for a trial.
        let min_likeness = if node.is_imported {
            best.min(Likeness::Loose)
        } else {
            best
        };
        let alike = branches
            .iter()
            .filter(|branch| branch.likeness >= min_likeness);
        let has_alternatives = alike.clone().count() > 1;

        let mut ranked = Vec::new();
        for branch in alike {
            let score = if has_alternatives {
                self.shallow_score(branch.node, written)
            } else {
                ShallowScore::default()
            };
            ranked.push((score, branch.variant));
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
                let name = quote(name);
                let found = excerpt(text);
                self.reject(&format!("must {demand}, but its {name} is {found}"))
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
                if !member.members().is_empty() && self.is_wrapper_key(key, node) =>
            {
                (RepairKind::Wrapper, member)
            }
            _ => return None,
        };

        let aligned = self.run_trial(|aligner| {
            aligner.repair(kind);
            aligner.align_form(node, inner)
        });
        aligned.fits().then_some(aligned)
    }

    /// Scores an object against the fields of `branch`, by the members that need no recursion. It
    /// looks no deeper, so that a wrong variant of a recursive type is not read to its end.
    fn shallow_score(&mut self, branch: &Node, written: &Tree) -> ShallowScore {
        let mut score = ShallowScore::default();
        let Form::Object(object) = &branch.form else {
            return score;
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
                let trial = self.run_trial(|aligner| aligner.align_field(prop, member));
                score.faulty_members += usize::from(!trial.fits());
                score.repairs += trial.repairs.len();
            }
        }
        score
    }

    /// Discards the trials that drop a member which is a field of another likely branch. With the
    /// variants `{id}` and `{id, amount}`, a bad `amount` must not turn the reply into the first.
    fn discard_lossy_trials(
        &self,
        trials: &mut Vec<Aligned>,
        branches: &[Branch<'_>],
        written: &Tree,
    ) {
        let mut field_paths = HashSet::new();
        for branch in branches
            .iter()
            .filter(|branch| branch.likeness >= Likeness::Loose)
        {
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

    /// Adds the branches of `variants` to `out`. `depth` is how many unions have been flattened on
    /// the way here.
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
                    let likeness = Likeness::of(node, written);
                    out.push(Branch {
                        variant,
                        node,
                        likeness,
                    });
                }
            }
        }
    }

    /// Describes a branch's outside for a message, as in `{"type": "circle", "radius": ..}`.
    pub(super) fn describe_branch(&self, node: &Node) -> String {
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
            // The remaining arms name the wire form, in which a map is a list of entries, a tuple
            // is an object, and free-form JSON is inside a string.
            Form::List { .. } | Form::Map { .. } => "a list".into(),
            Form::Tuple(_) | Form::Union(_) | Form::Ref(_) => "an object".into(),
            Form::Text(_) | Form::Json => "a string".into(),
        }
    }
}
