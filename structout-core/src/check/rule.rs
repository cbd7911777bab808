//! Lets a user's plain function serve as a rule. The traits here give a helpful compile error when
//! its signature does not fit.

use std::borrow::Borrow;

use super::At;
use crate::violation::Violation;

/// A value that can be passed to a rule which takes `&Argument`. `How` is [`Directly`] or
/// [`IfPresent`], and only keeps the two impls from overlapping.
#[diagnostic::on_unimplemented(
    message = "this rule takes `&{Argument}`, but it is put on a `{Self}`",
    label = "change this function's parameter to `&{Self}`",
    note = "a rule is `fn(&T) -> Result<(), Violation>`"
)]
pub trait RuleSubject<Argument: ?Sized, How> {
    /// Returns what to pass to the rule, or `None` if the rule is to be skipped.
    fn argument(&self) -> Option<&Argument>;
}

/// Marks the impl that passes the value itself to the rule.
pub struct Directly;
/// Marks the impl that passes an `Option`'s content to the rule, and skips the rule for `None`.
pub struct IfPresent;

#[diagnostic::do_not_recommend]
impl<T: Borrow<Argument>, Argument: ?Sized> RuleSubject<Argument, Directly> for T {
    fn argument(&self) -> Option<&Argument> {
        Some(self.borrow())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Borrow<Argument>, Argument: ?Sized> RuleSubject<Argument, IfPresent> for Option<T> {
    fn argument(&self) -> Option<&Argument> {
        self.as_ref().map(Borrow::borrow)
    }
}

/// A type that a rule may return.
#[diagnostic::on_unimplemented(
    message = "this rule returns `{Self}`",
    label = "change this function to return `Result<(), Violation>`, \
             or `Vec<Violation>` for several",
    note = "a rule is `fn(&T) -> Result<(), Violation>`"
)]
pub trait RuleVerdict {
    /// Returns the violations that the rule found, which are none if it passed.
    fn violations(self) -> Vec<Violation>;
}

#[diagnostic::do_not_recommend]
impl RuleVerdict for Result<(), Violation> {
    fn violations(self) -> Vec<Violation> {
        self.err().into_iter().collect()
    }
}

#[diagnostic::do_not_recommend]
impl RuleVerdict for Result<(), Vec<Violation>> {
    fn violations(self) -> Vec<Violation> {
        self.err().unwrap_or_default()
    }
}

#[diagnostic::do_not_recommend]
impl RuleVerdict for Vec<Violation> {
    fn violations(self) -> Vec<Violation> {
        self
    }
}

impl At<'_> {
    /// Runs one of the user's rules on `value`, and reports its violations under this path.
    pub fn rule<T: RuleSubject<A, How>, A: ?Sized, How, V: RuleVerdict>(
        &self,
        value: &T,
        rule: impl FnOnce(&A) -> V,
    ) {
        let Some(value) = value.argument() else {
            return;
        };
        if !self.runs_rules() {
            return;
        }

        for violation in rule(value).violations() {
            self.report(violation.under(&self.path()));
        }
    }
}
