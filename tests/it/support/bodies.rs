//! Reads the same facts out of a request body in any of the four wire formats.

use serde_json::Value;

use super::formats::Wire;

/// Returns the items of an array, or none for any other value.
fn items(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

/// Returns every string within a value, one on each line.
pub fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(members) => members.values().map(strings).collect(),
        _ => String::new(),
    }
}

fn is_system(message: &Value) -> bool {
    message["role"] == "system" || message["role"] == "developer"
}

impl Wire {
    fn messages(self, body: &Value) -> Vec<Value> {
        items(match self {
            Self::Responses => &body["input"],
            Self::Chat | Self::Anthropic => &body["messages"],
            Self::Gemini => &body["contents"],
        })
    }

    /// Returns the system prompt, wherever the format puts it.
    pub fn instructions(self, body: &Value) -> String {
        let fields =
            ["instructions", "system", "systemInstruction"].map(|field| body[field].clone());
        self.messages(body)
            .into_iter()
            .filter(is_system)
            .chain(fields)
            .map(|part| strings(&part))
            .collect()
    }

    /// Returns the messages, without the system prompt.
    pub fn conversation(self, body: &Value) -> Vec<Value> {
        self.messages(body)
            .into_iter()
            .filter(|message| !is_system(message))
            .collect()
    }

    /// Returns the [`strings`] of the last message.
    pub fn last_turn(self, body: &Value) -> String {
        strings(
            self.conversation(body)
                .last()
                .expect("a request has a turn"),
        )
    }

    /// Returns the natively enforced schema, or null.
    pub fn schema(self, body: &Value) -> &Value {
        match self {
            Self::Responses => &body["text"]["format"]["schema"],
            Self::Chat => &body["response_format"]["json_schema"]["schema"],
            Self::Anthropic => &body["output_config"]["format"]["schema"],
            Self::Gemini => &body["generationConfig"]["responseJsonSchema"],
        }
    }

    /// Returns the limit on output tokens, or null.
    pub fn max_tokens(self, body: &Value) -> &Value {
        match self {
            Self::Responses => &body["max_output_tokens"],
            Self::Chat => &body["max_completion_tokens"],
            Self::Anthropic => &body["max_tokens"],
            Self::Gemini => &body["generationConfig"]["maxOutputTokens"],
        }
    }

    pub fn temperature(self, body: &Value) -> Option<&Value> {
        if self == Self::Gemini {
            body["generationConfig"].get("temperature")
        } else {
            body.get("temperature")
        }
    }

    pub fn tool_names(self, body: &Value) -> Vec<String> {
        let tools = if self == Self::Gemini {
            &body["tools"][0]["functionDeclarations"]
        } else {
            &body["tools"]
        };
        let name = |tool: &Value| {
            tool.get("function").unwrap_or(tool)["name"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        items(tools).iter().map(name).collect()
    }

    /// Returns true if the model must call some tool.
    pub fn forces_a_call(self, body: &Value) -> bool {
        let choice = &body["tool_choice"];
        match self {
            Self::Responses | Self::Chat => *choice == "required" || choice["type"] == "function",
            Self::Anthropic => choice["type"] == "any" || choice["type"] == "tool",
            Self::Gemini => body["toolConfig"]["functionCallingConfig"]["mode"] == "ANY",
        }
    }

    /// Returns the call id and the text of each tool result. A Gemini result that has no id is
    /// listed under its tool's name.
    pub fn tool_results(self, body: &Value) -> Vec<(String, String)> {
        let candidates = self
            .messages(body)
            .into_iter()
            .flat_map(|message| match self {
                Self::Responses | Self::Chat => vec![message],
                Self::Anthropic => items(&message["content"]),
                Self::Gemini => items(&message["parts"]),
            });

        // This closure gives `None` for a message or a block that is not a tool result.
        let read = |result: Value| {
            let (id, content) = match self {
                Self::Responses => (&result["call_id"], result.get("output")?),
                Self::Chat => (&result["tool_call_id"], &result["content"]),
                Self::Anthropic => (&result["tool_use_id"], &result["content"]),
                Self::Gemini => {
                    let result = &result["functionResponse"];
                    (
                        result.get("id").unwrap_or(&result["name"]),
                        &result["response"],
                    )
                }
            };
            Some((
                id.as_str()?.to_owned(),
                strings(content).trim_end().to_owned(),
            ))
        };
        candidates.filter_map(read).collect()
    }

    /// Returns the ids of the tool calls in the conversation. The list is empty for Gemini, whose
    /// calls need no ids.
    pub fn call_ids(self, body: &Value) -> Vec<String> {
        let calls = self
            .messages(body)
            .into_iter()
            .flat_map(|message| match self {
                Self::Responses => {
                    Vec::from_iter((message["type"] == "function_call").then_some(message))
                }
                Self::Chat => items(&message["tool_calls"]),
                Self::Anthropic => items(&message["content"])
                    .into_iter()
                    .filter(|block| block["type"] == "tool_use")
                    .collect(),
                Self::Gemini => Vec::new(),
            });
        calls
            .map(|call| {
                call.get("call_id")
                    .unwrap_or(&call["id"])
                    .as_str()
                    .unwrap()
                    .to_owned()
            })
            .collect()
    }

    /// Returns the call id of each tool result.
    pub fn answered_ids(self, body: &Value) -> Vec<String> {
        self.tool_results(body)
            .into_iter()
            .map(|(id, _)| id)
            .collect()
    }
}
