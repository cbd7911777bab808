//! The thread that runs the model. Reading the weights costs as much for one token as for several, so each pass
//! carries tokens of every request, and guesses where there is room.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use structout_core::model::{Failure, Reply};
use structout_transformer::{Memory, Reading, Transformer};
use tokio::sync::mpsc::UnboundedSender;

use super::calls::Piece;
use super::engine::Engine;
use super::explain::Explain;
use super::prefixes::{Prefixes, shared_length};
use super::writer::Writer;

/// The most tokens of prompts in one pass. It bounds the wait of the replies beside them, and the time to notice a
/// dropped future.
const PASS_TOKENS: usize = 96;
const MOST_ACTIVE: usize = 32;
/// For the keys and values of active requests. None joins that would pass the first limit, and when their replies have
/// grown past the second, only the oldest goes on.
const MOST_BYTES_TO_JOIN: usize = 512 << 20;
const MOST_BYTES_TO_GROW: usize = 1 << 30;

pub(super) enum Event {
    Piece(Piece),
    End(Box<Result<Reply, Failure>>),
}

pub(super) struct Job {
    writer: Writer,
    events: UnboundedSender<Event>,
    memory: Memory,
    /// The tokens of its next pass, and the indices of those whose logits the writer may need.
    unread: Vec<u32>,
    asked: Vec<usize>,
    /// How many of its first tokens another active request holds too.
    borrowed: usize,
    has_ended: bool,
}

/// Starts the thread, which ends when the sender is dropped.
pub(super) fn start(engine: Arc<Engine>) -> Result<Sender<Job>, Failure> {
    let (sender, jobs) = mpsc::channel();
    // A panic in a library fails the requests at hand, and not all later ones.
    let serve = move || {
        while catch_unwind(AssertUnwindSafe(|| serve(&engine.transformer, &jobs))).is_err() {}
    };
    std::thread::Builder::new()
        .name("structout".into())
        .spawn(serve)
        .explain("cannot start the local model")?;
    Ok(sender)
}

fn serve(transformer: &Transformer, jobs: &Receiver<Job>) {
    let mut scheduler = Scheduler {
        transformer,
        waiting: VecDeque::new(),
        active: Vec::new(),
        prefixes: Prefixes::new(transformer.bytes_per_token()),
    };
    while let Ok(job) = jobs.recv() {
        scheduler.waiting.push_back(job);
        while !scheduler.waiting.is_empty() || !scheduler.active.is_empty() {
            scheduler.waiting.extend(jobs.try_iter());
            scheduler.admit();
            scheduler.pass();
            scheduler.retire();
        }
    }
}

struct Scheduler<'a> {
    transformer: &'a Transformer,
    waiting: VecDeque<Job>,
    /// In the order of their arrival.
    active: Vec<Job>,
    prefixes: Prefixes,
}

