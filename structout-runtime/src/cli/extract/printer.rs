//! Prints each input's line as soon as those before it are there, and writes its page.

use std::error::Error;
use std::io::{self, Write};

use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::Value;
use structout_runtime::Outcome;

use super::inputs::Input;
use super::line::Line;
use super::pages::Pages;
use crate::asking;

pub struct Printer<'a> {
    pub bar: ProgressBar,
    inputs: &'a [Input],
    pages: Option<Pages<'a>>,
    waiting: Vec<Option<Line>>,
    /// Of those that have been printed.
    have_values: Vec<bool>,
    done: usize,
    pub failed: usize,
}

impl<'a> Printer<'a> {
    pub fn new(bar: ProgressBar, inputs: &'a [Input], pages: Option<Pages<'a>>) -> Self {
        let mut waiting = Vec::new();
        for input in inputs {
            waiting.push(
                input
                    .text
                    .as_ref()
                    .err()
                    .map(|why| Line::without_run(input, "unreadable", why)),
            );
        }
        let failed = waiting.iter().flatten().count();
        Self {
            bar,
            inputs,
            pages,
            waiting,
            have_values: Vec::new(),
            done: failed,
            failed,
        }
    }

    pub fn add(
        &mut self,
        position: usize,
        result: &Result<Outcome<Value>, structout_runtime::Error>,
    ) -> Result<(), Box<dyn Error>> {
        if let (Some(pages), Ok(outcome)) = (&self.pages, result) {
            pages.add(position, &outcome.quotes)?;
        }
        let input = &self.inputs[position];
        self.hold(
            position,
            match result {
                Ok(outcome) => Line::of_value(input, outcome),
                Err(error) => Line::of_error(input, error),
            },
        );
        Ok(self.print()?)
    }

    /// Gives this error to each input that has no line yet.
    pub fn finish(&mut self, kind: impl Serialize, message: &str) -> Result<(), Box<dyn Error>> {
        for position in self.have_values.len()..self.inputs.len() {
            if self.waiting[position].is_none() {
                self.hold(
                    position,
                    Line::without_run(&self.inputs[position], &kind, message),
                );
            }
        }
        self.print()?;
        self.bar.finish_and_clear();
        Ok(self
            .pages
            .as_ref()
            .map_or(Ok(()), |pages| pages.finish(self.inputs, &self.have_values))?)
    }

    fn hold(&mut self, position: usize, line: Line) {
        self.done += 1;
        self.failed += usize::from(!line.has_value);
        self.waiting[position] = Some(line);
    }

    fn print(&mut self) -> io::Result<()> {
        while let Some(line) = self
            .waiting
            .get_mut(self.have_values.len())
            .and_then(Option::take)
        {
            self.bar
                .suspend(|| writeln!(io::stdout(), "{}", line.json))?;
            self.have_values.push(line.has_value);
        }
        asking::advance(&self.bar, self.done, self.failed);
        Ok(())
    }
}
