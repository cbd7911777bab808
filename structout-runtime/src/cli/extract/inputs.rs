//! Finds the inputs of `extract`, and puts each into the queue with the hash of its content.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;
use structout_runtime::eval::Case;

use super::queue::{self, Entry, Name, Origin, Place};
use super::{Arguments, folders, jsonl, pages};
use crate::documents::{STANDARD_INPUT, read_bytes};
use crate::files::{content_hash, in_file, json_hash, resolve};
use crate::job::Job;
use crate::job::line::Cause;

pub(super) struct Inputs<'a> {
    arguments: &'a Arguments,
    job: &'a Job,
    exports: &'a BTreeSet<String>,
    database: &'a Connection,
    /// The page of `--html`, and the folder of pages beside it.
    pages: Vec<PathBuf>,
}

/// Returns the entry of an input that cannot be read, and which only its `identity` tells from others.
fn unreadable(id: String, identity: &str, cause: Cause) -> Entry {
    Entry {
        hash: json_hash(&(identity, &cause.message)),
        shown: shown_id(&id),
        id,
        name: Name::Content,
        origin: Origin {
            place: Place::Nowhere(cause),
            case: Case::default(),
        },
        bytes: Vec::new(),
    }
}

/// Returns an id, which is JSON, without the quotes if it is a string.
pub(super) fn shown_id(id: &str) -> String {
    serde_json::from_str(id).unwrap_or_else(|_| id.to_owned())
}

impl<'a> Inputs<'a> {
    pub(super) fn new(
        arguments: &'a Arguments,
        job: &'a Job,
        exports: &'a BTreeSet<String>,
        database: &'a Connection,
    ) -> Self {
        let page = arguments.options.html.iter();
        let pages = page.flat_map(|page| [resolve(page), resolve(&pages::folder_of(page))]);
        Self {
            arguments,
            job,
            exports,
            database,
            pages: pages.collect(),
        }
    }

    pub(super) fn add_all(&self) -> Result<(), Box<dyn Error>> {
        let Arguments { jsonl, files, .. } = self.arguments;
        match jsonl {
            Some(path) => jsonl::read(path, |line| self.add_line(path, line)),
            None if files.is_empty() => self.add_file(Path::new(STANDARD_INPUT)),
            None => files.iter().try_for_each(|path| self.add_argument(path)),
        }
    }

    fn add_argument(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        let is_folder = path != Path::new(STANDARD_INPUT)
            && path
                .metadata()
                .map_err(|error| in_file(path, error))?
                .is_dir();
        if !is_folder {
            return self.add_file(path);
        }

        let others: Vec<_> = self
            .arguments
            .other_paths()
            .map(|path| resolve(&path))
            .collect();
        let is_own = |path: &Path| {
            let path = resolve(path);
            others.contains(&path)
                || self.exports.contains(&self.job.name_of(&path))
                || (self.is_overwritten(&path) && pages::is_page(&path))
        };
        folders::for_each_file(self.database, path, is_own, |file| self.add_file(file))
    }

    fn is_overwritten(&self, resolved: &Path) -> bool {
        self.pages.iter().any(|own| resolved.starts_with(own))
    }

    fn add_file(&self, path: &Path) -> Result<(), Box<dyn Error>> {
        let id = Value::from(path.to_string_lossy()).to_string();
        Ok(queue::add(self.database, self.file_entry(id, path)?)?)
    }

    fn file_entry(&self, id: String, path: &Path) -> Result<Entry, String> {
        let resolved = resolve(path);
        if self.is_overwritten(&resolved) {
            return Err(in_file(
                path,
                "--html would overwrite this input; write to another",
            ));
        }

        let name = self.job.name_of(&resolved);
        let bytes = match read_bytes(path) {
            Ok(bytes) => bytes,
            Err(error) => {
                let entry = unreadable(
                    id,
                    &name,
                    Cause::unreadable(in_file(path, error), Some("io")),
                );
                return Ok(Entry {
                    name: Name::File(name),
                    ..entry
                });
            }
        };

        let hash = content_hash(&bytes);
        let (name, place, bytes) = if path != Path::new(STANDARD_INPUT) && path.is_file() {
            (
                Name::File(name),
                Place::File {
                    path: path.into(),
                    hash: hash.clone(),
                },
                Vec::new(),
            )
        } else {
            (
                Name::Content,
                Place::Queue {
                    name: path.to_string_lossy().into(),
                },
                bytes,
            )
        };
        Ok(Entry {
            shown: shown_id(&id),
            id,
            hash,
            name,
            origin: Origin {
                place,
                case: Case::default(),
            },
            bytes,
        })
    }

    fn add_line(&self, source: &Path, line: jsonl::Line) -> Result<(), Box<dyn Error>> {
        let id = line.id.clone().unwrap_or_else(|| line.number.to_string());
        let mut entry = match line.content {
            Err(why) => unreadable(
                id,
                "",
                Cause::unreadable(format!("line {}: {why}", line.number), None),
            ),
            Ok((case, file)) => {
                let mut entry = match &file {
                    // The dot keeps a file that is named `-` from being taken for standard input.
                    Some(file) => {
                        self.file_entry(id, &Path::new(".").join(source.with_file_name(file)))?
                    }
                    None => Entry {
                        hash: content_hash(&case.input),
                        shown: shown_id(&id),
                        id,
                        name: Name::Content,
                        origin: Origin {
                            place: Place::Line,
                            case: Case::default(),
                        },
                        bytes: Vec::new(),
                    },
                };
                if !(case.context.is_empty() && case.history.is_empty()) {
                    entry.hash = json_hash(&(&entry.hash, &case.context, &case.history));
                }
                if let Some(file) = file.filter(|_| line.id.is_none()) {
                    entry.shown = file;
                }
                entry.origin.case = case;
                entry
            }
        };

        if line.id.is_some() && source != Path::new(STANDARD_INPUT) && source.is_file() {
            entry.name = Name::Line(self.job.name_of(&resolve(source)));
        }
        Ok(queue::add(self.database, entry)?)
    }
}
