//! Every page of the manual is in the `guide` module, and its links work both in the repository and
//! in rustdoc.

use std::fs;
use std::path::Path;

use regex::Regex;

/// Returns the URL fragment that GitHub and rustdoc give a Markdown heading.
fn anchor(heading: &str) -> String {
    let words = heading
        .trim_start_matches('#')
        .trim()
        .to_lowercase()
        .replace(' ', "-");
    words
        .chars()
        .filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
        .collect()
}

#[test]
fn every_page_is_in_the_guide_and_every_link_leads_to_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let guide = fs::read_to_string(root.join("structout-runtime/src/guide.rs")).unwrap();

    // The groups are the opening bracket, the whole target, its page, its `#fragment`, and the
    // fragment's name.
    let link = Regex::new(r"\]([(\[])((\w+)\.md(#([\w-]+))?)[)\]]").unwrap();
    let mut links = 0;

    for entry in fs::read_dir(root.join("docs")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(page) = file.strip_suffix(".md") else {
            continue;
        };

        assert!(
            guide.contains(&format!("    {page}: ")),
            "{file} is not in the guide"
        );

        let text = fs::read_to_string(root.join("docs").join(&file)).unwrap();
        for found in link.captures_iter(&text) {
            let target = &found[2];
            let module = &found[3];
            let fragment = found.get(4).map_or("", |part| part.as_str());

            // Only a reference-style link can have one target on GitHub and another in rustdoc.
            assert_eq!(&found[1], "[", "{file}: link to {target} by reference");
            assert!(
                text.contains(&format!("[{target}]: {target}\n")),
                "{file} does not define {target}"
            );
            assert!(
                guide.contains(&format!("[{target}]: crate::guide::{module}{fragment}\n")),
                "the guide lacks {target}"
            );

            let linked_page = fs::read_to_string(root.join(format!("docs/{module}.md"))).unwrap();
            let has_heading = |name: regex::Match<'_>| {
                linked_page
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };

            assert!(
                found.get(5).is_none_or(has_heading),
                "{file}: {target} has no such heading"
            );

            links += 1;
        }
    }

    assert!(links > 0);
}
