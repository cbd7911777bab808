//! A schema that a provider would reject has a problem that names the field and the reason.

use structout_runtime::schema::Dialect;
use structout_runtime::testing::assert_accepted;
use structout_runtime::{LlmOutput, llm_output};

use crate::output::kinds::{Expression, Folder, Part, Tree};

#[llm_output]
struct Nested<T> {
    x: T,
}

/// Returns why the dialect cannot enforce the schema of `T`.
fn problem<T: LlmOutput>(dialect: Dialect) -> &'static str {
    T::schema_for(dialect)
        .problem()
        .expect("the schema should be past a limit")
}

#[test]
fn openai_accepts_ten_levels_of_nesting() {
    type Five<T> = Nested<Nested<Nested<Nested<Nested<T>>>>>;
    type Ten = Five<Five<bool>>;

    assert_accepted::<Ten>(Dialect::OpenAi);

    let found = problem::<Nested<Ten>>(Dialect::OpenAi);
    assert!(
        found.contains(".x.x` is past the 10 levels of nesting"),
        "{found}"
    );
    assert!(<Ten>::tool().strict() && !<Nested<Ten>>::tool().strict());
    assert_accepted::<Nested<Ten>>(Dialect::LlamaCpp);
}

#[test]
fn anthropic_accepts_twelve_unions() {
    type Four = (Option<u8>, Option<u8>, Option<u8>, Option<u8>);
    assert_accepted::<(Four, Four, Four)>(Dialect::Anthropic);

    let found = problem::<(Four, Four, Four, Option<u8>)>(Dialect::Anthropic);
    assert!(
        found.contains(".value.item4` is past the 12 nullable or union fields"),
        "{found}"
    );
}

#[test]
fn anthropic_accepts_no_recursion() {
    assert_accepted::<Part>(Dialect::Anthropic);

    let expected =
        "`Tree.children` leads back to `Tree`, and Anthropic's strict mode takes no recursion";
    assert_eq!(problem::<Tree>(Dialect::Anthropic), expected);
    assert!(
        problem::<Folder>(Dialect::Anthropic).starts_with("`Folder.files` leads back to `Folder`")
    );
}

#[test]
fn gemini_accepts_recursion_that_can_end_in_null_or_an_empty_list() {
    assert_accepted::<Tree>(Dialect::Gemini);
    assert_accepted::<Folder>(Dialect::Gemini);
    assert!(problem::<Expression>(Dialect::Gemini).contains("only through an `Option` or a list"));
}

#[test]
fn a_flattened_field_cannot_repeat_a_name() {
    #[llm_output]
    struct Line {
        sku: u32,
        #[serde(flatten)]
        part: Part,
    }

    assert_eq!(
        problem::<Line>(Dialect::OpenAi),
        "`Line` has two fields named `sku` on the wire; rename one"
    );
}

#[test]
#[should_panic(expected = "Anthropic does not accept the schema: `Tree.children`")]
fn assert_accepted_names_the_field() {
    assert_accepted::<Tree>(Dialect::Anthropic);
}
