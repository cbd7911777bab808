//! Constrained decoding. The tiny model's weights are random, so only the grammar makes its replies
//! valid.

use std::sync::Mutex;

use serde_json::Value;
use structout_runtime::model::{Delta, Format, ToolChoice};
use structout_runtime::{Client, ErrorKind, LlmOutput, llm_output};

use super::child_process::isolated;
use super::{FindOrder, INPUTS, REAL_MODEL, Ticket, client, request_with_tool, text_request};

/// A temperature at which the model picks among the allowed tokens almost at random.
const RANDOM_TEMPERATURE: f64 = 50.0;

/// Extracts a ticket from every input with no re-asks, so that the first reply has to pass every
/// check, `quoted` included.
async fn assert_first_replies_are_valid(client: &Client, temperatures: &[f64]) {
    for input in INPUTS {
        for &temperature in temperatures {
            let run = client
                .extract::<Ticket>(input)
                .temperature(temperature)
                .reasks(0)
                .run()
                .await;
            let outcome = run
                .unwrap_or_else(|error| panic!("{input}: {error}: {:?}", error.report().attempts));
            assert!(outcome.report.repairs().is_empty(), "{input}");
        }
    }
}

#[tokio::test]
async fn random_replies_match_the_schema_and_quote_the_input() {
    let Some(tiny) =
        isolated("constrained_decoding::random_replies_match_the_schema_and_quote_the_input")
    else {
        return;
    };

    assert_first_replies_are_valid(
        &client(&tiny),
        &[0.0, 1.0, RANDOM_TEMPERATURE, RANDOM_TEMPERATURE],
    )
    .await;
}

#[tokio::test]
async fn random_replies_have_no_control_character_in_free_text() {
    #[llm_output]
    struct Notes(#[llm(length(equal = 8), each(length(equal = 40)))] Vec<String>);

    let Some(tiny) =
        isolated("constrained_decoding::random_replies_have_no_control_character_in_free_text")
    else {
        return;
    };

    let client = client(&tiny);
    for _ in 0..6 {
        // By chance, a tab and the letters after it can look like a TeX command. No grammar
        // prevents that violation, so a rejected value is checked too.
        let result = client
            .extract::<Notes>("x")
            .temperature(RANDOM_TEMPERATURE)
            .reasks(0)
            .await;
        let notes = result.unwrap_or_else(|error| error.rejected().unwrap());
        assert!(
            !notes
                .0
                .concat()
                .contains(|c| c < ' ' && !matches!(c, '\n' | '\t'))
        );
    }
}

#[tokio::test]
async fn random_replies_repeat_no_item_of_a_unique_list() {
    #[llm_output]
    struct Tags {
        #[llm(unique, length(min = 1), each(quoted, length(max = 3)))]
        tags: Vec<String>,
        #[llm(length(equal = 4), each(one_of("a", "b")))]
        votes: Vec<String>,
    }

    let Some(tiny) =
        isolated("constrained_decoding::random_replies_repeat_no_item_of_a_unique_list")
    else {
        return;
    };

    let client = client(&tiny);
    for temperature in [0.0].into_iter().chain([RANDOM_TEMPERATURE; 20]) {
        let call = client
            .extract::<Tags>("red sky")
            .temperature(temperature)
            .max_tokens(200);
        let tags = call.reasks(0).await.unwrap();
        // The input has two words to quote. `votes` is not unique, so it may repeat an option.
        assert!(tags.tags.len() <= 2 && tags.votes.len() == 4);
    }
}

#[tokio::test]
async fn a_quote_that_nothing_fits_is_null_or_an_error() {
    let Some(tiny) =
        isolated("constrained_decoding::a_quote_that_nothing_fits_is_null_or_an_error")
    else {
        return;
    };

    let client = client(&tiny);
    // `A-10` would fit the pattern, but only by splitting a run of letters and digits.
    let input = "Order A-10x or XA-10";
    assert_eq!(
        client
            .extract::<Ticket>(input)
            .reasks(0)
            .await
            .unwrap()
            .order_id,
        None
    );

    let error = client.extract::<FindOrder>(input).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.to_string().contains("`quoted`"), "{error}");
}

#[tokio::test]
async fn quoted_numbers_and_dates_are_limited_to_those_that_the_input_states() {
    #[llm_output]
    #[derive(Debug)]
    struct Bill {
        #[llm(quoted, range(min = 1000))]
        total: f64,
        #[llm(quoted)]
        any: rust_decimal::Decimal,
        #[llm(quoted, range(min = 4, max = 99))]
        count: u8,
        #[llm(quoted)]
        issued: chrono::NaiveDate,
        #[llm(quoted)]
        paid: jiff::Timestamp,
        #[llm(quoted, range(max = -1))]
        refund: Option<i32>,
        #[llm(quoted, pattern = "^[0-9.]+ mg$")]
        dose: String,
    }

    let Some(tiny) = isolated(
        "constrained_decoding::quoted_numbers_and_dates_are_limited_to_those_that_the_input_states",
    ) else {
        return;
    };

    let input = "03.04.2026 um 1 Uhr UTC: 7 mal 2.5 mg, Summe 1.234,50 €";
    for temperature in [0.0, 1.0, 1.0, 1.0] {
        let call = client(&tiny)
            .extract::<Bill>(input)
            .locale("de-DE")
            .temperature(temperature);
        let bill = call.reasks(0).await.unwrap();
        assert_eq!(
            (bill.total, bill.count, bill.refund, &*bill.dose),
            (1234.5, 7, None, "2.5 mg")
        );
        assert_eq!(bill.issued.to_string(), "2026-04-03");
    }

    let error = client(&tiny)
        .extract::<Bill>("Nothing is due.")
        .await
        .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Invalid && error.to_string().contains("`quoted`"),
        "{error}"
    );
}

