//! The parts of a ZIP archive, and the relationships between them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Cursor, Read};

use hayro::kurbo::Insets;
use zip::ZipArchive;

use super::{encrypted, xml};
use crate::error::{DocumentError, Result};
use crate::limits::Budget;

/// The longest name of a part, which is copied for each reference to it.
const MAX_NAME_BYTES: usize = 1024;

/// The index of a part in its archive.
pub(super) type PartId = usize;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// The parts' normalised names, in the archive's order.
    names: Vec<String>,
    ids: HashMap<String, PartId>,
    taken: HashSet<PartId>,
    /// How each image that has been read was cropped.
    pub(super) crops: HashMap<PartId, Insets>,
}

/// The type and the target of each relationship to a part of the package, by its id.
#[derive(Default)]
pub(super) struct Relationships(BTreeMap<String, (String, PartId)>);

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(DocumentError::damaged)?;
        let names = archive
            .file_names_raw()
            .map(|name| normalize(&String::from_utf8_lossy(name)));
        let names: Vec<_> = names.collect();
        if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            return Err(DocumentError::too_large(format!(
                "{MAX_NAME_BYTES} bytes in a part's name"
            )));
        }

        let ids = names.iter().cloned().zip(0..).collect();
        Ok(Self {
            archive,
            names,
            ids,
            taken: HashSet::new(),
            crops: HashMap::new(),
        })
    }

    /// Counts the size of every part by unpacking it, since the sizes in the headers may be false.
    pub(super) fn count_unpacked(&mut self, budget: &mut Budget) -> Result<()> {
        // Of two parts with one name, calamine might read the one that has not been checked.
        if self.ids.len() < self.names.len() {
            return Err(DocumentError::damaged(
                "two of its parts have the same name",
            ));
        }

        for id in 0..self.archive.len() {
            if self
                .archive
                .by_index_raw(id)
                .is_ok_and(|part| part.encrypted())
            {
                return Err(encrypted());
            }

            let part = self.archive.by_index(id).map_err(DocumentError::damaged)?;
            let mut part = part.take(budget.unpacked_bytes_left() as u64 + 1);
            let size = io::copy(&mut part, &mut io::sink()).map_err(DocumentError::damaged)?;
            budget.unpack(size as usize)?;
            budget.check_time()?;
        }
        Ok(())
    }

    pub(super) fn find(&self, name: &str) -> Option<PartId> {
        self.ids.get(&normalize(name)).copied()
    }

    pub(super) fn name(&self, id: PartId) -> &str {
        &self.names[id]
    }

    /// Returns the parts whose names end in `suffix`, which is in lower case.
    pub(super) fn ending_in(&self, suffix: &str) -> Vec<PartId> {
        (0..self.names.len())
            .filter(|id| self.name(*id).ends_with(suffix))
            .collect()
    }

    pub(super) fn is_taken(&self, id: PartId) -> bool {
        self.taken.contains(&id)
    }

    /// Unpacks a part. Each is given out once, so that references cannot multiply the work.
    pub(super) fn take(&mut self, id: PartId) -> Result<Vec<u8>> {
        if !self.taken.insert(id) {
            return Err(DocumentError::damaged(format!(
                "`{}` is used twice",
                self.name(id)
            )));
        }

        let mut bytes = Vec::new();
        let mut part = self.archive.by_index(id).map_err(DocumentError::damaged)?;
        part.read_to_end(&mut bytes)
            .map_err(DocumentError::damaged)?;
        Ok(bytes)
    }

    pub(super) fn take_text(&mut self, id: PartId) -> Result<String> {
        let bytes = self.take(id)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    /// Returns the text of an XML part, or an empty element if there is no such part.
    pub(super) fn take_optional(&mut self, id: Option<PartId>) -> Result<String> {
        id.map_or(Ok("<none/>".to_owned()), |id| self.take_text(id))
    }

    pub(super) fn take_named(&mut self, name: &str) -> Result<String> {
        let missing = || DocumentError::damaged(format!("`{name}` is missing"));
        self.take_text(self.find(name).ok_or_else(missing)?)
    }

    /// Returns the relationships of a part, or of the package itself for `None`.
    pub(super) fn relationships(&mut self, source: Option<PartId>) -> Result<Relationships> {
        let source = source.map_or("", |id| self.name(id)).to_owned();
        let (folder, file) = source.rsplit_once('/').unwrap_or(("", &source));
        let text = self.take_optional(self.find(&format!("{folder}/_rels/{file}.rels")))?;
        let tree = xml::parse(&text)?;

        let entries = tree.root_element().children().filter_map(|node| {
            let target = node
                .attribute("Target")
                .filter(|target| target.len() <= MAX_NAME_BYTES)?;
            let base = if target.starts_with('/') { "" } else { folder };
            let part = self.find(&format!("{base}/{target}"))?;
            let kind = node.attribute("Type")?.rsplit('/').next()?;
            Some((node.attribute("Id")?.to_owned(), (kind.to_owned(), part)))
        });
        Ok(Relationships(entries.collect()))
    }
}

impl Relationships {
    pub(super) fn target(&self, id: &str) -> Option<PartId> {
        self.0.get(id).map(|(_, part)| *part)
    }

    /// Returns the target of a relationship whose type's URI ends in `wanted`.
    pub(super) fn of_type(&self, wanted: &str) -> Option<PartId> {
        self.0
            .values()
            .find(|(kind, _)| kind == wanted)
            .map(|(_, part)| *part)
    }
}

/// Returns a part's name in lower case, and without empty, `.` and `..` segments.
fn normalize(name: &str) -> String {
    let mut segments = Vec::new();
    for segment in name.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.join("/").to_ascii_lowercase()
}
