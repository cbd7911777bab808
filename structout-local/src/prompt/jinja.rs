//! Sets minijinja up to render chat templates as Hugging Face's `transformers` does in Python.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value};
use regex::Regex;
use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::PrettyFormatter;
use structout_core::model::Failure;

use super::messages::respace_json;
use super::vocabulary::Vocabulary;
use crate::error::OrFailure;

/// The name of the one template in an [`environment`].
pub(super) const TEMPLATE_NAME: &str = "chat";
/// The number of steps after which a template is stopped. A real one takes a few hundred a message.
const FUEL: u64 = 10_000_000;

/// Compiles the template `source`, with the filters, functions and globals that templates expect.
pub(super) fn environment(
    source: &str,
    vocabulary: &Vocabulary,
) -> Result<Environment<'static>, Failure> {
    let context = "cannot read the model's chat template";
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()
        .or_internal(context)?;

    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_test("iterable", is_iterable);
    environment.add_function("raise_exception", raise_exception);
    environment.add_function("strftime_now", strftime_now);
    environment.add_global("bos_token", vocabulary.bos_token.clone());
    environment.add_global("eos_token", vocabulary.eos_token.clone());

    // A `generation` block only marks what a model is trained on, so it becomes a plain `with`.
    let generation = Regex::new(r"(\{%-?\s*(end)?)generation(\s*-?%\})").or_internal(context)?;
    let source = generation.replace_all(source, "${1}with$3").into_owned();
    environment
        .add_template_owned(TEMPLATE_NAME, source)
        .or_config(context)?;
    Ok(environment)
}

/// Writes JSON as Python's `json.dumps` does, which spaces its output and escapes no HTML.
fn to_json(value: Value, options: Kwargs) -> Result<String, Error> {
    let json = match options.get::<Option<u8>>("indent")? {
        Some(width) => to_indented_json(&value, width.into()),
        None => serde_json::to_string(&value).map(|json| respace_json(&json)),
    };
    json.map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

fn to_indented_json(value: &Value, width: usize) -> serde_json::Result<String> {
    let indent = " ".repeat(width);
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    let mut json = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut json, formatter))?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// Replaces minijinja's `iterable` test, because `none` is not iterable in Python.
fn is_iterable(value: Value) -> bool {
    !value.is_none() && value.try_iter().is_ok()
}

fn raise_exception(message: String) -> Result<String, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message))
}

fn strftime_now(format: &str) -> Result<String, Error> {
    jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now())
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}
