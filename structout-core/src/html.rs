//! Helpers for the HTML pages that the library writes. The pages have no script and fetch nothing.

use std::fmt::{self, Write};

/// Returns the start of a page, up to its title, with `style` as the inline style sheet.
pub fn head(style: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" \
         content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n\
         <style>\n{style}</style>\n"
    )
}

/// Displays a value with HTML escaping. Anything that came from a user or a model goes through this
/// type, so that it cannot become markup.
pub struct Escaped<T>(pub T);

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.to_string().chars() {
            match c {
                '&' => f.write_str("&amp;"),
                '<' => f.write_str("&lt;"),
                '>' => f.write_str("&gt;"),
                '"' => f.write_str("&quot;"),
                '\'' => f.write_str("&#39;"),
                _ if c.is_control() && !c.is_whitespace() => write!(f, "{}", c.escape_default()),
                _ => f.write_char(c),
            }?;
        }
        Ok(())
    }
}
