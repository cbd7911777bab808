//! Checks one call's arguments, and asks its tool's policies.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use structout_core::check::{Pass, spell};
use structout_core::decode::Reading;
use structout_core::source::instant;
use structout_core::tree::Style;

use super::error::Severity;
use super::{Caller, Start, Tool, ToolError, ToolSpec};
use crate::model::BoxFuture;
use crate::{LlmOutput, Violation};

/// A call whose arguments passed their checks, with what the tool's policies say of it.
pub(crate) struct Proposal {
    pub(super) denial: Option<String>,
    pub(super) needs_approval: bool,
    /// Why a policy could not say.
    pub(super) fault: Option<String>,
    /// The async policies, authorizers first. Each says whether the call needs approval.
    awaited: Vec<BoxFuture<'static, Result<bool, ToolError>>>,
    pub(super) key: Option<String>,
    /// A write's [`spelling`] and its [`identity`].
    pub(super) spelling: Option<(String, String)>,
    pub(super) start: Start,
}

impl Proposal {
    /// Hears the async policies in turn, until one says no.
    pub(super) async fn heard(mut self, limit: Duration) -> Self {
        for policy in std::mem::take(&mut self.awaited) {
            match tokio::time::timeout(limit, policy).await {
                Ok(Ok(needs_approval)) => self.needs_approval |= needs_approval,
                Ok(Err(error)) if error.severity == Severity::Denied => {
                    self.denial = Some(error.to_string())
                }
                Ok(Err(error)) => self.fault = Some(error.to_string()),
                Err(_) => self.fault = Some("it timed out".to_owned()),
            }
            if self.denial.is_some() || self.fault.is_some() {
                break;
            }
        }
        self
    }
}

/// A tool, whatever its argument type.
pub(crate) trait AnyTool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// The identity of a write that has been made, without asking the policies.
    fn spell(&self, arguments: &str) -> Option<String>;

    fn propose(
        &self,
        reading: &Reading<'_>,
        arguments: &str,
        caller: &Caller,
    ) -> Result<Proposal, Vec<Violation>>;
}

impl<A: LlmOutput + Send> AnyTool for Tool<A> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn spell(&self, text: &str) -> Option<String> {
        let reading = Reading::new(&self.spec.contract);
        Some(identity(
            &reading,
            text,
            &reading.decode(text, A::__walk).value?,
        ))
    }

    fn propose(
        &self,
        reading: &Reading<'_>,
        text: &str,
        caller: &Caller,
    ) -> Result<Proposal, Vec<Violation>> {
        let decoded = reading.decode(text, A::__walk);
        let Some(arguments) = decoded.value.filter(|_| decoded.violations.is_empty()) else {
            return Err(decoded.violations);
        };
        let body = self.body.clone();
        let denial = self
            .authorize
            .iter()
            .find_map(|authorize| authorize(caller, &arguments).err());
        let mut awaited = Vec::new();
        for policy in self
            .authorize_async
            .iter()
            .chain(&self.needs_approval_async)
            .filter(|_| denial.is_none())
        {
            // The policy owns its arguments, and `A` need not be `Clone`.
            let copy = reading.decode(text, A::__walk);
            awaited.push(policy(caller.clone(), copy.value.ok_or(copy.violations)?));
        }
        Ok(Proposal {
            denial,
            fault: None,
            awaited,
            needs_approval: self
                .needs_approval
                .iter()
                .any(|needs| needs(caller, &arguments)),
            key: self.key.as_ref().map(|key| key(caller, &arguments)),
            spelling: self.spec.writes.then(|| {
                (
                    spelling(reading, text, &arguments),
                    identity(reading, text, &arguments),
                )
            }),
            start: Box::new(move |call| body(arguments, call)),
        })
    }
}

/// What a default key hashes: the value itself, or what the model wrote if a part of the value is of a foreign type.
fn spelling<A: LlmOutput>(reading: &Reading<'_>, text: &str, arguments: &A) -> String {
    let written = || reading.align(text).tree.to_sorted_text(Style::Normal);
    spell(Pass::Spell, |at| arguments.__walk(at)).unwrap_or_else(written)
}

/// What tells a repeat within a run. It is never stored as a key, so it can look further into converted values.
fn identity<A: LlmOutput>(reading: &Reading<'_>, text: &str, arguments: &A) -> String {
    if reading.contract.has_imported {
        let mut plain = reading.align(text).tree.to_plain(Style::Normal);
        normalize_texts(&mut plain);
        plain.sort_all_objects();
        return plain.to_string();
    }
    spell(Pass::Identify, |at| arguments.__walk(at))
        .unwrap_or_else(|| spelling(reading, text, arguments))
}

/// Writes each instant and each UUID in one way, as their Rust types would. A JSON Schema has only their texts.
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
            *text = instant(text).unwrap_or_else(|| text.clone());
        }
        Value::Array(items) => items.iter_mut().for_each(normalize_texts),
        Value::Object(members) => members.values_mut().for_each(normalize_texts),
        _ => {}
    }
}
