//! Prints each input's line as soon as those before it are printed, and writes its HTML page of
//! evidence.

use std::error::Error;
use std::io::{self, Write};

use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::Value;
use structout_runtime::Outcome;

use super::inputs::Input;
use super::line::{Line, held};
use super::pages::{Pages, Status};
use crate::output::escape_controls;
use crate::progress;

/// Puts results that arrive in any order back into the order of the inputs.
pub(super) struct Printer<'a> {
    pub(super) bar: ProgressBar,
    inputs: &'a [Input],
    pages: Option<Pages<'a>>,
    /// For each input, its line if that is finished and not yet printed.
    waiting: Vec<Option<Line>>,
    /// The position of the first input whose line has not been printed.
    next_to_print: usize,
    /// The number of inputs that have their line, printed or not.
    done: usize,
    /// The number of finished lines that have no value, printed or not.
    pub(super) failed: usize,
}

impl<'a> Printer<'a> {
    /// Creates a printer, in which each unreadable input has its error line already.
    pub(super) fn new(bar: ProgressBar, inputs: &'a [Input], pages: Option<Pages<'a>>) -> Self {
        let mut waiting = Vec::new();
        for input in inputs {
            let why = input.content.as_ref().err();
            waiting.push(why.map(|why| Line::of_unreadable(input, why)));
        }
        let failed = waiting.iter().flatten().count();
        Self {
            bar,
            inputs,
            pages,
            waiting,
            next_to_print: 0,
            done: failed,
            failed,
        }
    }

    /// Takes the result of the input at `position`, and prints every line that is now next.
    pub(super) fn add(
        &mut self,
        position: usize,
        result: &Result<Outcome<Value>, structout_runtime::Error>,
    ) -> Result<(), Box<dyn Error>> {
        if let Some(pages) = &mut self.pages {
            match result.as_ref().map_err(held) {
                Ok(outcome) => pages.add(position, &outcome.quotes, Status::Accepted)?,
                Err(Some(held)) => pages.add(position, &held.quotes, Status::Held)?,
                Err(None) => {}
            }
        }

        let input = &self.inputs[position];
        let line = match result {
            Ok(outcome) => Line::of_value(input, outcome),
            Err(error) => Line::of_error(input, error),
        };
        self.enqueue(position, line);
        Ok(self.print_ready()?)
    }

    /// Gives this error to each input that has no line yet, prints the remaining lines, and writes
    /// the index page.
    pub(super) fn finish(
        &mut self,
        kind: impl Serialize,
        message: &str,
    ) -> Result<(), Box<dyn Error>> {
        for position in self.next_to_print..self.inputs.len() {
            if self.waiting[position].is_none() {
                self.enqueue(
                    position,
                    Line::without_run(&self.inputs[position], &kind, message),
                );
            }
        }
        self.print_ready()?;
        self.bar.finish_and_clear();

        if let Some(pages) = &self.pages {
            pages.finish(self.inputs)?;
        }
        Ok(())
    }

    /// Counts a finished line, and keeps it until those before it are printed.
    fn enqueue(&mut self, position: usize, line: Line) {
        self.done += 1;
        self.failed += usize::from(!line.has_value);
        self.waiting[position] = Some(line);
    }

    /// Takes the next line to be printed, if it is finished.
    fn take_next_line(&mut self) -> Option<Line> {
        self.waiting.get_mut(self.next_to_print)?.take()
    }

    /// Prints the waiting lines up to the first input that has none yet.
    fn print_ready(&mut self) -> io::Result<()> {
        while let Some(line) = self.take_next_line() {
            let json = escape_controls(&line.json);
            self.bar.suspend(|| writeln!(io::stdout(), "{json}"))?;
            self.next_to_print += 1;
        }
        progress::advance(&self.bar, self.done, self.failed);
        Ok(())
    }
}
