//! The derives that stand above `#[llm_output]`. The compiler has expanded and removed them by then, so they can only
//! be read from the source. Where that leaves doubt none is found, and the compiler reports the conflicting impls.

use proc_macro::Span;

/// Which of `Serialize` and `Deserialize` are derived there, and are surely serde's.
pub fn serde_derives(attribute: Span) -> Vec<&'static str> {
    let source = attribute
        .local_file()
        .and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default();
    let paths = derives(&source, attribute);
    let is_derived = |name: &&str| {
        paths.iter().any(|path| match path.strip_suffix(name) {
            Some("") => is_imported_from_serde(&source, name),
            Some(owner) => is_in_serde(owner) && owner.ends_with("::"),
            None => false,
        })
    };
    ["Serialize", "Deserialize"]
        .into_iter()
        .filter(is_derived)
        .collect()
}

fn is_in_serde(path: &str) -> bool {
    matches!(
        path.trim_start_matches("::").split("::").next(),
        Some("serde" | "serde_derive")
    )
}

/// Other crates have derives of the same names.
fn is_imported_from_serde(source: &str, name: &str) -> bool {
    let after_use = source
        .match_indices("use ")
        .map(|(at, word)| &source[at + word.len()..]);
    let is_path = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_:{},*".contains(c);
    let imports =
        after_use.filter_map(|rest| rest.split_once(|c| !is_path(c)).map(|(import, _)| import));
    let has_name = |import: &&str| {
        import
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == name)
    };
    let imports: Vec<_> = imports
        .filter(|import| import.contains("::"))
        .filter(has_name)
        .collect();
    !imports.is_empty() && imports.into_iter().all(is_in_serde)
}

/// Each derive's path, without spaces.
fn derives(source: &str, attribute: Span) -> Vec<String> {
    let mut lines: Vec<_> = source.lines().take(attribute.line()).collect();
    let own = lines.pop().unwrap_or_default();
    let column = own
        .char_indices()
        .nth(attribute.column().saturating_sub(1))
        .map_or(0, |(at, _)| at);
    // A doc test's lines, for one, are not its file's.
    let written = attribute.source_text().unwrap_or_default();
    if !written
        .lines()
        .next()
        .is_some_and(|start| own[column..].starts_with(start))
    {
        return Vec::new();
    }
    lines.push(&own[..column]);

    let mut derives = Vec::new();
    let mut unread = String::new();
    while let Some(line) = lines.pop().filter(|line| !line.contains("*/")) {
        let code = if line.trim_start().starts_with("//") {
            ""
        } else {
            without_comment(line)
        };
        unread.insert_str(0, &code.split_whitespace().collect::<String>());
        while let Some((before, attribute)) = unread
            .strip_suffix(']')
            .and_then(|open| open.rsplit_once("#["))
        {
            let list = attribute
                .strip_prefix("derive(")
                .and_then(|list| list.strip_suffix(')'));
            derives.extend(list.unwrap_or_default().split(',').map(str::to_owned));
            unread = before.to_owned();
        }
        // Anything but the end of an attribute is the end of the item before.
        if !unread.is_empty() && !unread.ends_with(']') {
            break;
        }
    }
    derives
}

fn without_comment(line: &str) -> &str {
    let is_outside_text = |at: &usize| line[..*at].matches('"').count().is_multiple_of(2);
    line.match_indices("//")
        .map(|(at, _)| at)
        .find(is_outside_text)
        .map_or(line, |at| &line[..at])
}
