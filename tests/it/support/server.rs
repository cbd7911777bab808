//! A small HTTP/1.1 keep-alive server on loopback that answers from a script and records what it is
//! sent.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

/// The status for a request past the end of a test's script. No client retries this status.
pub const SCRIPT_EXHAUSTED: u16 = 418;

/// One request, as it arrived.
#[derive(Clone, Debug)]
pub struct Received {
    pub method: String,
    /// The path and the query.
    pub path: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Received {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect("the request body is JSON")
    }
}

/// How a response's body ends.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Complete,
    /// The body never ends, and the connection stays open.
    Stall,
    /// The connection closes before the body ends.
    Cut,
}

/// What the server does with one request.
#[derive(Clone)]
pub struct Response {
    /// The HTTP status. With `None`, nothing at all is sent.
    status: Option<u16>,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    /// The sizes of the body's chunks. With none, a complete body is sent with a `content-length`.
    chunk_sizes: Vec<usize>,
    delay: Duration,
    ending: Ending,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: Some(status),
            headers: vec![("content-type".to_owned(), content_type.to_owned())],
            body: body.into(),
            chunk_sizes: Vec::new(),
            delay: Duration::ZERO,
            ending: Ending::Complete,
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// Returns a 200 response of server-sent events.
    pub fn events(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream", body).chunks([usize::MAX])
    }

    /// Closes the connection without a response.
    pub fn dropped() -> Self {
        Self {
            status: None,
            ..Self::new(200, "", "").then_cut()
        }
    }

    /// Sends nothing until the client hangs up.
    pub fn silent() -> Self {
        Self {
            status: None,
            ..Self::new(200, "", "").then_stall()
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends the body in chunks of these sizes, which repeat until the body ends.
    pub fn chunks(mut self, sizes: impl IntoIterator<Item = usize>) -> Self {
        self.chunk_sizes = sizes.into_iter().collect();
        self
    }

    /// Waits before the status line.
    #[allow(dead_code, reason = "the load benchmark uses it")]
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// Never ends the body, and waits for the client to hang up.
    pub fn then_stall(mut self) -> Self {
        self.ending = Ending::Stall;
        self
    }

    /// Closes the connection instead of ending the body.
    pub fn then_cut(mut self) -> Self {
        self.ending = Ending::Cut;
        self
    }

    async fn write(&self, socket: &mut TcpStream) -> io::Result<()> {
        let Some(status) = self.status else {
            return Ok(());
        };

        let mut head = format!("HTTP/1.1 {status} Scripted\r\n");
        for (name, value) in &self.headers {
            head.push_str(&format!("{name}: {value}\r\n"));
        }

        if self.chunk_sizes.is_empty() && self.ending == Ending::Complete {
            head.push_str(&format!("content-length: {}\r\n\r\n", self.body.len()));
            return socket
                .write_all(&[head.as_bytes(), &self.body].concat())
                .await;
        }

        head.push_str("transfer-encoding: chunked\r\n\r\n");
        socket.write_all(head.as_bytes()).await?;

        let mut sizes = self.chunk_sizes.iter().copied().cycle();
        let mut rest = self.body.as_slice();
        while !rest.is_empty() {
            let (chunk, after) =
                rest.split_at(sizes.next().unwrap_or(usize::MAX).clamp(1, rest.len()));
            let size = format!("{:x}\r\n", chunk.len());
            socket
                .write_all(&[size.as_bytes(), chunk, b"\r\n".as_slice()].concat())
                .await?;
            rest = after;
        }

        if self.ending == Ending::Complete {
            socket.write_all(b"0\r\n\r\n").await?;
        }
        Ok(())
    }
}

/// What a [`Server`] shares with its connections.
struct State {
    respond: Box<dyn Fn(&Received) -> Response + Send + Sync>,
    /// The requests so far, or `None` if requests are only counted.
    log: Option<Mutex<Vec<Received>>>,
    /// The number of requests so far.
    count: AtomicUsize,
    /// The number of connections so far.
    accepted: AtomicUsize,
    /// The number of connections that are open now.
    open: AtomicUsize,
}

/// A running server, which stops and closes its connections when it is dropped.
pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
    task: JoinHandle<()>,
}

impl Server {
    /// Gives the responses in order. A request past the end gets [`SCRIPT_EXHAUSTED`].
    pub async fn start(script: impl IntoIterator<Item = Response>) -> Self {
        let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
        let exhausted = Response::json(
            SCRIPT_EXHAUSTED,
            &json!({"error": {"message": "the test's script has run out"}}),
        );
        Self::from_fn(move |_| {
            script
                .lock()
                .unwrap()
                .pop_front()
                .unwrap_or_else(|| exhausted.clone())
        })
        .await
    }

