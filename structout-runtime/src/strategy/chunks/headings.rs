//! The headings that a passage is shown, since its items may take a value from them or be chosen by
//! them.

use std::ops::Range;

use super::labels::{lines, markdown_level};

/// The most levels that Markdown's headings have.
const MAX_LEVEL: usize = 6;

/// The headings of one level or one kind, in order. Their sections do not overlap.
#[derive(Default)]
pub(super) struct Headings(Vec<Section>);

struct Section {
    heading: Range<usize>,
    end: usize,
}

impl Headings {
    /// Returns headings each of which holds until the next.
    pub(super) fn of_lines(lines: Vec<Range<usize>>) -> Self {
        let end = usize::MAX;
        let sections = lines.into_iter().map(|heading| Section { heading, end });
        Self(sections.collect())
    }

    /// Returns the Markdown headings of each level. One holds until the next that is no deeper.
    pub(super) fn of_markdown(text: &str) -> [Self; MAX_LEVEL] {
        let mut levels: [Self; MAX_LEVEL] = Default::default();
        let mut is_fenced = false;
        for heading in lines(text) {
            let line = &text[heading.clone()];
            is_fenced ^= line.starts_with("```");
            let level = markdown_level(line).filter(|level| !is_fenced && *level <= MAX_LEVEL);
            let Some(level) = level else {
                continue;
            };

            let ended = levels[level - 1..].iter_mut();
            for section in ended.filter_map(|headings| headings.0.last_mut()) {
                section.end = section.end.min(heading.start);
            }
            let end = usize::MAX;
            levels[level - 1].0.push(Section { heading, end });
        }
        levels
    }

    /// Returns the heading of the section that the text at `offset` is in, if that is above it.
    pub(super) fn above(&self, offset: usize) -> Option<Range<usize>> {
        let count = self
            .0
            .partition_point(|section| section.heading.end <= offset);
        let nearest = self.0[..count].last()?;
        (offset < nearest.end).then(|| nearest.heading.clone())
    }

    pub(super) fn first_end(&self) -> Option<usize> {
        Some(self.0.first()?.heading.end)
    }
}
