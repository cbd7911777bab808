//! Prompt caching: the marks and options that ask a provider to keep a request's fixed prefix.
//!
//! The instructions and the last fixed example each get a mark. A mark on the input would pay for
//! writing something that is never read again.

use structout_core::fingerprint::fingerprint;
use structout_core::json::{Json, object};

use crate::model::{Message, PromptCache, Request};
use crate::provider::Provider;
use crate::provider::spec::CacheMark;

/// The JSON member that marks a part of a message as the end of a prefix to cache.
#[cfg_attr(not(any(feature = "anthropic", feature = "openai")), allow(dead_code))]
pub(super) struct Mark {
    key: &'static str,
    value: Json<'static>,
}

#[cfg_attr(not(any(feature = "anthropic", feature = "openai")), allow(dead_code))]
impl Mark {
    /// Returns the provider's mark, if it has one and the request asks for caching.
    pub(super) fn of(spec: &Provider, request: &Request) -> Option<Self> {
        if request.prompt_cache.is_off() {
            return None;
        }

        Some(match spec.quirks.cache_mark? {
            CacheMark::Control => {
                let ttl = uses_long_cache(spec, request).then_some("1h");
                Self {
                    key: "cache_control",
                    value: object! { "type": "ephemeral", "ttl": ttl },
                }
            }
            CacheMark::Breakpoint => Self {
                key: "prompt_cache_breakpoint",
                value: object! { "mode": "explicit" },
            },
        })
    }

    /// Marks the last part of the content under `key`. A plain string cannot have a mark, so it
    /// first becomes a list of one part, whose type is `kind`.
    pub(super) fn put(&self, message: &mut Json<'_>, key: &str, kind: &'static str) {
        let Json::Object(members) = message else {
            return;
        };
        let Some((_, content)) = members.iter_mut().find(|(name, _)| name == key) else {
            return;
        };

        // Providers reject an empty part.
        if matches!(content, Json::Text(text) if !text.trim().is_empty()) {
            let text = std::mem::replace(content, Json::Null);
            *content = vec![object! { "type": kind, "text": text }].into();
        }
        if let Json::List(parts) = content
            && let Some(last) = parts.last_mut()
        {
            last.set(self.key, self.value.clone());
        }
    }
}

/// Returns true if the prefix is cached for an hour, which has a higher price.
pub(super) fn uses_long_cache(spec: &Provider, request: &Request) -> bool {
    request.prompt_cache == PromptCache::Long && spec.quirks.cache_mark == Some(CacheMark::Control)
}

/// Adds the caching options that belong to the body itself rather than to a message.
pub(super) fn add_options(spec: &Provider, request: &Request, body: &mut Json<'_>) {
    if spec.quirks.cache_mark == Some(CacheMark::Breakpoint) {
        // Without this option, OpenAI marks the end of the input itself, and bills that write.
        body.set("prompt_cache_options", object! { "mode": "explicit" });
    }

    if spec.quirks.takes_cache_key && !request.prompt_cache.is_off() {
        let mut prefix = vec![request.answer.fingerprint(), &request.instructions];
        for message in request.fixed_messages() {
            if let Message::User(example) = message {
                prefix.push(&example.text);
            }
        }
        body.set("prompt_cache_key", fingerprint(prefix));
    }
}