impl Scheduler<'_> {
    fn admit(&mut self) {
        self.waiting.retain(|job| !job.events.is_closed());
        while let Some(mut job) = self.waiting.pop_front() {
            // The last token is read even if it is cached, because its logits are not.
            let tokens = &job.writer.tokens[..job.writer.tokens.len() - 1];
            let active = self.active.iter().map(|other| &other.memory);
            job.borrowed = active
                .clone()
                .map(|memory| shared_length(memory.tokens(), tokens))
                .max()
                .unwrap_or(0);
            let memories = self.prefixes.iter().chain(active);
            if let Some(best) = memories.max_by_key(|memory| shared_length(memory.tokens(), tokens))
            {
                job.memory = best.clone();
                job.memory.truncate(shared_length(best.tokens(), tokens));
            }
            if !self.has_room_for(&job) {
                job.memory = Memory::default();
                self.waiting.push_front(job);
                return;
            }
            job.writer.usage.cached_tokens =
                (job.memory.tokens().len() as u64).min(job.writer.usage.input_tokens);
            self.active.push(job);
        }
    }

    fn has_room_for(&self, job: &Job) -> bool {
        let mut to_read = 0;
        for other in &self.active {
            // What another is about to read is worth the wait of a pass.
            let common = shared_length(&other.writer.tokens, &job.writer.tokens);
            if common > job.memory.tokens().len() + self.transformer.free_tokens() {
                return false;
            }
            to_read += other.to_read();
        }
        self.active.is_empty()
            || (to_read < PASS_TOKENS
                && self.active.len() < MOST_ACTIVE
                && self.bytes_held() + job.own_tokens() * self.transformer.bytes_per_token()
                    <= MOST_BYTES_TO_JOIN)
    }

    fn bytes_held(&self) -> usize {
        self.active.iter().map(Job::own_tokens).sum::<usize>() * self.transformer.bytes_per_token()
    }

    fn pass(&mut self) {
        let count = if self.bytes_held() > MOST_BYTES_TO_GROW {
            1
        } else {
            self.active.len()
        };
        let jobs = &mut self.active[..count];
        let share = self.transformer.free_tokens() / count.max(1);
        let mut readings = Vec::new();
        for job in jobs.iter_mut() {
            job.plan(share);
            if !job.unread.is_empty() {
                readings.push(Reading {
                    memory: &mut job.memory,
                    tokens: &job.unread,
                    asked: &job.asked,
                });
            }
        }
        match self
            .transformer
            .pass(&mut readings)
            .explain("the local model failed")
        {
            Ok(mut logits) => {
                for job in jobs {
                    let written = job.write(logits.drain(..job.asked.len()).as_slice());
                    job.report(written);
                }
            }
            Err(failure) => {
                for job in jobs {
                    job.report(Err(failure.clone()));
                }
            }
        }
    }

    fn retire(&mut self) {
        for job in self
            .active
            .extract_if(.., |job| job.has_ended || job.events.is_closed())
        {
            self.prefixes.keep(job.memory);
        }
    }
}

impl Job {
    pub(super) fn new(writer: Writer, events: UnboundedSender<Event>) -> Self {
        let memory = Memory::default();
        Self {
            writer,
            events,
            memory,
            unread: Vec::new(),
            asked: Vec::new(),
            borrowed: 0,
            has_ended: false,
        }
    }

    fn to_read(&self) -> usize {
        self.writer.tokens.len() - self.memory.tokens().len()
    }

    fn own_tokens(&self) -> usize {
        self.writer.tokens.len().saturating_sub(self.borrowed)
    }

    /// Sets what the next pass reads, with a guess if that has fewer than `share` tokens.
    fn plan(&mut self, share: usize) {
        self.unread.clear();
        self.asked.clear();
        if self.writer.finish.is_some() {
            return;
        }
        let written = self.to_read();
        self.unread.extend(
            self.writer.tokens[self.memory.tokens().len()..]
                .iter()
                .take(PASS_TOKENS),
        );
        if written <= PASS_TOKENS {
            let guess = self
                .writer
                .guess(share.saturating_sub(written).max(share / 3));
            self.unread.extend(guess.tokens);
            self.asked.push(written - 1);
            self.asked
                .extend(guess.choices.iter().map(|length| written + length - 1));
        }
    }

    /// Hands the writer logits for as long as they follow what it wrote, and forgets the rest.
    fn write(&mut self, logits: &[Vec<f32>]) -> Result<(), Failure> {
        let start = self.memory.tokens().len() - self.unread.len();
        for (index, logits) in self.asked.iter().zip(logits) {
            if self.writer.finish.is_none()
                && self.writer.tokens == self.memory.tokens()[..=start + index]
            {
                self.writer.choose(logits)?;
            }
        }
        let valid = shared_length(self.memory.tokens(), &self.writer.tokens);
        self.memory
            .truncate(valid.min(self.writer.tokens.len() - 1));
        Ok(())
    }

    /// A send fails only if the caller has gone, which `retire` sees.
    fn report(&mut self, written: Result<(), Failure>) {
        if written.is_ok()
            && let Some(piece) = self.writer.piece()
        {
            let _ = self.events.send(Event::Piece(piece));
        }
        if let Some(end) = written.map(|()| self.writer.reply()).transpose() {
            self.has_ended = true;
            let _ = self.events.send(Event::End(Box::new(end)));
        }
    }
}
