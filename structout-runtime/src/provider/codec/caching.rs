//! What a request says to have its fixed prefix kept.
//!
//! The instructions and the last fixed example each get a mark. One on the input would pay to write what is never read.

use structout_core::fingerprint::fingerprint;
use structout_core::json::{Json, object};

use crate::model::{Message, PromptCache, Request};
use crate::provider::Provider;
use crate::provider::row::CacheMark;

/// The member that marks a part of a message.
#[cfg_attr(not(any(feature = "anthropic", feature = "openai")), allow(dead_code))]
pub(super) struct Mark(&'static str, Json<'static>);

#[cfg_attr(not(any(feature = "anthropic", feature = "openai")), allow(dead_code))]
impl Mark {
    pub(super) fn of(row: &Provider, request: &Request) -> Option<Self> {
        Some(
            match row
                .quirks
                .cache_mark
                .filter(|_| !request.prompt_cache.is_off())?
            {
                CacheMark::Control => {
                    let ttl = is_kept_long(row, request).then_some("1h");
                    Self("cache_control", object! { "type": "ephemeral", "ttl": ttl })
                }
                CacheMark::Breakpoint => {
                    Self("prompt_cache_breakpoint", object! { "mode": "explicit" })
                }
            },
        )
    }

    /// Marks the end of the content under `key`. A plain text first becomes a part of this `kind`.
    pub(super) fn put(&self, message: &mut Json<'_>, key: &str, kind: &'static str) {
        let Json::Object(members) = message else {
            return;
        };
        let Some((_, content)) = members.iter_mut().find(|(name, _)| name == key) else {
            return;
        };
        // An empty part is refused.
        if matches!(content, Json::Text(text) if !text.trim().is_empty()) {
            let text = std::mem::replace(content, Json::Null);
            *content = vec![object! { "type": kind, "text": text }].into();
        }
        if let Json::List(parts) = content
            && let Some(last) = parts.last_mut()
        {
            last.set(self.0, self.1.clone());
        }
    }
}

pub(super) fn is_kept_long(row: &Provider, request: &Request) -> bool {
    request.prompt_cache == PromptCache::Long && row.quirks.cache_mark == Some(CacheMark::Control)
}

/// Adds the members that are not on a message.
pub(super) fn add_options(row: &Provider, request: &Request, body: &mut Json<'_>) {
    if row.quirks.cache_mark == Some(CacheMark::Breakpoint) {
        // Otherwise OpenAI marks the end of the input itself, and bills that write.
        body.set("prompt_cache_options", object! { "mode": "explicit" });
    }
    if row.quirks.takes_cache_key && !request.prompt_cache.is_off() {
        let mut prefix = vec![request.answer.fingerprint(), &request.instructions];
        for message in request.fixed_messages() {
            if let Message::User(example) = message {
                prefix.push(&example.text);
            }
        }
        body.set("prompt_cache_key", fingerprint(prefix));
    }
}
