//! Finds the derives that stand above `#[llm_output]`. The compiler has expanded and removed them
//! by the time the attribute runs, so they can only be read from the source file. In case of doubt
//! none is found, and the compiler reports the conflicting impls.

use proc_macro::Span;

/// Returns those of `Serialize` and `Deserialize` that are derived above the attribute, and are
/// certainly serde's.
pub fn serde_derives(attribute: Span) -> Vec<&'static str> {
    let source = attribute
        .local_file()
        .and_then(|path| std::fs::read_to_string(path).ok())
        .unwrap_or_default();
    let paths = derive_paths(&source, attribute);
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

/// Returns true if a path starts with the crate `serde` or `serde_derive`.
fn is_in_serde(path: &str) -> bool {
    matches!(
        path.trim_start_matches("::").split("::").next(),
        Some("serde" | "serde_derive")
    )
}

/// Returns true if the file imports `name`, and only ever from serde. Other crates have derives of
/// the same names.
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

/// Returns the source lines before the attribute, of which the last is the start of its own line.
/// Returns `None` if the attribute is not at its stated position in `source`.
fn lines_before(source: &str, attribute: Span) -> Option<Vec<&str>> {
    let mut lines: Vec<_> = source.lines().take(attribute.line()).collect();
    let own_line = lines.pop().unwrap_or_default();
    let column = own_line
        .char_indices()
        .nth(attribute.column().saturating_sub(1))
        .map_or(0, |(at, _)| at);

    // The position can be wrong, as in a doctest, whose line numbers are not its file's.
    let written = attribute.source_text()?;
    if !own_line[column..].starts_with(written.lines().next()?) {
        return None;
    }
    lines.push(&own_line[..column]);
    Some(lines)
}

/// Returns the path of each derive above the attribute, without spaces.
fn derive_paths(source: &str, attribute: Span) -> Vec<String> {
    let mut lines = lines_before(source, attribute).unwrap_or_default();

    // The lines are read backwards, and `unread` holds the code of an attribute that spans several.
    let mut derives = Vec::new();
    let mut unread = String::new();
    // Reading stops at the end of a block comment, which could hold a derive that is not in force.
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
        // An inner attribute, or anything but the end of an outer one, is not this item's.
        if unread.contains("#![") || !(unread.is_empty() || unread.ends_with(']')) {
            break;
        }
    }
    derives
}

/// Returns a line without its `//` comment. Slashes inside a string literal start no comment.
fn without_comment(line: &str) -> &str {
    let is_outside_string = |at: &usize| line[..*at].matches('"').count().is_multiple_of(2);
    line.match_indices("//")
        .map(|(at, _)| at)
        .find(is_outside_string)
        .map_or(line, |at| &line[..at])
}
