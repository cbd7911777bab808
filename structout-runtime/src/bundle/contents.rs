//! Reads a bundle's files and hashes them.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::digest::digest;
use super::error::BundleError;
use super::export::{Binding, ToolStructures, joint_structure};
use super::manifest::{MANIFEST, Manifest, validate_name};
use super::template::Templates;
use crate::eval::Cases;
use crate::{Examples, Output, Threshold};

const MAX_BUNDLE_BYTES: usize = 16 * 1024 * 1024;

/// One version of a prompt: instructions, few-shot cases and model policy, bound to the structure
/// of an output type and its tools. Clones share the content.
///
/// ```
/// use structout_runtime::bundle::{self, Bundle};
/// use structout_runtime::llm_output;
/// use structout_runtime::testing::Scripted;
///
/// #[llm_output]
/// struct Review {
///     stars: u8,
/// }
///
/// const MANIFEST: &str = r#"
///     format = 1
///     id = "reviews"
///     version = "1"
///     instructions = "instructions.jinja"
///     output = "output.json"
///     variables = { shop = "Acme" }
/// "#;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let temporary = tempfile::tempdir()?;
/// # let folder = temporary.path();
/// std::fs::write(folder.join("bundle.toml"), MANIFEST)?;
/// std::fs::write(folder.join("instructions.jinja"), "Rate this review of {{ shop }}.")?;
/// bundle::export::<Review>(folder.join("output.json"))?;
///
/// let bundle = Bundle::open(folder)?;
/// assert_eq!(bundle.instructions()?, "Rate this review of Acme.");
///
/// let client = Scripted::texts([r#"{"stars": 5}"#]).client();
/// let outcome = client.extract::<Review>("Superb.").bundle(&bundle).run().await?;
/// assert_eq!(outcome.report.prompt_version.unwrap().hash, bundle.hash());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[doc(alias = "prompt_template")]
pub struct Bundle {
    pub(super) contents: Arc<Contents>,
    /// The variables that the program has set, which override the manifest's defaults.
    pub(super) variables: BTreeMap<String, String>,
}

/// A bundle's files, and everything that is parsed or computed from them.
pub(super) struct Contents {
    pub(super) manifest: Manifest,
    /// The normalised text of each file, by name.
    pub(super) files: BTreeMap<String, String>,
    pub(super) templates: Templates,
    /// The output's binding, which is the parsed file of its exported Rust type or JSON Schema.
    pub(super) output: Binding,
    /// Each tool's structural fingerprint, which a call's tool of that name must have.
    pub(super) tools: ToolStructures,
    /// The tools' bindings, in the manifest's order.
    pub(super) tool_bindings: Vec<Binding>,
    /// The fixed few-shot examples, which every call is shown.
    pub(super) examples: Vec<Example>,
    /// The pool from which few-shot examples are picked for each input, and the number of them that
    /// a call is shown.
    pub(super) pool: Option<(Examples, usize)>,
    /// The confidence thresholds below which an answer needs review.
    pub(super) thresholds: Vec<Threshold>,
    /// The structural fingerprint of the output type and the tools together.
    structure: String,
    hash: String,
}

/// One line of the file of fixed few-shot examples.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Example {
    pub(super) input: String,
    pub(super) output: serde_json::Value,
}

