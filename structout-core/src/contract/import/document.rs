//! Parses a JSON Schema into a tree that keeps its order, and resolves its references. Nothing is
//! ever fetched.

use std::collections::{BTreeMap, HashMap, HashSet};

use url::Url;

use crate::contract::SchemaError;
use crate::reader::JsonReader;
use crate::tree::{Tree, Value};

/// The limit on a schema's text, which is 1 MiB.
const MAX_BYTES: usize = 1 << 20;
/// The maximum length of a chain of `$ref`, `allOf` and the like, which all apply to one value.
const MAX_CHAIN: usize = 32;
/// The limit on the total number of schemas that apply to one value.
const MAX_APPLIED: usize = 20_000;

/// The keywords that refer to another schema. All are treated as `$ref`, because within one
/// document a dynamic reference nearly always leads where a plain one would.
const REFERENCE_KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
/// The keywords whose schemas apply to the value itself.
const IN_PLACE_KEYWORDS: &str = "allOf anyOf oneOf not if then else dependentSchemas dependencies";
/// The keywords whose schemas apply to the value's properties or items.
const CHILD_KEYWORDS: &str = "properties patternProperties additionalProperties \
    unevaluatedProperties propertyNames items prefixItems additionalItems unevaluatedItems \
    contains";
/// The keywords whose schemas apply only where a reference leads to them.
const DEFINITION_KEYWORDS: &str = "$defs definitions";
/// The keywords whose value is an object of schemas, by name.
const MAP_KEYWORDS: &str =
    "properties patternProperties dependentSchemas dependencies $defs definitions";

/// Returns true if `keyword` is in the space-separated list `keywords`.
pub(super) fn is_among(keywords: &str, keyword: &str) -> bool {
    keywords
        .split_ascii_whitespace()
        .any(|known| known == keyword)
}

/// Returns true if a keyword's value consists of subschemas.
pub(super) fn holds_schemas(keyword: &str) -> bool {
    [IN_PLACE_KEYWORDS, CHILD_KEYWORDS, DEFINITION_KEYWORDS]
        .into_iter()
        .any(|keywords| is_among(keywords, keyword))
}

/// Returns the identity of a part of the document, which is the offset of its first byte.
pub(super) fn id(tree: &Tree) -> usize {
    tree.span.start
}

/// Parses a schema's text, which must be strict JSON.
pub(super) fn read(text: &str) -> Result<Tree, SchemaError> {
    if text.len() > MAX_BYTES {
        return Err(SchemaError::new("the schema is over the limit of 1 MiB"));
    }
    let text = text.trim_start_matches('\u{feff}');

    // Our own reader repairs what it can, so serde_json decides whether the text is JSON.
    serde_json::from_str::<serde_json::Value>(text)
        .map_err(|error| SchemaError::new(format!("the schema is not JSON: {error}")))?;
    JsonReader::parse_value(text).ok_or_else(|| SchemaError::new("the schema is nested too deeply"))
}

/// Returns the schemas directly under the listed keywords of `schema`.
fn subschemas<'d>(schema: &'d Tree, keywords: &str) -> Vec<&'d Tree> {
    let mut found = Vec::new();
    for (keyword, value) in schema
        .members()
        .iter()
        .filter(|(keyword, _)| is_among(keywords, keyword))
    {
        if is_among(MAP_KEYWORDS, keyword) || matches!(value.value, Value::List(_)) {
            found.extend(value.parts());
        } else {
            found.push(value);
        }
    }
    found
}

/// A JSON Schema with its references resolved. The maps are keyed by [`id`].
pub(super) struct Document<'d> {
    pub(super) root: &'d Tree,
    /// True for drafts 4 to 7, which ignore whatever stands beside a `$ref`.
    pub(super) is_before_2019: bool,
    /// The parts of the document that are schemas, as opposed to data such as a `default`.
    schemas: BTreeMap<usize, &'d Tree>,
    /// The schemas that each schema's references lead to.
    targets: HashMap<usize, Vec<&'d Tree>>,
    /// The name of each referenced schema, which is the last segment of a reference to it.
    names: HashMap<usize, String>,
}

