//! The schemas of a function-calling data set can be imported and sent in strict mode.

use serde_json::{Map, Value, json};
use structout_runtime::Mode;
use structout_runtime::schema::Dialect;

use super::{STRICT_DIALECTS, assert_strict, import, strict_schema_allows};
use crate::support::formats::Turn;
use crate::support::strict_server::serve_strictly;

/// Picks the `nth` of an argument's accepted values in the data set, or the last if there are
/// fewer. The data set writes `""` for an argument that may be omitted, which gives `None`.
fn pick_accepted(options: &Value, nth: usize) -> Option<Value> {
    let options = options.as_array().unwrap();
    let option = options.get(nth).or(options.last())?;
    (option != "").then(|| resolve_options(option, nth))
}

/// Turns an accepted value into plain JSON, by picking among the options of each nested member.
fn resolve_options(accepted: &Value, nth: usize) -> Value {
    match accepted {
        Value::Object(members) => members
            .iter()
            .filter_map(|(name, options)| Some((name.clone(), pick_accepted(options, nth)?)))
            .collect::<Map<_, _>>()
            .into(),
        Value::Array(items) => items
            .iter()
            .map(|item| resolve_options(item, nth))
            .collect(),
        // JSON has one kind of number, so 5.0 comes back as 5.
        Value::Number(number) if number.as_f64().unwrap().fract() == 0.0 => {
            json!(number.as_f64().unwrap() as i64)
        }
        other => other.clone(),
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_function_schemas_are_sent_strict_and_their_labelled_answers_round_trip() {
    let folder = std::env::var("STRUCTOUT_SHARED").expect("STRUCTOUT_SHARED is set");
    let lines = std::fs::read_to_string(format!("{folder}/datasets/functions.jsonl")).unwrap();
    assert_eq!(lines.lines().count(), 100);

    for line in lines.lines() {
        let mut case: Value = serde_json::from_str(line).unwrap();

        // One case says that a required argument may be left out, which its own schema does not
        // allow.
        for name in case["schema"]["required"].as_array().unwrap().clone() {
            case["right"][name.as_str().unwrap()]
                .as_array_mut()
                .unwrap()
                .retain(|option| option != "");
        }

        let output = import(&case["schema"]).name(case["name"].as_str().unwrap());
        assert_strict(&output);
        assert!(
            STRICT_DIALECTS
                .into_iter()
                .chain([Dialect::Local])
                .all(|dialect| output.schema(dialect).problem().is_none())
        );

        // Each model gives a different one of the accepted answers.
        for (nth, model) in [
            "openai:gpt-5.6",
            "anthropic:claude-opus-5-5",
            "gemini:gemini-3.5-flash",
        ]
        .into_iter()
        .enumerate()
        {
            let answer = pick_accepted(&json!([case["right"]]), nth).unwrap();
            let reply = output
                .reply_for(&answer)
                .unwrap_or_else(|error| panic!("{}: {error}", case["id"]));

            assert!(strict_schema_allows(&output, &reply), "{}", case["id"]);

            let (_server, client) = serve_strictly(model, [Turn::answer(&reply)]).await;
            let call = client
                .extract_as(&output, case["input"].as_str().unwrap())
                .mode(Mode::Native)
                .exact(true);

            assert_eq!(call.await.unwrap(), answer, "{}", case["id"]);
        }
    }
}
