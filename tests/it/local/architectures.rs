//! Checks the forward pass, the KV cache and the GGUF tokenizer of each architecture against
//! Hugging Face's transformers, whose results `reference.py` has saved in `reference.json`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use candle_core::Device;
use candle_core::quantized::gguf_file::{self, Content, Value as Metadata};
use candle_core::quantized::{GgmlDType, QTensor};
use serde_json::{Value, json};
use structout_runtime::ErrorKind;
use structout_runtime::model::{Failure, Reply};
use structout_transformer::{Instructions, KvCache, Sequence, Transformer};

use super::child_process::isolated;
use super::fixture;
use super::{client, text_request};

// GGUF gives each token one of these types.
const NORMAL_TOKEN: i32 = 1;
const CONTROL_TOKEN: i32 = 3;

/// Returns the content of `reference.json`.
fn references() -> Value {
    serde_json::from_str(include_str!("reference.json")).unwrap()
}

/// Returns the pseudo-random weights of one tensor, exactly as `noise` in `reference.py` does.
fn noise(seed: u32, name: &str, shape: &[usize]) -> Vec<f32> {
    let mut state = seed + name.bytes().map(u32::from).sum::<u32>() * 1009;
    let is_embedding = name.ends_with("embed_tokens.weight") || name.ends_with("lm_head.weight");
    let weight = |index: usize| {
        // These are the constants of the linear congruential generator in Numerical Recipes.
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let value = (state >> 16) as f32 / 32768.0 - 1.0;
        if name.contains("norm") {
            1.0 + value / 2.0
        } else if is_embedding && (128..258).contains(&(index / shape[1])) {
            // Tokens outside ASCII get small weights, so that the reply is ASCII.
            value / 16.0 / 5.0
        } else {
            value / 5.0
        }
    };
    (0..shape.iter().product()).map(weight).collect()
}

/// One reference model, with its checkpoint on disk.
struct Case {
    name: String,
    /// The model's entry in `reference.json`.
    model: Value,
    tokenizer: Value,
    /// The user's message from which the reference's prompt was made.
    text: String,
    folder: PathBuf,
}

/// Writes the checkpoint of every reference model beside the folder `tiny`.
fn cases(tiny: &Path) -> Vec<Case> {
    let references = references();
    let mut cases = Vec::new();
    for (name, model) in references["models"].as_object().unwrap() {
        let folder = tiny.with_file_name(name);
        let tokenizer = references["tokenizers"][model["split"].as_str().unwrap()].clone();
        fixture::write_checkpoint(&folder);
        fs::write(folder.join("config.json"), model["config"].to_string()).unwrap();
        fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();

        let mut tensors = Vec::new();
        for (name, shape) in model["shapes"].as_object().unwrap() {
            let shape: Vec<usize> = serde_json::from_value(shape.clone()).unwrap();
            let weights = noise(model["seed"].as_u64().unwrap() as u32, name, &shape);
            tensors.push((name.clone(), shape, weights));
        }
        fs::write(
            folder.join("model.safetensors"),
            fixture::safetensors(tensors),
        )
        .unwrap();

        let text = references["text"].as_str().unwrap().to_owned();
        cases.push(Case {
            name: name.clone(),
            model: model.clone(),
            tokenizer,
            text,
            folder,
        });
    }
    assert_eq!(cases.len(), 7);
    cases
}

fn case_named(tiny: &Path, name: &str) -> Case {
    cases(tiny)
        .into_iter()
        .find(|case| case.name == name)
        .unwrap()
}

impl Case {
    /// Returns the tokens of the reference's prompt.
    fn prompt(&self) -> Vec<u32> {
        serde_json::from_value(self.model["prompt"].clone()).unwrap()
    }

    /// Asks the model at `path` for four tokens, which is the length of the reference's reply.
    async fn ask(&self, path: &Path) -> Result<Reply, Failure> {
        client(path)
            .model()
            .send(&text_request(&self.text, 4).await, None)
            .await
    }

    async fn assert_reply_matches_reference(&self, path: &Path) {
        let reply = self.ask(path).await.unwrap();
        assert_eq!(
            reply.usage.input_tokens as usize,
            self.prompt().len(),
            "{}",
            self.name
        );
        assert_eq!(reply.turn.text, self.model["reply"], "{}", self.name);
    }

