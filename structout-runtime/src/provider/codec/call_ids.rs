//! Gives tool calls ids that a provider accepts. A conversation may hold another provider's ids, or
//! one id twice.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::model::{Message, Request};
use crate::provider::spec::CallIds;

impl CallIds {
    fn accepts(self, id: &str) -> bool {
        if id.is_empty() {
            return false;
        }

        match self {
            Self::Any => true,
            Self::Short(max_bytes) => id.len() <= max_bytes,
            Self::Plain => id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')),
            Self::NineAlphanumeric => {
                id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
            }
        }
    }
}

/// Returns the request with a new id for each call whose id breaks `rule` or is repeated.
///
/// A new id depends only on the calls before it. So each request of a conversation starts as the
/// one before did, which the provider's prompt cache needs.
pub(in crate::provider) fn with_valid_ids(request: &Request, rule: CallIds) -> Cow<'_, Request> {
    let mut valid = Cow::Borrowed(request);
    let mut used = HashSet::<Cow<'_, str>>::new();
    let mut fresh_ids = (0_u32..).map(|number| format!("c{number:08x}"));

    for (message_index, message) in request.messages.iter().enumerate() {
        let Message::Assistant(turn) = message else {
            continue;
        };
        for (call_index, call) in turn.calls.iter().enumerate() {
            if rule.accepts(&call.id) && used.insert(call.id.as_str().into()) {
                continue;
            }

            let id = fresh_ids
                .find(|id| used.insert(id.clone().into()))
                .unwrap_or_default();
            let messages = &mut valid.to_mut().messages;
            if let Some(Message::ToolResults(results)) = messages.get_mut(message_index + 1)
                && let Some(result) = results.get_mut(call_index)
            {
                result.id.clone_from(&id);
            }
            if let Message::Assistant(turn) = &mut messages[message_index] {
                turn.calls[call_index].id = id;
            }
        }
    }
    valid
}
