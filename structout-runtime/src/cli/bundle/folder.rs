//! The bundle commands that work on folders: `init`, `check` and `diff`.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::json;
use similar::TextDiff;
use structout_runtime::Output;
use structout_runtime::bundle::{Bundle, BundleError, Registry};

use super::args::BundleName;
use crate::files::{self, in_file};
use crate::output::{Exit, exit_code, show};
use crate::store::Location;

/// A new bundle's manifest, after the lines with its format and id.
const MANIFEST: &str = r#"version = "1"
instructions = "instructions.jinja"
examples = "examples.jsonl"
output = "output.json"

# Each variable of the templates, with its default. Never set one to users' text.
[variables]
language = "English"

[model]
# id = "provider:model"
# temperature = 0.0
"#;

const INSTRUCTIONS: &str = "Answer from the user's message alone. Write in {{ language }}.\n";

/// A new bundle's schema, unless `--schema` gives one.
const SCHEMA: &str = r#"{
  "type": "object",
  "properties": {
    "summary": {"type": "string", "description": "The message in one sentence."}
  },
  "required": ["summary"]
}
"#;

/// Creates a starter bundle in `folder`. It overwrites no file.
pub(super) fn init(folder: &Path, id: Option<String>, schema: Option<&Path>, json: bool) -> Exit {
    let folder_name = std::path::absolute(folder)?
        .file_name()
        .map(|name| name.to_string_lossy().into_owned());
    let id = id.or(folder_name).unwrap_or_default();
    Bundle::check_id(&id).map_err(|error| format!("{error}; give one with --id"))?;
    let manifest = format!("format = 1\nid = \"{id}\"\n{MANIFEST}");

    let mut output = SCHEMA.to_owned();
    if let Some(path) = schema {
        output = files::read(path)?;
        Output::from_json_schema(&output)
            .map(drop)
            .map_err(|error| in_file(path, error))?;
    }

    let mut files = vec![
        ("bundle.toml", manifest.as_str()),
        ("instructions.jinja", INSTRUCTIONS),
        ("examples.jsonl", ""),
    ];
    // The starter schema is left out if `output.json` exists, since a Rust type may have been
    // exported there already.
    if schema.is_some() || !folder.join("output.json").exists() {
        files.push(("output.json", &output));
    }
    write_new_files(folder, &files)?;

    let lines = [
        format!("created {id}@1 in {}; try it:", folder.display()),
        format!("    structout extract --bundle {folder:?} FILE"),
        "output.json is the answer's JSON Schema. To bind a Rust type in its place:".to_owned(),
        format!(
            "    structout_runtime::bundle::export::<YourType>({:?})?;",
            folder.join("output.json")
        ),
    ];
    let names: Vec<_> = files.iter().map(|(name, _)| name).collect();
    show(
        json,
        &json!({ "id": id, "version": "1", "files": names }),
        lines,
    )
}

/// Writes each name and text into `folder`, or refuses before it writes any if one of them exists.
fn write_new_files(folder: &Path, files: &[(&str, &str)]) -> Result<(), Box<dyn Error>> {
    for (name, _) in files {
        let path = folder.join(name);
        if path.exists() {
            return Err(BundleError::Refused(format!("{} already exists", path.display())).into());
        }
    }

    let failed = |error| in_file(folder, error);
    fs::create_dir_all(folder).map_err(failed)?;
    for (name, text) in files {
        fs::write(folder.join(name), text).map_err(failed)?;
    }
    Ok(())
}

/// Shows the static checks' problems and the bundle's hash, and exits with 1 if there is a problem.
pub(super) fn check(bundle: &Bundle, json: bool) -> Exit {
    let problems = bundle.check();
    let verdict = if problems.is_empty() {
        "passes"
    } else {
        "fails"
    };
    let summary = format!(
        "{}@{} {verdict} its checks; its hash is {}",
        bundle.id(),
        bundle.version(),
        bundle.hash()
    );

    let value = json!({
        "id": bundle.id(),
        "version": bundle.version(),
        "hash": bundle.hash(),
        "structure": bundle.structure(),
        "problems": problems,
    });
    show(
        json,
        &value,
        problems.iter().map(ToString::to_string).chain([summary]),
    )?;
    Ok(exit_code(problems.is_empty()))
}

/// Shows a unified diff of each file that differs between two bundles.
pub(super) async fn diff(old: &Path, new: &Path, store: &Location, json: bool) -> Exit {
    let old = load_bundle(old, store).await?;
    let new = load_bundle(new, store).await?;

    let names: BTreeSet<&String> = old.files().keys().chain(new.files().keys()).collect();
    let mut files = Vec::new();
    let mut lines = Vec::new();
    for name in names {
        let before = old.files().get(name).map_or("", String::as_str);
        let after = new.files().get(name).map_or("", String::as_str);
        if before != after {
            let changes = TextDiff::from_lines(before, after);
            let text = changes
                .unified_diff()
                .header(&format!("a/{name}"), &format!("b/{name}"))
                .to_string();
            files.push(json!({ "file": name, "diff": text }));
            lines.push(text.trim_end_matches('\n').to_owned());
        }
    }

    let same_structure = old.structure() == new.structure();
    if lines.is_empty() {
        lines.push("the bundles are the same".to_owned());
    } else if !same_structure {
        lines.push("the structures differ: one program cannot use both".to_owned());
    }
    show(
        json,
        &json!({ "same_structure": same_structure, "files": files }),
        lines,
    )
}

/// Loads a bundle from a folder, or from the registry if `source` is `ID@VERSION` and no folder
/// has that name.
async fn load_bundle(source: &Path, store: &Location) -> Result<Bundle, Box<dyn Error>> {
    match source.to_string_lossy().parse::<BundleName>() {
        Ok(name) if !source.is_dir() => {
            let registry = Registry::open_existing(store.open().await?).await?;
            Ok(registry.get(&name.id, &name.version).await?)
        }
        _ => Ok(Bundle::open(source)?),
    }
}
