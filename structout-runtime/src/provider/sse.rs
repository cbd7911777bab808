//! Splits a stream of server-sent events into the data of each event.

use super::transport::into_utf8;
use crate::model::Failure;

/// An incremental parser. The eventsource-stream crate is not used, since it takes quadratic time
/// on large chunks, has no size limit, and panics on a byte order mark.
#[derive(Default)]
pub(super) struct SseParser {
    /// The current line, as far as it has arrived.
    line: Vec<u8>,
    /// The data lines of the current event.
    data: Vec<u8>,
    /// True if the last line ended in `\r`, so that a `\n` right after it is not another line.
    after_return: bool,
}

impl SseParser {
    /// Reads `bytes` up to the end of the next event, and returns its data, or `None` if the
    /// event needs more bytes. The data keeps its white space, which JSON allows.
    pub(super) fn next(&mut self, bytes: &mut &[u8]) -> Result<Option<String>, Failure> {
        while self.read_line(bytes) {
            let ends_event = self.line.is_empty() && !self.data.is_empty();
            if ends_event {
                return into_utf8(std::mem::take(&mut self.data)).map(Some);
            }
            self.consume_line();
        }
        Ok(None)
    }

    /// Moves `bytes` into the current line up to its end, and returns true if the line is complete.
    fn read_line(&mut self, bytes: &mut &[u8]) -> bool {
        while let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
            let ends_crlf =
                self.after_return && end == 0 && self.line.is_empty() && bytes[0] == b'\n';
            self.after_return = bytes[end] == b'\r';
            self.line.extend(&bytes[..end]);
            *bytes = &bytes[end + 1..];
            if !ends_crlf {
                return true;
            }
        }

        self.line.extend(std::mem::take(bytes));
        false
    }

    /// Adds the current line to the event if it is a data line, and then clears it.
    fn consume_line(&mut self) {
        // A byte order mark can only be on the first line, and stripping it elsewhere does no harm.
        let line = self
            .line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.line);
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend(data);
            self.data.push(b'\n');
        }
        self.line.clear();
    }

    /// Returns the size of the event that is not yet complete.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.line.len() + self.data.len()
    }
}
