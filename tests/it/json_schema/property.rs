//! Random schemas, with the `jsonschema` crate as the judge of what their originals allow.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use structout_runtime::Output;

use super::{assert_strict, is_sayable};

const TEXTS: [&str; 7] = ["", "a", "ab", "abcd", "7", "2026-03-03", "été"];

/// A schema, and values that it may or may not allow.
struct Made {
    schema: Value,
    values: Vec<Value>,
}

struct Maker {
    rng: Rng,
    is_draft_7: bool,
    defs: Map<String, Value>,
}

impl Maker {
    fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.rng.usize(..all.len())].clone()
    }

    /// The schema with some of these keywords.
    fn with_some(&mut self, mut schema: Value, keywords: Value) -> Value {
        for (keyword, value) in keywords.as_object().unwrap() {
            if self.rng.u8(..4) == 0 {
                schema[keyword] = value.clone();
            }
        }
        schema
    }

    fn scalar(&mut self) -> Made {
        let (kind, keywords, values) = match self.rng.u8(..5) {
            0 | 1 => (
                "string",
                json!({"minLength": 1, "maxLength": self.rng.u8(2..12), "pattern": self.pick(&["^a", "[0-9]", "^(?!ab)"]),
                    "enum": ["a", "abcd", "7"], "not": {"const": "a"}}),
                TEXTS.map(Value::from).to_vec(),
            ),
            2 => (
                "integer",
                json!({"minimum": -0.5, "exclusiveMaximum": 10, "multipleOf": 2, "enum": [0, 2, 7, 10]}),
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
        let mut made = Made {
            schema: self.with_some(json!({"type": kind}), keywords),
            values,
        };
        match self.rng.u8(..10) {
            0 => made.schema["type"] = json!([kind, "null"]),
            1 if kind != "string" => made.schema["type"] = json!([kind, "string"]),
            2 => made.schema["format"] = json!("date"),
            _ => return made,
        }
        made.values.extend([json!(null), json!("ab")]);
        made
    }

    /// Several values that are each made by `one`.
    fn several(&mut self, mut one: impl FnMut(&mut Self) -> Value) -> Vec<Value> {
        (0..8).map(|_| one(self)).collect()
    }

    fn record(&mut self, depth: u8, names: &[&str]) -> Made {
        let fields: Vec<_> = names.iter().map(|name| (*name, self.any(depth))).collect();
        let properties: Map<_, _> = fields
            .iter()
            .map(|(name, made)| (name.to_string(), made.schema.clone()))
            .collect();
        let required: Vec<_> = names.iter().filter(|_| self.rng.bool()).collect();
        let (first, last) = (names[0], names[names.len() - 1]);
        let dependent = if self.is_draft_7 {
            "dependencies"
        } else {
            "dependentRequired"
        };
        let keywords =
            json!({"additionalProperties": false, "minProperties": 1, dependent: {first: [last]}});
        let schema = self.with_some(
            json!({"type": "object", "properties": properties, "required": required}),
            keywords,
        );
        let values = self.several(|maker| {
            let mut members = Map::new();
            for (name, made) in &fields {
                // Null in a property that takes it stays null, so such a one cannot be left out.
                if required.contains(&name)
                    || made.values.contains(&Value::Null)
                    || maker.rng.bool()
                {
                    members.insert(name.to_string(), maker.pick(&made.values));
                }
            }
            members.into()
        });
        Made { schema, values }
    }

    /// A value that its own branch refuses may pass as another's unnamed properties, which are not offered.
    fn branch(&mut self, depth: u8) -> Made {
        let mut made = self.any(depth);
        let judge = judge(&self.whole(made.schema.clone()));
        made.values
            .retain(|value| !(value.is_object() || value.is_array()) || judge.is_valid(value));
        made.values.push(json!("none of them"));
        made
    }

    fn whole(&self, mut schema: Value) -> Value {
        schema["definitions"] = self.defs.clone().into();
        if self.is_draft_7 {
            schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        }
        schema
    }

    fn any(&mut self, depth: u8) -> Made {
        let Some(depth) = depth.checked_sub(1) else {
            return self.scalar();
        };
        match self.rng.u8(..10) {
            0 | 1 => self.record(depth, &["a", "b", "total"]),
            2 => {
                let item = self.any(depth);
                let keywords = json!({"minItems": 1, "maxItems": 2, "uniqueItems": true});
                let schema =
                    self.with_some(json!({"type": "array", "items": item.schema}), keywords);
                let values = self.several(|maker| {
                    (0..maker.rng.u8(1..4))
                        .map(|_| maker.pick(&item.values))
                        .collect()
                });
                Made { schema, values }
            }
            3 => {
                let (first, second) = (self.any(depth), self.any(depth));
                let keyword = if self.is_draft_7 {
                    "items"
                } else {
                    "prefixItems"
                };
                let values = self.several(|maker| {
                    json!([maker.pick(&first.values), maker.pick(&second.values)])
                });
                Made {
                    schema: json!({"type": "array", keyword: [first.schema, second.schema]}),
                    values,
                }
            }
            4 => {
                let value = self.any(depth);
                let keywords = json!({"propertyNames": {"maxLength": 2}, "maxProperties": 1});
                let schema = self.with_some(
                    json!({"type": "object", "additionalProperties": value.schema}),
                    keywords,
                );
                let values = self.several(
                    |maker| json!({maker.pick(&["k", "long"]): maker.pick(&value.values)}),
                );
                Made { schema, values }
            }
            5 | 6 => {
                let (first, second) = (self.branch(depth), self.branch(depth));
                let schema = json!({self.pick(&["anyOf", "oneOf"]): [first.schema, second.schema]});
                Made {
                    schema,
                    values: [first.values, second.values].concat(),
                }
            }
            7 => {
                let (first, second) = (self.record(depth, &["a"]), self.record(depth, &["c", "d"]));
                let values = self.several(|maker| {
                    let mut both = maker.pick(&first.values);
                    both.as_object_mut()
                        .unwrap()
                        .append(maker.pick(&second.values).as_object_mut().unwrap());
                    both
                });
                Made {
                    schema: json!({"allOf": [first.schema, second.schema]}),
                    values,
                }
            }
            8 => {
                let made = self.any(depth);
                let name = self.defs.len().to_string();
                self.defs.insert(name.clone(), made.schema);
                Made {
                    schema: json!({"$ref": format!("#/definitions/{name}")}),
                    values: made.values,
                }
            }
            _ => self.scalar(),
        }
    }
}

fn judge(schema: &Value) -> jsonschema::Validator {
    jsonschema::options()
        .should_validate_formats(true)
        .build(schema)
        .unwrap()
}

/// The value with one part replaced or removed.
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
            let at = rng.usize(..items.len());
            let item = mutated(&items[at], rng);
            if rng.bool() {
                items.push(item)
            } else {
                items[at] = item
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
    let (mut read_back, mut accepted, mut refused) = (0, 0, 0);
    for seed in 0..500 {
        let mut maker = Maker {
            rng: Rng::with_seed(seed),
            is_draft_7: seed % 2 == 0,
            defs: Map::new(),
        };
        let Made { schema, values } = maker.any(1 + (seed % 3) as u8);
        let schema = maker.whole(schema);
        let judge = judge(&schema);
        let output = match Output::from_json_schema(&schema.to_string()) {
            Ok(output) => output,
            Err(error) => {
                assert!(
                    !values.iter().any(|value| judge.is_valid(value)),
                    "seed {seed}: {error} in {schema}"
                );
                continue;
            }
        };
        assert_strict(&output);
        for value in &values {
            let mut replies = vec![value.clone()];
            if judge.is_valid(value) {
                let context = format!("seed {seed}: {value} under {schema}");
                let reply = output
                    .reply_for(value)
                    .unwrap_or_else(|wrong| panic!("{context}: {wrong}"));
                assert!(is_sayable(&output, &reply), "{context}: {reply}");
                let parsed = output.parser().exact(true).parse(&reply);
                assert_eq!(
                    parsed.map(|parsed| parsed.value).as_ref(),
                    Ok(value),
                    "{context}: {reply}"
                );
                read_back += 1;
                let reply = serde_json::from_str(&reply).unwrap();
                replies.extend((0..4).map(|_| mutated(&reply, &mut maker.rng)));
            }
            for reply in replies {
                match output.parser().parse(&reply.to_string()) {
                    Ok(parsed) => {
                        assert!(
                            judge.is_valid(&parsed.value),
                            "seed {seed}: {reply} under {schema}"
                        );
                        accepted += 1;
                    }
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(
        read_back > 800 && accepted > 800 && refused > 800,
        "{read_back} {accepted} {refused}"
    );
}
