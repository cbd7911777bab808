//! A page's style sheets, as far as they can be applied safely.
//!
//! A rule applies in full if it is outside any at-rule and its selector has only names, classes and
//! ids. Any other rule that may hold on a desktop screen can show text, but never hide it.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use scraper::{ElementRef, Html, Selector};

use super::style::{Style, without_comments};
use crate::error::{DocumentError, Result};

const MAX_RULES: usize = 100_000;
/// How many times in a page a rule may be tried on an element.
const MAX_MATCHES: usize = 5_000_000;
const MAX_SELECTOR_BYTES: usize = 256;

/// The words of conditions that do not hold for a page at rest on a desktop screen.
const OTHER_MEDIA: &[&str] = &["max-", "print", "dark", "keyframes"];
const OTHER_STATES: &[&str] = &["::", ":before", ":after", ":hover", ":focus", ":active"];

struct Rule {
    /// The selector, or `None` if the rule is taken to match every element that has its key.
    selector: Option<Selector>,
    /// The selector's counts of ids, of classes and of names, and the rule's place in the page.
    priority: [usize; 4],
    style: Rc<Style>,
}

#[derive(Default)]
pub(super) struct Sheet {
    /// The rules by something that an element needs to match them: `#id`, `.class`, a name or `*`.
    rules: HashMap<String, Vec<Rule>>,
    rule_count: usize,
    matches: Cell<usize>,
}

impl Sheet {
    pub(super) fn of(html: &Html) -> Result<Self> {
        let mut sheet = Self::default();
        for element in html.root_element().descendent_elements() {
            if element.value().name() != "style" || is_inert(element) {
                continue;
            }

            let css = without_comments(&element.text().collect::<String>());
            let css = css.replace("<!--", "").replace("-->", "");
            match element.attr("media").unwrap_or_default().trim() {
                "" | "all" | "screen" => sheet.add_rules(&css)?,
                media => sheet.add_rules(&format!("@media {media} {{{css}}}"))?,
            }
        }
        Ok(sheet)
    }

    fn add_rules(&mut self, css: &str) -> Result<()> {
        // Each open block has its prelude, and whether it and all blocks around it may apply.
        let mut blocks: Vec<(&str, bool)> = Vec::new();

        for piece in css.split_inclusive(['{', '}']) {
            if let Some(before) = piece.strip_suffix('{') {
                let prelude = before.rsplit(';').next().unwrap_or(before).trim();
                let is_other = prelude.starts_with('@') && has_any(prelude, OTHER_MEDIA);
                let may_apply = !is_other && blocks.last().is_none_or(|outer| outer.1);
                blocks.push((prelude, may_apply));
            } else if let Some((selectors, true)) = blocks.pop() {
                let style = Style::parse(piece.trim_end_matches('}'));
                self.add_rule(selectors, style, blocks.is_empty())?;
            }
            check(blocks.len(), MAX_RULES, "style rules")?;
        }
        Ok(())
    }

    fn add_rule(&mut self, selectors: &str, style: Style, is_top_level: bool) -> Result<()> {
        let mut showing = style.clone();
        showing.retain_showing();
        let showing = Rc::new(showing);
        let style = Rc::new(style);
        // A comma within brackets does not end a selector, so the pieces around it are not exact.
        let is_certain = is_top_level && !selectors.contains('(');

        for text in selectors.split(',').map(str::trim) {
            if style.is_empty() || text.len() > MAX_SELECTOR_BYTES || has_any(text, OTHER_STATES) {
                continue;
            }
            let is_simple = text
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.#>* ".contains(c));
            let style = if is_simple && is_certain {
                &style
            } else {
                &showing
            };
            if style.is_empty() {
                continue;
            }

            self.rule_count += 1;
            check(self.rule_count, MAX_RULES, "style rules")?;
            let Ok(selector) = is_simple.then(|| Selector::parse(text)).transpose() else {
                continue;
            };
            self.rules.entry(key(text)).or_default().push(Rule {
                selector,
                priority: priority(text, self.rule_count),
                style: style.clone(),
            });
        }
        Ok(())
    }

    /// Returns the declarations that apply to an element, with those of its `style` attribute.
    pub(super) fn style(&self, element: ElementRef) -> Result<Style> {
        let own = element.value();
        let keys = (own.classes().map(|class| format!(".{class}")))
            .chain(own.id().map(|id| format!("#{id}")))
            .chain([own.name().to_owned(), "*".to_owned()]);
        let mut rules: Vec<_> = keys
            .filter_map(|key| self.rules.get(&key))
            .flatten()
            .collect();

        self.matches.set(self.matches.get() + rules.len());
        check(self.matches.get(), MAX_MATCHES, "uses of style rules")?;
        rules.retain(|rule| {
            rule.selector
                .as_ref()
                .is_none_or(|own| own.matches(&element))
        });
        rules.sort_by_key(|rule| rule.priority);

        let mut style = Style::default();
        for rule in rules {
            style.apply(&rule.style);
        }
        style.apply(&Style::parse(own.attr("style").unwrap_or_default()));
        Ok(style)
    }
}

fn check(count: usize, limit: usize, things: &str) -> Result<()> {
    if count > limit {
        return Err(DocumentError::too_large(format!("{limit} {things}")));
    }
    Ok(())
}

/// Returns true if a `<style>` element is in a template's content, where it has no effect.
fn is_inert(style: ElementRef) -> bool {
    style.ancestors().any(|node| node.value().is_fragment())
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

/// Returns the last id or class of the element that a selector is about, or else its name.
fn key(selector: &str) -> String {
    // An escaped colon, as in `.md\:block`, is a part of a name and starts no pseudo-class.
    let selector = selector.replace("\\:", "\0");
    let subject = selector.rsplit([' ', '\n', '>', '+', '~']).next();
    let subject = subject.and_then(|subject| subject.split([':', '[']).next());
    let subject = subject.unwrap_or_default();

    match subject.rfind(['.', '#']) {
        Some(start) => subject[start..].replace('\0', ":"),
        None => subject.to_ascii_lowercase(),
    }
}

fn priority(selector: &str, place: usize) -> [usize; 4] {
    let compounds = selector.split([' ', '>']);
    let names = compounds.filter(|compound| compound.starts_with(char::is_alphabetic));
    let ids = selector.matches('#').count();
    let classes = selector.matches(['.', ':', '[']).count();
    [ids, classes, names.count(), place]
}
