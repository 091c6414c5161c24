"""Truncation detection and metadata tags in each container format."""

import io
import re
import struct
from contextlib import suppress

import numpy as np
import pytest

from speechdx import InputError
from speechdx.io.media.audio import read_audio
from speechdx.types.media_suffixes import MEDIA_SUFFIXES
from speechdx.types.options import Options
from support import EXAMPLE, read_samples, write_wav
from video_support import write_tracks

RATE = 16_000
FRAGMENTED = {"movflags": "empty_moov", "frag_duration": "300000"}
# File name to (codec, container format, muxer options).
FORMATS = {
    "browser.weba": ("libopus", "webm", {"live": "1"}),
    "a.webm": ("libopus", None, None),
    "a.opus": ("libopus", None, None),
    "fragmented.m4a": ("aac", None, FRAGMENTED),
    "fast.m4a": ("aac", None, {"movflags": "faststart"}),
    "rf64.wav": ("pcm_s16le", None, {"rf64": "always"}),
    "a.w64": ("pcm_s16le", None, None),
    "a.au": ("pcm_s16be", None, None),
    "a.caf": ("pcm_s16le", None, None),
    "a.mp3": ("mp3", None, None),
    "a.aac": ("aac", None, None),
    "a.avi": ("pcm_s16le", None, None),
    "a.asf": ("pcm_s16le", None, None),
    "a.flv": ("aac", None, None),
    "a.ts": ("aac", None, None),
    "a.m2ts": ("ac3", None, {"mpegts_m2ts_mode": "1"}),
    "a.sph": None,
}


@pytest.fixture(scope="module")
def speech():
    return read_samples(EXAMPLE)[: 6 * RATE]


def write_recording(path, speech):
    if path.suffix == ".sph":
        fields = f"channel_count -i 1\nsample_rate -i {RATE}\nsample_count -i {len(speech)}\n"
        fields += "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s3 pcm\n"
        header = f"NIST_1A\n   1024\n{fields}end_head\n".encode().ljust(1024)
        path.write_bytes(header + (speech * 32767).astype("<i2").tobytes())
        return path
    codec, format_name, muxer_options = FORMATS[path.name]
    track = (np.repeat(speech, 3), 48_000) if codec == "ac3" else (speech, RATE)
    return write_tracks(
        path, [track], codec=codec, format_name=format_name, muxer_options=muxer_options
    )


def get_suggested_end(data, **options):
    with pytest.raises(InputError) as exc_info:
        read_audio(io.BytesIO(data), Options(**options))
    assert exc_info.value.code == "cut_short"
    advice = re.search(r"`end=([\d.]+)`", str(exc_info.value))
    return advice and float(advice[1])


@pytest.mark.parametrize("name", FORMATS)
def test_a_complete_file_is_read_and_a_truncated_one_suggests_a_valid_end(tmp_path, speech, name):
    path = write_recording(tmp_path / name, speech)
    full_audio, warnings = read_audio(path, Options())
    assert path.suffix in MEDIA_SUFFIXES
    assert (full_audio.duration, warnings) == (pytest.approx(6, abs=0.15), [])
    for fraction in (0.55, 0.8):
        truncated_data = path.read_bytes()[: int(fraction * path.stat().st_size) | 1]
        end = get_suggested_end(truncated_data)
        assert 1 < end < 5.5
        partial_audio, _ = read_audio(io.BytesIO(truncated_data), Options(end=end))
        assert np.array_equal(partial_audio.samples, full_audio.samples[: round(end * RATE)])


def test_no_end_before_the_start_is_suggested(tmp_path, speech):
    data = write_recording(tmp_path / "a.au", speech).read_bytes()
    assert get_suggested_end(data[: len(data) // 2], start=4) is None


def test_truncation_at_a_page_or_fragment_boundary_is_detected(tmp_path, speech):
    ogg = write_recording(tmp_path / "a.opus", speech).read_bytes()
    assert get_suggested_end(ogg[: ogg.rindex(b"OggS")])
    mp4 = write_recording(tmp_path / "fragmented.m4a", speech).read_bytes()
    assert get_suggested_end(mp4[: mp4.rindex(b"mdat") - 4])


def with_unknown_cluster_sizes(data):
    """Mark every cluster's size as unknown, as Chrome does."""

    def replace_size(cluster):
        length = 9 - cluster[2][0].bit_length()
        return cluster[1] + (2 ** (7 * length + 1) - 1).to_bytes(length) + cluster[2][length:]

    return re.sub(rb"(\x1f\x43\xb6\x75)(.{8})", replace_size, data, flags=re.DOTALL)


def test_truncation_of_a_webm_with_unknown_sizes_is_detected_from_its_last_block(tmp_path, speech):
    data = with_unknown_cluster_sizes(
        write_recording(tmp_path / "browser.weba", speech).read_bytes()
    )
    assert len(read_samples(io.BytesIO(data))) == pytest.approx(len(speech), abs=500)
    assert get_suggested_end(data[:-5]) > 5


@pytest.mark.parametrize("name", ["a.opus", "a.webm", "fragmented.m4a", "a.aac", "a.mp3", "a.ts"])
def test_a_trailing_tag_is_not_truncation(tmp_path, speech, name):
    data = (
        write_recording(tmp_path / name, speech).read_bytes() + b"TAG" + b"Visit".ljust(125, b"\0")
    )
    assert len(read_samples(io.BytesIO(data))) == pytest.approx(len(speech), abs=2500)


def test_a_truncated_index_is_ignored(tmp_path, speech):
    data = write_recording(tmp_path / "a.webm", speech).read_bytes()
    assert np.array_equal(read_samples(io.BytesIO(data[:-5])), read_samples(io.BytesIO(data)))


@pytest.mark.parametrize("encoding", ["latin-1", "cp1251", "shift_jis", "utf-16"])
def test_a_tag_in_any_encoding_is_harmless(tmp_path, speech, encoding):
    text = "Zoë Müller Иван 山田".encode(encoding, "ignore").ljust(40, b".")
    tag = b"LIST" + struct.pack("<I", 52) + b"INFOINAM" + struct.pack("<I", 40) + text
    wav = write_wav(tmp_path / "a.wav", speech).read_bytes()
    tagged_wav = b"RIFF" + struct.pack("<I", len(wav) + 52) + wav[8:36] + tag + wav[36:]
    assert np.allclose(read_samples(io.BytesIO(tagged_wav)), speech, atol=1e-4)
    # Matroska has tags for each track too.
    webm = write_recording(tmp_path / "a.webm", speech).read_bytes().replace(b"00:00:0", text[:7])
    assert len(read_samples(io.BytesIO(webm))) == len(speech)


@pytest.mark.parametrize("name", FORMATS)
def test_mutated_files_are_read_or_rejected(tmp_path, speech, name):
    original = write_recording(tmp_path / name, speech[:RATE]).read_bytes()
    rng = np.random.default_rng(0)
    for _ in range(60):
        data = bytearray(original * rng.integers(1, 3))
        for index in rng.integers(rng.choice([100, 1000, len(data)]), size=rng.integers(1, 6)):
            data[index] = rng.choice([0, 255, rng.integers(256)])
        with suppress(InputError):
            length = rng.integers(len(data)) if rng.random() < 0.3 else None
            assert np.isfinite(read_samples(io.BytesIO(data[:length]))).all()
