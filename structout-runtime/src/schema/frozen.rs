//! How a constraint is spelt in a structural fingerprint. Bundles, registries and checkpoints store those
//! fingerprints, so nothing here may change. It reads like our messages, but no person or model sees it.

use crate::shape::{Constraint, Num};

pub(super) fn spelling(constraint: &Constraint) -> Option<String> {
    let plural = |count: &u64| if *count == 1 { "" } else { "s" };
    Some(match constraint {
        Constraint::Min(min) => format!("be at least {}", number(*min)),
        Constraint::Max(max) => format!("be at most {}", number(*max)),
        Constraint::Above(min) => format!("be above {}", number(*min)),
        Constraint::Below(max) => format!("be below {}", number(*max)),
        Constraint::MinLength(min) => format!("have at least {min} {}", plural(min)),
        Constraint::MaxLength(max) => format!("have at most {max} {}", plural(max)),
        Constraint::OneOf([only]) => format!("be {}", quoted(only)),
        Constraint::OneOf(options) => format!("be one of {}", joined(options, quoted)),
        Constraint::OneOfInts(options) => format!("be one of {}", joined(options, i128::to_string)),
        Constraint::Pattern(pattern) => format!("match the pattern {}", pattern.source()),
        Constraint::Email => "be an email address".into(),
        Constraint::Url([]) => "be an http or https URL".into(),
        Constraint::Url(hosts) => format!("be an http or https URL on {}", hosts.join(" or ")),
        Constraint::AnyUrl => "be an absolute URL".into(),
        Constraint::Unique => "not repeat an item".into(),
        Constraint::Quoted => "be copied exactly from the input".into(),
        Constraint::Trim | Constraint::Sensitive | Constraint::Each(_) | Constraint::Unsent(_) => {
            return None;
        }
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