impl Bundle {
    /// Reads `bundle.toml` in `folder`, and the files that it names. Other files there do not
    /// count.
    ///
    /// # Errors
    /// Returns `Invalid` if a file is missing or malformed, or the files come to more than 16 MiB.
    /// Returns `Storage` if a file exists but cannot be read.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, BundleError> {
        Self::read(|name| read_file(folder.as_ref(), name))
    }

    /// Reads a bundle from pairs of a file's name and its text, such as those of `include_str!`.
    ///
    /// # Errors
    /// Returns `Invalid` in the same cases as [`Bundle::open`].
    pub fn from_files<N, S>(files: impl IntoIterator<Item = (N, S)>) -> Result<Self, BundleError>
    where
        N: Into<String>,
        S: Into<String>,
    {
        let mut files: BTreeMap<String, String> = files
            .into_iter()
            .map(|(name, text)| (name.into(), text.into()))
            .collect();
        Self::read(|name| {
            files
                .remove(name)
                .ok_or_else(|| BundleError::invalid_file(name, "the file is missing"))
        })
    }

    /// Builds a bundle from the files that `text_of` returns by name.
    fn read(
        mut text_of: impl FnMut(&str) -> Result<String, BundleError>,
    ) -> Result<Self, BundleError> {
        let manifest_text = normalised(&text_of(MANIFEST)?);
        let manifest = Manifest::parse(&manifest_text)?;
        let files = read_named_files(&manifest, manifest_text, text_of)?;

        let contents = Contents::parse(manifest, files)?;
        contents.check_descriptions()?;
        Ok(Self {
            contents: Arc::new(contents),
            variables: BTreeMap::new(),
        })
    }

    /// Checks that a manifest can have this id.
    ///
    /// # Errors
    /// Fails unless the id is 1 to 64 ASCII letters, digits or any of `._+-`.
    pub fn check_id(id: &str) -> Result<(), BundleError> {
        validate_name("id", id).map_err(BundleError::Invalid)
    }

    /// Returns the name that the bundle's versions share.
    pub fn id(&self) -> &str {
        &self.contents.manifest.id
    }

    /// Returns the manifest's version.
    pub fn version(&self) -> &str {
        &self.contents.manifest.version
    }

    /// Returns the SHA-256 of the bundle's files, in hex. Line ends and byte order marks do not
    /// count, nor do variables that the program sets.
    pub fn hash(&self) -> &str {
        &self.contents.hash
    }

    /// Returns the structural fingerprint of the output type and the tools that the bundle is bound
    /// to.
    pub fn structure(&self) -> &str {
        &self.contents.structure
    }

    /// Returns what the bundle asks for, without the Rust type, for
    /// [`Client::extract_as`](crate::Client::extract_as). An exported type's schema has its
    /// constraints, `quoted` and `sensitive`, but not its rules or `trim`.
    ///
    /// # Errors
    /// Fails if an exported type's schema cannot be imported.
    pub fn output(&self) -> Result<Output, BundleError> {
        self.contents
            .output
            .output()
            .map_err(|error| BundleError::invalid_file(&self.contents.manifest.output, error))
    }

    /// Returns the text of the answer's JSON Schema, and the locale of the inputs if the manifest has one.
    #[doc(hidden)]
    pub fn schema_and_locale(&self) -> (&str, Option<&str>) {
        let Contents {
            output,
            manifest,
            files,
            ..
        } = &*self.contents;
        let schema = match &output.schema {
            super::export::BoundSchema::Exported { schema, .. } => schema.get(),
            super::export::BoundSchema::Plain(_) => {
                files.get(&manifest.output).map_or("", String::as_str)
            }
        };
        (schema, manifest.locale.as_deref())
    }

    /// Returns the `provider:model` that the manifest names, if any.
    pub fn model(&self) -> Option<&str> {
        self.contents.manifest.model.id.as_deref()
    }

    /// Returns the manifest's fallback models, in the order in which they are tried.
    pub fn fallback_models(&self) -> &[String] {
        &self.contents.manifest.model.fallbacks
    }

    /// Returns the person or team responsible for the bundle, if the manifest names one.
    pub fn owner(&self) -> Option<&str> {
        self.contents.manifest.owner.as_deref()
    }

    /// Returns the text of each file by name, with `\n` line ends.
    pub fn files(&self) -> &BTreeMap<String, String> {
        &self.contents.files
    }

    /// Returns the text of the evaluation set, if the manifest names one.
    pub fn evaluation(&self) -> Option<&str> {
        let name = self.contents.manifest.evaluation.as_ref()?;
        self.contents.files.get(name).map(String::as_str)
    }
}

impl Contents {
    /// Parses each file that the manifest names, and hashes them all.
    fn parse(manifest: Manifest, files: BTreeMap<String, String>) -> Result<Self, BundleError> {
        let output = Binding::parse(&manifest.output, &files[&manifest.output])?;
        let (tools, tool_bindings) = parse_tools(&manifest, &files)?;

        let examples = match &manifest.examples {
            Some(name) => parse_examples(name, &files[name])?,
            None => Vec::new(),
        };
        let mut pool = None;
        if let Some(name) = &manifest.pool {
            let examples = parse_pool(&output, name, &files[name])?;
            let count = manifest
                .pool_examples
                .unwrap_or_else(|| examples.usual_count());
            pool = Some((examples, count));
        }
        let mut thresholds = Vec::new();
        for name in &manifest.thresholds {
            let threshold = Threshold::parse(&files[name]);
            thresholds.push(threshold.map_err(|why| BundleError::invalid_file(name, why))?);
        }

        let names_and_texts = files
            .iter()
            .flat_map(|(name, text)| [name.as_str(), text.as_str()]);
        Ok(Self {
            templates: Templates::compile(&manifest, &files)?,
            structure: joint_structure(&output.structure, &tools),
            hash: digest(names_and_texts),
            manifest,
            files,
            output,
            tools,
            tool_bindings,
            examples,
            pool,
            thresholds,
        })
    }

    /// Checks that every binding has descriptions, if the manifest says that calls use those in
    /// place of the Rust types' own.
    fn check_descriptions(&self) -> Result<(), BundleError> {
        if !self.manifest.pin_descriptions {
            return Ok(());
        }
        for (name, binding) in self.bindings() {
            if binding.descriptions.is_none() {
                return Err(BundleError::invalid_file(
                    name,
                    "it has no descriptions to pin; delete it, and export the type again",
                ));
            }
        }
        Ok(())
    }

