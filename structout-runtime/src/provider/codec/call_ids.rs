//! Gives tool calls ids that a provider takes. A conversation may hold another provider's, or one id twice.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::model::{Message, Request};
use crate::provider::row::CallIds;

impl CallIds {
    fn takes(self, id: &str) -> bool {
        !id.is_empty()
            && match self {
                Self::Any => true,
                Self::Short(bytes) => id.len() <= bytes,
                Self::Plain => id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')),
                Self::NineAlphanumeric => {
                    id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
                }
            }
    }
}

/// An id depends only on the calls before it, so that a conversation's start stays the same as it grows.
pub(in crate::provider) fn fitted(request: &Request, rule: CallIds) -> Cow<'_, Request> {
    let mut fitted = Cow::Borrowed(request);
    let mut used = HashSet::<Cow<'_, str>>::new();
    let mut spare_ids = (0_u32..).map(|number| format!("c{number:08x}"));
    for (at, message) in request.messages.iter().enumerate() {
        let Message::Assistant(turn) = message else {
            continue;
        };
        for (index, call) in turn.calls.iter().enumerate() {
            if rule.takes(&call.id) && used.insert(call.id.as_str().into()) {
                continue;
            }
            let id = spare_ids
                .find(|id| used.insert(id.clone().into()))
                .unwrap_or_default();
            let messages = &mut fitted.to_mut().messages;
            if let Some(Message::ToolResults(results)) = messages.get_mut(at + 1)
                && let Some(result) = results.get_mut(index)
            {
                result.id.clone_from(&id);
            }
            if let Message::Assistant(turn) = &mut messages[at] {
                turn.calls[index].id = id;
            }
        }
    }
    fitted
}
