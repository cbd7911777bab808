//! Joins the parts of a description at compile time, where the macro cannot see their text, as with
//! a constant or `include_str!(..)`.

/// A description of at most `CAPACITY` bytes.
pub struct Docs<const CAPACITY: usize> {
    bytes: [u8; CAPACITY],
    length: usize,
}

/// Returns how many bytes [`Docs::join`] needs.
pub const fn docs_capacity(comment: &str, texts: &[&str]) -> usize {
    match texts {
        [] => comment.len() + 1,
        [first, rest @ ..] => first.len() + 1 + docs_capacity(comment, rest),
    }
}

impl<const CAPACITY: usize> Docs<CAPACITY> {
    /// Joins a doc comment, without its code blocks, and `texts`, each on a line of its own.
    pub const fn join(comment: &str, mut texts: &[&str]) -> Self {
        let mut docs = Self {
            bytes: [0; CAPACITY],
            length: 0,
        };

        let mut rest = comment.as_bytes();
        let mut is_fenced = false;
        while !rest.is_empty() {
            let (line, after) = split_line(rest);
            rest = after;
            match line.trim_ascii() {
                [b'`', b'`', b'`', ..] => is_fenced = !is_fenced,
                line if !is_fenced => docs.push_line(line),
                _ => {}
            }
        }

        while let [text, rest @ ..] = texts {
            // One line break is kept of those that end the text so far.
            while docs.length > 1 && docs.bytes[docs.length - 2] == b'\n' {
                docs.length -= 1;
            }
            docs.push_line(text.as_bytes());
            texts = rest;
        }
        docs
    }

    const fn push_line(&mut self, line: &[u8]) {
        let (_, free) = self.bytes.split_at_mut(self.length);
        free.split_at_mut(line.len()).0.copy_from_slice(line);
        free[line.len()] = b'\n';
        self.length += line.len() + 1;
    }

    /// Returns the description.
    pub const fn as_str(&self) -> &str {
        match std::str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(text) => text.trim_ascii(),
            // The texts were cut only at ASCII characters, so this cannot happen.
            Err(_) => "",
        }
    }
}

/// Returns the first line with its line break, and the rest.
const fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    let mut length = 1;
    while length < text.len() && text[length - 1] != b'\n' {
        length += 1;
    }
    text.split_at(length)
}
