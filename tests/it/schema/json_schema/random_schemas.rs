//! A property test over random schemas: an imported schema accepts the same values as its original,
//! according to the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use structout_runtime::Output;

use super::{assert_strict, strict_schema_allows};

/// The values that are tried against a string schema.
const TEXTS: [&str; 7] = ["", "a", "ab", "abcd", "7", "2026-03-03", "été"];

/// A random schema, with values that it may or may not allow.
struct Generated {
    schema: Value,
    values: Vec<Value>,
}

/// Generates random schemas. A `depth` argument is how many more levels a schema may nest.
struct Generator {
    rng: Rng,
    /// If true, schemas use draft 7's keywords in place of those of draft 2020-12.
    is_draft_7: bool,
    /// The definitions that the `$ref`s generated so far point to.
    defs: Map<String, Value>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    /// Adds each of the keywords to the schema with a probability of 1 in 4.
    fn with_some_keywords(&mut self, mut schema: Value, keywords: Value) -> Value {
        for (keyword, value) in keywords.as_object().unwrap() {
            if self.rng.u8(..4) == 0 {
                schema[keyword] = value.clone();
            }
        }
        schema
    }

    /// Generates a schema for a string, a number or a boolean.
    fn scalar(&mut self) -> Generated {
        let (kind, keywords, values) = match self.rng.u8(..5) {
            0 | 1 => (
                "string",
                json!({
                    "minLength": 1,
                    "maxLength": self.rng.u8(2..12),
                    "pattern": self.pick(&["^a", "[0-9]", "^(?!ab)"]),
                    "enum": ["a", "abcd", "7"],
                    "not": {"const": "a"},
                }),
                TEXTS.map(Value::from).to_vec(),
            ),
            2 => (
                "integer",
                json!({
                    "minimum": -0.5,
                    "exclusiveMaximum": 10,
                    "multipleOf": 2,
                    "enum": [0, 2, 7, 10],
                }),
                [-1, 0, 2, 7, 10].map(Value::from).to_vec(),
            ),
            3 => (
                "number",
                json!({"exclusiveMinimum": 0, "maximum": 2.5, "multipleOf": 0.5, "const": 2.5}),
                vec![json!(0), json!(0.25), json!(2), json!(2.5), json!(3)],
            ),
            _ => (
                "boolean",
                json!({"const": true}),
                vec![json!(true), json!(false)],
            ),
        };
        let mut generated = Generated {
            schema: self.with_some_keywords(json!({"type": kind}), keywords),
            values,
        };

        // Sometimes the schema gets a second type or a format.
        match self.rng.u8(..10) {
            0 => generated.schema["type"] = json!([kind, "null"]),
            1 if kind != "string" => generated.schema["type"] = json!([kind, "string"]),
            2 => generated.schema["format"] = json!("date"),
            _ => return generated,
        }
        generated.values.extend([json!(null), json!("ab")]);
        generated
    }

