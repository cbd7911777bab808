//! Thresholds for the whole chain of the ranker, the model and a person.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::model::{Profile, Reply, Token};
use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Client, ErrorKind, Examples, Extract, Threshold, llm_output};

use super::inputs;

/// A slip has two codes, of which one is its own.
#[llm_output]
struct Slip {
    #[llm(quoted)]
    code: String,
}

const LAYOUTS: [&str; 4] = ["Alpha", "Bravo", "Charlie", "Delta"];

/// How often each layout's own code is the first, and how often the model is right when it is sure
/// and when it is not.
#[derive(Clone, Copy)]
struct World {
    first: [f64; 4],
    model: [f64; 2],
}

const EASY: World = World {
    first: [1.0, 1.0, 0.0, 0.0],
    model: [1.0, 1.0],
};

/// What decides a slip's answer. The model's part is written in digits, which the ranker cannot tell apart.
#[derive(Clone, Copy)]
struct Draw {
    layout: usize,
    says_first: bool,
    is_sure: bool,
}

impl Draw {
    fn input(self, id: usize) -> String {
        let [says, sure] = [self.says_first, self.is_sure].map(u8::from);
        let layout = LAYOUTS[self.layout];
        format!("{says}{sure}{id:04}\n{layout} one\tA1\n{layout} two\tA2")
    }
}

impl World {
    fn cases(self, count: usize, random: &mut fastrand::Rng) -> Vec<Case> {
        let case = |id: usize| {
            let layout = random.usize(..4);
            let (is_first, is_sure) = (random.f64() < self.first[layout], random.bool());
            let is_right = random.f64() < self.model[usize::from(!is_sure)];
            let draw = Draw {
                layout,
                says_first: is_first == is_right,
                is_sure,
            };
            let code = if is_first { "A1" } else { "A2" };
            Case::new(id.to_string(), draw.input(id), json!({ "code": code }))
        };
        (0..count).map(case).collect()
    }

    /// Returns the exact share of wrong answers among those that a call accepts, from each kind of slip.
    async fn error_rate(self, call: impl Fn(&str) -> Extract<Slip>) -> f64 {
        let (mut accepted, mut wrong) = (0.0, 0.0);
        for kind in 0..16 {
            let draw = Draw {
                layout: kind % 4,
                says_first: kind & 4 > 0,
                is_sure: kind & 8 > 0,
            };
            let Ok(slip) = call(&draw.input(9999)).await else {
                continue;
            };
            for is_first in [true, false] {
                let chance = |rate: f64, holds| if holds { rate } else { 1.0 - rate };
                let accuracy = self.model[usize::from(!draw.is_sure)];
                let share = chance(self.first[draw.layout], is_first)
                    * chance(accuracy, draw.says_first == is_first);
                accepted += share;
                wrong += share * f64::from((slip.code == "A1") != is_first);
            }
        }
        wrong / accepted
    }
}

