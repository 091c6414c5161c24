"""Whisper on ONNX Runtime: the faster engine on a CPU, and the one for WebGPU.

Word times come from the cross-attention that decoding computes anyway, so there is no second pass.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import compress, takewhile
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from speechdx.asr.base import CPU_BATCHING, Batching
from speechdx.asr.whisper import padding
from speechdx.asr.whisper.engine import DecodeRequest, DecodeResult, Predict
from speechdx.asr.whisper.token_times import compute_token_steps
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.runtime.onnx_session import Arrays, Cancellable
from speechdx.types.audio import Floats

# The graph's logits are coarsely quantized, so this many top tokens are rescored exactly.
_CANDIDATE_COUNT = 32
# With two workers, the CPU work of one batch overlaps the GPU work of the next.
_GPU_BATCHING = Batching(windows=4, workers=2)


class Encoder(Protocol):
    device: str
    mel_bands: int
    padding_stride: int | None

    def encode(self, mel: Floats, cancellation: CancellationToken = NO_CANCELLATION) -> Arrays:
        """Return the cross-attention keys and values of one window."""


class Decoding(Protocol):
    """A batch of windows that is being decoded, with its KV cache."""

    def step(self, embeddings: Floats) -> Arrays:
        """Map [windows, tokens, width] to the last token's state, logits and attention."""

    def filter_rows(self, row_mask: Sequence[bool]) -> None:
        """Exclude from later steps the windows for which `row_mask` is False."""

    def truncate_cache(self, token_count: int) -> None:
        """Truncate the KV cache to its first `token_count` tokens."""


class Decoder(Protocol):
    def start(
        self, windows: Sequence[Arrays], cancellation: CancellationToken = NO_CANCELLATION
    ) -> AbstractContextManager[Decoding]: ...


@dataclass
class _Hypothesis:
    """The decoding state of one window."""

    request: DecodeRequest
    tokens: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    attention: list[Floats] = field(default_factory=list)


class OnnxEngine(Cancellable):
    library = "onnxruntime"

    def __init__(self, directory: Path, encoder: Encoder, decoder: Decoder) -> None:
        self._encoder, self._decoder = encoder, decoder
        self.device, self.mel_bands = encoder.device, encoder.mel_bands
        self.batching = CPU_BATCHING if self.device == "cpu" else _GPU_BATCHING
        self._embeddings = np.load(directory / "embeddings.npy", mmap_mode="r")
        self.vocabulary = Vocabulary(directory)
        self._suppressed_tokens = np.array(
            [
                token
                for token in self.vocabulary.suppressed_tokens
                if token < self.vocabulary.eot_token
            ]
        )

    def compute_padded_steps(self, speech_steps: int) -> int:
        return padding.compute_padded_steps(speech_steps, self._encoder.padding_stride)

    def encode(self, mels: Sequence[Floats]) -> list[Arrays]:
        return [self._encoder.encode(mel, self._cancellation) for mel in mels]

    def detect_languages(self, windows: Sequence[Arrays]) -> list[dict[str, float]]:
        language_tokens = self.vocabulary.language_tokens
        tokens = np.array(list(language_tokens.values()))
        with self._decoder.start(windows, self._cancellation) as decoding:
            states = decoding.step(self.embed([[self.vocabulary.sot_token]] * len(windows)))[
                "state"
            ]
        return [
            dict(
                zip(
                    language_tokens,
                    self._compute_probabilities(state, tokens).tolist(),
                    strict=True,
                )
            )
            for state in states
        ]

    def embed(self, tokens: Sequence[Sequence[int]]) -> Floats:
        return np.asarray(self._embeddings[np.array(tokens)], np.float32)

    def decode(self, requests: Sequence[DecodeRequest], prompt: str) -> list[DecodeResult]:
        hypotheses = [_Hypothesis(request) for request in requests]
        with self._decoder.start(
            [request.encoded for request in requests], self._cancellation
        ) as decoding:
            active = hypotheses
            tokens = [
                self.vocabulary.build_prefix(prompt, request.language) for request in requests
            ]
            while active:
                outputs = decoding.step(self.embed(tokens))
                is_active = [
                    self._extend_hypothesis(hypothesis, outputs, row)
                    for row, hypothesis in enumerate(active)
                ]
                if not all(is_active):
                    active = list(compress(active, is_active))
                    decoding.filter_rows(is_active)
                tokens = [hypothesis.tokens[-1:] for hypothesis in active]
        return [
            DecodeResult(
                hypothesis.tokens,
                hypothesis.probabilities,
                compute_token_steps(np.stack(hypothesis.attention, 1)),
            )
            for hypothesis in hypotheses
        ]

    @contextmanager
    def open_predictor(self, encoded: Arrays) -> Iterator[Predict]:
        cached_tokens: list[int] = []

        def predict(tokens: Sequence[int]) -> Floats:
            pairs = zip(cached_tokens, tokens[:-1], strict=False)
            common_prefix_length = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            if common_prefix_length < len(cached_tokens):
                decoding.truncate_cache(common_prefix_length)
            cached_tokens[:] = tokens
            return np.asarray(
                decoding.step(self.embed([tokens[common_prefix_length:]]))["rough_logits"][0]
            )

        with self._decoder.start([encoded], self._cancellation) as decoding:
            yield predict

    def _extend_hypothesis(self, hypothesis: _Hypothesis, outputs: Arrays, row: int) -> bool:
        """Append the most likely token. Return False instead if the text has ended."""
        end = self.vocabulary.eot_token
        speech_steps = hypothesis.request.speech_steps
        hypothesis.attention.append(outputs["attention"][row, :, :speech_steps].copy())
        # Text tokens have the ids below `end`. As in Whisper's own decoder, `end` cannot be first.
        allowed_token_count = end + 1 if hypothesis.tokens else end
        approximate_logits = outputs["rough_logits"][row, :allowed_token_count]
        approximate_logits[self._suppressed_tokens] = -np.inf
        candidates = np.argpartition(approximate_logits, -_CANDIDATE_COUNT)[-_CANDIDATE_COUNT:]
        probabilities = self._compute_probabilities(outputs["state"][row], candidates)
        token = int(candidates[probabilities.argmax()])
        if token == end or len(hypothesis.tokens) == hypothesis.request.max_tokens:
            return False
        hypothesis.tokens.append(token)
        hypothesis.probabilities.append(float(probabilities.max()))
        return True

    def _compute_probabilities(self, state: Floats, candidates: NDArray[np.intp]) -> Floats:
        """Compute a softmax over only `candidates`, from the unquantized output embeddings."""
        logits = (self._embeddings[candidates] * state).sum(axis=1)
        weights = np.exp(logits - logits.max())
        probabilities: Floats = weights / weights.sum()
        return probabilities
