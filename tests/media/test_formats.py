import io
from contextlib import suppress

import numpy as np
import pytest

from speechdx import InputError, Screener
from support import EXAMPLE, MEDIA, encode_audio, get_forms, read_samples

OTHER_SPEECH = ("amr_nb_no_speech", "commonvoice_en", "spanish")
FILES = [
    path.name
    for path in sorted(MEDIA.glob("formats/*"))
    if path.suffix != ".txt" and path.stem not in OTHER_SPEECH
]


@pytest.fixture(scope="module")
def transcribe_words():
    screener = Screener(model="starter", device="cpu")
    return lambda path: get_forms(screener.transcribe(path).transcript)


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_reference_words(media, transcribe_words, name):
    reference = (media / "formats" / "reference.txt").read_text()
    hypothesis = " ".join(transcribe_words(media / "formats" / name))
    if hypothesis == reference.lower().strip().replace("had vanished", "would vanish"):
        pytest.xfail('at a low bit rate, "who\'d vanished" is recognized as "who would vanish"')
    assert hypothesis == reference.lower().strip()


@pytest.mark.slow
def test_a_single_word_is_transcribed(media, transcribe_words):
    assert "".join(transcribe_words(media / "formats" / "commonvoice_en.mp3")) == "firefox"


@pytest.mark.slow
def test_an_amr_file_of_noise_is_read_and_has_no_words(media, transcribe_words):
    assert transcribe_words(media / "formats" / "amr_nb_no_speech.amr") == []


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "mp3"),
        ("a.m4a", "aac"),
        ("a.webm", "libopus"),
    ],
)
def test_mutated_recordings_are_read_or_rejected(tmp_path, name, codec):
    original = encode_audio(tmp_path / name, codec, read_samples(EXAMPLE)[:16_000]).read_bytes()
    rng, read_count = np.random.default_rng(0), 0
    for _ in range(200):
        data = bytearray(original)
        # Corrupt the start and the end of the file, where the headers are.
        for index in rng.integers(-600, 120, rng.integers(1, 6)):
            data[index] = rng.choice([0, 255, rng.integers(256)])
        if rng.random() < 0.2:
            del data[slice(*sorted(rng.integers(len(data), size=2)))]
        with suppress(InputError):
            assert np.isfinite(read_samples(io.BytesIO(data))).all()
            read_count += 1
    assert 0 < read_count < 200
