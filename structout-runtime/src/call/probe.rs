//! The probe: one small request that finds out whether a model accepts and enforces a schema.

use std::time::Duration;

use structout_core::contract::{Contract, Form};
use structout_core::decode::Decoder;
use structout_core::output::contract;
use structout_core::reader::JsonReader;

use crate::model::{
    Effort, ErrorKind, Failure, Finish, Format, Message, Mode, Origin, Reply, Usage,
};
use crate::run::{Plan, Settings};
use crate::{Client, Error, LlmOutput};

/// The probe's token cap is enough for a little reasoning and the start of an answer.
const TOKEN_CAP: u32 = 256;
const TIMEOUT: Duration = Duration::from_secs(300);
/// A prompt that contradicts the schema. A model writes the type's JSON after it only if the schema
/// is enforced.
const CONTRARY_PROMPT: &str =
    "Reply with the one word pong, in plain text. Do not write JSON or braces.";

/// What a model does with a type's schema.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probe {
    /// True if the provider takes the schema in its native mode.
    pub accepted: bool,
    /// True if the reply kept to the schema although the prompt asked for something else.
    pub enforced: bool,
    /// The mode to use.
    pub mode: Mode,
    /// What was seen, for a person.
    pub detail: String,
    /// The tokens that the probe used.
    pub usage: Usage,
}

impl Probe {
    /// Returns the result for a provider that does not accept the schema, and has to use `mode`.
    fn not_accepted(mode: Mode, detail: String) -> Self {
        Self {
            accepted: false,
            enforced: false,
            mode,
            detail,
            usage: Usage::default(),
        }
    }

    /// Returns the result for a provider that has accepted the schema and replied.
    fn of_reply(contract: &Contract, reply: &Reply) -> Result<Self, Failure> {
        let enforced = follows_schema(contract, reply)?;
        let (mode, detail) = if enforced {
            (
                Mode::Native,
                "the reply kept to the schema against the prompt's wish",
            )
        } else {
            (
                Mode::Prompt,
                "the provider took the schema, but the reply did not keep to it",
            )
        };
        Ok(Self {
            accepted: true,
            enforced,
            mode,
            detail: detail.into(),
            usage: reply.usage,
        })
    }
}

impl Client {
    /// Finds out, with at most one small request, whether the first model accepts and enforces
    /// `T`'s schema.
    ///
    /// # Errors
    /// Any failure that leaves the question open, such as `Auth` or `Unavailable`. It is not
    /// retried.
    pub async fn probe<T: LlmOutput>(&self) -> Result<Probe, Error> {
        let contract = contract::<T>();
        if let Some(message) = &contract.config_error {
            return Err(Failure::config(message).into());
        }

        let model = self.model();
        let profile = model.profile();
        let task = self.task(contract.clone());
        let plan = |mode| {
            let settings = Settings {
                mode,
                ..task.settings.clone()
            };
            Plan::choose(profile, contract, &settings, false)
        };
        let reasoning = match plan(Some(Mode::Native)) {
            Ok(plan) => plan.reasoning,
            Err(failure) => return Ok(Probe::not_accepted(plan(None)?.mode, failure.message)),
        };

        let mut request = task.blank_request(profile.dialect);
        request.instructions = CONTRARY_PROMPT.into();
        request.messages = vec![Message::user(Origin::Input, CONTRARY_PROMPT)];
        request.format = Format::Schema(request.answer.clone());
        request.reasoning = reasoning;
        request.max_tokens = Some(TOKEN_CAP + reasoning.map_or(0, Effort::tokens));

        model.prepare().await?;
        let Ok(result) = tokio::time::timeout(TIMEOUT, model.send(&request, None)).await else {
            let message = "the probe got no reply in 5 minutes; try later";
            return Err(Failure::new(ErrorKind::Timeout, message).into());
        };

        match result {
            Ok(reply) => Ok(Probe::of_reply(contract, &reply)?),
            Err(failure) if failure.kind == ErrorKind::BadRequest && !lacks_model(&failure) => {
                let mode = if profile.modes.contains(&Mode::Json) {
                    Mode::Json
                } else {
                    Mode::Prompt
                };
                Ok(Probe::not_accepted(mode, failure.to_string()))
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

/// Returns true if the request was rejected because the model does not exist.
fn lacks_model(failure: &Failure) -> bool {
    failure.status == Some(404)
        || matches!(
            failure.code.as_deref(),
            Some("model_not_found" | "invalid_model")
        )
}

/// Returns true if the reply has the schema's form. It fails if the reply is a refusal, or is cut
/// off before any text.
fn follows_schema(contract: &Contract, reply: &Reply) -> Result<bool, Failure> {
    let text = reply.turn.text.trim();
    match &reply.finish {
        Finish::Refusal(_) => Err(Failure::new(
            ErrorKind::Refused,
            "the model refused the probe, so it tells nothing",
        )),
        Finish::Length if text.is_empty() => Err(Failure::new(
            ErrorKind::Truncated,
            "the model spent the probe's tokens on reasoning, so it tells nothing",
        )),
        finish @ (Finish::Stop | Finish::Unknown(_)) => {
            let aligned = Decoder::new(contract).align(text);
            if aligned.fits() {
                return Ok(aligned.repairs.is_empty());
            }
            // The text may have the schema's form and still fail a conversion, such as to a URL.
            Ok(has_schema_keys(contract, text, finish))
        }
        finish => Ok(has_schema_keys(contract, text, finish)),
    }
}

/// Returns true if the text is an object with the schema's keys. In a reply that was cut off, some
/// of them are enough.
fn has_schema_keys(contract: &Contract, text: &str, finish: &Finish) -> bool {
    let root = contract.wrapped_root();
    let Form::Object(object) = &contract.resolve(&root).form else {
        return false;
    };

    let reader = JsonReader::read(text);
    let members = reader
        .candidates
        .first()
        .map_or(&[][..], |candidate| candidate.tree.members());
    let has_enough = if *finish == Finish::Length {
        !members.is_empty()
    } else {
        members.len() == object.props.len()
    };
    let are_all_known = members
        .iter()
        .all(|(key, _)| object.props.iter().any(|prop| prop.name == *key));
    text.starts_with('{') && has_enough && are_all_known
}
