//! Supervises the client process: starts it, checks what it prints, and kills it at a chosen
//! moment.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{CLIENT, expected};
use crate::Fallible;
use crate::loopback::{Received, Response};
use crate::measure::{ensure, peak_mib_of};

/// A point in the client's work at which it can be killed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KillPoint {
    /// The client has made this many calls.
    Calls(usize),
    /// Requests have arrived, and the service has not kept them.
    Upload,
    /// The request to create a batch has arrived, and the service has not acted on it.
    BeforeCreation,
    /// The batch exists, and the client has not been told.
    AfterCreation,
    /// The client has asked for a batch's status.
    Poll,
    /// The service has just begun to send results.
    Download,
    /// The client has given this many results.
    Results(usize),
}

impl KillPoint {
    /// Returns the points at which ten clients in a row are killed.
    pub fn schedule(inputs: usize) -> [Self; 10] {
        use KillPoint::{AfterCreation, BeforeCreation, Calls, Download, Poll, Results, Upload};
        // The client reports only every thousandth call, so a third is rounded down to that.
        let third = inputs / 3_000 * 1_000;
        let half = inputs / 2;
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

/// What one client process did before it finished or was killed.
#[derive(Default)]
pub struct ClientRun {
    /// The number of inputs that it gave a result for.
    pub ended: usize,
    pub peak_mib: f64,
    /// The cost in the batch's status, or `None` if the client was killed.
    pub cost: Option<f64>,
}

/// Runs one client process at a time, and kills it at its kill point.
#[derive(Default)]
pub struct Supervisor {
    child: Mutex<Option<Child>>,
    /// The point at which to kill the current client, until that is reached.
    kill_point: Mutex<Option<KillPoint>>,
    /// The peak memory of the last client that was killed.
    peak_mib: Mutex<f64>,
}

/// Locks `mutex`, even if it is poisoned.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Supervisor {
    /// Clears the kill point and returns true, if `now` is that point.
    fn take_kill_point(&self, now: KillPoint) -> bool {
        lock(&self.kill_point)
            .take_if(|kill_point| *kill_point == now)
            .is_some()
    }

    fn kill(&self) {
        if let Some(child) = lock(&self.child).as_mut() {
            *lock(&self.peak_mib) = peak_mib_of(child.id()).unwrap_or(f64::NAN);
            let _ = child.kill();
        }
    }

    /// Kills the client if `now` is its kill point, and returns whether it did.
    fn kill_at(&self, now: KillPoint) -> bool {
        let is_due = self.take_kill_point(now);
        if is_due {
            self.kill();
        }
        is_due
    }

    /// Answers `request` with `respond`, and kills the client before or after that if the request
    /// is its kill point.
    pub fn serve(
        self: &Arc<Self>,
        request: &Received,
        respond: impl FnOnce() -> Response,
    ) -> Response {
        let is_creation = request.method == "POST" && !request.path.contains("files");
        let is_download = ["/content", "/results", "/download/"]
            .iter()
            .any(|word| request.path.contains(word));
        // Only a batch's requests make a body this large, whether they are a file or inline.
        let is_upload = request.body.len() > 1 << 20;
        if (is_upload && self.kill_at(KillPoint::Upload))
            || (is_creation && self.kill_at(KillPoint::BeforeCreation))
        {
            return Response::dropped();
        }

        let response = respond();
        if is_creation {
            self.kill_at(KillPoint::AfterCreation);
        } else if is_download && self.take_kill_point(KillPoint::Download) {
            // The kill is delayed, so that it comes after the response has begun to be sent.
            let supervisor = self.clone();
            std::thread::spawn(move || {
                std::thread::sleep(Duration::from_millis(200));
                supervisor.kill();
            });
        } else if request.path.contains("batches/") {
            self.kill_at(KillPoint::Poll);
        }
        response
    }

    /// Runs one client until it finishes or is killed. Fails if an input ends twice in this
    /// process, or not as it should.
    pub fn run_client(
        &self,
        settings: &str,
        inputs: usize,
        kill_point: Option<KillPoint>,
    ) -> Fallible<ClientRun> {
        *lock(&self.kill_point) = kill_point;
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
        let mut run = read?;
        if run.cost.is_none() {
            run.peak_mib = *lock(&self.peak_mib);
        }
        Ok(run)
    }

    /// Reads and checks the client's output, and kills the client at a point that its output shows.
    fn read(&self, output: impl BufRead, inputs: usize) -> Fallible<ClientRun> {
        let mut run = ClientRun::default();
        let mut has_ended = vec![false; inputs];
        for line in output.lines() {
            match line?.split(' ').collect::<Vec<_>>()[..] {
                ["call", number] => _ = self.kill_at(KillPoint::Calls(number.parse()?)),
                ["end", number, ending] => {
                    let number: usize = number.parse()?;
                    ensure(!has_ended[number], format!("input {number} ended twice"))?;
                    ensure(
                        ending == expected(number).1,
                        format!("input {number} ended as {ending}"),
                    )?;
                    has_ended[number] = true;
                    run.ended += 1;
                    self.kill_at(KillPoint::Results(run.ended));
                }
                ["done", peak, cost] => {
                    run.peak_mib = peak.parse()?;
                    run.cost = Some(cost.parse()?);
                }
                _ => return Err("the client printed something else".into()),
            }
        }
        Ok(run)
    }
}
