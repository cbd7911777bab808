//! How a plain function becomes a rule, with a compile error that says how when it cannot.

use std::borrow::Borrow;

use super::{At, Violation};

#[diagnostic::on_unimplemented(
    message = "this rule takes `&{Argument}`, but it is put on a `{Self}`",
    label = "change this function's parameter to `&{Self}`",
    note = "a rule is `fn(&T) -> Result<(), Violation>`"
)]
pub trait RuleSubject<Argument: ?Sized, How> {
    fn argument(&self) -> Option<&Argument>;
}

pub struct Directly;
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

#[diagnostic::on_unimplemented(
    message = "this rule returns `{Self}`",
    label = "change this function to return `Result<(), Violation>`, or `Vec<Violation>` for several",
    note = "a rule is `fn(&T) -> Result<(), Violation>`"
)]
pub trait RuleVerdict {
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
    /// Runs one of the user's rules on the value here.
    pub fn rule<T: RuleSubject<A, How>, A: ?Sized, How, V: RuleVerdict>(
        &self,
        value: &T,
        rule: impl FnOnce(&A) -> V,
    ) {
        let Some(value) = value.argument().filter(|_| self.runs_rules()) else {
            return;
        };
        for violation in rule(value).violations() {
            self.report(violation.under(&self.path()));
        }
    }
}
