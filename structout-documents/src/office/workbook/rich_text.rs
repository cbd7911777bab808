//! The texts of an XLSX file of which only a part is struck out or raised. calamine drops that markup.

use std::collections::HashMap;

use crate::error::Result;
use crate::office::word::{Line, RunProperties, Script};
use crate::office::xml;

/// Each such text as it is shown, by its plain text.
#[derive(Default)]
pub(super) struct RichTexts(pub(super) HashMap<String, String>);

impl RichTexts {
    /// Adds the texts of a part that has shared strings or a sheet.
    pub(super) fn add(&mut self, part: &str) -> Result<()> {
        // A part may be too large for a tree, which few parts need.
        if !part.contains("strike") && !part.contains("vertAlign") {
            return Ok(());
        }

        let tree = xml::parse(part)?;
        for string in tree
            .descendants()
            .filter(|node| matches!(xml::name(*node), "si" | "is"))
        {
            let mut plain = String::new();
            let mut line = Line::default();
            for run in xml::children(string, "r") {
                let text = xml::find(run, "t")
                    .and_then(|node| node.text())
                    .unwrap_or_default();
                let is_raised = xml::value(run, "rPr/vertAlign") == Some("superscript");
                let properties = RunProperties {
                    is_struck: xml::flag(run, "rPr/strike"),
                    script: is_raised.then_some(Script::Superscript),
                    ..RunProperties::default()
                };
                line.push(text, properties);
                plain += text;
            }
            if line.text != plain {
                self.0.insert(plain, line.text);
            }
        }
        Ok(())
    }
}
