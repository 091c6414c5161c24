"""The interface to a library that runs Whisper."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, Self

from speechdx.asr.base import Batching
from speechdx.asr.whisper.vocabulary import Vocabulary
from speechdx.cancellation import CancellationToken
from speechdx.types.audio import Floats

# A step is one frame of the encoder's output.
STEP_SECONDS = 0.02
# Maps the tokens so far (the prefix, then any text tokens) to the logits of the next token.
Predict = Callable[[Sequence[int]], Floats]


@dataclass(frozen=True, eq=False)
class DecodeRequest:
    """One encoded window to decode. Steps after the first `speech_steps` are padding."""

    encoded: Any
    max_tokens: int
    speech_steps: int
    language: str = "en"
    """The same for every window of a call."""


@dataclass(frozen=True)
class DecodeResult:
    """Text tokens. `steps` has each token's first encoder step, then the last token's end step."""

    tokens: Sequence[int]
    probabilities: Sequence[float]
    steps: Sequence[int]


class Engine(Protocol):
    """Greedy and deterministic, and safe to call from several threads."""

    vocabulary: Vocabulary
    mel_bands: int
    library: str
    device: str
    batching: Batching

    def with_cancellation(self, cancellation: CancellationToken) -> Self:
        """Return a view of this engine that shares its weights and observes `cancellation`."""

    def compute_padded_steps(self, speech_steps: int) -> int:
        """Return the length, in encoder steps, to which a window is padded with silence."""

    def encode(self, mels: Sequence[Floats]) -> Sequence[Any]:
        """Run the encoder. Each window's output is an opaque input for the methods below."""

    def detect_languages(self, windows: Sequence[Any]) -> list[dict[str, float]]:
        """Return the language probabilities of each encoded window. Multilingual models only."""

    def decode(self, requests: Sequence[DecodeRequest], prompt: str) -> list[DecodeResult]:
        """Decode each window in its language. A result must not depend on the rest of the batch."""

    def open_predictor(self, encoded: Any) -> AbstractContextManager[Predict]:
        """Provide next-token logits for one window, for scoring alternative hypotheses."""
