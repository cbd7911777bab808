//! `Output` gives users with their own HTTP client what the library's client would send.

use serde_json::{Value, json};
use structout_runtime::schema::Api;
use structout_runtime::testing::Scripted;
use structout_runtime::{Mode, Output, llm_output};

use crate::support::formats::{Turn, Wire};

/// Routes a message.
#[llm_output]
#[derive(Debug)]
struct Routing {
    team: String,
    reason: Reason,
}

#[llm_output]
#[derive(Debug)]
enum Reason {
    /// It says so.
    Stated,
    /// It seems so.
    Guessed,
}

const ANSWER: &str = r#"{"team": "billing", "reason": "Stated"}"#;

#[tokio::test]
async fn response_formats_and_tools_are_the_bytes_that_the_client_sends() {
    let output = Output::<Routing>::new();
    let apis = [
        (Wire::Chat, Api::Chat),
        (Wire::Responses, Api::Responses),
        (Wire::Anthropic, Api::Anthropic),
        (Wire::Gemini, Api::Gemini),
    ];

    for (wire, api) in apis {
        let (server, client) = wire
            .serve_turns([Turn::text(ANSWER), Turn::call("c", "Routing", ANSWER)])
            .await;

        for mode in [Mode::Native, Mode::Tool] {
            client
                .extract::<Routing>("My bill")
                .mode(mode)
                .await
                .unwrap();
        }

        // The closing brace is left off, because Gemini's format shares its object with other
        // settings.
        let format = output.response_format(api).unwrap();
        assert!(
            server.requests()[0]
                .body
                .contains(format.get().strip_suffix('}').unwrap()),
            "{api:?}"
        );
        assert!(
            server.requests()[1].body.contains(output.tool(api).get()),
            "{api:?}"
        );
    }
}

#[test]
fn a_schema_over_a_limit_has_no_response_format_and_a_non_strict_tool() {
    #[llm_output]
    struct Folder {
        inner: Vec<Folder>,
    }

    let output = Output::<Folder>::new();
    assert!(
        output
            .response_format(Api::Anthropic)
            .unwrap_err()
            .to_string()
            .contains("no recursion")
    );
    assert!(!output.tool(Api::Anthropic).get().contains("strict"));
}

#[tokio::test]
async fn an_output_with_choices_has_the_same_outline_re_ask_and_schema_as_a_call() {
    let teams = [("billing", "Invoices and refunds."), ("shipping", "")];
    let reasons = [("Stated", "In so many words."), ("Guessed", "")];
    let wrong = r#"{"team": "sales", "reason": "Stated"}"#;
    let model = Scripted::texts([wrong, ANSWER]);

    let call = model
        .client()
        .extract::<Routing>("My bill")
        .mode(Mode::Prompt);
    call.described_choices("team", teams)
        .described_choices("reason", reasons)
        .await
        .unwrap();

    let output = Output::<Routing>::new()
        .described_choices("team", teams)
        .unwrap();
    let output = output.described_choices("reason", reasons).unwrap();
    let second_request = &model.requests()[1];

    assert!(second_request.instructions.ends_with(output.outline()));

    let reask = output.parser().parse(wrong).unwrap_err().reask();
    assert!(format!("{:?}", second_request.messages).contains(&format!("{reask:?}")));
    assert_eq!(
        output
            .parser()
            .parse(&ANSWER.replace("billing", "Billing"))
            .unwrap()
            .value
            .team,
        "billing"
    );

    let format: Value =
        serde_json::from_str(output.response_format(Api::Responses).unwrap().get()).unwrap();
    let fields = &format["schema"]["properties"];
    let team = json!({
        "type": "string",
        "description": "billing: Invoices and refunds.",
        "enum": ["billing", "shipping"],
    });

    assert_eq!(fields["team"], team);
    assert_eq!(
        fields["reason"]["description"],
        "Guessed: It seems so.\nStated: In so many words."
    );

    // `Routing` has no field named `teams`.
    assert!(
        output
            .choices("teams", ["a"])
            .unwrap_err()
            .to_string()
            .contains("`teams` is not a string")
    );
}
