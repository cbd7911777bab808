//! The text of elements that a browser draws from their attributes: form fields and images.

use scraper::ElementRef;

use crate::output::{CHECKED, UNCHECKED};

/// Returns what such an element shows, or `None` for any other element.
pub(super) fn shown_value(element: ElementRef) -> Option<String> {
    let attribute = |name| element.attr(name).unwrap_or_default().to_owned();

    Some(match element.value().name() {
        "img" => attribute("alt"),
        "select" => selected_options(element),
        "progress" | "meter" => attribute("value"),
        "input" => match &*attribute("type").trim().to_ascii_lowercase() {
            "password" | "hidden" | "file" => String::new(),
            "checkbox" | "radio" if element.attr("checked").is_some() => CHECKED.to_owned(),
            "checkbox" | "radio" => UNCHECKED.to_owned(),
            "image" => attribute("alt"),
            _ => attribute("value"),
        },
        _ => return None,
    })
}

fn selected_options(select: ElementRef) -> String {
    let has = |element: &ElementRef, name| element.attr(name).is_some();
    let elements = select.descendent_elements();
    let options: Vec<_> = elements
        .filter(|own| own.value().name() == "option")
        .collect();
    let mut selected = options.iter().filter(|option| has(option, "selected"));

    if has(&select, "multiple") {
        return selected.map(label).collect::<Vec<_>>().join(", ");
    }
    // A drop-down list shows its last selected option, or else its first enabled one.
    let first = options.iter().find(|option| !has(option, "disabled"));
    selected
        .next_back()
        .or(first)
        .map(label)
        .unwrap_or_default()
}

fn label(option: &ElementRef) -> String {
    match option.attr("label") {
        Some(label) if !label.is_empty() => label.to_owned(),
        _ => option.text().collect::<String>().trim().to_owned(),
    }
}
