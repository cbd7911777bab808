//! A JSON Schema's text as a tree that keeps its order, and where its references lead. Nothing is ever fetched.

use std::collections::{BTreeMap, HashMap, HashSet};

use url::Url;

use crate::contract::SchemaError;
use crate::decode::reader::Reader;
use crate::tree::{Tree, Value};

const MAX_BYTES: usize = 1 << 20;
/// Of the schemas that apply to one value, by way of each other.
const MAX_CHAIN: usize = 32;
const MAX_APPLIED: usize = 20_000;

/// Within one document, a dynamic reference nearly always leads where a plain one would.
const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose schemas apply to the value itself, to its parts, and to nothing.
const IN_PLACE: &str = "allOf anyOf oneOf not if then else dependentSchemas dependencies";
const OF_PARTS: &str = "properties patternProperties additionalProperties unevaluatedProperties propertyNames \
    items prefixItems additionalItems unevaluatedItems contains";
const UNAPPLIED: &str = "$defs definitions";
/// Of all these, those that hold their schemas by name.
const BY_NAME: &str =
    "properties patternProperties dependentSchemas dependencies $defs definitions";

pub(super) fn is_among(keywords: &str, keyword: &str) -> bool {
    keywords
        .split_ascii_whitespace()
        .any(|known| known == keyword)
}

pub(super) fn holds_schemas(keyword: &str) -> bool {
    [IN_PLACE, OF_PARTS, UNAPPLIED]
        .into_iter()
        .any(|keywords| is_among(keywords, keyword))
}

/// A part of the document is known by the byte at which it starts.
pub(super) fn id(tree: &Tree) -> usize {
    tree.span.start
}

pub(super) fn read(text: &str) -> Result<Tree, SchemaError> {
    if text.len() > MAX_BYTES {
        return Err(SchemaError::new("the schema is over the limit of 1 MiB"));
    }
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<serde_json::Value>(text)
        .map_err(|error| SchemaError::new(format!("the schema is not JSON: {error}")))?;
    Reader::value(text).ok_or_else(|| SchemaError::new("the schema is nested too deeply"))
}

fn subschemas<'d>(schema: &'d Tree, keywords: &str) -> Vec<&'d Tree> {
    let mut found = Vec::new();
    for (keyword, value) in schema
        .members()
        .iter()
        .filter(|(keyword, _)| is_among(keywords, keyword))
    {
        if is_among(BY_NAME, keyword) || matches!(value.value, Value::List(_)) {
            found.extend(value.parts());
        } else {
            found.push(value);
        }
    }
    found
}

pub(super) struct Document<'d> {
    pub(super) root: &'d Tree,
    /// Before 2019, whatever stands beside a `$ref` is ignored.
    pub(super) is_before_2019: bool,
    schemas: BTreeMap<usize, &'d Tree>,
    /// Where each schema's references lead.
    targets: HashMap<usize, Vec<&'d Tree>>,
    /// The last word of a reference to each schema that has one.
    names: HashMap<usize, String>,
}

/// What the schemas that have been met are called, and the references that have yet to be followed.
#[derive(Default)]
struct Survey<'d> {
    by_address: HashMap<Url, &'d Tree>,
    references: Vec<(&'d Tree, &'d Tree, Url)>,
}

impl<'d> Document<'d> {
    pub(super) fn new(root: &'d Tree) -> Result<Self, SchemaError> {
        let draft = root.get("$schema").and_then(Tree::text).unwrap_or_default();
        let mut document = Self {
            root,
            is_before_2019: draft.contains("draft-0"),
            schemas: BTreeMap::new(),
            targets: HashMap::new(),
            names: HashMap::new(),
        };
        let base =
            Url::parse("json-schema:///").map_err(|error| SchemaError::new(error.to_string()))?;
        let mut survey = Survey::default();
        survey.by_address.insert(base.clone(), root);
        document.visit(root, &base, &mut survey);
        while let Some((schema, reference, base)) = survey.references.pop() {
            document.follow(schema, reference, &base, &mut survey)?;
        }
        let mut counts = HashMap::new();
        for schema in document.schemas.values() {
            document.count_applied(schema, 0, &mut counts)?;
        }
        Ok(document)
    }