/// Returns a model with logprobs that answers as its input's first two digits say.
fn model() -> Scripted {
    let mut profile = Profile::new("scripted", "slips");
    profile.probabilities = true;
    let model = Scripted::from_fn(|request| {
        let digits = inputs(request).pop().unwrap().as_bytes();
        let code = if digits[0] == b'1' { "A1" } else { "A2" };
        let mut reply = Reply::text(format!(r#"{{"code": "{code}"}}"#));
        let probability = if digits[1] == b'1' { 0.98 } else { 0.7 };
        let tokens = [(r#"{"code": ""#, 1.0), (code, probability), (r#""}"#, 1.0)];
        reply.tokens = tokens.map(|(text, own)| Token::new(text, own)).into();
        Ok(reply)
    });
    model.with_profile(profile)
}

fn call(client: &Client, pool: &Examples, input: &str) -> Extract<Slip> {
    client
        .extract(input)
        .examples_from(pool, 1)
        .with_confidence()
}

fn pool_of(cases: &[Case]) -> Examples {
    let cases = Cases::<Slip>::new(cases.to_vec()).unwrap();
    cases.to_examples().unwrap()
}

async fn evaluate(cases: &[Case], extract: impl Fn(&Case) -> Extract<Slip>) -> Run {
    let eval = Eval::new("slips", Cases::new(cases.to_vec()).unwrap());
    let run = eval.cached(true).run(extract).await.unwrap();
    Run::from_json(&json!(run).to_string()).unwrap()
}

/// Evaluates cases that are their own pool.
async fn cross_validate(client: &Client, cases: &[Case]) -> (Examples, Run) {
    let pool = pool_of(cases);
    let run = evaluate(cases, |case| call(client, &pool, &case.input)).await;
    (pool, run)
}

fn easy_cases(count: usize) -> Vec<Case> {
    EASY.cases(count, &mut fastrand::Rng::with_seed(1))
}

/// `STRUCTOUT_TRIALS` sets the number of evaluations in each world.
#[tokio::test]
async fn the_guarantee_holds_for_the_whole_chain() {
    let trials = std::env::var("STRUCTOUT_TRIALS").map_or(10, |count| count.parse().unwrap());
    let worlds = [
        (
            "the ranker errs and the model does not",
            [0.87; 4],
            [0.99, 0.97],
        ),
        (
            "each is good at something",
            [0.99, 0.9, 0.3, 0.02],
            [0.95, 0.65],
        ),
        ("both err just too often", [0.895; 4], [0.5, 0.5]),
    ];

    let mut random = fastrand::Rng::with_seed(37);
    for (name, first, accuracies) in worlds {
        let world = World {
            first,
            model: accuracies,
        };
        let (mut found, mut broken) = (0, 0);
        for _ in 0..trials {
            let client = model().client();
            let (pool, run) = cross_validate(&client, &world.cases(150, &mut random)).await;
            if let Ok(threshold) = run.threshold(0.1) {
                let call = |input: &str| call(&client, &pool, input).review_below(&threshold);
                found += 1;
                broken += u32::from(world.error_rate(call).await > 0.1);
            }
        }

        println!("{name}: {found} of {trials} gave a threshold, and {broken} broke the promise");
        assert!(broken <= u32::div_ceil(trials, 20), "{name}: {broken}");
        // Never giving a threshold would keep the promise too.
        assert!(
            accuracies[0] < 0.9 || found * 2 >= trials,
            "{name}: {found}"
        );
    }
}

#[tokio::test]
async fn no_case_is_answered_by_weights_that_have_learned_its_label() {
    // Each of the last cases has a layout of its own, whose label only it could teach.
    let mut cases = easy_cases(60);
    let with_known_layout = cases.len();
    for (index, letter) in ('a'..='t').enumerate() {
        let input = format!("11{index:04}\nOdd{letter} one\tA1\nOdd{letter} two\tA2");
        let code = ["A1", "A2"][index % 2];
        cases.push(Case::new(letter, input, json!({ "code": code })));
    }
    let pool = pool_of(&cases);
    let client = model().client();

    let alone = |case: &Case| call(&client, &pool, &case.input).review_below(0.0);
    let run = evaluate(&cases, alone).await;

    let (known, own) = run.results.split_at(with_known_layout);
    assert!(known.iter().all(|result| result.requests == 0));
    assert!(own.iter().all(|result| result.requests == 1));
    let error = run.threshold(0.1).unwrap_err().to_string();
    assert!(error.contains("evaluate without"), "{error}");
}

#[tokio::test]
async fn the_evaluation_gives_a_better_model_more_weight() {
    let intercept = async |accuracy: f64| {
        let world = World {
            first: [0.9, 0.9, 0.1, 0.1],
            model: [accuracy; 2],
        };
        let cases = world.cases(120, &mut fastrand::Rng::with_seed(2));
        let (_, run) = cross_validate(&model().client(), &cases).await;
        let saved = json!(run.threshold(0.3).unwrap());
        assert_eq!(saved["version"], 2);
        saved["guarantee"]["weights"]["intercept"].as_f64().unwrap()
    };

    assert!(intercept(1.0).await > intercept(0.6).await + 2.0);
}

#[tokio::test]
async fn a_threshold_holds_only_with_the_ranker_that_it_was_found_with() {
    let cases = easy_cases(60);
    let model = model();
    let client = model.client();
    let (pool, run) = cross_validate(&client, &cases).await;
    let plain = pool.without_ranker();
    let of_model = evaluate(&cases, |case| call(&client, &plain, &case.input)).await;
    let [with, without] = [run, of_model].map(|run| run.threshold(0.1).unwrap());
    let input = &cases[0].input;
    let requests = async |pool, threshold: &Threshold| {
        let outcome = call(&client, pool, input)
            .review_below(threshold)
            .run()
            .await;
        outcome.map(|outcome| outcome.report.attempts.len())
    };

    assert_eq!(requests(&pool, &with).await.unwrap(), 0);
    assert_eq!(with.guarantee.as_ref().unwrap().without_request, 60);
    // Every threshold of an earlier release is one that was found without a ranker.
    assert_eq!(json!(without)["version"], 1);
    assert_eq!(requests(&pool, &without).await.unwrap(), 1);
    assert_eq!(
        requests(&plain, &with).await.unwrap_err().kind(),
        ErrorKind::Config
    );
}

#[tokio::test]
async fn a_grown_pool_is_evaluated_again_for_the_requests_that_have_changed() {
    let cases = easy_cases(61);
    let model = model();
    let client = model.client().cache(Cache::in_memory());
    cross_validate(&client, &cases[..60]).await;

    let (pool, run) = cross_validate(&client, &cases).await;

    assert_eq!(model.requests().len(), 61);
    assert_eq!(
        run.notes,
        [
            "of 61 values in 61 cases, the model alone had 61 right (61 cases wholly), \
          and the ranker alone 61 right (61 cases wholly)"
        ]
    );
    let (_, paid) = cross_validate(&self::model().client(), &cases).await;
    let threshold = run.threshold(0.1).unwrap();
    assert_eq!(threshold, paid.threshold(0.1).unwrap());
    let call = call(&client, &pool, &cases[0].input);
    assert!(call.review_below(&threshold).await.is_ok());
}

#[tokio::test]
async fn cases_that_are_no_random_sample_teach_and_do_not_count() {
    let tagged = |count: usize| {
        let mut cases = easy_cases(70);
        for case in &mut cases[..count] {
            case.tags.insert(Case::NOT_RANDOM.into());
        }
        cases
    };
    let client = model().client();

    let enough = cross_validate(&client, &tagged(30)).await.1.threshold(0.1);
    let too_few = cross_validate(&client, &tagged(65)).await.1.threshold(0.1);

    assert_eq!(enough.unwrap().guarantee.unwrap().cases, 40);
    let error = too_few.unwrap_err().to_string();
    assert!(error.contains("65 cases are no random sample"), "{error}");
}