#[tokio::test]
async fn a_quoted_field_is_offered_the_readings_that_its_source_allows() {
    #[llm_output]
    #[derive(Debug)]
    struct Rent {
        #[llm(quoted, pattern = "^FR[0-9]{3,}$")]
        iban: String,
        #[llm(quoted, pattern = "^INV/[0-9/]+$")]
        invoice: String,
        #[llm(quoted, pattern = "^7[0-9,]+$")]
        cell: String,
        #[llm(quoted, range(min = 1.1, max = 1.9))]
        misread: Option<f64>,
        #[llm(quoted)]
        due: chrono::NaiveDate,
    }

    let Some(tiny) = isolated(
        "constrained_decoding::a_quoted_field_is_offered_the_readings_that_its_source_allows",
    ) else {
        return;
    };

    let input = "id,a,b\n300,500,700\nINV/2023/03/0008 to FR20 1242 1242: \
        $2,450.00 and $1,234 by 05.03.2018";
    for temperature in [0.0, 1.0, 1.0, 1.0] {
        let call = client(&tiny)
            .extract::<Rent>(input)
            .temperature(temperature);
        let rent = call.reasks(0).await.unwrap();
        assert_eq!(
            (&*rent.iban, &*rent.invoice, &*rent.cell, rent.misread),
            ("FR2012421242", "INV/2023/03/0008", "700", None)
        );
        assert_eq!(rent.due.to_string(), "2018-03-05");
    }
}

#[tokio::test]
async fn json_mode_allows_line_breaks_but_no_blank_lines() {
    let Some(tiny) =
        isolated("constrained_decoding::json_mode_allows_line_breaks_but_no_blank_lines")
    else {
        return;
    };

    let model = client(&tiny).model();
    let mut request = text_request("JSON, please.", 2000).await;
    request.format = Format::Json;
    request.temperature = Some(RANDOM_TEMPERATURE);

    let mut with_breaks = 0;
    for _ in 0..60 {
        let text = model.send(&request, None).await.unwrap().turn.text;
        match serde_json::from_str::<Value>(&text) {
            Ok(value) => assert!(value.is_object()),
            // Random JSON may be cut off at the token limit, or have a number too large to parse.
            Err(error) => {
                assert!(
                    error.is_eof() || error.to_string().contains("out of range"),
                    "{error}: {text}"
                )
            }
        }
        assert!(!text.contains("\n\n"), "{text:?}");
        with_breaks += usize::from(text.contains('\n'));
    }
    assert!(with_breaks > 0);
}

#[tokio::test]
async fn calls_follow_the_tool_choice_and_are_streamed() {
    let Some(tiny) =
        isolated("constrained_decoding::calls_follow_the_tool_choice_and_are_streamed")
    else {
        return;
    };

    let model = client(&tiny).model();
    let mut request = request_with_tool("Where is A-102?").await;
    for choice in [ToolChoice::Required, ToolChoice::Named("find_order".into())] {
        request.tool_choice = choice;
        let streamed = Mutex::new(String::new());
        let sink = |delta: Delta<'_>| match delta {
            Delta::Arguments {
                index: 0,
                name: "find_order",
                text,
            } => streamed.lock().unwrap().push_str(text),
            other => panic!("{other:?}"),
        };
        let reply = model.send(&request, Some(&sink)).await.unwrap();
        assert_eq!(reply.turn.calls[0].name, "find_order");
        assert_eq!(reply.turn.calls[0].arguments, r#"{"id": "A-102"}"#);
        assert_eq!(*streamed.lock().unwrap(), reply.turn.calls[0].arguments);
    }

    request.tool_choice = ToolChoice::None;
    request.format = Format::Schema(request.tools[0].parameters().clone());
    let reply = model.send(&request, None).await.unwrap();
    assert!(reply.turn.calls.is_empty());
    let parser = FindOrder::parser().source("Where is A-102?");
    assert_eq!(parser.parse(&reply.turn.text).unwrap().value.id, "A-102");

    request.tool_choice = ToolChoice::Named("absent".into());
    assert_eq!(
        model.send(&request, None).await.unwrap_err().kind,
        ErrorKind::Config
    );
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_replies_keep_the_schema_and_quote_only_the_input() {
    assert_first_replies_are_valid(&Client::new(REAL_MODEL).unwrap(), &[0.0]).await;
}

/// The model starts to invent a date here. If the grammar allowed only quotes from then on, with no
/// way back to null, the model would copy other words of the input instead.
#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_gives_null_where_it_would_have_made_a_quote_up() {
    #[llm_output]
    struct Booking {
        #[llm(quoted)]
        date: Option<String>,
    }

    let call = Client::new(REAL_MODEL)
        .unwrap()
        .extract::<Booking>("I would like the table by the window, please.");
    assert_eq!(call.await.unwrap().date, None);
}
