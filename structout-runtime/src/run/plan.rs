//! Chooses how to ask one model, and shapes each request by how far the run has come.

use structout_core::schema::SharedContract;

use super::Settings;
use super::prompt::AnswerForm;
use crate::model::{
    Effort, Failure, Forcing, Format, Media, MediaSource, Mode, Profile, ToolChoice,
};
use crate::schema::{Dialect, ToolDefinition};

/// How one model is asked: the call's settings, adjusted to what the model supports.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) mode: Mode,
    pub(crate) reasoning: Option<Effort>,
    pub(super) temperature: Option<f64>,
    pub(super) top_p: Option<f64>,
    pub(super) seed: Option<u32>,
    /// The model accepts a temperature at this reasoning effort, so samples for a vote may set one.
    pub(super) takes_temperature: bool,
    /// Requests ask for logprobs.
    pub(super) probabilities: bool,
    /// Notes for the report, on a setting that the model lacks or a mode that it cannot use.
    pub(super) notes: Vec<String>,
}

/// What the next request is for.
pub(super) enum RequestPurpose<'a> {
    /// This tool has to be called first.
    RequiredTool(&'a str),
    /// The model may call tools or answer.
    ToolsOrAnswer,
    /// The model has to answer.
    AnswerOnly,
}

/// The parts of a request that depend on its purpose.
pub(super) struct RequestParts {
    /// How the instructions tell the model to answer.
    pub(super) form: AnswerForm,
    /// The output format that the provider enforces.
    pub(super) format: Format,
    pub(super) tools: Vec<ToolDefinition>,
    pub(super) choice: ToolChoice,
}

/// Returns the model's reasoning effort that is nearest to the call's, and notes if they differ.
fn choose_effort(
    profile: &Profile,
    settings: &Settings,
    notes: &mut Vec<String>,
) -> Option<Effort> {
    let wanted = settings.reasoning?;
    let nearest = wanted.nearest(&profile.efforts);
    if nearest != Some(wanted) {
        let instead = match nearest {
            Some(effort) => format!("it uses {effort:?}"),
            None => "none is asked for".to_owned(),
        };
        notes.push(format!(
            "{} does not have the reasoning effort {wanted:?}; {instead}",
            profile.id()
        ));
    }
    nearest
}

/// Returns the call's temperature if the model takes one, and otherwise notes that it does not.
fn choose_temperature(
    profile: &Profile,
    settings: &Settings,
    takes_temperature: bool,
    notes: &mut Vec<String>,
) -> Option<f64> {
    let wanted = settings.temperature?;
    if takes_temperature {
        return Some(wanted);
    }

    let when = if profile.temperature {
        " while it reasons"
    } else {
        ""
    };
    notes.push(format!(
        "{} takes no temperature{when}, so none is sent",
        profile.id()
    ));
    None
}

/// Returns the value of the setting `name` if the model `takes_it`, and otherwise notes that it is left out.
fn if_taken<T>(
    wanted: Option<T>,
    name: &str,
    takes_it: bool,
    profile: &Profile,
    notes: &mut Vec<String>,
) -> Option<T> {
    if wanted.is_some() && !takes_it {
        notes.push(format!(
            "{} takes no `{name}` in this call, so none is sent",
            profile.id()
        ));
        return None;
    }
    wanted
}

/// Returns the `fixed` mode, or else the model's best one that works. `obstacle` gives the reason
/// why a mode does not work.
fn choose_mode<'a>(
    profile: &Profile,
    fixed: Option<Mode>,
    obstacle: impl Fn(Mode) -> Option<&'a str>,
    notes: &mut Vec<String>,
) -> Result<Mode, Failure> {
    let preferred = fixed
        .or(profile.modes.first().copied())
        .unwrap_or(Mode::Prompt);
    let Some(why) = obstacle(preferred) else {
        return Ok(preferred);
    };

    let refusal = format!("{} cannot use the {preferred:?} mode: {why}", profile.id());
    if fixed.is_none()
        && let Some(&mode) = profile.modes.iter().find(|mode| obstacle(**mode).is_none())
    {
        notes.push(format!("{refusal}; it uses the {mode:?} mode"));
        return Ok(mode);
    }
    Err(Failure::config(format!("{refusal}; choose another mode")))
}