    /// Gives the same response to every request.
    pub async fn always(response: Response) -> Self {
        Self::from_fn(move |_| response.clone()).await
    }

    /// Answers each request with what `respond` returns for it.
    pub async fn from_fn(respond: impl Fn(&Received) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(Box::new(respond), Some(Mutex::default()))
    }

    /// Counts requests without keeping them, so that a long run holds no memory here.
    #[allow(dead_code, reason = "the load benchmark uses it")]
    pub async fn unrecorded(
        respond: impl Fn(&Received) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self::listen(Box::new(respond), None)
    }

    fn listen(
        respond: Box<dyn Fn(&Received) -> Response + Send + Sync>,
        log: Option<Mutex<Vec<Received>>>,
    ) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        // The load benchmark opens many connections at once, which needs a long backlog.
        let listener = socket.listen(4096).unwrap();
        let address = listener.local_addr().unwrap();

        let state = Arc::new(State {
            respond,
            log,
            count: 0.into(),
            accepted: 0.into(),
            open: 0.into(),
        });

        let shared = Arc::clone(&state);
        let task = tokio::spawn(async move {
            // Dropping the set aborts its tasks.
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                // Finished tasks are removed, so that the set does not grow.
                while connections.try_join_next().is_some() {}
                let state = Arc::clone(&shared);
                state.accepted.fetch_add(1, SeqCst);
                state.open.fetch_add(1, SeqCst);
                connections.spawn(async move {
                    // An error means that the client hung up, which tests do on purpose.
                    let _ = serve(socket, &state).await;
                    state.open.fetch_sub(1, SeqCst);
                });
            }
        });
        Self {
            address,
            state,
            task,
        }
    }

    /// Returns the server's base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.state
            .log
            .as_ref()
            .expect("this server records requests")
            .lock()
            .unwrap()
            .clone()
    }

    /// Returns the JSON body of the request at `index`.
    pub fn body(&self, index: usize) -> Value {
        self.requests()[index].json()
    }

    /// Returns how many requests have arrived.
    pub fn count(&self) -> usize {
        self.state.count.load(SeqCst)
    }

    /// Returns how many connections there have been.
    pub fn connections(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    pub fn open_connections(&self) -> usize {
        self.state.open.load(SeqCst)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Answers the requests of one connection until it closes.
async fn serve(socket: TcpStream, state: &State) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket = BufReader::new(socket);
    while let Some(request) = read_request(&mut socket).await? {
        state.count.fetch_add(1, SeqCst);
        if let Some(log) = &state.log {
            log.lock().unwrap().push(request.clone());
        }

        let response = (state.respond)(&request);
        if !response.delay.is_zero() {
            tokio::time::sleep(response.delay).await;
        }
        response.write(socket.get_mut()).await?;
        match response.ending {
            Ending::Complete => {}
            Ending::Cut => break,
            Ending::Stall => {
                // Reading to the end of the input waits for the client to hang up.
                return tokio::io::copy(&mut socket, &mut tokio::io::sink())
                    .await
                    .map(drop);
            }
        }
    }
    Ok(())
}

/// Reads the next request, or returns `None` if the client has closed the connection.
async fn read_request(socket: &mut BufReader<TcpStream>) -> io::Result<Option<Received>> {
    let mut line = String::new();
    socket.read_line(&mut line).await?;
    let Some(path) = line.split(' ').nth(1).map(str::to_owned) else {
        return Ok(None);
    };
    let method = line.split(' ').next().unwrap_or_default().to_owned();
    let mut request = Received {
        method,
        path,
        headers: Vec::new(),
        body: String::new(),
    };

    loop {
        line.clear();
        socket.read_line(&mut line).await?;
        let Some((name, value)) = line.split_once(':') else {
            break;
        };
        request
            .headers
            .push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }

    let length = request
        .header("content-length")
        .unwrap_or("0")
        .parse()
        .map_err(io::Error::other)?;
    let mut body = vec![0; length];
    socket.read_exact(&mut body).await?;
    if request.header("transfer-encoding") == Some("chunked") {
        body = read_chunks(socket).await?;
    }
    request.body = String::from_utf8(body).map_err(io::Error::other)?;
    Ok(Some(request))
}

/// Reads a body in chunked transfer encoding.
async fn read_chunks(socket: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        socket.read_line(&mut line).await?;
        let size = usize::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        let start = body.len();
        body.resize(start + size, 0);
        socket.read_exact(&mut body[start..]).await?;
        socket.read_line(&mut line).await?;
        if size == 0 {
            return Ok(body);
        }
    }
}
