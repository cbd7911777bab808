//! Where a quoted value comes from: what matches, which place is chosen, and how it is shown.

mod calls;
mod page;
mod places;
mod texts;
mod values;

use serde_json::{Value, json};
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

#[llm_output]
struct Quoted<T> {
    #[llm(quoted)]
    x: T,
}

/// The source's own text for a value, with a `?` after it if it is ambiguous. `None` if the value is refused.
#[track_caller]
fn found_in<T: LlmOutput>(locale: Option<&str>, source: &str, value: &Value) -> Option<String> {
    let parser = Quoted::<T>::parser().source(source);
    let parser = if let Some(locale) = locale {
        parser.locale(locale)
    } else {
        parser
    };
    match parser.parse(&json!({ "x": value }).to_string()) {
        Ok(parsed) => {
            let evidence = parsed.evidence("x").unwrap();
            let by_chars: String = source
                .chars()
                .take(evidence.chars.end)
                .skip(evidence.chars.start)
                .collect();
            assert_eq!(
                (&source[evidence.bytes.clone()], evidence.text()),
                (&*by_chars, &*by_chars)
            );
            Some(by_chars + if evidence.ambiguous { "?" } else { "" })
        }
        Err(violations) => {
            assert_eq!(
                violations[0].kind(),
                ViolationKind::Quote,
                "{value} in {source:?}: {violations}"
            );
            None
        }
    }
}

/// Each row is a source, a value, and the text that it is found as, which is empty if it has to be refused.
#[track_caller]
fn assert_rows<T: LlmOutput>(locale: Option<&str>, rows: &[(&str, &str, &str)]) {
    let wrong = rows.iter().filter_map(|(source, value, expected)| {
        let found = found_in::<T>(locale, source, &json!(value)).unwrap_or_default();
        (found != *expected)
            .then(|| format!("{value:?} in {source:?}: {found:?}, not {expected:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}