    /// Converts the checkpoint, moves the GGUF file to a folder of its own, and returns its path.
    async fn convert_to_gguf(&self) -> PathBuf {
        client(&self.folder).model().prepare().await.unwrap();
        let path = self.folder.join("alone").join("model.gguf");
        fs::create_dir(path.parent().unwrap()).unwrap();
        fs::rename(fixture::converted_file(&self.folder), &path).unwrap();
        path
    }

    /// Replaces the file's `tokenizer.json` by a GGUF tokenizer as llama.cpp's converter writes it:
    /// lists of tokens and merges, and the name of a pre-tokenizer.
    fn use_gguf_tokenizer(&self, path: &Path, pre_tokenizer: &str) {
        rewrite_gguf(path, |metadata, _| {
            let texts = |texts: Vec<String>| {
                Metadata::Array(texts.into_iter().map(Metadata::String).collect())
            };
            let mut tokens: Vec<_> = self.tokenizer["model"]["vocab"]
                .as_object()
                .unwrap()
                .iter()
                .collect();
            tokens.sort_by_key(|(_, id)| id.as_u64());
            let token_types = tokens.iter().map(|(token, _)| {
                Metadata::I32(if token.starts_with("<|") {
                    CONTROL_TOKEN
                } else {
                    NORMAL_TOKEN
                })
            });
            let merges: Vec<[String; 2]> =
                serde_json::from_value(self.tokenizer["model"]["merges"].clone()).unwrap();

            metadata.retain(|(key, _)| key != "tokenizer.huggingface.json");
            let lists = [
                ("model", Metadata::String("gpt2".into())),
                ("pre", Metadata::String(pre_tokenizer.into())),
                ("token_type", Metadata::Array(token_types.collect())),
                (
                    "tokens",
                    texts(tokens.iter().map(|(token, _)| token.to_string()).collect()),
                ),
                (
                    "merges",
                    texts(merges.iter().map(|pair| pair.join(" ")).collect()),
                ),
            ];
            for (name, value) in lists {
                let key = format!("tokenizer.ggml.{name}");
                metadata.retain(|(other, _)| *other != key);
                metadata.push((key, value));
            }
        });
    }
}

/// Lets `change` edit a GGUF file's metadata and tensors, and writes the file again.
fn rewrite_gguf(
    path: &Path,
    change: impl FnOnce(&mut Vec<(String, Metadata)>, &mut Vec<(String, QTensor)>),
) {
    let mut file = File::open(path).unwrap();
    let content = Content::read(&mut file).unwrap();
    let read = |name: &String| {
        (
            name.clone(),
            content.tensor(&mut file, name, &Device::Cpu).unwrap(),
        )
    };
    let mut tensors = content.tensor_infos.keys().map(read).collect();
    let mut metadata = content.metadata.into_iter().collect();

    change(&mut metadata, &mut tensors);

    let metadata: Vec<_> = metadata
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .collect();
    let tensors: Vec<_> = tensors
        .iter()
        .map(|(name, tensor)| (name.as_str(), tensor))
        .collect();
    gguf_file::write(&mut File::create(path).unwrap(), &metadata, &tensors).unwrap();
}

fn load(path: &Path, instructions: Instructions) -> Transformer {
    let content = Content::read(&mut File::open(path).unwrap()).unwrap();
    Transformer::load(&content, path, instructions, &|| false).unwrap()
}

/// Returns the logits after each of `tokens`, from one forward pass.
fn logits(transformer: &Transformer, tokens: &[u32]) -> Vec<Vec<f32>> {
    let logit_indices: Vec<usize> = (0..tokens.len()).collect();
    transformer
        .forward(&mut [Sequence {
            kv_cache: &mut KvCache::default(),
            tokens,
            logit_indices: &logit_indices,
        }])
        .unwrap()
}

/// Returns the largest difference between our logits and the reference's.
fn max_logit_error(case: &Case, transformer: &Transformer) -> f32 {
    let ours = logits(transformer, &case.prompt());
    let theirs: Vec<(usize, Vec<(usize, f32)>)> =
        serde_json::from_value(case.model["logits"].clone()).unwrap();

    let mut largest = 0_f32;
    for (position, logits) in theirs {
        for (token, logit) in logits {
            assert!(ours[position][token].is_finite());
            largest = largest.max((ours[position][token] - logit).abs());
        }
    }
    largest
}