impl Plan {
    /// Plans how to ask the model of `profile`. It fails if no allowed mode can carry the contract.
    pub(crate) fn choose(
        profile: &Profile,
        contract: &SharedContract,
        settings: &Settings,
        streamed: bool,
    ) -> Result<Self, Failure> {
        let mut notes = Vec::new();
        let reasoning = choose_effort(profile, settings, &mut notes);
        let will_reason =
            reasoning.map_or(profile.may_reason_unasked(), |effort| effort != Effort::Off);

        let takes_temperature =
            profile.temperature && (!will_reason || profile.temperature_with_reasoning);
        let temperature = choose_temperature(profile, settings, takes_temperature, &mut notes);
        // Claude refuses a request that has both.
        let takes_top_p =
            takes_temperature && !(temperature.is_some() && profile.dialect == Dialect::Anthropic);
        let top_p = if_taken(settings.top_p, "top_p", takes_top_p, profile, &mut notes);
        let seed = if_taken(settings.seed, "seed", profile.seed, profile, &mut notes);

        let may_reason = !profile.efforts.is_empty() && reasoning != Some(Effort::Off);
        let has_probabilities =
            profile.probabilities && (!may_reason || profile.probabilities_with_reasoning);
        let probabilities = settings.confidence && settings.votes.is_none() && has_probabilities;

        let obstacle = |mode| match mode {
            _ if !profile.modes.contains(&mode) => Some("the provider does not have it"),
            Mode::Native | Mode::Json if will_reason && !profile.format_with_reasoning => {
                Some("the provider refuses it while the model reasons")
            }
            Mode::Native if streamed && !profile.schema_with_stream => {
                Some("the provider cannot stream under a schema")
            }
            Mode::Native => contract.schema(profile.dialect).problem(),
            _ => None,
        };
        let mode = choose_mode(profile, settings.mode, obstacle, &mut notes)?;

        Ok(Self {
            mode,
            reasoning,
            temperature,
            top_p,
            seed,
            takes_temperature,
            probabilities,
            notes,
        })
    }

    /// Returns the format and the tools of a request whose purpose is `stage`.
    pub(super) fn request_parts(
        &self,
        profile: &Profile,
        contract: &SharedContract,
        tools: Vec<ToolDefinition>,
        stage: &RequestPurpose<'_>,
    ) -> RequestParts {
        let answer = contract.tool(profile.dialect);
        let (form, format) = self.answer_format(profile, answer);
        let mut parts = RequestParts {
            form,
            format,
            tools,
            choice: ToolChoice::Auto,
        };

        if matches!(stage, RequestPurpose::AnswerOnly) && self.prefers_format_to_call(profile) {
            parts.tools.clear();
            parts.choice = ToolChoice::None;
            return parts;
        }

        let by_call = self.answers_by_call(profile, &parts.tools);
        if by_call {
            parts.add_answer_tool(answer);
        }

        match stage {
            RequestPurpose::RequiredTool(name) => parts.force(name, profile.forcing),
            RequestPurpose::AnswerOnly if by_call => parts.force(answer.name(), profile.forcing),
            RequestPurpose::AnswerOnly => parts.choice = ToolChoice::None,
            RequestPurpose::ToolsOrAnswer => {}
        }
        parts
    }

    /// Returns the answer's form and the enforced format in this mode, if there are no other tools.
    fn answer_format(&self, profile: &Profile, answer: &ToolDefinition) -> (AnswerForm, Format) {
        match self.mode {
            Mode::Native if profile.shows_schema => (
                AnswerForm::Schema,
                Format::Schema(answer.parameters().clone()),
            ),
            Mode::Native => (
                AnswerForm::Outline,
                Format::Schema(answer.parameters().clone()),
            ),
            Mode::Json => (AnswerForm::Outline, Format::Json),
            Mode::Tool => (AnswerForm::Call, Format::Text),
            Mode::Prompt | _ => (AnswerForm::Outline, Format::Text),
        }
    }

    /// Returns true if this mode's format would suppress tool calls.
    fn format_blocks_calls(&self, profile: &Profile) -> bool {
        self.mode == Mode::Json || (self.mode == Mode::Native && !profile.schema_with_tools)
    }

    /// Returns true if a request for the answer alone should drop its tools and keep its format.
    fn prefers_format_to_call(&self, profile: &Profile) -> bool {
        // A format is a surer way to get the answer than a call that cannot be forced by name.
        self.format_blocks_calls(profile) && profile.forcing != Forcing::Named
    }

    /// Returns true if the answer is a tool call in a request that has these `tools`.
    fn answers_by_call(&self, profile: &Profile, tools: &[ToolDefinition]) -> bool {
        // Where a format would suppress tool calls, the answer is a call too.
        self.mode == Mode::Tool || (self.format_blocks_calls(profile) && !tools.is_empty())
    }
}

impl RequestParts {
    /// Asks for the answer as a call to the tool `answer`, in place of any format.
    fn add_answer_tool(&mut self, answer: &ToolDefinition) {
        self.form = AnswerForm::Call;
        self.format = Format::Text;
        self.tools.push(if answer.description().is_empty() {
            answer.with_description("Gives the final answer.")
        } else {
            answer.clone()
        });
    }

    /// Makes the model call the named tool, as far as the provider can.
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

/// Fails if the model does not take this kind of attachment.
pub(super) fn check_media_support(profile: &Profile, media: &Media) -> Result<(), Failure> {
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
