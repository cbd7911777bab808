//! A tiny Llama with random weights.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

/// The tiny model's context length.
pub const CONTEXT_LENGTH: usize = 4096;
/// The number of tokens without markers: one for each byte, and then `<|start|>` and `<|end|>`.
const BASE_VOCAB_SIZE: usize = 258;
const HIDDEN_SIZE: usize = 256;
/// The tiny model's chat template, in the style of ChatML.
const CHAT_TEMPLATE: &str = "{% for m in messages %}\
    <|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}\
    {% if add_generation_prompt %}<|start|>assistant\n{% endif %}";

/// Writes a checkpoint whose tokens are single bytes. The model generates noise, so only the
/// grammar makes its replies valid.
pub fn write_checkpoint(folder: &Path) {
    write_checkpoint_with(folder, &[]);
}

/// Writes the tiny checkpoint with `markers`, which are added tokens that a reply may hold.
pub fn write_checkpoint_with(folder: &Path, markers: &[&str]) {
    fs::create_dir_all(folder).unwrap();
    let config = json!({
        "model_type": "llama", "num_hidden_layers": 2, "num_attention_heads": 4,
        "num_key_value_heads": 2, "rms_norm_eps": 1e-5, "max_position_embeddings": CONTEXT_LENGTH,
    });
    let chat = json!({"chat_template": CHAT_TEMPLATE, "eos_token": "<|end|>"});

    for (name, json) in [
        ("config.json", config),
        ("tokenizer_config.json", chat),
        ("tokenizer.json", tokenizer(markers)),
    ] {
        fs::write(folder.join(name), json.to_string()).unwrap();
    }
    fs::write(
        folder.join("model.safetensors"),
        weights(BASE_VOCAB_SIZE + markers.len()),
    )
    .unwrap();
}

/// Returns a byte-level `tokenizer.json` with no merges, two special tokens and `markers`.
fn tokenizer(markers: &[&str]) -> Value {
    // Byte-level BPE writes each unprintable byte as a character from U+0100 on.
    let mut stand_ins = '\u{100}'..;
    let mut vocabulary = Map::new();
    for byte in 0..=255_u8 {
        let printable = matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff);
        let character = if printable {
            char::from(byte)
        } else {
            stand_ins.next().unwrap()
        };
        vocabulary.insert(character.into(), byte.into());
    }

    let token = |(id, content): (usize, &&str)| {
        json!({
            "id": id, "content": content, "special": id < BASE_VOCAB_SIZE,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    let added: Vec<_> = (256..)
        .zip(["<|start|>", "<|end|>"].iter().chain(markers))
        .map(token)
        .collect();

    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    json!({
        "version": "1.0", "added_tokens": added,
        "pre_tokenizer": bytes, "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    })
}

/// Returns a safetensors file of random weights, with norms of 1.
fn weights(vocab_size: usize) -> Vec<u8> {
    let mut shapes = vec![
        (
            "model.embed_tokens".to_owned(),
            vec![vocab_size, HIDDEN_SIZE],
        ),
        ("lm_head".to_owned(), vec![vocab_size, HIDDEN_SIZE]),
        ("model.norm".to_owned(), vec![HIDDEN_SIZE]),
    ];
    for layer in 0..2 {
        let mut add = |name: &str, shape: Vec<usize>| {
            shapes.push((format!("model.layers.{layer}.{name}"), shape))
        };
        for name in ["input_layernorm", "post_attention_layernorm"] {
            add(name, vec![HIDDEN_SIZE]);
        }
        // There are half as many key-value heads as attention heads.
        for name in ["self_attn.k_proj", "self_attn.v_proj"] {
            add(name, vec![HIDDEN_SIZE / 2, HIDDEN_SIZE]);
        }
        for name in [
            "self_attn.q_proj",
            "self_attn.o_proj",
            "mlp.gate_proj",
            "mlp.up_proj",
            "mlp.down_proj",
        ] {
            add(name, vec![HIDDEN_SIZE, HIDDEN_SIZE]);
        }
    }

    let mut random = fastrand::Rng::with_seed(4);
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let weight = |_| {
            if shape.len() == 1 {
                1.0
            } else {
                (random.f32() - 0.5) / 4.0
            }
        };
        let weights = (0..shape.iter().product::<usize>()).map(weight).collect();
        (format!("{name}.weight"), shape, weights)
    };
    safetensors(shapes.into_iter().map(tensor).collect())
}

/// Returns the safetensors file of `tensors`, each of which is a name, a shape and the values.
pub fn safetensors(tensors: Vec<(String, Vec<usize>, Vec<f32>)>) -> Vec<u8> {
    let mut header = Map::new();
    let mut data = Vec::new();
    for (name, shape, weights) in tensors {
        let start = data.len();
        data.extend(weights.iter().flat_map(|weight| weight.to_le_bytes()));
        header.insert(
            name,
            json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]}),
        );
    }

    let header = Value::Object(header).to_string();
    [
        &(header.len() as u64).to_le_bytes()[..],
        header.as_bytes(),
        &data[..],
    ]
    .concat()
}

/// Returns the one converted file in the cache beside `folder`.
pub fn converted_file(folder: &Path) -> PathBuf {
    let files = fs::read_dir(folder.with_file_name("assets").join("structout")).unwrap();
    let is_gguf = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| extension == "gguf")
    };
    files
        .map(|file| file.unwrap().path())
        .find(is_gguf)
        .unwrap()
}
