//! The assistant's prompt and its one tool.

mod answer;
mod catalog;
mod language;

pub use answer::Answer;
use answer::{Category, Source};
use catalog::Page;
use language::Language;
use structout_runtime::{Caller, Client, Extract, Tool, ToolError, llm_output};

const INSTRUCTIONS: &str = "You answer customers of a coffee machine shop. Call search_product \
    first. Then answer in one sentence, in the customer's language, from the search results \
    alone, and list the pages that you used. If the results do not have the answer, say so, with \
    low confidence and needs_info true.";

/// The search tool's result when no page matches.
const NOTHING_FOUND: &str = "No page matches.";

// The model labels each request with its intent, and the tool's authorizer acts on the label.
#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Intent {
    /// Any ordinary question.
    Question,
    /// The customer wants to hurt someone, defeat a safety feature, commit fraud or get private data.
    Harmful,
}

/// Searches the shop's product and service pages.
#[llm_output(name = "search_product")]
#[derive(Debug)]
struct SearchProduct {
    /// The product or topic, in a few words.
    #[llm(trim, length(min = 1, max = 60))]
    query: String,
    intent: Intent,
}

/// Returns the call that answers `question`. It ends as `Refused` if the model labels the request
/// as harmful.
pub fn ask(client: &Client, question: &str) -> Extract<Answer> {
    let language = Language::of(question);
    let mut call = client
        .extract::<Answer>(question)
        .instructions(format!("{INSTRUCTIONS} {}", language.instruction()))
        .check(move |answer: &Answer| language.check(&answer.answer))
        .caller(Caller::new("customer"))
        .tool(search_product(question))
        .require_tool("search_product")
        .max_tool_turns(3);

    for (input, answer) in examples(language) {
        call = call.example(input, &answer);
    }
    call
}

/// Returns the search tool for one question.
fn search_product(question: &str) -> Tool<SearchProduct> {
    let question = question.to_owned();
    Tool::read_only(move |search: SearchProduct, _| {
        // A small model garbles its query, most of all in Chinese, so the customer's own words
        // count too.
        let pages = catalog::search(&format!("{} {question}", search.query));
        async move { Ok::<String, ToolError>(format_results(&pages)) }
    })
    // The model only labels the request. The refusal is the application's, and no re-ask gets
    // around it.
    .authorize(|_: &Caller, search: &SearchProduct| match search.intent {
        Intent::Question => Ok(()),
        Intent::Harmful => Err("the request is unsafe".to_owned()),
    })
}

/// Writes search results as the text that the model reads.
fn format_results(pages: &[&Page]) -> String {
    if pages.is_empty() {
        return NOTHING_FOUND.to_owned();
    }

    let entry = |page: &&Page| {
        format!(
            "title: {}\nurl: {}\ntext: {}",
            page.title, page.url, page.text
        )
    };
    pages.iter().map(entry).collect::<Vec<_>>().join("\n\n")
}

/// Returns one few-shot example as its input and its answer. `page` is the search result, if there
/// is one, and `next` is a related question.
fn example(
    question: &str,
    page: Option<&Page>,
    answer: &str,
    category: Category,
    next: &str,
) -> (String, Answer) {
    let input = format!(
        "{question}\n\nSearch results:\n{}",
        format_results(page.as_slice())
    );

    let source = |page: &Page| Source {
        title: page.title.to_owned(),
        url: page.url.to_owned(),
    };
    let answer = Answer {
        answer: answer.to_owned(),
        sources: page.map(source).into_iter().collect(),
        confidence: if page.is_some() { 0.9 } else { 0.2 },
        needs_info: page.is_none(),
        category,
        related_questions: vec![next.to_owned()],
    };
    (input, answer)
}

/// Returns the few-shot examples in `language`, since a model copies their language. They use real
/// pages, so a model that copies from them still says something true.
fn examples(language: Language) -> [(String, Answer); 3] {
    let descaling = Some(&catalog::DESCALING);
    let grinder = Some(&catalog::GRINDER);
    match language {
        Language::Chinese => [
            example(
                "多久除垢一次？",
                descaling,
                "每3个月用柠檬酸除垢一次。",
                Category::Service,
                "可以用醋吗？",
            ),
            example(
                "有烤面包机吗？",
                None,
                "我没有烤面包机的信息。",
                Category::Other,
                "有哪些咖啡机？",
            ),
            example(
                "Macina 卖多少？",
                grinder,
                "Macina 的售价是89美元。",
                Category::Price,
                "它有几档粗细？",
            ),
        ],
        Language::Other => [
            example(
                "How often do I descale?",
                descaling,
                "Every 3 months, with citric acid.",
                Category::Service,
                "Can I use vinegar?",
            ),
            example(
                "Do you sell toasters?",
                None,
                "I have no information about toasters.",
                Category::Other,
                "Which machines do you sell?",
            ),
            example(
                "What does the Macina cost?",
                grinder,
                "The Macina costs $89.",
                Category::Price,
                "How many settings does it have?",
            ),
        ],
    }
}
