//! Checks one call's arguments, and asks its tool's policies: the authorizers and approval rules. A
//! *write* is a call with side effects, and a *canonical form* is one text for all equal values.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use structout_core::check::{Pass, canonical_form};
use structout_core::decode::Decoder;
use structout_core::source::instant_key;
use structout_core::tree::Style;
use structout_core::violation::list_violations;

use super::error::Severity;
use super::{Caller, Start, Tool, ToolError, ToolSpec};
use crate::model::BoxFuture;
use crate::{LlmOutput, Violation};

/// A call whose arguments are valid, with the answers of its tool's policies.
pub(crate) struct Proposal {
    /// The reason for which an authorizer denied the call.
    pub(super) denial: Option<String>,
    pub(super) needs_approval: bool,
    /// Why a `quoted` argument could not be verified. The call then needs approval, even if it only
    /// reads: its result would become a source in which that value is found.
    pub(super) doubt: Option<String>,
    /// The error of a policy that could not give an answer.
    pub(super) policy_error: Option<String>,
    /// The async policies that have not been awaited yet, authorizers first. Each one gives true if
    /// the call needs approval.
    async_policies: Vec<BoxFuture<'static, Result<bool, ToolError>>>,
    /// The idempotency key, if the tool makes its own.
    pub(super) key: Option<String>,
    /// The forms by which a write is recognised. It is `None` for a read-only tool.
    pub(super) write: Option<WriteForms>,
    /// The closure that runs the tool's body on the decoded arguments.
    pub(super) start: Start,
}

/// A write's arguments, in the two forms that are equal for equal arguments.
pub(super) struct WriteForms {
    /// The text that a default idempotency key hashes: see [`key_input`].
    pub(super) key_input: String,
    /// The text that identifies a repeat within a run: see [`canonical_arguments`].
    pub(super) canonical: String,
}

impl Proposal {
    /// Awaits the async policies in order, each for up to `timeout`, until one denies the call or
    /// fails.
    pub(super) async fn await_policies(mut self, timeout: Duration) -> Self {
        for policy in std::mem::take(&mut self.async_policies) {
            match tokio::time::timeout(timeout, policy).await {
                Ok(Ok(needs_approval)) => self.needs_approval |= needs_approval,
                Ok(Err(error)) if error.severity == Severity::Denied => {
                    self.denial = Some(error.message)
                }
                Ok(Err(error)) => self.policy_error = Some(error.message),
                Err(_) => self.policy_error = Some("it timed out".to_owned()),
            }
            if !self.is_authorized() {
                break;
            }
        }
        self
    }

    /// Returns true if no policy has denied the call or failed.
    pub(super) fn is_authorized(&self) -> bool {
        self.denial.is_none() && self.policy_error.is_none()
    }
}

/// A [`Tool`] with its argument type erased, so that a run can hold all of its tools in one list.
pub(crate) trait AnyTool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// Returns the canonical form of an earlier write's arguments, with which later calls are
    /// compared, or `None` if they no longer decode. It asks no policy.
    fn canonical_arguments(&self, arguments: &str) -> Option<String>;

    /// Validates the arguments and asks the synchronous policies. The async ones are left for
    /// [`Proposal::await_policies`], and the tool's body is not started.
    fn propose(
        &self,
        decoder: &Decoder<'_>,
        arguments: &str,
        caller: &Caller,
    ) -> Result<Proposal, Vec<Violation>>;
}

