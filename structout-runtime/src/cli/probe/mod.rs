//! `structout probe`: a few small calls that show what works with one model.

mod types;

use serde::Serialize;
use structout_runtime::model::Failure;
use structout_runtime::stream::Event;
use structout_runtime::{
    Client, Defaults, Effort, Error, ErrorKind, Extract, Mode, Outcome, Tool, Usage,
};

use self::types::{
    City, Collections, Constraints, FindParcel, Folder, Integers, Options, Sample, Union,
};
use crate::output::{Exit, exit_code, show};

/// The name of the check that the provider enforces a schema in the native mode.
const ENFORCEMENT: &str = "an enforced schema";

#[derive(clap::Args)]
pub struct Arguments {
    /// The model, with its key in the provider's usual variable
    #[arg(value_name = "PROVIDER:MODEL")]
    model: String,
    /// What precedes the wire format's own path, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The cap on each reply's tokens; a model that reasons unasked may need more
    #[arg(long, value_name = "N", default_value_t = 1024)]
    max_tokens: u32,
}

/// The result of one check.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum CheckResult {
    Works,
    Fails,
    /// The model's profile has no such feature, so nothing was sent.
    NotOffered,
}

/// One row of the probe's table.
#[derive(Serialize)]
struct Check {
    name: String,
    verdict: CheckResult,
    /// The output mode in which the check ran.
    mode: Option<Mode>,
    detail: String,
}

/// Everything that the probe has found so far. `--json` prints it as it is.
#[derive(Serialize)]
struct Findings {
    /// The version of structout.
    version: &'static str,
    model: String,
    checks: Vec<Check>,
    requests: usize,
    usage: Usage,
}

/// Probes the model and shows the table. It exits with 1 if a check fails.
pub async fn run(arguments: Arguments, json: bool) -> Exit {
    let mut builder =
        crate::call_builder::client_builder(Some(&arguments.model), Some(&arguments.model))?;
    if let Some(url) = arguments.base_url {
        builder = builder.base_url(url);
    }

    // A re-ask would hide what went wrong. Four requests leave room for a tool's turn and retries.
    let client = builder.build()?.defaults(
        Defaults::new()
            .reasks(0)
            .max_requests(4)
            .max_tokens(arguments.max_tokens),
    );

    let mut findings = Findings {
        version: env!("CARGO_PKG_VERSION"),
        model: client.model().profile().id(),
        checks: Vec::new(),
        requests: 0,
        usage: Usage::default(),
    };

    // The checks that were made before an error stopped the probe are still worth showing.
    let ended = findings.check_all(&client).await;
    if !findings.checks.is_empty() {
        show(json, &findings, findings.table())?;
    }
    ended?;

    let has_failure = findings
        .checks
        .iter()
        .any(|check| check.verdict == CheckResult::Fails);
    Ok(exit_code(!has_failure))
}

/// Builds the call that extracts a sample type from its input.
fn sample_call<T: Sample>(client: &Client) -> Extract<T> {
    client.extract(T::INPUT)
}

/// Runs a call as a stream, and returns its final outcome.
async fn streamed<T: Sample>(call: Extract<T>) -> Result<Outcome<T>, Error> {
    let mut stream = call.stream();
    while let Some(event) = stream.next().await {
        if let Event::Done(outcome) = event? {
            return Ok(outcome);
        }
    }
    Err(Failure::new(ErrorKind::Internal, "the stream ended without a value").into())
}

impl Findings {
    /// Runs every check. It stops at an error that would fail the other checks too.
    async fn check_all(&mut self, client: &Client) -> Result<(), Error> {
        let profile = client.model().profile().clone();
        self.check_type::<City>("one string", client).await?;
        self.check_type::<Integers>("64-bit integers", client)
            .await?;
        self.check_type::<Options>("options and an enum", client)
            .await?;
        self.check_type::<Constraints>("lengths and patterns", client)
            .await?;
        self.check_type::<Collections>("a map and a tuple", client)
            .await?;
        self.check_type::<Union>("a tagged union", client).await?;
        self.check_type::<Folder>("recursion", client).await?;

        for mode in [Mode::Native, Mode::Tool, Mode::Json, Mode::Prompt] {
            let name = format!("the {mode:?} mode");
            if profile.modes.contains(&mode) {
                self.add_result(&name, sample_call::<City>(client).mode(mode).run().await)?;
            } else {
                self.add_row(&name, CheckResult::NotOffered, None, "");
            }
        }

        if profile.modes.contains(&Mode::Native) {
            self.check_enforcement(client).await?;
        } else {
            self.add_row(ENFORCEMENT, CheckResult::NotOffered, None, "");
        }

        let find = Tool::read_only(|_: FindParcel, _| async { Ok("It is in Lisbon.") });
        let tool_call = client
            .extract::<City>("In which city is parcel 7?")
            .tool(find)
            .require_tool("find_parcel");
        self.add_result("a tool", tool_call.max_tool_turns(1).run().await)?;

        self.add_result("a stream", streamed(sample_call::<City>(client)).await)?;
        if profile.efforts.iter().any(|effort| *effort != Effort::Off) {
            self.add_result(
                "reasoning",
                sample_call::<City>(client)
                    .reasoning(Effort::Low)
                    .run()
                    .await,
            )?;
        } else {
            self.add_row("reasoning", CheckResult::NotOffered, None, "");
        }
        Ok(())
    }

