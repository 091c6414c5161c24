"""Whisper as a CTranslate2 directory."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from speechdx.model_store.convert.whisper_checkpoint import Checkpoint


def convert(source: Path, target: Path, precision: str = "int8_float16") -> None:
    checkpoint = Checkpoint(source)
    spec = _build_spec(checkpoint)
    vocab_size = checkpoint.config["vocab_size"]
    spec.register_vocabulary(_read_vocabulary(source / "tokenizer.json", vocab_size))
    spec.validate()
    spec.optimize(quantization=precision)
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)


def _build_spec(checkpoint: Checkpoint) -> Any:
    config, read_tensor = checkpoint.config, checkpoint.read_tensor

    def set_linear(spec: Any, *names: str) -> None:
        spec.weight = np.concatenate([read_tensor(f"{name}.weight") for name in names])
        spec.bias = np.concatenate([read_tensor(f"{name}.bias") for name in names])

    def set_layer_norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = read_tensor(f"{name}.weight"), read_tensor(f"{name}.bias")

    def set_attention(spec: Any, name: str, *fused_projections: str) -> None:
        """Each of `fused_projections` names projections that share a matrix, such as "q k v"."""
        set_layer_norm(spec.layer_norm, f"{name}_layer_norm")
        for target, parts in zip(spec.linear, (*fused_projections, "out"), strict=True):
            set_linear(target, *(f"{name}.{part}_proj" for part in parts.split()))

    spec = WhisperSpec(
        config["encoder_layers"],
        config["encoder_attention_heads"],
        config["decoder_layers"],
        config["decoder_attention_heads"],
    )
    for stack_name, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = read_tensor(f"{stack_name}.embed_positions.weight")
        set_layer_norm(stack.layer_norm, f"{stack_name}.layer_norm")
        for index, layer in enumerate(stack.layer):
            name = f"{stack_name}.layers.{index}"
            set_attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if stack_name == "decoder":
                set_attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            set_layer_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            set_linear(layer.ffn.linear_0, f"{name}.fc1")
            set_linear(layer.ffn.linear_1, f"{name}.fc2")
    set_linear(spec.encoder.conv1, "encoder.conv1")
    set_linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = read_tensor("decoder.embed_tokens.weight")
    spec.decoder.projection.weight = spec.decoder.embeddings.weight
    spec.config.suppress_ids = config["suppress_tokens"]
    spec.config.suppress_ids_begin = config["begin_suppress_tokens"]
    spec.config.alignment_heads = config["alignment_heads"]
    spec.config.lang_ids = sorted(config.get("lang_to_id", {}).values())
    return spec


def _read_vocabulary(tokenizer_file: Path, vocab_size: int) -> list[str]:
    """Return the tokens by id. Ids past the tokenizer's last are timestamps, 20 ms apart."""
    token_ids = Tokenizer.from_file(str(tokenizer_file)).get_vocab()
    tokens = sorted(token_ids, key=token_ids.__getitem__)
    return tokens + [f"<|{index * 0.02:.2f}|>" for index in range(vocab_size - len(tokens))]
