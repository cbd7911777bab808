//! Rows, a model of the program's own, attachments, and a real request on loopback.

use std::path::Path;

use serde_json::{Value, json};
use structout_runtime::model::{
    AssistantTurn, BoxFuture, Delta, ErrorKind, Failure, Finish, Forcing, Format, MediaSource, Message,
    Model, Native, Profile, Reply, Request, Sink, ToolChoice, Usage, UserTurn,
};
use structout_runtime::provider::{Api, Provider};
use structout_runtime::schema::Dialect;
use structout_runtime::{Client, ClientBuilder, Media, Mode};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::calls::{GOOD, ask};

const ROWS: &str = "openai openai-chat azure anthropic gemini deepseek qwen groq mistral openrouter ollama vllm \
    llamacpp compatible";
const KEY_VARIABLES: &str = "OPENAI_API_KEY OPENAI_API_KEY AZURE_OPENAI_API_KEY ANTHROPIC_API_KEY GEMINI_API_KEY \
    DEEPSEEK_API_KEY DASHSCOPE_API_KEY GROQ_API_KEY MISTRAL_API_KEY OPENROUTER_API_KEY OLLAMA_API_KEY VLLM_API_KEY \
    LLAMA_API_KEY STRUCTOUT_API_KEY";

struct Own(Profile);

impl Model for Own {
    fn profile(&self) -> &Profile {
        &self.0
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async { Ok(()) })
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            let Some(Message::User(UserTurn { text, media, .. })) = request.messages.last() else { panic!() };
            assert!(text == "The roof leaks." && media.len() == 2 && request.tools.is_empty());
            assert!(matches!(request.format, Format::Json) && !matches!(request.format, Format::Text));
            assert!(!matches!(request.tool_choice, ToolChoice::Required | ToolChoice::Named(_)));
            assert!(matches!(request.tool_choice, ToolChoice::Auto | ToolChoice::None));
            assert!(request.max_reply_bytes > 0 && !request.stall_timeout.is_zero());
            if let Some(sink) = sink {
                sink(Delta::Text(GOOD));
                sink(Delta::Arguments { index: 0, name: "other", text: "" });
            }
            let mut turn = AssistantTurn::default();
            (turn.text, turn.calls, turn.native) = (GOOD.into(), Vec::new(), Some(Native::new("own", "{}")));
            let mut reply = Reply::default();
            (reply.turn, reply.finish, reply.usage) = (turn, Finish::Stop, Usage::new(10, 5));
            (reply.usage.cached_tokens, reply.usage.reasoning_tokens) = (2, 1);
            (reply.request_id, reply.response_id, reply.model) =
                (Some("req".into()), None, Some("m-1".into()));
            Ok(reply)
        })
    }
}

pub async fn run(folder: &Path) -> crate::Outcome {
    for (name, variable) in ROWS.split(' ').zip(KEY_VARIABLES.split(' ')) {
        assert_eq!(Provider::named(name).and_then(|row| row.key_variable).as_deref(), Some(variable));
        let builder: ClientBuilder = Client::builder(format!("{name}:m")).base_url("http://127.0.0.1:1/v1");
        assert_eq!(builder.api_key("key").build()?.model().profile().id(), format!("{name}:m"));
    }
    let apis = ["openai", "groq", "anthropic", "gemini"].map(|name| Provider::named(name).unwrap().api);
    assert_eq!(apis, [Api::Responses, Api::Chat, Api::Anthropic, Api::Gemini]);
    assert_eq!(Client::new("nonesuch:m").unwrap_err().kind(), ErrorKind::Config);
    let _: fn() -> Result<Client, structout_runtime::Error> = Client::from_env;
    own_model(folder).await?;
    own_row().await
}

async fn own_model(folder: &Path) -> crate::Outcome {
    let mut profile = Profile::new("own", "m");
    (profile.dialect, profile.modes, profile.forcing) =
        (Dialect::Gemini, vec![Mode::Json], Forcing::Required);
    (profile.shows_schema, profile.schema_with_tools, profile.schema_with_stream) = (false, false, false);
    (profile.images, profile.pdfs, profile.server) = (true, true, Some("example.com".into()));
    assert_eq!((profile.provider.as_str(), profile.model.as_str()), ("own", "m"));

    std::fs::write(folder.join("a.pdf"), "%PDF-1.4\n")?;
    let pdf = Media::from_path(folder.join("a.pdf"))?;
    assert!(
        pdf == Media::from_bytes(b"%PDF-1.4\n")?
            && pdf.is_pdf()
            && matches!(pdf.source(), MediaSource::Base64(_))
    );
    let image = Media::from_url("https://example.com/a.png", "image/png")?;
    assert!(image.mime_type() == "image/png" && matches!(image.source(), MediaSource::Url(_)));
    let Failure { kind, message, retryable, retry_after, status, code, request_id, usage, .. } =
        Media::from_bytes(vec![0; Media::MAX_BYTES + 1]).unwrap_err();
    assert!(kind == ErrorKind::TooLarge && !message.is_empty() && !retryable && usage.total() == 0);
    assert!(retry_after.is_none() && status.is_none() && code.is_none() && request_id.is_none());

    let outcome = ask(&Client::from_model(Own(profile))).attach(pdf).attach(image).run().await?;
    let mut usage = outcome.report.usage;
    usage += Usage::new(1, 1);
    assert_eq!((usage.input_tokens, usage.output_tokens, usage.cached_tokens), (11, 6, 2));
    let Message::Assistant(AssistantTurn { native: Some(native), .. }) = &outcome.history.messages()[1]
    else {
        panic!("the turn goes back as it came");
    };
    assert_eq!((native.format.as_str(), native.json.as_str()), ("own", "{}"));
    assert_ne!(Finish::MalformedCall, Finish::default());
    Ok(())
}

async fn own_row() -> crate::Outcome {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut row = Provider::new("gateway", Api::Chat, "");
    row.base_url = format!("http://{}/v1", listener.local_addr()?);
    (row.key_variable, row.needs_key, row.key_header) = (Some("GATEWAY_KEY".into()), true, "x-key".into());
    (row.token_cap_field, row.asks_for_usage, row.needs_reasoning) = ("cap".into(), false, true);
    row.extra_body.insert("tier".into(), json!("gold"));
    row.profile.forcing =
        if row.profile.forcing == Forcing::Named { Forcing::None } else { Forcing::Required };
    let client = Client::builder("gateway:small").provider(row).api_key("key").build()?;

    let (ticket, received) = tokio::join!(ask(&client).max_tokens(77).run(), answer_once(listener));
    let (head, body) = received?;
    assert!(head.starts_with("POST /v1/chat/completions ") && head.contains("x-key: key\r\n"), "{head}");
    assert_eq!((&body["model"], &body["cap"], &body["tier"]), (&json!("small"), &json!(77), &json!("gold")));
    assert_eq!(ticket?.value.priority, 2);
    Ok(())
}

async fn answer_once(listener: TcpListener) -> Result<(String, Value), Box<dyn std::error::Error>> {
    let (mut socket, mut head) = (BufReader::new(listener.accept().await?.0), String::new());
    while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).await? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).ok_or("no length")?;
    let mut body = vec![0; length.parse()?];
    socket.read_exact(&mut body).await?;
    let reply = json!({"choices": [{"message": {"content": GOOD}, "finish_reason": "stop"}]}).to_string();
    let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}", reply.len());
    socket.write_all(response.as_bytes()).await?;
    Ok((head, serde_json::from_slice(&body)?))
}
