"""Contextual word embeddings, from BERT or RoBERTa."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from speechdx.runtime.gpu_session import check_probe
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import Floats
from speechdx.types.inference_cache import InferenceCache
from speechdx.types.provenance import Stage

_MAX_TOKENS = 512
_WINDOW_TOKENS = _MAX_TOKENS - 2  # Leaves room for the start and end tokens.
_OVERLAP_TOKENS = 128
_MAX_TOKENS_PER_WORD = 8


class SubwordVocabulary:
    """An encoder's tokenizer, input embedding table and ONNX graph path."""

    def __init__(self, runtime: Runtime, encoder: str | Path) -> None:
        self.directory = (
            encoder if isinstance(encoder, Path) else runtime.store.get_directory(encoder)
        )
        self._tokenizer = Tokenizer.from_file(str(self.directory / "tokenizer.json"))
        self.embedding_table: Floats = np.load(self.directory / "embeddings.npy", mmap_mode="r")
        self.bos_id, self.eos_id = self._tokenizer.encode("").ids
        self.graph_path = self.directory / "encoder.onnx"
        hidden_size = self.embedding_table.shape[1]
        self.input_shapes = {
            "embeddings": ((3, hidden_size), (128, hidden_size), (_MAX_TOKENS, hidden_size))
        }

    def tokenize_word(self, form: str) -> list[int]:
        """Return the subword IDs of `form` in mid-sentence position. The list is never empty."""
        ids: list[int] = self._tokenizer.encode(f" {form}", add_special_tokens=False).ids
        return ids[:_MAX_TOKENS_PER_WORD] or self.tokenize_word("?")


class TextEncoder:
    def __init__(self, runtime: Runtime, encoder: str | Path) -> None:
        self.vocabulary = runtime.load(SubwordVocabulary, encoder)
        self._session = runtime.load_session(
            self.vocabulary.graph_path, self.vocabulary.input_shapes
        )
        name = "fine-tuned" if isinstance(encoder, Path) else encoder
        self.stage = Stage("text_encoder", name, device=self._session.device)

    def encode(self, embeddings: Floats, cache: InferenceCache | None = None) -> Floats:
        """Return the last hidden states for `embeddings` of shape [tokens <= 512, hidden size]."""
        return (cache or InferenceCache()).get_or_compute(
            f"{self.vocabulary.graph_path} on {self._session.device}",
            embeddings,
            lambda: self._session.run({"embeddings": embeddings})["states"],
        )

    def run_self_test(self) -> None:
        check_probe(self._session, self.vocabulary.graph_path)

    def embed_words(self, forms: Sequence[str], cache: InferenceCache | None = None) -> Floats:
        """Return mean-pooled states, [words, hidden size]. Long texts use overlapping windows."""
        ids_by_word = [self.vocabulary.tokenize_word(form) for form in forms]
        ids = [token_id for word_ids in ids_by_word for token_id in word_ids]
        states = np.empty((len(ids), self.vocabulary.embedding_table.shape[1]), np.float32)
        for start in range(0, max(1, len(ids) - _OVERLAP_TOKENS), _WINDOW_TOKENS - _OVERLAP_TOKENS):
            window = [
                self.vocabulary.bos_id,
                *ids[start : start + _WINDOW_TOKENS],
                self.vocabulary.eos_id,
            ]
            window_states = self.encode(self.vocabulary.embedding_table[window], cache)[1:-1]
            # In an overlap, each token takes its state from the window whose edge is farther away.
            margin = _OVERLAP_TOKENS // 2 if start else 0
            states[start + margin : start + len(window_states)] = window_states[margin:]
        token_counts = np.array([len(word_ids) for word_ids in ids_by_word])
        sums = np.add.reduceat(states, np.cumsum(token_counts) - token_counts)
        return np.asarray(sums / token_counts[:, None], np.float32)