    /// Extracts a sample type with the default settings, and adds that row.
    async fn check_type<T: Sample>(&mut self, name: &str, client: &Client) -> Result<(), Error> {
        self.add_result(name, sample_call::<T>(client).run().await)
    }

    fn add_row(&mut self, name: &str, verdict: CheckResult, mode: Option<Mode>, detail: &str) {
        // A violation quotes the model's text, which must not be able to control the terminal.
        let detail = detail.replace(char::is_control, " ");
        self.checks.push(Check {
            name: name.to_owned(),
            verdict,
            mode,
            detail,
        });
    }

    /// Adds the row and the usage of a finished call. A valid answer counts as `Works` even if it
    /// is wrong, and then gets a remark.
    fn add_result<T: Sample>(
        &mut self,
        name: &str,
        result: Result<Outcome<T>, Error>,
    ) -> Result<(), Error> {
        let report = result
            .as_ref()
            .map_or_else(Error::report, |outcome| &outcome.report);
        self.requests += report.attempts.len();
        self.usage += report.usage;
        let mode = report.mode;
        let mut remarks = report.notes.clone();

        let verdict = match result {
            Ok(outcome) => {
                if outcome.value != T::expected() {
                    remarks.push("valid, but not what the input says".to_owned());
                }
                if let Some(repair) = outcome.report.repairs().first() {
                    remarks.push(format!("mended {repair}"));
                }
                CheckResult::Works
            }
            Err(error) => {
                remarks.push(self.explain(error)?);
                CheckResult::Fails
            }
        };
        self.add_row(name, verdict, mode, &remarks.join("; "));
        Ok(())
    }

    /// Checks whether the provider enforces the schema, and adds that row.
    async fn check_enforcement(&mut self, client: &Client) -> Result<(), Error> {
        self.requests += 1;
        let (verdict, detail) = match client.probe::<City>().await {
            Ok(probe) => {
                self.usage += probe.usage;
                if probe.enforced {
                    (CheckResult::Works, String::new())
                } else {
                    (CheckResult::Fails, probe.detail)
                }
            }
            Err(error) => (CheckResult::Fails, self.explain(error)?),
        };
        self.add_row(ENFORCEMENT, verdict, Some(Mode::Native), &detail);
        Ok(())
    }

    /// Describes a check's failure. An error that would fail all the other checks too is passed on.
    fn explain(&self, error: Error) -> Result<String, Error> {
        // A transient error or a 404 in the very first check suggests a wrong address or model.
        let is_first = self.checks.is_empty();
        match error.kind() {
            kind if kind.affects_all_calls() => Err(error),
            ErrorKind::Unavailable | ErrorKind::Timeout | ErrorKind::RateLimited if is_first => {
                Err(error)
            }
            ErrorKind::BadRequest if is_first && error.status() == Some(404) => Err(error),
            ErrorKind::Truncated => Ok("the reply hit the token cap".to_owned()),
            ErrorKind::Invalid if !error.violations().is_empty() => {
                Ok(error.violations()[0].to_string())
            }
            _ => Ok(error.to_string()),
        }
    }

    /// Formats the findings as the lines of a table.
    fn table(&self) -> Vec<String> {
        let line = |[name, verdict, mode, detail]: [&str; 4]| {
            format!("{name:<22}{verdict:<13}{mode:<8}{detail}")
                .trim_end()
                .to_owned()
        };
        let mut lines = vec![line(["CHECK", "RESULT", "MODE", "DETAIL"])];
        for check in &self.checks {
            let verdict = match check.verdict {
                CheckResult::Works => "works",
                CheckResult::Fails => "FAILS",
                CheckResult::NotOffered => "not offered",
            };
            let mode = check
                .mode
                .map(|mode| format!("{mode:?}"))
                .unwrap_or_default();
            lines.push(line([&check.name, verdict, &mode, &check.detail]));
        }

        let Self {
            version,
            model,
            requests,
            usage,
            ..
        } = self;
        lines.push(format!(
            "\n{model} on structout {version}: {requests} requests, {} tokens in and {} out",
            usage.input_tokens, usage.output_tokens
        ));
        lines
    }
}
