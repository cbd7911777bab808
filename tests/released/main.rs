//! A user's program, written against the first release. Every later one has to build and run it as it is, so it
//! is never edited. It names as much of the API as it can, and asserts on no message's wording.

mod calls;
mod contracts;
mod evaluation;
mod operations;
mod providers;
mod tools;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    contracts::run()?;
    calls::run(folder.path()).await?;
    providers::run(folder.path()).await?;
    tools::run().await?;
    evaluation::run(folder.path()).await?;
    operations::run(folder.path()).await?;
    println!("the first release's program ran");
    Ok(())
}
