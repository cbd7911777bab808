//! Chooses how to ask one model, and shapes each request by how far the run has come.

use super::prompt::Form;
use crate::model::{Failure, Forcing, Format, Media, Mode, Profile, ToolChoice};
use crate::schema::{Contract, ToolDefinition};

#[derive(Clone)]
pub(super) struct Plan {
    pub(super) mode: Mode,
    /// Why the mode is not the model's best.
    pub(super) note: Option<String>,
}

pub(super) enum Phase<'a> {
    /// This tool has to be called first.
    Lookup(&'a str),
    /// The model may call tools or answer.
    Open,
    /// It has to answer.
    Closing,
}

/// The parts of a request that depend on the phase.
pub(super) struct Offer {
    pub(super) form: Form,
    pub(super) format: Format,
    pub(super) tools: Vec<ToolDefinition>,
    pub(super) choice: ToolChoice,
}

impl Plan {
    pub(super) fn choose(
        profile: &Profile,
        contract: &Contract,
        wanted: Option<Mode>,
        streamed: bool,
    ) -> Result<Self, Failure> {
        let obstacle = |mode| match mode {
            _ if !profile.modes.contains(&mode) => Some("the provider does not have it"),
            Mode::Native if streamed && !profile.schema_with_stream => {
                Some("the provider cannot stream under a schema")
            }
            Mode::Native => contract.schema(profile.dialect).problem(),
            _ => None,
        };
        let best = wanted.or(profile.modes.first().copied()).unwrap_or(Mode::Prompt);
        let Some(why) = obstacle(best) else { return Ok(Self { mode: best, note: None }) };
        let refusal = format!("{} cannot use the {best:?} mode: {why}", profile.id());
        match profile.modes.iter().copied().find(|mode| wanted.is_none() && obstacle(*mode).is_none()) {
            Some(mode) => Ok(Self { mode, note: Some(format!("{refusal}; it uses the {mode:?} mode")) }),
            None => Err(Failure::config(format!("{refusal}; choose another mode"))),
        }
    }

    pub(super) fn offer(
        &self,
        profile: &Profile,
        contract: &Contract,
        mut tools: Vec<ToolDefinition>,
        phase: &Phase<'_>,
    ) -> Offer {
        let answer = contract.tool(profile.dialect);
        let (form, format) = match self.mode {
            Mode::Native => (
                if profile.shows_schema { Form::Shown } else { Form::Outlined },
                Format::Schema(answer.parameters().clone()),
            ),
            Mode::Json => (Form::Outlined, Format::Json),
            Mode::Prompt => (Form::Outlined, Format::Text),
            Mode::Tool => (Form::Call, Format::Text),
        };
        // Where a format would suppress tool calls, the answer is a call too.
        let blocks_calls =
            self.mode == Mode::Json || (self.mode == Mode::Native && !profile.schema_with_tools);
        let by_call = self.mode == Mode::Tool || (blocks_calls && !tools.is_empty());
        let mut offer = match phase {
            // A format is a surer way to close than a call that cannot be forced by name.
            Phase::Closing if blocks_calls && profile.forcing != Forcing::Named => {
                return Offer { form, format, tools: Vec::new(), choice: ToolChoice::None };
            }
            _ if by_call => {
                let fallback = || answer.described("Gives the final answer.");
                tools.push(if answer.description().is_empty() { fallback() } else { answer.clone() });
                Offer { form: Form::Call, format: Format::Text, tools, choice: ToolChoice::Auto }
            }
            _ => Offer { form, format, tools, choice: ToolChoice::Auto },
        };
        match phase {
            Phase::Lookup(name) => offer.force(name, profile.forcing),
            Phase::Closing if by_call => offer.force(answer.name(), profile.forcing),
            Phase::Closing => offer.choice = ToolChoice::None,
            Phase::Open => {}
        }
        offer
    }
}

impl Offer {
    fn force(&mut self, name: &str, forcing: Forcing) {
        match forcing {
            Forcing::Named => self.choice = ToolChoice::Named(name.to_owned()),
            Forcing::Required => {
                self.tools.retain(|tool| tool.name() == name);
                self.choice = ToolChoice::Required;
            }
            Forcing::None => {}
        }
    }
}

pub(super) fn accepts(profile: &Profile, media: &Media) -> Result<(), Failure> {
    let (takes, kind) = if media.is_pdf() { (profile.pdfs, "PDF files") } else { (profile.images, "images") };
    let refusal = || {
        Failure::config(format!("{} does not take {kind}; use another model, or send the text", profile.id()))
    };
    takes.then_some(()).ok_or_else(refusal)
}
