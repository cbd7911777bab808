"""Writes reference.json: what Hugging Face's transformers makes of a small random model of each architecture.

usage: python reference.py     with torch and transformers installed

The weights are not stored. They come from `noise`, which architectures.rs has too.
"""

import json
import math
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

TEXT = "We'LL pay 12345 euros,isn't it?\n\n  Cafe\u0301 x9y 7.50 (net)\tTOTAL:  2026-03-01, and then some more words."
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
REPLY_TOKENS = 4
# The minimum gap between the two highest logits at each step of the reply, so that quantizing cannot swap them.
MARGIN = 0.25
# The tokens whose logits are saved.
LOGITS = range(40, 120, 2)

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
# Each model has its type, its pre-tokenizer (`split`) as GGUF names it, and what its configuration changes.
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "smollm2": ("llama", "smollm", {"num_key_value_heads": 4, "tie_word_embeddings": True}),
    "llama3": ("llama", "llama-bpe", {"rope_parameters": LLAMA_3_ROPE}),
    "biased": ("llama", "smollm", {"attention_bias": True, "mlp_bias": True}),
    # Rows that are not whole blocks are not quantized.
    "mistral": ("mistral", "smollm", {"hidden_size": 48, "intermediate_size": 72, "head_dim": 12}),
    "smollm3": ("smollm3", "smaug-bpe", {"num_hidden_layers": 5, "tie_word_embeddings": True}),
    "qwen2": ("qwen2", "qwen2", {"tie_word_embeddings": True}),
    "qwen3": ("qwen3", "qwen2", {"head_dim": 48}),
}


def noise(seed: int, name: str, shape: torch.Size) -> torch.Tensor:
    """Returns the pseudo-random weights of one tensor."""
    state = seed + sum(name.encode()) * 1009
    values = []
    for _ in range(math.prod(shape)):
        state = (state * 1664525 + 1013904223) % 2**32
        values.append((state >> 16) / 32768 - 1)
    tensor = torch.tensor(values).reshape(shape)
    if "norm" in name:
        return 1 + tensor / 2
    if name.endswith(("embed_tokens.weight", "lm_head.weight")):
        # The reply is to be ASCII, whose every continuation a grammar allows.
        tensor[128:258] /= 16
    return tensor / 5


def tokenizer_for(split: str) -> Tokenizer:
    """Returns a tokenizer with the real family's pre-tokenizer, and merges that would cross every split in TEXT."""
    if split == "qwen2":
        real = transformers.Qwen2Tokenizer().backend_tokenizer
    else:
        real = Tokenizer.from_pretrained(
            f"HuggingFaceTB/{'SmolLM2-360M-Instruct' if split == 'smollm' else 'SmolLM3-3B'}"
        )
    stand_ins = iter(sorted(c for c in pre_tokenizers.ByteLevel.alphabet() if ord(c) > 255))
    spell = [chr(b) if chr(b).isprintable() and b != 32 else next(stand_ins) for b in range(256)]
    pairs = [(spell[a], spell[b]) for a, b in pairwise(TEXT.encode()) if a < 128 and b < 128]
    merges = list(dict.fromkeys(pairs))
    tokens = [*spell, "<|start|>", "<|end|>", *(a + b for a, b in merges)]
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    tokenizer.normalizer = real.normalizer
    tokenizer.pre_tokenizer = real.pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([AddedToken(token, special=True) for token in tokens[256:258]])
    return tokenizer


def reference(model_type: str, split: str, changes: dict[str, Any]) -> dict[str, Any]:
    """Returns one model's prompt, reply and logits, for the first seed whose reply keeps MARGIN."""
    backend = tokenizer_for(split)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=TEMPLATE)
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": TEXT}], add_generation_prompt=True)["input_ids"]
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "tie_word_embeddings": False,
        "pad_token_id": None,
        "bos_token_id": 256,
        "eos_token_id": 257,
    }
    config = transformers.AutoConfig.for_model(model_type, **(settings | changes))
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    for seed in count():
        for name, weights in model.named_parameters():
            weights.copy_(noise(seed, name, weights.shape))
        tokens = list(prompt)
        for _ in range(REPLY_TOKENS):
            logits = model(torch.tensor([tokens])).logits[0]
            best = logits[-1].topk(2)
            if best.values[0] - best.values[1] < MARGIN:
                break
            tokens.append(int(best.indices[0]))
        if len(tokens) == len(prompt) + REPLY_TOKENS:
            break
    return {
        "config": json.loads(config.to_json_string()),
        "split": split,
        "seed": seed,
        "shapes": {name: list(weights.shape) for name, weights in model.named_parameters()},
        "prompt": prompt,
        "reply": tokenizer.decode(tokens[len(prompt) :]),
        "logits": [
            [position, [[token, round(float(logits[position, token]), 3)] for token in LOGITS]]
            for position in (1, 40, len(prompt) - 1)
        ],
    }


def main() -> None:
    torch.set_grad_enabled(False)
    references = {
        "text": TEXT,
        "tokenizers": {split: json.loads(tokenizer_for(split).to_str()) for _, split, _ in MODELS.values()},
        "models": {name: reference(*model) for name, model in MODELS.items()},
    }
    Path(__file__).with_suffix(".json").write_text(json.dumps(references, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
