//! Takes the results of the inputs in any order, stores them, and prints their lines in order.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::future::ready;
use std::io::{self, Write};

use futures_util::{Stream, StreamExt};
use indicatif::ProgressBar;
use serde_json::Value;
use structout_runtime::{DocumentReader, Extract, Output};

use super::content::{Input, read_all};
use super::keeper::Keeper;
use super::line::{RunResult, certainty_of, line_of, quotes_of, status_of};
use super::pages::Pages;
use super::queue::{Finished, Queue};
use crate::job::Status;
use crate::job::line::{Cause, Line};
use crate::output::escape_controls;
use crate::progress;

/// How the library's note starts when the response cache fails.
const CACHE_NOTE: &str = "the cache could not be";

pub(super) struct Run<'a> {
    pub(super) queue: Queue,
    pub(super) bar: ProgressBar,
    /// What keeps the records, if the command has `--job`.
    pub(super) keeper: Option<Keeper>,
    pages: Option<Pages<'a>>,
    reader: DocumentReader,
    printed: Cell<usize>,
    /// How many of the printed lines have no value.
    failed: Cell<usize>,
    has_warned_of_cache: Cell<bool>,
    /// The error that has ended a stream of calls, which cannot yield it.
    error: RefCell<Option<Box<dyn Error>>>,
}

impl<'a> Run<'a> {
    pub(super) fn new(
        queue: Queue,
        keeper: Option<Keeper>,
        pages: Option<Pages<'a>>,
        reader: DocumentReader,
    ) -> Self {
        Self {
            queue,
            bar: progress::progress_bar(),
            keeper,
            pages,
            reader,
            printed: Cell::default(),
            failed: Cell::default(),
            has_warned_of_cache: Cell::default(),
            error: RefCell::default(),
        }
    }

    /// Yields each input that has no result yet with its `call`. One that cannot be read gets its line.
    pub(super) fn calls(
        &self,
        call: impl Fn(&Input) -> Result<Result<Extract<Value>, Box<Cause>>, Box<dyn Error>>,
    ) -> impl Stream<Item = (Input, Extract<Value>)> {
        let with_call = move |input: Result<Input, Box<dyn Error>>| {
            let input = input?;
            match call(&input)? {
                Ok(call) => Ok(Some((input, call))),
                Err(cause) => {
                    let line = Line {
                        error: Some(*cause),
                        ..Line::default()
                    };
                    self.store(&input, line, Status::Failed, 0.0, false)
                        .map(|()| None)
                }
            }
        };
        let until_error = |_: &mut (), next: Result<_, _>| {
            ready(next.map_err(|error| self.error.replace(Some(error))).ok())
        };
        read_all(&self.queue, self.reader.clone())
            .map(with_call)
            .scan((), until_error)
            .filter_map(ready)
    }

    /// Stores the result of an input.
    pub(super) fn add(
        &self,
        input: &Input,
        result: &RunResult,
        output: &Output,
    ) -> Result<(), Box<dyn Error>> {
        let page = self.pages.as_ref().zip(quotes_of(result));
        if let Some((pages, quotes)) = page {
            pages.add(input.position, quotes)?;
        }

        let mut line = line_of(input, result, output);
        for note in line
            .notes
            .extract_if(.., |note| note.starts_with(CACHE_NOTE))
        {
            if !self.has_warned_of_cache.replace(true) {
                self.bar.suspend(|| crate::output::warn([&note]));
            }
        }
        let certainty = certainty_of(result, &line);
        self.store(input, line, status_of(result), certainty, page.is_some())
    }

    fn store(
        &self,
        input: &Input,
        mut line: Line,
        mut status: Status,
        certainty: f64,
        has_page: bool,
    ) -> Result<(), Box<dyn Error>> {
        if let Some(keeper) = &self.keeper {
            let record = keeper.save(input, line, status, certainty)?;
            (line, status) = (record.current_line(), record.status);
        }
        self.bar.inc(1);
        Ok(self.queue.finish(&input.hash, &line, status, has_page)?)
    }

    /// Prints the lines up to the first input that has none yet.
    pub(super) fn print_ready(&self) -> Result<(), Box<dyn Error>> {
        while let Some(Finished {
            id,
            mut line,
            status,
            is_copy,
        }) = self.queue.finished(self.printed.get() + 1)?
        {
            // The content has been paid for once.
            line.cost = line.cost.filter(|_| !is_copy);
            let status = match self.keeper {
                Some(_) => format!(r#""status":"{}","#, status.in_table()),
                None => String::new(),
            };
            let members = serde_json::to_string(&line)?;
            let json = escape_controls(&format!(r#"{{"id":{id},{status}{}"#, &members[1..]));
            self.bar.suspend(|| writeln!(io::stdout(), "{json}"))?;

            self.printed.update(|count| count + 1);
            self.failed
                .update(|count| count + usize::from(line.error.is_some()));
        }
        progress::advance(
            &self.bar,
            self.printed.get().max(self.bar.position() as usize),
            self.failed.get(),
        );
        Ok(())
    }

    /// Gives this error to each input that has no line yet, and prints the remaining lines. Returns true
    /// if there was no such input.
    pub(super) fn finish(&self, kind: &str, message: &str) -> Result<bool, Box<dyn Error>> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        let unfinished = self.queue.finish_rest(&Line::without_run(kind, message))?;
        self.print_ready()?;
        self.bar.finish_and_clear();

        if let Some(pages) = &self.pages {
            pages.finish(&self.queue)?;
        }
        Ok(unfinished == 0)
    }

    /// Says what a job has, and returns true if every input has a value.
    pub(super) fn summarise(&self) -> Result<bool, Box<dyn Error>> {
        if let Some(keeper) = &self.keeper {
            keeper.summarise()?;
        }
        Ok(self.failed.get() == 0)
    }
}