/// The working state for resolving a document's references.
#[derive(Default)]
struct Resolver<'d> {
    /// The schemas found so far, by the URL of their `$id` or anchor.
    by_address: HashMap<Url, &'d Tree>,
    /// The references still to follow, each as its schema, its value and its base URL.
    references: Vec<(&'d Tree, &'d Tree, Url)>,
}

impl<'d> Document<'d> {
    /// Resolves the references under `root`. Fails if one is dangling, external or circular.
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
        let mut resolver = Resolver::default();
        resolver.by_address.insert(base.clone(), root);
        document.visit(root, &base, &mut resolver);
        while let Some((schema, reference, base)) = resolver.references.pop() {
            document.follow(schema, reference, &base, &mut resolver)?;
        }

        let mut counts = HashMap::new();
        for schema in document.schemas.values() {
            document.count_applied(schema, 0, &mut counts)?;
        }
        Ok(document)
    }

    /// Registers a schema and its subschemas, and queues their references. `outer` is the base URL
    /// of the surrounding schema.
    fn visit(&mut self, schema: &'d Tree, outer: &Url, resolver: &mut Resolver<'d>) {
        if self.schemas.insert(id(schema), schema).is_some() {
            return;
        }

        let text = |keyword| schema.get(keyword).and_then(Tree::text);
        let mut own_id = text("$id");
        if own_id.is_none() && self.is_before_2019 {
            own_id = text("id");
        }
        let mut base = outer.clone();
        if let Some(address) = own_id.and_then(|own_id| outer.join(own_id).ok()) {
            base.clone_from(&address);
            base.set_fragment(None);
            let is_anchor = address
                .fragment()
                .is_some_and(|fragment| !fragment.is_empty());
            resolver
                .by_address
                .insert(if is_anchor { address } else { base.clone() }, schema);
        }
        for anchor in ["$anchor", "$dynamicAnchor"].into_iter().filter_map(text) {
            let mut address = base.clone();
            address.set_fragment(Some(anchor));
            resolver.by_address.insert(address, schema);
        }

        for reference in REFERENCE_KEYWORDS
            .iter()
            .filter_map(|keyword| schema.get(keyword))
        {
            resolver.references.push((schema, reference, base.clone()));
        }
        for inner in [IN_PLACE_KEYWORDS, CHILD_KEYWORDS, DEFINITION_KEYWORDS]
            .into_iter()
            .flat_map(|keywords| subschemas(schema, keywords))
        {
            self.visit(inner, &base, resolver);
        }
    }

    /// Resolves one reference of `schema`, and registers its target.
    fn follow(
        &mut self,
        schema: &'d Tree,
        reference: &'d Tree,
        base: &Url,
        resolver: &mut Resolver<'d>,
    ) -> Result<(), SchemaError> {
        let written = reference
            .text()
            .ok_or_else(|| self.error(reference, "must be a string"))?;
        let dangling = || {
            self.error(
                reference,
                &format!("{written:?} leads to nothing in this schema"),
            )
        };

        // The URL without its fragment names a schema, and the fragment a pointer or an anchor in
        // it.
        let address = base.join(written).map_err(|_| dangling())?;
        let mut resource_url = address.clone();
        resource_url.set_fragment(None);
        let Some(&resource) = resolver.by_address.get(&resource_url) else {
            let advice = "is outside this schema, and nothing is fetched; copy it under `$defs`";
            return Err(self.error(reference, &format!("{written:?} {advice}")));
        };

        let fragment = address.fragment().unwrap_or_default();
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            resolve_pointer(resource, &fragment)
        } else {
            resolver.by_address.get(&address).copied()
        };
        let target = target.ok_or_else(dangling)?;

        let last_segment = written
            .rsplit(['/', '#'])
            .next()
            .filter(|word| !word.is_empty());
        self.names
            .insert(id(target), last_segment.unwrap_or("Root").to_owned());
        self.targets.entry(id(schema)).or_default().push(target);
        // The target may not have been visited, if it lies under a key that is not a keyword, such
        // as OpenAPI's `components`.
        self.visit(target, &resource_url, resolver);
        Ok(())
    }

    /// Returns how many schemas apply to a value by way of this one, and the longest chain of them.
    /// A validator goes through them all, so they must not form a cycle or multiply. `chain` is the
    /// length of the chain so far, and `counts` caches the results.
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

        for inner in subschemas(schema, IN_PLACE_KEYWORDS)
            .into_iter()
            .chain(self.targets_of(schema))
        {
            let (inner_count, inner_longest) = self.count_applied(inner, chain + 1, counts)?;
            count += inner_count;
            longest = longest.max(inner_longest + 1);
        }

        // For an `unevaluated*` keyword, a validator goes through the schemas once more to see what
        // they have evaluated.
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

    /// Iterates over the schemas that a schema's references lead to.
    fn targets_of(&self, schema: &Tree) -> impl DoubleEndedIterator<Item = &'d Tree> {
        self.targets.get(&id(schema)).into_iter().flatten().copied()
    }

    /// Returns true if this part of the document is a schema, and not data such as a `default`.
    pub(super) fn is_schema(&self, tree: &Tree) -> bool {
        self.schemas.contains_key(&id(tree))
    }

    /// Returns the most branches with subschemas that any one union has. Explaining a failure can
    /// cost that factor at each level of a value. It is 1 if there are no references, since only
    /// those let a union repeat at each level.
    pub(super) fn branching_factor(&self) -> usize {
        let leads_further = |branch: &&&Tree| {
            let is_reference = |keyword| REFERENCE_KEYWORDS.contains(&keyword);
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

    /// Returns the schemas that can apply to the value or to a part of it. Definitions that nothing
    /// refers to are left out.
    pub(super) fn in_use(&self) -> Vec<&'d Tree> {
        let mut found = BTreeMap::new();
        let mut pending = vec![self.root];
        while let Some(schema) = pending.pop() {
            if found.insert(id(schema), schema).is_none() {
                pending.extend(
                    subschemas(schema, IN_PLACE_KEYWORDS)
                        .into_iter()
                        .chain(subschemas(schema, CHILD_KEYWORDS)),
                );
                pending.extend(self.targets_of(schema));
            }
        }
        found.into_values().collect()
    }

    /// Returns true if the draft ignores all the schema's keywords but its `$ref`.
    pub(super) fn is_only_reference(&self, schema: &Tree) -> bool {
        self.is_before_2019 && schema.get("$ref").is_some()
    }

    /// Returns the name that references give the schema, if any leads to it.
    pub(super) fn name_of(&self, schema: &Tree) -> Option<&str> {
        self.names.get(&id(schema)).map(String::as_str)
    }

    /// Returns the schemas, each followed by those that its `$ref` and `allOf` bring in. If one of
    /// them accepts no value, that schema is the error.
    pub(super) fn expand_all_of(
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

    /// Rejects a document that is JSON but was not meant as a schema, such as a tool definition.
    /// Unknown keywords are allowed, so any object would otherwise be a schema that accepts
    /// everything.
    pub(super) fn reject_non_schema(&self) -> Result<(), SchemaError> {
        let wrapper_keys = "parameters input_schema inputSchema schema function json_schema";
        let is_keyword = |key: &str| {
            key.starts_with('$')
                || holds_schemas(key)
                || is_among("title description default examples", key)
        };

        let keys = || self.root.members().iter().map(|(key, _)| key);
        let message = match (
            keys().find(|key| is_among(wrapper_keys, key)),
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

    /// Returns an error whose location is the JSON Pointer of the part `at`.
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

/// Returns the part of `tree` that a JSON Pointer leads to.
fn resolve_pointer<'d>(mut tree: &'d Tree, pointer: &str) -> Option<&'d Tree> {
    for step in pointer.split('/').skip(1) {
        tree = match tree.value {
            Value::List(_) => tree.items().get(step.parse::<usize>().ok()?)?,
            _ => tree.get(&step.replace("~1", "/").replace("~0", "~"))?,
        };
    }
    Some(tree)
}
