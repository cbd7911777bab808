//! The types and bundles that the bundle tests share.

use std::collections::BTreeMap;

use structout_runtime::bundle::{Bundle, Node, Registry, export};
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, llm_output};

use crate::support::databases::Database;

#[llm_output]
#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    #[llm(range(min = 1, max = 3))]
    pub urgency: u8,
}

/// What a later build of the program makes of `Ticket`.
#[llm_output]
#[derive(Clone, Debug)]
pub struct WiderTicket {
    #[llm(range(min = 1, max = 5))]
    pub urgency: u8,
}

#[llm_output(name = "refund")]
#[derive(Clone, Debug)]
pub struct Refund {
    pub order: String,
}

/// A valid answer for `Ticket` and `WiderTicket`.
pub const ANSWER: &str = r#"{"urgency": 2}"#;

/// Returns a model that always gives `ANSWER`.
pub fn fixed_model() -> Scripted {
    Scripted::from_fn(|_| Ok(Reply::text(ANSWER)))
}

/// A bundle's files, by name.
#[derive(Clone)]
pub struct BundleFiles(pub BTreeMap<String, String>);

impl BundleFiles {
    /// Returns the files of the bundle `triage`, bound to `T`. Its instructions and its example
    /// both name the version.
    pub fn of<T: LlmOutput>(version: &str) -> Self {
        let manifest = format!(
            "format = 1\nid = \"triage\"\nversion = \"{version}\"\n\
             instructions = \"instructions.jinja\"\nexamples = \"examples.jsonl\"\n\
             output = \"output.json\"\nvariables = {{ shop = \"Acme\" }}\n"
        );
        let example =
            format!("{{\"input\": \"example v{version}\", \"output\": {{\"urgency\": 3}}}}\n");

        Self(BTreeMap::new())
            .with("bundle.toml", &manifest)
            .with(
                "instructions.jinja",
                &format!("Prompt v{version} for {{{{ shop }}}}.\nBe brief.\n"),
            )
            .with("examples.jsonl", &example)
            .with("output.json", &exported::<T>())
    }

    /// Adds or replaces a file.
    pub fn with(mut self, name: &str, text: &str) -> Self {
        self.0.insert(name.to_owned(), text.to_owned());
        self
    }

    /// Adds a line to the manifest.
    pub fn with_manifest_line(self, line: &str) -> Self {
        let manifest = format!("{}{line}\n", self.0["bundle.toml"]);
        self.with("bundle.toml", &manifest)
    }

    pub fn with_refund_tool(self) -> Self {
        self.with_manifest_line(r#"tools = ["refund.json"]"#)
            .with("refund.json", &exported::<Refund>())
    }

    pub fn bundle(&self) -> Bundle {
        Bundle::from_files(self.0.clone()).unwrap()
    }
}

/// Returns the text that `export` writes for `T`.
fn exported<T: LlmOutput>() -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("schemas/type.json");
    export::<T>(&path).unwrap();
    std::fs::read_to_string(path).unwrap()
}

/// Returns the node that the tests release to.
pub fn node() -> Node {
    Node::new("production", "triage").unwrap()
}

/// Returns a registry in which every bundle is published, and the first is stable on `node()`.
pub async fn registry_with(database: &Database, bundles: &[BundleFiles]) -> Registry {
    let registry = Registry::open(database.store().await)
        .await
        .unwrap()
        .actor("ci");
    for files in bundles {
        registry.publish(&files.bundle()).await.unwrap();
    }
    registry
        .promote(&node(), "triage", bundles[0].bundle().version())
        .await
        .unwrap();
    registry
}

/// Returns the files of the versions 1 to `last`.
pub fn versions(last: u8) -> Vec<BundleFiles> {
    (1..=last)
        .map(|version| BundleFiles::of::<Ticket>(&version.to_string()))
        .collect()
}