    /// Returns eight values, each made by `generate`.
    fn random_values(&mut self, mut generate: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..8).map(|_| generate(self)).collect()
    }

    /// Generates a schema for an object with these properties, some of them required.
    fn object(&mut self, depth: u8, names: &[&str]) -> Generated {
        let fields: Vec<_> = names
            .iter()
            .map(|name| (*name, self.any_schema(depth)))
            .collect();
        let properties: Map<_, _> = fields
            .iter()
            .map(|(name, generated)| (name.to_string(), generated.schema.clone()))
            .collect();
        let mut required: Vec<_> = names.iter().collect();
        required.retain(|_| self.rng.bool());

        let first = names[0];
        let last = names[names.len() - 1];
        let dependent = if self.is_draft_7 {
            "dependencies"
        } else {
            "dependentRequired"
        };
        let keywords =
            json!({"additionalProperties": false, "minProperties": 1, dependent: {first: [last]}});
        let schema = self.with_some_keywords(
            json!({"type": "object", "properties": properties, "required": required}),
            keywords,
        );

        let values = self.random_values(|generator| {
            let mut members = Map::new();
            for (name, generated) in &fields {
                // A nullable property that the model leaves out decodes as null, so it is always
                // given.
                if required.contains(&name)
                    || generated.values.contains(&Value::Null)
                    || generator.rng.bool()
                {
                    members.insert(name.to_string(), generator.pick(&generated.values));
                }
            }
            members.into()
        });
        Generated { schema, values }
    }

    /// Generates one branch of a union. Objects and arrays that the branch rejects are dropped,
    /// because they could pass as another branch's unnamed properties, which a model is not
    /// offered.
    fn branch(&mut self, depth: u8) -> Generated {
        let mut generated = self.any_schema(depth);
        let validator = validator_for(&self.document(generated.schema.clone()));
        generated
            .values
            .retain(|value| !(value.is_object() || value.is_array()) || validator.is_valid(value));
        generated.values.push(json!("none of them"));
        generated
    }

    /// Makes a schema the root of a document, with the definitions and the draft.
    fn document(&self, mut schema: Value) -> Value {
        schema["definitions"] = self.defs.clone().into();
        if self.is_draft_7 {
            schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        }
        schema
    }

    /// Generates a schema of any form.
    fn any_schema(&mut self, depth: u8) -> Generated {
        let Some(depth) = depth.checked_sub(1) else {
            return self.scalar();
        };
        match self.rng.u8(..10) {
            0 | 1 => self.object(depth, &["a", "b", "total"]),
            2 => self.list(depth),
            3 => self.tuple(depth),
            4 => self.map(depth),
            5 | 6 => self.union(depth),
            7 => self.all_of(depth),
            8 => self.reference(depth),
            _ => self.scalar(),
        }
    }

    /// Generates a schema for an array whose items share one schema.
    fn list(&mut self, depth: u8) -> Generated {
        let item = self.any_schema(depth);
        let keywords = json!({"minItems": 1, "maxItems": 2, "uniqueItems": true});
        let schema =
            self.with_some_keywords(json!({"type": "array", "items": item.schema}), keywords);

        let values = self.random_values(|generator| {
            (0..generator.rng.u8(1..4))
                .map(|_| generator.pick(&item.values))
                .collect()
        });
        Generated { schema, values }
    }

    /// Generates a schema for an array with a schema for each of its two items.
    fn tuple(&mut self, depth: u8) -> Generated {
        let first = self.any_schema(depth);
        let second = self.any_schema(depth);
        let keyword = if self.is_draft_7 {
            "items"
        } else {
            "prefixItems"
        };
        let schema = json!({"type": "array", keyword: [first.schema, second.schema]});

        let values = self.random_values(|generator| {
            json!([
                generator.pick(&first.values),
                generator.pick(&second.values)
            ])
        });
        Generated { schema, values }
    }

    /// Generates a schema for an object with any keys, whose values share one schema.
    fn map(&mut self, depth: u8) -> Generated {
        let value = self.any_schema(depth);
        let keywords = json!({"propertyNames": {"maxLength": 2}, "maxProperties": 1});
        let schema = self.with_some_keywords(
            json!({"type": "object", "additionalProperties": value.schema}),
            keywords,
        );

        let values = self.random_values(
            |generator| json!({generator.pick(&["k", "long"]): generator.pick(&value.values)}),
        );
        Generated { schema, values }
    }

    /// Generates an `anyOf` or a `oneOf` with two branches.
    fn union(&mut self, depth: u8) -> Generated {
        let first = self.branch(depth);
        let second = self.branch(depth);
        Generated {
            schema: json!({self.pick(&["anyOf", "oneOf"]): [first.schema, second.schema]}),
            values: [first.values, second.values].concat(),
        }
    }

    /// Generates an `allOf` of two objects with different properties.
    fn all_of(&mut self, depth: u8) -> Generated {
        let first = self.object(depth, &["a"]);
        let second = self.object(depth, &["c", "d"]);
        let schema = json!({"allOf": [first.schema, second.schema]});

        let values = self.random_values(|generator| {
            let mut both = generator.pick(&first.values);
            both.as_object_mut()
                .unwrap()
                .append(generator.pick(&second.values).as_object_mut().unwrap());
            both
        });
        Generated { schema, values }
    }

    /// Generates a new definition, and returns a `$ref` to it.
    fn reference(&mut self, depth: u8) -> Generated {
        let target = self.any_schema(depth);
        let name = self.defs.len().to_string();
        self.defs.insert(name.clone(), target.schema);
        Generated {
            schema: json!({"$ref": format!("#/definitions/{name}")}),
            values: target.values,
        }
    }
}

