//! Conversions of an [`Output`] into async-openai's request types.

use async_openai::types::{chat, responses};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{LlmOutput, Output};
use crate::contract::SchemaError;
use crate::schema::Api;

/// Reads rendered JSON as one of async-openai's types.
fn deserialize_raw<U: DeserializeOwned>(json: &RawValue) -> Result<U, SchemaError> {
    serde_json::from_str(json.get())
        .map_err(|error| SchemaError::new(format!("async-openai refuses it: {error}")))
}

/// Implements `TryFrom<&Output<T>>` for each type, from the expression that gives its JSON.
macro_rules! conversions {
    ($($type:ty = |$output:ident| $json:expr;)*) => {$(
        /// Converts the output's format or tool. The fields keep their order, since this feature
        /// turns `preserve_order` on.
        impl<T: LlmOutput> TryFrom<&Output<T>> for $type {
            type Error = SchemaError;

            fn try_from($output: &Output<T>) -> Result<Self, SchemaError> {
                deserialize_raw(&$json)
            }
        }
    )*};
}

conversions! {
    chat::ResponseFormat = |output| output.response_format(Api::Chat)?;
    chat::ChatCompletionTools = |output| output.tool(Api::Chat);
    responses::TextResponseFormatConfiguration =
        |output| output.response_format(Api::Responses)?;
    responses::Tool = |output| output.tool(Api::Responses);
}
