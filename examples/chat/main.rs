//! Serves a chat page whose replies appear as they are written, with axum and server-sent events.
//!
//! ```sh
//! cargo run --features chat,local --example chat -- 8080
//! ```

#[path = "../common/mod.rs"]
mod common;
mod server;

use std::process::ExitCode;

use common::Fallible;
use tokio::net::TcpListener;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    common::exit(run().await)
}

async fn run() -> Fallible {
    let port = std::env::args().nth(1).map_or(Ok(0), |port| port.parse())?;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    let app = server::app(common::client()?);

    println!("http://{}/", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
