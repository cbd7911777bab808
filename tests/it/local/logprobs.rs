//! The embedded model's logprobs, and its search for the likeliest option of an enum.

use structout_runtime::{Client, Examples, Method, llm_output};

use super::child_process::isolated;
use super::{INPUTS, REAL_MODEL, Ticket, client};

#[tokio::test]
async fn logprobs_change_no_text_and_are_low_for_a_value_that_the_grammar_forced() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Notes {
        #[llm(quoted)]
        id: Option<String>,
        #[llm(unique, length(max = 6), each(length(max = 1), pattern = "^[ab]$"))]
        marks: Vec<String>,
        #[llm(length(max = 9))]
        summary: String,
        #[llm(one_of("only"))]
        forced: String,
    }

    let Some(tiny) = isolated(
        "logprobs::logprobs_change_no_text_and_are_low_for_a_value_that_the_grammar_forced",
    ) else {
        return;
    };

    let client = client(&tiny);
    for input in INPUTS {
        let outcome = client
            .extract::<Notes>(input)
            .with_confidence()
            .run()
            .await
            .unwrap();
        assert_eq!(outcome.value, client.extract::<Notes>(input).await.unwrap());
        assert_eq!(
            outcome.report.confidence.as_ref().unwrap().method(),
            Method::Probabilities
        );
        assert!(
            outcome.confidence("forced").unwrap() < 1e-4,
            "a random model is unlikely to write the forced word without the grammar"
        );
    }
}

#[tokio::test]
async fn the_option_that_is_likeliest_as_a_whole_is_chosen() {
    #[llm_output]
    struct Pick {
        word: String,
    }

    let Some(tiny) = isolated("logprobs::the_option_that_is_likeliest_as_a_whole_is_chosen") else {
        return;
    };

    let client = client(&tiny);
    let options = ["alabaster", "be", "crocodile", "dandelion", "elephant"];
    let call = |input| client.extract::<Pick>(input).choices("word", options);

    let mut greedy_misses = 0;
    for input in INPUTS {
        let outcome = call(input).with_confidence().run().await.unwrap();
        assert_eq!(
            outcome.value.word, "be",
            "each further letter makes an option less likely under a random model"
        );
        let greedy = call(input).await.unwrap();
        greedy_misses += usize::from(greedy.word != "be");
    }
    assert!(
        greedy_misses > 0,
        "greedy decoding goes by the first letter alone"
    );
}

#[tokio::test]
async fn the_nearest_examples_vote_between_options_that_are_about_as_likely() {
    #[llm_output]
    struct Pick {
        word: String,
    }

    let Some(tiny) =
        isolated("logprobs::the_nearest_examples_vote_between_options_that_are_about_as_likely")
    else {
        return;
    };

    let client = client(&tiny);
    let options = ["a", "b", "c"];

    let mut agreeing_with_examples = 0;
    let cases = INPUTS
        .iter()
        .flat_map(|input| options.map(|label| (input, label)));
    for (input, label) in cases {
        let example = |index| ("", format!("Case {index}"), Pick { word: label.into() });
        let pool = Examples::new((0..8).map(example));
        let call = || {
            client
                .extract::<Pick>(*input)
                .choices("word", options)
                .examples_from(&pool, 8)
        };
        let word = call().await.unwrap().word;
        assert_eq!(word, call().with_confidence().await.unwrap().word);
        agreeing_with_examples += usize::from(word == label);
    }
    assert!(
        agreeing_with_examples >= 12,
        "{agreeing_with_examples} of 15, where chance would give 5"
    );
}

#[tokio::test]
async fn each_item_of_a_list_of_options_is_scored_as_a_whole() {
    #[llm_output]
    struct Picks {
        #[llm(
            length(min = 2, max = 3),
            each(one_of("alabaster", "be", "crocodile", "dandelion"))
        )]
        words: Vec<String>,
    }

    let Some(tiny) = isolated("logprobs::each_item_of_a_list_of_options_is_scored_as_a_whole")
    else {
        return;
    };

    let client = client(&tiny);
    for input in INPUTS {
        let picks = client
            .extract::<Picks>(input)
            .with_confidence()
            .await
            .unwrap();
        assert!(
            picks.words.iter().all(|word| word == "be"),
            "{:?}",
            picks.words
        );

        let outcome = client
            .extract::<Ticket>(input)
            .with_confidence()
            .reasks(0)
            .run()
            .await
            .unwrap();
        assert_eq!(outcome.report.attempts.len(), 1);
    }
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_is_more_confident_of_a_stated_value_than_of_a_forced_one() {
    #[llm_output]
    struct Trip {
        city: String,
    }

    let client = Client::new(REAL_MODEL).unwrap();
    let confidence = async |input: &str| {
        let call = client
            .extract::<Trip>(input)
            .instructions("Name the city.")
            .choices("city", ["Paris", "Rome"]);
        let call = call.example(
            "I went to Rome.",
            &Trip {
                city: "Rome".into(),
            },
        );
        call.with_confidence()
            .run()
            .await
            .unwrap()
            .confidence("city")
            .unwrap()
    };

    let stated = confidence("I flew to Paris.").await;
    let forced = confidence("I flew to Tokyo.").await;
    assert!(
        stated > 0.8 && forced < stated / 2.0,
        "{stated} and {forced}"
    );
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_is_more_confident_of_a_date_that_it_rewrites_than_of_a_wrong_one() {
    #[llm_output]
    struct Bill {
        #[llm(quoted)]
        due_date: chrono::NaiveDate,
    }

    let client = Client::new(REAL_MODEL).unwrap();
    let confidence = async |lines: &str| {
        let call = client.extract::<Bill>(format!("SHOP LTD\n{lines}\nTotal 9.00"));
        let outcome = call.with_confidence().run().await.unwrap();
        outcome.confidence("due_date").unwrap()
    };

    let right = confidence("Issued: 14/11/2018\nDue date: 25/12/2018").await;
    let wrong = confidence("Founded 17.01.1999\nDue date: next Friday").await;
    assert!(right > 0.7 && wrong < 0.3, "{right} and {wrong}");
}
