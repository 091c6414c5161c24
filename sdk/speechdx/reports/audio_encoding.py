"""Encodes a recording for playback in a browser."""

import io
import wave

import av
import numpy as np

from speechdx.io.media.resampling import to_av_frame
from speechdx.types.audio import SAMPLE_RATE, Audio

_BITS_PER_SECOND = 32_000
# Peak normalization makes a quiet recording audible.
_TARGET_PEAK = 0.9
_MAX_GAIN = 100
_BLOCK_SAMPLES = 10 * SAMPLE_RATE


def encode_mp3(audio: Audio) -> bytes:
    """Encode for embedding. Every browser plays MP3, and a constant bit rate makes seeks exact."""
    gain = _compute_gain(audio)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        stream = container.add_stream(
            "libmp3lame", SAMPLE_RATE, {"compression_level": "7"}, layout="mono"
        )
        stream.codec_context.bit_rate = _BITS_PER_SECOND
        for offset in range(0, len(audio.samples), _BLOCK_SAMPLES):
            block = audio.samples[offset : offset + _BLOCK_SAMPLES] * gain
            container.mux(stream.encode(to_av_frame(block, SAMPLE_RATE)))
        container.mux(stream.encode(None))
    return buffer.getvalue()


def encode_wav(audio: Audio) -> bytes:
    """Encode as 16-bit WAV: eight times the size of the MP3, but much faster."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(
            (audio.samples * (_compute_gain(audio) * 32767)).astype(np.int16).tobytes()
        )
    return buffer.getvalue()


def _compute_gain(audio: Audio) -> np.float32:
    peak = max(float(audio.samples.max()), -float(audio.samples.min()))
    return np.float32(_TARGET_PEAK / max(peak, _TARGET_PEAK / _MAX_GAIN))
