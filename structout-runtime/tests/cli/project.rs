//! A folder with a bundle and a store, in which the tests run commands that need no model.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use structout_runtime::bundle::{Bundle, export};
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::llm_output;
use structout_runtime::model::Reply;
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use tempfile::TempDir;

use crate::command::{CommandOutput, SUCCESS, structout};

#[llm_output]
pub struct Ticket {
    #[llm(range(min = 1, max = 3))]
    pub urgency: u8,
}

/// A temporary working folder whose store is `store.db`.
pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Creates a project with version 1 of the bundle `triage` in the folder of that name.
    pub fn with_bundle() -> Self {
        let project = Self::empty();
        project.run("init triage", SUCCESS);
        export::<Ticket>(project.folder().join("triage/output.json")).unwrap();
        project
    }

    /// Creates a project in which version 1 is stable, and version 2 is published and in the
    /// folder.
    pub fn with_two_versions() -> Self {
        let project = Self::with_bundle();
        project.run("publish triage", SUCCESS);
        project.run("promote prod/triage triage@1", SUCCESS);

        let manifest = fs::read_to_string(project.folder().join("triage/bundle.toml")).unwrap();
        project.write(
            "triage/bundle.toml",
            &manifest.replace("version = \"1\"", "version = \"2\""),
        );
        project.write("triage/instructions.jinja", "Be brief.\n");
        project.run("publish triage", SUCCESS);
        project
    }

    /// Saves an evaluation of the folder's bundle as `run.json`. One of its two cases is correct.
    pub async fn save_half_correct_run(&self) -> Bundle {
        let bundle = Bundle::open(self.folder().join("triage")).unwrap();
        let client = fixed_model().client();

        let cases = [
            Case::new("a", "Slow.", json!({ "urgency": 2 })),
            Case::new("b", "Down!", json!({ "urgency": 3 })),
        ];
        let eval = Eval::new("triage", Cases::<Ticket>::new(cases).unwrap());
        let run = eval
            .run(|case| {
                client
                    .extract::<Ticket>(case.input.as_str())
                    .bundle(&bundle)
            })
            .await
            .unwrap();

        run.save(self.folder().join("run.json")).unwrap();
        bundle
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder().join(name), text).unwrap();
    }

    pub async fn store(&self) -> Store {
        Store::open(self.folder().join("store.db")).await.unwrap()
    }

    /// Runs the binary with these space-separated arguments, and asserts its exit code.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> CommandOutput {
        let mut command = structout();
        command
            .args(arguments.split(' '))
            .current_dir(self.folder())
            .env("STRUCTOUT_STORE", "store.db")
            .env("STRUCTOUT_ACTOR", "ci");

        let output = CommandOutput::of(&mut command, "");
        assert_eq!(output.code, code, "{arguments}: {output:?}");
        output
    }

    /// Calls [`Self::run`], and returns the standard output followed by the standard error.
    #[track_caller]
    pub fn text(&self, arguments: &str, code: i32) -> String {
        let output = self.run(arguments, code);
        output.stdout + &output.stderr
    }

    /// Calls [`Self::run`], and asserts that the command printed `expected`.
    #[track_caller]
    pub fn assert_prints(&self, arguments: &str, code: i32, expected: &str) {
        let text = self.text(arguments, code);
        assert!(text.contains(expected), "{arguments}: {text}");
    }

    /// Calls [`Self::run`] with `--json`, and returns the parsed standard output.
    #[track_caller]
    pub fn json(&self, arguments: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("--json {arguments}"), code).stdout).unwrap()
    }
}

/// Returns a model that always answers with an urgency of 2.
pub fn fixed_model() -> Scripted {
    Scripted::from_fn(|_| Ok(Reply::text(r#"{"urgency": 2}"#)))
}
