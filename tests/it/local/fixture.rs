//! A tiny Llama with random weights, a hub that serves it, and a way to run a test with a cache of its own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};

pub const COMMIT: &str = "0123abcd";
pub const CONTEXT: usize = 4096;
const WIDTH: usize = 256;
const CHILD_HOME: &str = "STRUCTOUT_TEST_CHILD_HOME";
const CHAT_ML: &str = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}\
    {% if add_generation_prompt %}<|start|>assistant\n{% endif %}";

/// Writes a checkpoint whose tokens are single bytes. It writes noise, so only the grammar makes its replies valid.
pub fn checkpoint(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let config = json!({
        "model_type": "llama", "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5, "max_position_embeddings": CONTEXT,
    });
    let chat = json!({"chat_template": CHAT_ML, "eos_token": "<|end|>"});
    for (name, json) in
        [("config.json", config), ("tokenizer_config.json", chat), ("tokenizer.json", tokenizer())]
    {
        fs::write(folder.join(name), json.to_string()).unwrap();
    }
    fs::write(folder.join("model.safetensors"), weights()).unwrap();
}

fn tokenizer() -> Value {
    let mut stand_ins = '\u{100}'..;
    let mut vocabulary = Map::new();
    for byte in 0..=255_u8 {
        let printable = matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff);
        let spelling = if printable { char::from(byte) } else { stand_ins.next().unwrap() };
        vocabulary.insert(spelling.into(), byte.into());
    }
    let control = |id: u32, content: &str| {
        json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false,
               "rstrip": false, "normalized": false})
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    json!({
        "version": "1.0", "added_tokens": [control(256, "<|start|>"), control(257, "<|end|>")],
        "pre_tokenizer": bytes, "decoder": bytes, "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}

fn weights() -> Vec<u8> {
    let mut shapes = vec![
        ("model.embed_tokens".to_owned(), vec![258, WIDTH]),
        ("lm_head".to_owned(), vec![258, WIDTH]),
        ("model.norm".to_owned(), vec![WIDTH]),
    ];
    for layer in 0..2 {
        let mut add =
            |name: &str, shape: Vec<usize>| shapes.push((format!("model.layers.{layer}.{name}"), shape));
        for name in ["input_layernorm", "post_attention_layernorm"] {
            add(name, vec![WIDTH]);
        }
        for name in ["self_attn.k_proj", "self_attn.v_proj"] {
            add(name, vec![WIDTH / 2, WIDTH]);
        }
        for name in ["self_attn.q_proj", "self_attn.o_proj", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"]
        {
            add(name, vec![WIDTH, WIDTH]);
        }
    }
    let mut random = fastrand::Rng::with_seed(4);
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, shape) in shapes {
        let start = data.len();
        for _ in 0..shape.iter().product::<usize>() {
            let weight = if shape.len() == 1 { 1.0 } else { (random.f32() - 0.5) / 4.0 };
            data.extend_from_slice(&weight.to_le_bytes());
        }
        header.insert(
            format!("{name}.weight"),
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}),
        );
    }
    let header = Value::Object(header).to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &data[..]].concat()
}

/// The folder that stands for `HF_HOME`, if this process was started by [`rerun`].
pub fn child_home() -> Option<PathBuf> {
    std::env::var_os(CHILD_HOME).map(PathBuf::from)
}

/// Runs one test of `local` in a new process, since the cache and the hub are set by environment variables.
/// Returns what it printed.
pub fn rerun(test: &str, home: &Path, hub: Option<&Hub>) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([&format!("local::{test}"), "--exact", "--nocapture"])
        .env(CHILD_HOME, home)
        .env("HF_HOME", home);
    command.env_remove("HF_HUB_CACHE").env_remove("HF_ASSETS_CACHE").env_remove("HF_TOKEN");
    if let Some(hub) = hub {
        command.env("HF_ENDPOINT", &hub.url).env("NO_PROXY", "127.0.0.1");
    }
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    printed
}

/// In the child, the folder of a tiny checkpoint. In the parent, `None` once the child has passed.
pub fn isolated(test: &str) -> Option<PathBuf> {
    let Some(home) = child_home() else {
        rerun(test, tempfile::tempdir().unwrap().path(), None);
        return None;
    };
    checkpoint(&home.join("tiny"));
    Some(home.join("tiny"))
}

/// Serves a folder as any repository. It cuts the first download of the weights short.
pub struct Hub {
    url: String,
    log: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    pub fn serve(folder: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let log = Arc::clone(&hub.log);
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| respond(stream.unwrap(), &folder, &log))
        });
        hub
    }

    /// `METHOD FILE FIRST_BYTE` for each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

fn respond(mut stream: TcpStream, folder: &Path, log: &Mutex<Vec<String>>) {
    let head: Vec<String> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let words: Vec<&str> = head[0].split(' ').collect();
    let (method, name) = (words[0], words[1].rsplit('/').next().unwrap());
    let range = head
        .iter()
        .find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse::<usize>().ok());
    log.lock().unwrap().push(format!("{method} {name} {}", range.unwrap_or(0)));

    let body = if name == "main" {
        let files = fs::read_dir(folder)
            .unwrap()
            .map(|file| json!({"rfilename": file.unwrap().file_name().to_str()}));
        json!({"sha": COMMIT, "siblings": files.collect::<Vec<_>>()}).to_string().into_bytes()
    } else {
        fs::read(folder.join(name)).unwrap().split_off(range.unwrap_or(0))
    };
    let status = if range.is_some() { "206 Partial Content" } else { "200 OK" };
    write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len())
        .unwrap();
    let sent = match (method, name, range) {
        ("HEAD", ..) => 0,
        (_, "model.safetensors", None) => 1000,
        _ => body.len(),
    };
    stream.write_all(&body[..sent]).unwrap();
}
