"""Speaker embeddings from Resemblyzer's encoder."""

import math
from collections.abc import Iterable

import numpy as np

from speechdx.dsp.mel import HOP_SAMPLES, compute_mel_power
from speechdx.model_store.catalog import SPEAKER_ENCODER
from speechdx.runtime.onnx_session import OnnxSession
from speechdx.runtime.runtime import Runtime
from speechdx.types.audio import SAMPLE_RATE, Floats

# An embedding depends on its input's length, so every phrase is truncated or tiled to this length.
EXCERPT_SECONDS = 1.2

_MEL_BANDS = 40
_EXCERPT_FRAMES = round(EXCERPT_SECONDS * SAMPLE_RATE / HOP_SAMPLES)
_BATCH_SIZE = 64
# Each phrase is normalized to this mean power. The encoder takes linear mel power, so a change of
# level would otherwise look like a change of speaker.
_FRAME_POWER = 3.0


def load_speaker_encoder(runtime: Runtime) -> OnnxSession:
    return runtime.load_cpu_session(runtime.store.get_directory(SPEAKER_ENCODER) / "encoder.onnx")


def compute_mel_excerpts(waveforms: Iterable[Floats]) -> Floats:
    """Return mel power as [frames, waveforms, bands], normalized in length and level."""
    spectra = [
        np.resize(compute_mel_power(waveform, _MEL_BANDS).T, (_EXCERPT_FRAMES, _MEL_BANDS))
        for waveform in waveforms
    ]
    return normalize_level(np.stack(spectra, axis=1))


def embed_excerpts(encoder: OnnxSession, mel: Floats) -> Floats:
    """Return one unit-length embedding per excerpt. `mel` must be level-normalized."""
    batches = np.array_split(mel, math.ceil(mel.shape[1] / _BATCH_SIZE), axis=1)
    outputs = [encoder.run({"mel": np.ascontiguousarray(batch)})["voice"] for batch in batches]
    # The square root prevents a few large features from dominating the similarity.
    embeddings: Floats = np.sqrt(np.concatenate(outputs))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-9
    return embeddings


def normalize_level(mel: Floats) -> Floats:
    """Scale each excerpt of a [frames, excerpts, bands] array to `_FRAME_POWER`."""
    # Exclude the lowest band, which may contain only rumble.
    levels = mel[:, :, 1:].sum(axis=2).mean(axis=0)
    return np.asarray(mel * (_FRAME_POWER / (levels + 1e-20))[:, None])
