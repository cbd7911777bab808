//! Chooses how to ask one model, and shapes each request by how far the run has come.

use structout_core::schema::SharedContract;

use super::Settings;
use super::prompt::Form;
use crate::model::{
    Effort, Failure, Forcing, Format, Media, MediaSource, Mode, Profile, ToolChoice,
};
use crate::schema::ToolDefinition;

#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) mode: Mode,
    pub(crate) reasoning: Option<Effort>,
    pub(super) temperature: Option<f64>,
    pub(super) takes_temperature: bool,
    pub(crate) probabilities: bool,
    /// Where the plan is not what the caller asked for, or not the model's best.
    pub(super) notes: Vec<String>,
}

/// What the next request is for.
pub(super) enum Stage<'a> {
    /// This tool has to be called first.
    Lookup(&'a str),
    /// The model may call tools or answer.
    Open,
    /// It has to answer.
    Closing,
}

/// The parts of a request that depend on the stage.
pub(super) struct Offer {
    pub(super) form: Form,
    pub(super) format: Format,
    pub(super) tools: Vec<ToolDefinition>,
    pub(super) choice: ToolChoice,
}

impl Plan {
    pub(crate) fn choose(
        profile: &Profile,
        contract: &SharedContract,
        settings: &Settings,
        streamed: bool,
    ) -> Result<Self, Failure> {
        let mut notes = Vec::new();
        let reasoning = settings
            .reasoning
            .and_then(|wanted| wanted.nearest(&profile.efforts));
        if let Some(wanted) = settings
            .reasoning
            .filter(|wanted| reasoning != Some(*wanted))
        {
            let instead = reasoning.map_or("none is asked for".to_owned(), |effort| {
                format!("it uses {effort:?}")
            });
            notes.push(format!(
                "{} does not have the reasoning effort {wanted:?}; {instead}",
                profile.id()
            ));
        }
        let reasons =
            reasoning.map_or(profile.may_reason_unasked(), |effort| effort != Effort::Off);
        let takes_temperature =
            profile.temperature && (!reasons || profile.temperature_with_reasoning);
        let temperature = settings.temperature.filter(|_| takes_temperature);
        if temperature.is_none() && settings.temperature.is_some() {
            let when = if profile.temperature {
                " while it reasons"
            } else {
                ""
            };
            notes.push(format!(
                "{} takes no temperature{when}, so none is sent",
                profile.id()
            ));
        }
        let may_reason = !profile.efforts.is_empty() && reasoning != Some(Effort::Off);
        let has_probabilities =
            profile.probabilities && (!may_reason || profile.probabilities_with_reasoning);
        let probabilities = settings.confidence && settings.votes.is_none() && has_probabilities;

        let obstacle = |mode| match mode {
            _ if !profile.modes.contains(&mode) => Some("the provider does not have it"),
            Mode::Native | Mode::Json if reasons && !profile.format_with_reasoning => {
                Some("the provider refuses it while the model reasons")
            }
            Mode::Native if streamed && !profile.schema_with_stream => {
                Some("the provider cannot stream under a schema")
            }
            Mode::Native => contract.schema(profile.dialect).problem(),
            _ => None,
        };
        let mut mode = settings
            .mode
            .or(profile.modes.first().copied())
            .unwrap_or(Mode::Prompt);
        if let Some(why) = obstacle(mode) {
            let refusal = format!("{} cannot use the {mode:?} mode: {why}", profile.id());
            let other = profile
                .modes
                .iter()
                .find(|mode| settings.mode.is_none() && obstacle(**mode).is_none());
            mode =
                *other.ok_or_else(|| Failure::config(format!("{refusal}; choose another mode")))?;
            notes.push(format!("{refusal}; it uses the {mode:?} mode"));
        }
        Ok(Self {
            mode,
            reasoning,
            temperature,
            takes_temperature,
            probabilities,
            notes,
        })
    }

    pub(super) fn offer(
        &self,
        profile: &Profile,
        contract: &SharedContract,
        mut tools: Vec<ToolDefinition>,
        stage: &Stage<'_>,
    ) -> Offer {
        let answer = contract.tool(profile.dialect);
        let (form, format) = match self.mode {
            Mode::Native => (
                if profile.shows_schema {
                    Form::Shown
                } else {
                    Form::Outlined
                },
                Format::Schema(answer.parameters().clone()),
            ),
            Mode::Json => (Form::Outlined, Format::Json),
            Mode::Tool => (Form::Call, Format::Text),
            Mode::Prompt | _ => (Form::Outlined, Format::Text),
        };
        // Where a format would suppress tool calls, the answer is a call too.
        let blocks_calls =
            self.mode == Mode::Json || (self.mode == Mode::Native && !profile.schema_with_tools);
        let by_call = self.mode == Mode::Tool || (blocks_calls && !tools.is_empty());
        let mut offer = match stage {
            // A format is a surer way to close than a call that cannot be forced by name.
            Stage::Closing if blocks_calls && profile.forcing != Forcing::Named => {
                return Offer {
                    form,
                    format,
                    tools: Vec::new(),
                    choice: ToolChoice::None,
                };
            }
            _ if by_call => {
                let fallback = || answer.described("Gives the final answer.");
                tools.push(if answer.description().is_empty() {
                    fallback()
                } else {
                    answer.clone()
                });
                Offer {
                    form: Form::Call,
                    format: Format::Text,
                    tools,
                    choice: ToolChoice::Auto,
                }
            }
            _ => Offer {
                form,
                format,
                tools,
                choice: ToolChoice::Auto,
            },
        };
        match stage {
            Stage::Lookup(name) => offer.force(name, profile.forcing),
            Stage::Closing if by_call => offer.force(answer.name(), profile.forcing),
            Stage::Closing => offer.choice = ToolChoice::None,
            Stage::Open => {}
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
            Forcing::None | _ => {}
        }
    }
}

pub(super) fn accepts(profile: &Profile, media: &Media) -> Result<(), Failure> {
    let (refused, instead) = match media.source() {
        _ if media.is_pdf() && !profile.pdfs => ("PDF files", "the text"),
        _ if !media.is_pdf() && !profile.images => ("images", "the text"),
        _ if media.is_gif() && !profile.gifs => ("GIF images", "a PNG or JPEG"),
        MediaSource::Url(_) if !profile.image_urls => ("an attachment's address", "its bytes"),
        _ => return Ok(()),
    };
    Err(Failure::config(format!(
        "{} does not take {refused}; use another model, or send {instead}",
        profile.id()
    )))
}
