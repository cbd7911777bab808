//! One life of the client: starting it, checking what it prints, and killing it at a chosen moment.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{CLIENT, expected};
use crate::Fallible;
use crate::loopback::{Received, Response};
use crate::measure::{ensure, peak_mib_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// It has made this many calls.
    Calls(usize),
    /// Requests have arrived, and the service has not kept them.
    Upload,
    BeforeCreation,
    /// The batch exists, and the client has not been told.
    AfterCreation,
    Poll,
    /// Just after results began to be sent.
    Download,
    /// It has given this many results.
    Results(usize),
}

impl Moment {
    pub fn ten(inputs: usize) -> [Self; 10] {
        use Moment::{AfterCreation, BeforeCreation, Calls, Download, Poll, Results, Upload};
        let [third, half] = [inputs / 3_000 * 1_000, inputs / 2];
        [
            Calls(third),
            Upload,
            BeforeCreation,
            AfterCreation,
            Poll,
            Download,
            Results(third),
            AfterCreation,
            Download,
            Results(half),
        ]
    }
}

#[derive(Default)]
pub struct Life {
    pub ended: usize,
    pub peak_mib: f64,
    /// From its status, if it came to its end.
    pub cost: Option<f64>,
}

#[derive(Default)]
pub struct Killer {
    child: Mutex<Option<Child>>,
    moment: Mutex<Option<Moment>>,
    /// Of the last that was killed.
    peak_mib: Mutex<f64>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Killer {
    fn is_due(&self, now: Moment) -> bool {
        lock(&self.moment)
            .take_if(|moment| *moment == now)
            .is_some()
    }

    fn kill(&self) {
        if let Some(child) = lock(&self.child).as_mut() {
            *lock(&self.peak_mib) = peak_mib_of(child.id()).unwrap_or(f64::NAN);
            let _ = child.kill();
        }
    }

    fn kill_at(&self, now: Moment) -> bool {
        let is_due = self.is_due(now);
        if is_due {
            self.kill();
        }
        is_due
    }

    pub fn serve(
        self: &Arc<Self>,
        request: &Received,
        respond: impl FnOnce() -> Response,
    ) -> Response {
        let is_creation = request.method == "POST" && !request.path.contains("files");
        let is_download = ["/content", "/results", "/download/"]
            .iter()
            .any(|word| request.path.contains(word));
        let is_upload = request.body.len() > 1 << 20;
        if (is_upload && self.kill_at(Moment::Upload))
            || (is_creation && self.kill_at(Moment::BeforeCreation))
        {
            return Response::dropped();
        }
        let response = respond();
        if is_creation {
            self.kill_at(Moment::AfterCreation);
        } else if is_download && self.is_due(Moment::Download) {
            let killer = self.clone();
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(200));
                killer.kill();
            });
        } else if request.path.contains("batches/") {
            self.kill_at(Moment::Poll);
        }
        response
    }

    /// It fails if an input ends twice in this life, or not as it should.
    pub fn live(&self, settings: &str, inputs: usize, death: Option<Moment>) -> Fallible<Life> {
        *lock(&self.moment) = death;
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .arg("provider-batch")
            .env(CLIENT, settings)
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("the client has no output")?);
        *lock(&self.child) = Some(child);
        let read = self.read(output, inputs);
        if read.is_err() {
            self.kill();
        }
        let status = lock(&self.child)
            .take()
            .ok_or("the client is gone")?
            .wait()?;
        ensure(matches!(status.code(), None | Some(0)), "the client failed")?;
        let mut life = read?;
        if life.cost.is_none() {
            life.peak_mib = *lock(&self.peak_mib);
        }
        Ok(life)
    }

    fn read(&self, output: impl BufRead, inputs: usize) -> Fallible<Life> {
        let mut life = Life::default();
        let mut has_ended = vec![false; inputs];
        for line in output.lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["call", number] => _ = self.kill_at(Moment::Calls(number.parse()?)),
                ["end", number, ending] => {
                    let number: usize = number.parse()?;
                    ensure(!has_ended[number], format!("input {number} ended twice"))?;
                    ensure(
                        ending == expected(number).1,
                        format!("input {number} ended as {ending}"),
                    )?;
                    has_ended[number] = true;
                    life.ended += 1;
                    self.kill_at(Moment::Results(life.ended));
                }
                ["done", peak, cost] => {
                    life.peak_mib = peak.parse()?;
                    life.cost = Some(cost.parse()?);
                }
                _ => return Err("the client printed something else".into()),
            }
        }
        Ok(life)
    }
}
