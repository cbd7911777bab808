//! Generated packages that use one stack each, with default features off, for Cargo to measure.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Fallible;

const BENCH_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

/// Returns the folder that holds the generated packages.
fn scratch_directory() -> PathBuf {
    let target = std::env::var_os("CARGO_TARGET_DIR").map(PathBuf::from);
    target
        .unwrap_or_else(|| Path::new(BENCH_DIRECTORY).join("target"))
        .join("scratch")
}

/// A set of libraries to compare. `Serde` alone is the baseline, and `HandMade` is schemars with
/// validator.
#[derive(Clone, Copy, Debug)]
pub enum Stack {
    Serde,
    Structout,
    Rstructor,
    HandMade,
}

impl Stack {
    /// Returns the stack's lines under `[dependencies]`, apart from serde's.
    fn dependencies(self) -> &'static str {
        match self {
            Self::Serde => "",
            Self::Structout => {
                concat!(
                    "structout-runtime = { path = '",
                    env!("CARGO_MANIFEST_DIR"),
                    "/../structout-runtime', default-features = false }"
                )
            }
            Self::Rstructor => {
                concat!(
                    r#"rstructor = { version = "0.6", default-features = false, "#,
                    r#"features = ["derive"] }"#,
                )
            }
            Self::HandMade => concat!(
                r#"schemars = { version = "1", default-features = false, "#,
                r#"features = ["derive", "std"] }"#,
                "\n",
                r#"validator = { version = "0.21", features = ["derive"] }"#,
            ),
        }
    }
}

/// A generated package on disk.
pub struct Package {
    directory: PathBuf,
}

impl Package {
    /// Writes a package that depends on `stack`, with an empty library.
    pub fn new(stack: Stack) -> Fallible<Self> {
        let name = format!("with-{stack:?}").to_lowercase();
        let directory = scratch_directory().join(&name);
        fs::create_dir_all(directory.join("src"))?;

        let manifest = [
            "[workspace]",
            "[package]",
            &format!("name = \"{name}\""),
            "edition = \"2024\"",
            "[dependencies]",
            r#"serde = { version = "1", features = ["derive"] }"#,
            "serde_json = \"1\"",
            stack.dependencies(),
        ];
        fs::write(directory.join("Cargo.toml"), manifest.join("\n"))?;

        // Cargo keeps the versions that the other benchmarks use, and prunes the rest.
        fs::copy(
            Path::new(BENCH_DIRECTORY).join("Cargo.lock"),
            directory.join("Cargo.lock"),
        )?;

        let package = Self { directory };
        package.write_source("")?;
        Ok(package)
    }

    pub fn write_source(&self, source: &str) -> Fallible {
        Ok(fs::write(self.directory.join("src/lib.rs"), source)?)
    }

    /// Runs Cargo with no incremental state or compiler cache, and returns its standard output.
    pub fn cargo(&self, arguments: &[&str]) -> Fallible<String> {
        let output = Command::new(env!("CARGO"))
            .args(arguments)
            .current_dir(&self.directory)
            .env("CARGO_TARGET_DIR", scratch_directory().join("target"))
            .env("CARGO_INCREMENTAL", "0")
            .env("RUSTC_WRAPPER", "")
            .output()?;
        if !output.status.success() {
            let place = self.directory.display();
            let cause = String::from_utf8_lossy(&output.stderr);
            return Err(
                format!("cargo {} failed in {place}:\n{cause}", arguments.join(" ")).into(),
            );
        }

        Ok(String::from_utf8(output.stdout)?)
    }
}