    /// Returns each binding with its file's name, the output's first.
    pub(super) fn bindings(&self) -> impl Iterator<Item = (&String, &Binding)> {
        [(&self.manifest.output, &self.output)]
            .into_iter()
            .chain(self.manifest.tools.iter().zip(&self.tool_bindings))
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle")
            .field("id", &self.id())
            .field("version", &self.version())
            .field("hash", &self.hash())
            .finish_non_exhaustive()
    }
}

/// Reads one file of a bundle's folder, up to the size limit.
fn read_file(folder: &Path, name: &str) -> Result<String, BundleError> {
    let path = folder.join(name);
    let failed = |error: io::Error| match error.kind() {
        // A missing file means a wrong path or manifest, so it is `Invalid` and not `Storage`.
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            BundleError::invalid_file(path.display(), error)
        }
        _ => BundleError::from_io(&path, error),
    };

    let mut bytes = Vec::new();
    let file = File::open(&path).map_err(failed)?;
    file.take(MAX_BUNDLE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(failed)?;

    if bytes.len() > MAX_BUNDLE_BYTES {
        return Err(too_large(name));
    }
    String::from_utf8(bytes).map_err(|error| {
        BundleError::invalid_file(path.display(), format!("{error}; save it as UTF-8"))
    })
}

/// Collects the manifest and every file that it names, normalised and within the size limit.
fn read_named_files(
    manifest: &Manifest,
    manifest_text: String,
    mut text_of: impl FnMut(&str) -> Result<String, BundleError>,
) -> Result<BTreeMap<String, String>, BundleError> {
    let mut size = manifest_text.len();
    let mut files = BTreeMap::from([(MANIFEST.to_owned(), manifest_text)]);
    for name in manifest.files() {
        if files.contains_key(name) {
            // One file may be both the pool of examples and the evaluation set, because an
            // evaluation never shows a case its own label.
            let is_pool_too =
                manifest.pool == manifest.evaluation && manifest.pool.as_ref() == Some(name);
            if is_pool_too {
                continue;
            }
            return Err(BundleError::invalid_file(
                MANIFEST,
                format!("{name} is named twice"),
            ));
        }

        let text = normalised(&text_of(name)?);
        size += text.len();
        if size > MAX_BUNDLE_BYTES {
            return Err(too_large(name));
        }
        files.insert(name.clone(), text);
    }
    Ok(files)
}

/// Parses the tools' files. Returns their structures by name, and their bindings in order.
fn parse_tools(
    manifest: &Manifest,
    files: &BTreeMap<String, String>,
) -> Result<(ToolStructures, Vec<Binding>), BundleError> {
    let mut tools = ToolStructures::new();
    let mut tool_bindings = Vec::new();
    for name in &manifest.tools {
        let tool = Binding::parse(name, &files[name])?;
        let earlier = tools.insert(tool.name.clone(), tool.structure.clone());
        if earlier.is_some() {
            return Err(BundleError::invalid_file(
                name,
                format!("the tool `{}` is bound twice", tool.name),
            ));
        }
        tool_bindings.push(tool);
    }
    Ok((tools, tool_bindings))
}

/// Parses the fixed few-shot examples in the file `name`.
fn parse_examples(name: &str, text: &str) -> Result<Vec<Example>, BundleError> {
    const ADVICE: &str = r#"write one case a line, as {"input": "..", "output": {..}}"#;

    serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<_, _>>()
        .map_err(|error| BundleError::invalid_file(name, format!("{error}; {ADVICE}")))
}

/// Parses the labelled cases in the file `name` as a pool of few-shot examples.
fn parse_pool(binding: &Binding, name: &str, text: &str) -> Result<Examples, BundleError> {
    let output = binding
        .output()
        .map_err(|error| BundleError::invalid_file(name, error))?;
    let cases = Cases::parse_by_extension(&output, Path::new(name), || Ok(text.to_owned()), None);
    let cases = cases.map_err(|error| BundleError::Invalid(error.to_string()))?;
    cases
        .to_examples()
        .map_err(|error| BundleError::invalid_file(name, error))
}

fn too_large(name: &str) -> BundleError {
    BundleError::invalid_file(
        name,
        format!("takes the bundle over its limit of {MAX_BUNDLE_BYTES} bytes"),
    )
}

/// Removes a byte order mark, converts line ends to `\n`, and leaves exactly one at the end, so
/// that a bundle has the same hash from every editor and checkout.
fn normalised(text: &str) -> String {
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    format!("{}\n", text.trim_end_matches('\n'))
}