#[tokio::test]
async fn prompt_lengths_and_replies_match_the_reference() {
    let Some(tiny) = isolated("architectures::prompt_lengths_and_replies_match_the_reference")
    else {
        return;
    };

    for case in cases(&tiny) {
        case.assert_reply_matches_reference(&case.folder).await;
    }
}

#[tokio::test]
async fn logits_match_the_reference_on_every_instruction_set() {
    let Some(tiny) = isolated("architectures::logits_match_the_reference_on_every_instruction_set")
    else {
        return;
    };

    for case in cases(&tiny) {
        let path = case.convert_to_gguf().await;
        // The logits' standard deviation is about 1. Only Mistral's weights are not quantized.
        let tolerance = if case.name == "mistral" { 0.005 } else { 0.15 };
        for instructions in Instructions::available() {
            let difference = max_logit_error(&case, &load(&path, instructions));
            println!("{} on {}: {difference}", case.name, instructions.name());
            assert!(difference < tolerance);
        }
    }
}

#[tokio::test]
async fn weights_in_f16_and_q5_1_are_read() {
    let Some(tiny) = isolated("architectures::weights_in_f16_and_q5_1_are_read") else {
        return;
    };

    let case = case_named(&tiny, "qwen3");
    let path = case.convert_to_gguf().await;
    for (kind, tolerance) in [(GgmlDType::F16, 0.15), (GgmlDType::Q5_1, 0.6)] {
        rewrite_gguf(&path, |_, tensors| {
            for (_, tensor) in tensors.iter_mut().filter(|(_, tensor)| tensor.rank() == 2) {
                *tensor =
                    QTensor::quantize(&tensor.dequantize(&Device::Cpu).unwrap(), kind).unwrap();
            }
        });
        let difference = max_logit_error(&case, &load(&path, Instructions::fastest()));
        assert!(difference < tolerance, "{kind:?}: {difference}");
    }
}

/// Three sequences with a common prefix grow in random steps. The sequences share forward passes
/// and pages of the KV cache, and are truncated as after a rejected draft.
#[tokio::test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "candle's kernels round by the size of the pass"
)]
async fn logits_do_not_depend_on_how_tokens_are_split_into_forward_passes() {
    let Some(tiny) =
        isolated("architectures::logits_do_not_depend_on_how_tokens_are_split_into_forward_passes")
    else {
        return;
    };

    let case = case_named(&tiny, "qwen3");
    let path = case.convert_to_gguf().await;
    let mut random = fastrand::Rng::with_seed(18);
    for instructions in Instructions::available().repeat(5) {
        let transformer = load(&path, instructions);
        let prefix = &case.prompt()[..random.usize(1..70)];
        let mut shared = KvCache::default();
        transformer
            .forward(&mut [Sequence {
                kv_cache: &mut shared,
                tokens: prefix,
                logit_indices: &[],
            }])
            .unwrap();

        let mut kv_caches = [shared.clone(), shared.clone(), shared];
        for _ in 0..6 {
            let steps = [(); 3].map(|()| {
                (0..random.usize(1..15))
                    .map(|_| random.u32(..256))
                    .collect::<Vec<_>>()
            });
            let logit_indices = steps.each_ref().map(|step| [step.len() - 1]);
            let mut sequences = Vec::new();
            for (index, kv_cache) in kv_caches.iter_mut().enumerate() {
                sequences.push(Sequence {
                    kv_cache,
                    tokens: &steps[index],
                    logit_indices: &logit_indices[index],
                });
            }

            let together = transformer.forward(&mut sequences).unwrap();
            for (kv_cache, together) in kv_caches.iter_mut().zip(together) {
                assert!(
                    logits(&transformer, kv_cache.tokens()).pop() == Some(together),
                    "{}",
                    instructions.name()
                );
                kv_cache.truncate(kv_cache.tokens().len().saturating_sub(random.usize(..6)));
            }
        }
    }
}