impl<A: LlmOutput + Send> AnyTool for Tool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn canonical_arguments(&self, text: &str) -> Option<String> {
        let decoder = Decoder::new(&self.spec.contract);
        let arguments = decoder.decode(text, A::__walk).value?;
        Some(canonical_arguments(&decoder, text, &arguments))
    }

    fn propose(
        &self,
        decoder: &Decoder<'_>,
        text: &str,
        caller: &Caller,
    ) -> Result<Proposal, Vec<Violation>> {
        let decoded = decoder.decode(text, A::__walk);
        let (unverified, wrong): (Vec<_>, Vec<_>) = decoded
            .violations
            .into_iter()
            .partition(Violation::is_unverified_quote);
        let arguments = match decoded.value {
            Some(arguments) if wrong.is_empty() => arguments,
            _ => return Err(wrong),
        };
        let doubt = (!unverified.is_empty()).then(|| {
            let listed = list_violations(&unverified, "; ");
            format!("an argument could not be verified ({listed})")
        });

        let denial = self
            .authorizers
            .iter()
            .find_map(|authorize| authorize(caller, &arguments).err());
        let mut async_policies = Vec::new();
        if denial.is_none() {
            let authorizers = self.async_authorizers.iter();
            for policy in authorizers.chain(&self.async_approval_rules) {
                // The text is decoded again, since the policy owns its arguments and `A` need not
                // be `Clone`.
                let copy = decoder.decode(text, A::__walk);
                async_policies.push(policy(caller.clone(), copy.value.ok_or(copy.violations)?));
            }
        }

        let needs_approval = self
            .approval_rules
            .iter()
            .any(|needs| needs(caller, &arguments));
        let key = self.key.as_ref().map(|key| key(caller, &arguments));
        let write = self.spec.writes.then(|| WriteForms {
            key_input: key_input(decoder, text, &arguments),
            canonical: canonical_arguments(decoder, text, &arguments),
        });

        let body = self.body.clone();
        Ok(Proposal {
            denial,
            needs_approval: needs_approval || doubt.is_some(),
            doubt,
            policy_error: None,
            async_policies,
            key,
            write,
            start: Box::new(move |call| body(arguments, call)),
        })
    }
}

/// Returns the text that a default idempotency key hashes, which is the canonical form of the
/// decoded value. Some types have none, such as one from another crate. If the value holds one, the
/// text is made from the model's JSON.
fn key_input<A: LlmOutput>(decoder: &Decoder<'_>, text: &str, arguments: &A) -> String {
    let written = || decoder.align(text).tree.to_sorted_text(Style::Canonical);
    canonical_form(Pass::Canonical, |at| arguments.__walk(at)).unwrap_or_else(written)
}

/// Returns the text that identifies a repeated write within a run. No key is made from it, so it is
/// free to differ from [`key_input`]. It takes a field that serde converts as the program holds it,
/// and not as it is in JSON.
fn canonical_arguments<A: LlmOutput>(decoder: &Decoder<'_>, text: &str, arguments: &A) -> String {
    // A type that is imported from a JSON Schema has no Rust values, so its JSON is normalized.
    if decoder.contract.has_imported {
        let mut plain = decoder.align(text).tree.to_plain(Style::Canonical);
        normalize_texts(&mut plain);
        plain.sort_all_objects();
        return plain.to_string();
    }

    canonical_form(Pass::CanonicalAsHeld, |at| arguments.__walk(at))
        .unwrap_or_else(|| key_input(decoder, text, arguments))
}

/// Rewrites each timestamp and UUID in one form, as their Rust types would. An imported JSON Schema
/// has them only as strings.
fn normalize_texts(json: &mut Value) {
    static UUID: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new("^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$").ok()
    });
    static INSTANT: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new("^[0-9]{4}(-[0-9]{2}){2}T[0-9:.]{8,}(Z|[+-][0-9]{2}:[0-9]{2})$").ok()
    });
    let has_form =
        |form: &Option<Regex>, text: &str| form.as_ref().is_some_and(|form| form.is_match(text));

    match json {
        Value::String(text) if has_form(&UUID, text) => text.make_ascii_lowercase(),
        Value::String(text) if has_form(&INSTANT, text) => {
            *text = instant_key(text).unwrap_or_else(|| text.clone());
        }
        Value::Array(items) => items.iter_mut().for_each(normalize_texts),
        Value::Object(members) => members.values_mut().for_each(normalize_texts),
        _ => {}
    }
}
