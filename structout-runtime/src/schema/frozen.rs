//! How a constraint is spelt in a structural fingerprint. Bundles, registries and checkpoints store those
//! fingerprints, so nothing here may change. It reads like our messages, but no person or model sees it.

use crate::shape::{Limit, Num};

pub(super) fn spelling(limit: &Limit) -> Option<String> {
    let plural = |count: &u64| if *count == 1 { "" } else { "s" };
    Some(match limit {
        Limit::Min(min) => format!("be at least {}", number(*min)),
        Limit::Max(max) => format!("be at most {}", number(*max)),
        Limit::Above(min) => format!("be above {}", number(*min)),
        Limit::Below(max) => format!("be below {}", number(*max)),
        Limit::MinLength(min) => format!("have at least {min} {}", plural(min)),
        Limit::MaxLength(max) => format!("have at most {max} {}", plural(max)),
        Limit::OneOf([only]) => format!("be {}", quoted(only)),
        Limit::OneOf(options) => format!("be one of {}", joined(options, quoted)),
        Limit::OneOfInts(options) => format!("be one of {}", joined(options, i128::to_string)),
        Limit::Pattern(pattern) => format!("match the pattern {}", pattern().source()),
        Limit::Email => "be an email address".into(),
        Limit::Url([]) => "be an http or https URL".into(),
        Limit::Url(hosts) => format!("be an http or https URL on {}", hosts.join(" or ")),
        Limit::AnyUrl => "be an absolute URL".into(),
        Limit::Unique => "not repeat an item".into(),
        Limit::Quoted => "be copied exactly from the input".into(),
        Limit::Trim | Limit::Sensitive | Limit::Each(_) | Limit::Unsent(_) => return None,
    })
}

fn number(number: Num) -> String {
    match number {
        Num::Int(int) => int.to_string(),
        Num::Float(float) => format!("{float:?}"),
        Num::Single(single) => format!("{single:?}"),
    }
}

fn quoted(option: &&str) -> String {
    serde_json::Value::from(*option).to_string()
}

fn joined<T>(options: &[T], spell: fn(&T) -> String) -> String {
    options.iter().map(spell).collect::<Vec<_>>().join(", ")
}