#[tokio::test]
async fn a_gguf_tokenizer_matches_the_checkpoint_or_is_rejected() {
    let Some(tiny) =
        isolated("architectures::a_gguf_tokenizer_matches_the_checkpoint_or_is_rejected")
    else {
        return;
    };

    for case in cases(&tiny) {
        let path = case.convert_to_gguf().await;
        case.use_gguf_tokenizer(&path, case.model["split"].as_str().unwrap());
        case.assert_reply_matches_reference(&path).await;

        // An unsupported pre-tokenizer needs the `tokenizer.json` of this model beside the file.
        case.use_gguf_tokenizer(&path, "tekken");
        let failure = case.ask(&path).await.unwrap_err();
        assert_eq!(failure.kind, ErrorKind::Config);
        assert!(
            failure
                .to_string()
                .contains("tokenizer.json beside it: its `tekken`"),
            "{failure}"
        );

        let beside = path.with_file_name("tokenizer.json");
        fs::write(&beside, case.tokenizer.to_string()).unwrap();
        case.assert_reply_matches_reference(&path).await;

        let renamed_token = case.tokenizer.to_string().replace("<|start|>", "<|begin|>");
        for other in [
            renamed_token,
            fs::read_to_string(tiny.join("tokenizer.json")).unwrap(),
        ] {
            fs::write(&beside, other).unwrap();
            let failure = case.ask(&path).await.unwrap_err();
            assert!(failure.to_string().contains("another model's"), "{failure}");
        }
    }
}

#[tokio::test]
async fn an_unsupported_config_is_rejected() {
    let Some(tiny) = isolated("architectures::an_unsupported_config_is_rejected") else {
        return;
    };

    let case = case_named(&tiny, "smollm3");
    // Each row has a key of `config.json`, its new value, and a part of the error message.
    let changes = [
        ("no_rope_layers", json!([1, 0, 1, 0, 1]), "`no_rope_layers`"),
        (
            "rope_scaling",
            json!({"type": "yarn", "factor": 4.0}),
            "`rope_scaling`",
        ),
        ("model_type", json!("qwen3_moe"), "`qwen3_moe` architecture"),
        ("model_type", json!("qwen3"), "q_norm"),
        (
            "num_key_value_heads",
            json!(4),
            "`blk.0.attn_k.weight` has the shape",
        ),
        ("num_hidden_layers", json!(0), "blk.0"),
        ("rms_norm_eps", json!(-1e9), "scores no token"),
        ("rope_theta", json!(0), "scores no token"),
    ];
    for (key, value, cause) in changes {
        let mut config = case.model["config"].clone();
        config[key] = value;
        if config["model_type"] == "qwen3" {
            config["no_rope_layers"] = Value::Null;
        }
        fs::write(case.folder.join("config.json"), config.to_string()).unwrap();

        let failure = case.ask(&case.folder).await.unwrap_err();
        // Logits that are not finite look the same whether a setting or a weight is damaged.
        let kind = if cause == "scores no token" {
            ErrorKind::Storage
        } else {
            ErrorKind::Config
        };
        assert_eq!(failure.kind, kind, "{failure}");
        assert!(failure.to_string().contains(cause), "{failure}");
    }
}

#[tokio::test]
async fn a_token_that_the_model_lacks_is_text_or_rejected() {
    let Some(tiny) = isolated("architectures::a_token_that_the_model_lacks_is_text_or_rejected")
    else {
        return;
    };

    let mut case = cases(&tiny).remove(0);
    // An added token whose id is past the embeddings is read as ordinary text.
    let mut unknown_token = case.tokenizer["added_tokens"][0].clone();
    unknown_token["id"] = json!(4_000_000_000_u32);
    unknown_token["content"] = json!("TOTAL");
    unknown_token["special"] = json!(false);
    case.tokenizer["added_tokens"]
        .as_array_mut()
        .unwrap()
        .push(unknown_token);
    fs::write(
        case.folder.join("tokenizer.json"),
        case.tokenizer.to_string(),
    )
    .unwrap();
    case.assert_reply_matches_reference(&case.folder).await;

    // A token of the vocabulary itself whose id is past the embeddings is an error.
    case.tokenizer["model"]["vocab"]["zz"] = json!(4_000_000_000_u32);
    fs::write(
        case.folder.join("tokenizer.json"),
        case.tokenizer.to_string(),
    )
    .unwrap();
    let failure = case.ask(&case.folder).await.unwrap_err();
    assert!(
        failure.to_string().contains("tokens that the model lacks"),
        "{failure}"
    );
}
