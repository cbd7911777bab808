//! Measures `cargo check` of 200 structs, against serde's derives alone.

use crate::Fallible;
use crate::measure::{medians, row};
use crate::scratch::{Package, Stack};

const STRUCTS: usize = 200;
const ROUNDS: usize = 5;

pub fn run() -> Fallible {
    eprintln!("checking dependencies, which is not timed");
    let [bare, ours, theirs, by_hand] = medians(
        ROUNDS,
        [
            &mut checker(Stack::Serde)?,
            &mut checker(Stack::Structout)?,
            &mut checker(Stack::Rstructor)?,
            &mut checker(Stack::HandMade)?,
        ],
    )?;

    let work = format!("`cargo check` of {STRUCTS} structs, against serde's derives ({bare:.2} s)");
    row(
        &work,
        &[ours, theirs, by_hand].map(|time| format!("{:.2}x", time / bare)),
    );
    Ok(())
}

/// Builds `stack`'s dependencies, and returns a function that checks the structs from scratch.
fn checker(stack: Stack) -> Fallible<impl FnMut() -> Fallible> {
    let package = Package::new(stack)?;
    package.cargo(&["check"])?;
    let structs: String = (0..STRUCTS)
        .map(|number| struct_source(stack, number))
        .collect();

    let mut edits = 0;
    Ok(move || -> Fallible {
        // The source differs each time, so that Cargo has to check it again.
        edits += 1;
        package.write_source(&format!("// edit {edits}\n{}\n{structs}", imports(stack)))?;
        package.cargo(&["check"]).map(drop)
    })
}

/// Returns the `use` lines for a stack, which is a set of libraries under test.
fn imports(stack: Stack) -> &'static str {
    match stack {
        Stack::Serde => "",
        Stack::Structout => "use structout_runtime::LlmOutput;",
        Stack::Rstructor => "use rstructor::Instructor;",
        Stack::HandMade => "use schemars::JsonSchema;\nuse validator::Validate;",
    }
}

/// Returns the source of one struct, with six fields, one description and three checks.
fn struct_source(stack: Stack, number: usize) -> String {
    let (derives, checks_in) = match stack {
        Stack::Serde => ("", None),
        Stack::Structout => ("LlmOutput", Some("llm")),
        Stack::Rstructor => ("Instructor", None),
        Stack::HandMade => ("JsonSchema, Validate", Some("validate")),
    };

    let [title, priority, tags] = [
        "length(min = 1, max = 120)",
        "range(min = 1, max = 5)",
        "length(max = 5)",
    ]
    .map(|check| {
        checks_in
            .map(|attribute| format!("#[{attribute}({check})]"))
            .unwrap_or_default()
    });
    let (validate, description, function) = match stack {
        Stack::Rstructor => (
            format!("#[llm(validate = \"check_{number}\")]"),
            "#[llm(description = \"What it is about.\")]",
            rstructor_checks(number),
        ),
        _ => (String::new(), "/// What it is about.", String::new()),
    };

    format!(
        "#[derive(serde::Serialize, serde::Deserialize, {derives})]
{validate}
pub struct Record{number} {{
    {description}
    {title} pub title: String,
    {priority} pub priority: u8,
    {tags} pub tags: Vec<String>,
    pub note: Option<String>,
    pub score: f64,
    pub done: bool,
}}
{function}
"
    )
}

/// Returns the source of a struct's validation function. rstructor has no constraint attributes, so
/// its users write this.
fn rstructor_checks(number: usize) -> String {
    format!(
        "fn check_{number}(record: &Record{number}) -> rstructor::Result<()> {{
    let valid = (1..=120).contains(&record.title.chars().count())
        && (1..=5).contains(&record.priority)
        && record.tags.len() <= 5;
    if valid {{ Ok(()) }} else {{ \
        Err(rstructor::RStructorError::ValidationError(\"invalid\".to_owned())) }}
}}"
    )
}
