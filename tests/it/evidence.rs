//! Evidence for quoted values: which source text matches a value, which occurrence is chosen, and
//! how it is shown.

mod calls;
mod dates;
mod html_page;
mod numbers;
mod occurrences;
mod repeated_items;
mod signs;
mod texts;
mod times;
mod unverified;

use serde_json::{Value, json};
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

// `Quoted` is the output of most tests here. Its one value must be quoted from the source.
#[llm_output]
struct Quoted<T> {
    #[llm(quoted)]
    x: T,
}

/// Returns the source text that `value` matches, followed by `?` if the match is ambiguous, or
/// `None` if the value is rejected as not quoted.
#[track_caller]
fn matched_text<T: LlmOutput>(locale: Option<&str>, source: &str, value: &Value) -> Option<String> {
    let mut parser = Quoted::<T>::parser().source(source);
    if let Some(locale) = locale {
        parser = parser.locale(locale);
    }

    // An ambiguous value needs review. With the check skipped, its evidence still shows the text.
    let reply = json!({ "x": value }).to_string();
    let needs_review = parser
        .parse(&reply)
        .is_err_and(|all| all[0].is_for_review());

    match parser.skip_quoted(needs_review).parse(&reply) {
        Ok(parsed) => {
            let evidence = parsed.evidence("x").unwrap();
            let by_chars: String = source
                .chars()
                .take(evidence.chars.end)
                .skip(evidence.chars.start)
                .collect();

            // The byte range, the character range and the text must all agree.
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

/// Checks a table of `(source, value, matched text)`, and reports all wrong rows at once. The
/// matched text ends in `?` if the match is ambiguous, and is empty if the value must be rejected.
#[track_caller]
fn assert_matches_table<T: LlmOutput>(locale: Option<&str>, rows: &[(&str, &str, &str)]) {
    let mut failures = Vec::new();
    for (source, value, expected) in rows {
        let found = matched_text::<T>(locale, source, &json!(value)).unwrap_or_default();
        if found != *expected {
            failures.push(format!(
                "{value:?} in {source:?}: {found:?}, not {expected:?}"
            ));
        }
    }

    assert_eq!(failures.join("\n"), "");
}
