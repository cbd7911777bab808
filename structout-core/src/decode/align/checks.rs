//! The checks on a part that has the right form: constraints, an imported schema, and the user's
//! own conversions and rules.

use std::collections::HashSet;

use super::Aligner;
use crate::check::{Secrets, Subject, quoted, violation_of};
use crate::contract::{Node, Original};
use crate::shape::Constraint;
use crate::tree::Tree;
use crate::violation::{Violation, ViolationKind};

impl Aligner<'_> {
    /// Validates `tree` against the JSON Schema that its node was imported from. The violations
    /// from index `first_own` on are the aligner's own for this tree, and their paths are not
    /// reported a second time.
    pub(super) fn check_original_schema(
        &mut self,
        original: &Original,
        tree: &Tree,
        first_own: usize,
    ) {
        let mut reported = HashSet::new();
        for violation in &self.violations[first_own..] {
            let path = violation.path();
            // The aligner reports a repeat on the item, and the schema's validator on its list.
            let list = path
                .strip_suffix(']')
                .and_then(|open| open.rsplit_once('['))
                .map(|(list, _)| list);
            reported.extend(list.into_iter().chain([path]).map(str::to_owned));
        }

        let violations = (original.check)(tree)
            .into_iter()
            .map(|violation| violation.under(&self.path));
        self.violations
            .extend(violations.filter(|violation| !reported.contains(violation.path())));
    }

    /// Runs the user's own conversions and rules on a part that has the right form.
    pub(super) fn run_conversions_and_rules(&mut self, node: &Node, mut tree: Tree) -> Tree {
        tree.sensitive |= node.sensitive;
        if tree.faulty {
            return tree;
        }

        let error = node
            .converts
            .iter()
            .find_map(|convert| convert(&tree).err());
        if let Some(error) = error {
            let message = format!("is not valid: {error}");
            let mut violation = Violation::of(ViolationKind::Schema, &self.path, message);
            self.redact(&tree, std::slice::from_mut(&mut violation));
            self.violations.push(violation);
            tree.faulty = true;
            return tree;
        }

        if self.decoder.contract.has_rules && !node.rules.is_empty() {
            let mut violations: Vec<_> = node.rules.iter().flat_map(|rules| rules(&tree)).collect();
            self.redact(&tree, &mut violations);
            for violation in violations {
                self.violations.push(violation.under(&self.path));
            }
        }
        tree
    }

    /// Takes the sensitive values of `tree` out of messages that the user's code wrote.
    pub(super) fn redact(&self, tree: &Tree, violations: &mut [Violation]) {
        if self.decoder.contract.has_sensitive && !violations.is_empty() {
            Secrets::of(tree, self.sensitive).redact(violations);
        }
    }

    /// Reports each constraint of `node` that `subject` breaks.
    pub(super) fn check_constraints(&mut self, node: &Node, subject: Subject<'_>) {
        for constraint in node.constraints() {
            if constraint.allows(subject, self.decoder.sources) {
                continue;
            }

            if let (Constraint::Quoted, Some(sources)) = (constraint, self.decoder.sources)
                && let Some(doubt) =
                    quoted::unverified(sources, subject, &self.path, self.sensitive)
            {
                self.violations.push(doubt);
                continue;
            }

            let mut violation = violation_of(constraint, subject, &self.path, self.sensitive);
            // The nearest passage may hold the value of any field, so it is not shown if the type
            // has a sensitive field.
            if let (Constraint::Quoted, Subject::Text(text, _)) = (constraint, subject)
                && let Some(sources) = self.decoder.sources
                && !self.decoder.contract.has_sensitive
            {
                violation.nearest = sources.nearest(text).map(Box::from);
            }
            self.violations.push(violation);
        }
    }
}
