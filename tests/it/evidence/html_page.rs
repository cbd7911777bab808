//! The HTML page that shows an answer beside its sources.

use regex::Regex;
use serde_json::json;
use structout_runtime::{LlmOutput, llm_output};

#[llm_output]
struct Found {
    #[llm(each(quoted))]
    quotes: Vec<String>,
    #[llm(sensitive)]
    note: String,
}

/// Renders the page for an answer with these quotes. The source's name needs escaping too.
fn render_page(source: &str, quotes: &[&str]) -> String {
    let reply = json!({"quotes": quotes, "note": "secret"}).to_string();
    Found::parser()
        .context("<script>", source)
        .parse(&reply)
        .unwrap()
        .quotes
        .to_html()
}

#[test]
fn overlapping_values_are_each_marked_over_their_whole_text() {
    let page = render_page(
        "甲方 one two three שלום",
        &["one two", "two three", "two", "甲方", "שלום"],
    );

    // `marked_text` joins the text of all the links that belong to the quote with this index.
    let marked_text = |index: usize| {
        let mark = Regex::new(&format!(
            r#"<a href="\#v\d+" class="[^"]*\bq{index}\b[^>]*>([^<]*)</a>"#
        ))
        .unwrap();
        mark.captures_iter(&page)
            .map(|found| found[1].to_owned())
            .collect::<String>()
    };

    assert_eq!(
        [0, 1, 2, 3, 4].map(marked_text),
        ["one two", "two three", "two", "甲方", "שלום"]
    );

    // Without its tags, the page shows the source unchanged.
    let source = page
        .split_once("<pre>\n")
        .unwrap()
        .1
        .split_once("</pre>")
        .unwrap()
        .0;

    assert_eq!(
        Regex::new("<[^>]*>").unwrap().replace_all(source, ""),
        "甲方 one two three שלום"
    );
}

#[test]
fn user_text_is_escaped_and_a_sensitive_value_is_redacted() {
    let page = render_page(
        "</pre><script>alert(1)</script> \"><img src=x>",
        &["<script>alert(1)", "\"><img src=x>"],
    );

    assert!(
        !page.contains("<script")
            && !page.contains("<img")
            && page.contains("&lt;script&gt;alert(1)")
    );
    assert!(page.contains("[redacted]") && !page.contains("secret"));
}