/// Compiles the schema with the `jsonschema` crate, with `format` keywords enforced.
fn validator_for(schema: &Value) -> jsonschema::Validator {
    jsonschema::options()
        .should_validate_formats(true)
        .build(schema)
        .unwrap()
}

/// Returns a copy of the value with one part replaced, added or removed.
fn mutated(value: &Value, rng: &mut Rng) -> Value {
    let mut value = value.clone();
    match &mut value {
        Value::Object(members) if !members.is_empty() && rng.u8(..8) > 0 => {
            let key = members
                .keys()
                .nth(rng.usize(..members.len()))
                .unwrap()
                .clone();
            let member = members.remove(&key).unwrap();
            if rng.u8(..6) > 0 {
                members.insert(key, mutated(&member, rng));
            }
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..4) > 0 => {
            let index = rng.usize(..items.len());
            let item = mutated(&items[index], rng);
            if rng.bool() {
                items.push(item)
            } else {
                items[index] = item
            }
        }
        _ => {
            return rng
                .choice([
                    json!(null),
                    json!(7),
                    json!(0.25),
                    json!(false),
                    json!("a"),
                    json!([]),
                    json!({}),
                ])
                .unwrap();
        }
    }
    value
}

#[test]
fn an_imported_schema_allows_what_its_original_does_and_nothing_else() {
    let mut round_trips = 0;
    let mut accepted = 0;
    let mut rejected = 0;

    for seed in 0..500 {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            is_draft_7: seed % 2 == 0,
            defs: Map::new(),
        };
        let Generated { schema, values } = generator.any_schema(1 + (seed % 3) as u8);
        let schema = generator.document(schema);
        let validator = validator_for(&schema);

        // The import may fail only for a schema that allows none of the values.
        let output = match Output::from_json_schema(&schema.to_string()) {
            Ok(output) => output,
            Err(error) => {
                assert!(
                    !values.iter().any(|value| validator.is_valid(value)),
                    "seed {seed}: {error} in {schema}"
                );
                continue;
            }
        };

        assert_strict(&output);

        for value in &values {
            let mut replies = vec![value.clone()];

            // Every valid value can be written by a model, and decodes to itself.
            if validator.is_valid(value) {
                let context = format!("seed {seed}: {value} under {schema}");
                let reply = output
                    .reply_for(value)
                    .unwrap_or_else(|error| panic!("{context}: {error}"));
                assert!(strict_schema_allows(&output, &reply), "{context}: {reply}");

                let parsed = output.parser().exact(true).parse(&reply);
                assert_eq!(
                    parsed.map(|parsed| parsed.value).as_ref(),
                    Ok(value),
                    "{context}: {reply}"
                );
                round_trips += 1;

                let reply = serde_json::from_str(&reply).unwrap();
                replies.extend((0..4).map(|_| mutated(&reply, &mut generator.rng)));
            }

            // Whatever else is accepted must be valid under the original schema.
            for reply in replies {
                match output.parser().parse(&reply.to_string()) {
                    Ok(parsed) => {
                        assert!(
                            validator.is_valid(&parsed.value),
                            "seed {seed}: {reply} under {schema}"
                        );
                        accepted += 1;
                    }
                    Err(_) => rejected += 1,
                }
            }
        }
    }

    // Each outcome must be common, or the test would prove little.
    assert!(
        round_trips > 800 && accepted > 800 && rejected > 800,
        "{round_trips} {accepted} {rejected}"
    );
}