    fn visit(&mut self, schema: &'d Tree, outer: &Url, survey: &mut Survey<'d>) {
        if self.schemas.insert(id(schema), schema).is_some() {
            return;
        }
        let text = |keyword| schema.get(keyword).and_then(Tree::text);
        let own = text("$id").or(text("id").filter(|_| self.is_before_2019));
        let mut base = outer.clone();
        if let Some(address) = own.and_then(|own| outer.join(own).ok()) {
            base.clone_from(&address);
            base.set_fragment(None);
            let is_anchor = address
                .fragment()
                .is_some_and(|fragment| !fragment.is_empty());
            survey
                .by_address
                .insert(if is_anchor { address } else { base.clone() }, schema);
        }
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(text) {
            let mut address = base.clone();
            address.set_fragment(Some(anchor));
            survey.by_address.insert(address, schema);
        }
        for reference in REFERENCES.iter().filter_map(|keyword| schema.get(keyword)) {
            survey.references.push((schema, reference, base.clone()));
        }
        for inner in [IN_PLACE, OF_PARTS, UNAPPLIED]
            .into_iter()
            .flat_map(|keywords| subschemas(schema, keywords))
        {
            self.visit(inner, &base, survey);
        }
    }

    fn follow(
        &mut self,
        schema: &'d Tree,
        reference: &'d Tree,
        base: &Url,
        survey: &mut Survey<'d>,
    ) -> Result<(), SchemaError> {
        let written = reference
            .text()
            .ok_or_else(|| self.error(reference, "must be a string"))?;
        let nowhere = || {
            self.error(
                reference,
                &format!("{written:?} leads to nothing in this schema"),
            )
        };
        let address = base.join(written).map_err(|_| nowhere())?;
        let mut home = address.clone();
        home.set_fragment(None);
        let Some(&resource) = survey.by_address.get(&home) else {
            let advice = "is outside this schema, and nothing is fetched; copy it under `$defs`";
            return Err(self.error(reference, &format!("{written:?} {advice}")));
        };
        let fragment = address.fragment().unwrap_or_default();
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            pointed_at(resource, &fragment)
        } else {
            survey.by_address.get(&address).copied()
        };
        let target = target.ok_or_else(nowhere)?;
        let last_word = written
            .rsplit(['/', '#'])
            .next()
            .filter(|word| !word.is_empty());
        self.names
            .insert(id(target), last_word.unwrap_or("Root").to_owned());
        self.targets.entry(id(schema)).or_default().push(target);
        // It may lie under a key that is no keyword, as OpenAPI's `components` is.
        self.visit(target, &home, survey);
        Ok(())
    }

    /// How many schemas apply to a value by way of this one, and the longest chain of them. A validator goes through
    /// them all, so they must not lead in a circle or multiply.
    fn count_applied(
        &self,
        schema: &'d Tree,
        chain: usize,
        counts: &mut HashMap<usize, (usize, usize)>,
    ) -> Result<(usize, usize), SchemaError> {
        let (mut count, mut longest) = counts.get(&id(schema)).copied().unwrap_or((1, 0));
        if chain + longest > MAX_CHAIN {
            let message =
                format!("references lead in a circle, or through more than {MAX_CHAIN} schemas");
            return Err(self.error(schema, &message));
        }
        if counts.contains_key(&id(schema)) {
            return Ok((count, longest));
        }
        for inner in subschemas(schema, IN_PLACE)
            .into_iter()
            .chain(self.targets_of(schema))
        {
            let (its_count, its_longest) = self.count_applied(inner, chain + 1, counts)?;
            count += its_count;
            longest = longest.max(its_longest + 1);
        }
        // It goes through them once more to see what they have evaluated.
        if schema
            .get("unevaluatedProperties")
            .or(schema.get("unevaluatedItems"))
            .is_some()
        {
            count *= 2;
        }
        if count > MAX_APPLIED {
            return Err(self.error(
                schema,
                &format!("more than {MAX_APPLIED} schemas apply to one value"),
            ));
        }
        counts.insert(id(schema), (count, longest));
        Ok((count, longest))
    }

    fn targets_of(&self, schema: &Tree) -> impl DoubleEndedIterator<Item = &'d Tree> {
        self.targets.get(&id(schema)).into_iter().flatten().copied()
    }

    pub(super) fn is_schema(&self, tree: &Tree) -> bool {
        self.schemas.contains_key(&id(tree))
    }

    /// The most branches of one union that can lead further, where references let that repeat.
    pub(super) fn branching(&self) -> usize {
        let leads_further = |branch: &&&Tree| {
            let is_reference = |keyword| REFERENCES.contains(&keyword);
            branch
                .members()
                .iter()
                .any(|(keyword, _)| holds_schemas(keyword) || is_reference(keyword))
        };
        let width = |schema: &&Tree| {
            subschemas(schema, "anyOf oneOf")
                .iter()
                .filter(leads_further)
                .count()
        };
        if self.targets.is_empty() {
            1
        } else {
            self.schemas.values().map(width).max().unwrap_or(0).max(1)
        }
    }

    /// The schemas that can apply to a value or to a part of it.
    pub(super) fn in_use(&self) -> Vec<&'d Tree> {
        let mut found = BTreeMap::new();
        let mut pending = vec![self.root];
        while let Some(schema) = pending.pop() {
            if found.insert(id(schema), schema).is_none() {
                pending.extend(
                    subschemas(schema, IN_PLACE)
                        .into_iter()
                        .chain(subschemas(schema, OF_PARTS)),
                );
                pending.extend(self.targets_of(schema));
            }
        }
        found.into_values().collect()
    }

    /// Whether the draft ignores the schema's keywords.
    pub(super) fn is_only_reference(&self, schema: &Tree) -> bool {
        self.is_before_2019 && schema.get("$ref").is_some()
    }

    /// What references call the schema, if any leads to it.
    pub(super) fn name_of(&self, schema: &Tree) -> Option<&str> {
        self.names.get(&id(schema)).map(String::as_str)
    }

    /// The schemas, each followed by those that its `$ref` and `allOf` bring in. The error is one that is `false`.
    pub(super) fn with_their_parts(
        &self,
        mut pending: Vec<&'d Tree>,
    ) -> Result<Vec<&'d Tree>, &'d Tree> {
        let mut parts = Vec::new();
        let mut seen = HashSet::new();
        pending.reverse();
        while let Some(schema) = pending.pop() {
            // zod writes `undefined` as `{"not": {}}`.
            let takes_all = |other: &Tree| {
                matches!(&other.value, Value::Bool(true))
                    || other.value == Value::Object(Vec::new())
            };
            if schema.value == Value::Bool(false) || schema.get("not").is_some_and(takes_all) {
                return Err(schema);
            }
            if !seen.insert(id(schema)) {
                continue;
            }
            parts.push(schema);
            if !self.is_only_reference(schema) {
                pending.extend(subschemas(schema, "allOf").into_iter().rev());
            }
            pending.extend(self.targets_of(schema).rev());
        }
        Ok(parts)
    }

    /// Unknown keywords are allowed, so any JSON object is a schema that takes every value. None is meant as one.
    pub(super) fn refuse_other_json(&self) -> Result<(), SchemaError> {
        let holders = "parameters input_schema inputSchema schema function json_schema";
        let is_keyword = |key: &str| {
            key.starts_with('$')
                || holds_schemas(key)
                || is_among("title description default examples", key)
        };
        let keys = || self.root.members().iter().map(|(key, _)| key);
        let message = match (
            keys().find(|key| is_among(holders, key)),
            keys().find(|key| !is_keyword(key)),
        ) {
            (Some(holder), _) => {
                format!("this holds a schema, and is none; give what is under `{holder}`")
            }
            (_, Some(key)) => {
                format!("`{key}` is no keyword, and there is no `type`; give a JSON Schema")
            }
            _ => return Ok(()),
        };
        Err(self.error(self.root, &message))
    }

    pub(super) fn error(&self, at: &Tree, message: &str) -> SchemaError {
        let mut location = "#".to_owned();
        let mut here = self.root;
        while let Some(position) = here.parts().position(|part| part.span.contains(&id(at))) {
            let key = here
                .members()
                .get(position)
                .map(|(key, _)| key.replace('~', "~0").replace('/', "~1"));
            location = format!("{location}/{}", key.unwrap_or_else(|| position.to_string()));
            here = here.parts().nth(position).unwrap_or(at);
        }
        SchemaError::new(message).at(location)
    }
}

fn pointed_at<'d>(mut tree: &'d Tree, pointer: &str) -> Option<&'d Tree> {
    for step in pointer.split('/').skip(1) {
        tree = match tree.value {
            Value::List(_) => tree.items().get(step.parse::<usize>().ok()?)?,
            _ => tree.get(&step.replace("~1", "/").replace("~0", "~"))?,
        };
    }
    Some(tree)
}
