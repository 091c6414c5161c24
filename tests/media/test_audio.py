import io
import socket
import struct

import numpy as np
import pytest

from speechdx import InputError, LimitError, limits
from speechdx.io.media.audio import convert_samples, read_audio
from speechdx.types.options import Options
from support import EXAMPLE, encode_audio, read_samples, write_wav


@pytest.fixture(scope="module")
def speech():
    return read_samples(EXAMPLE)[:80_000]


def test_a_path_a_file_object_and_samples_give_the_same_audio(tmp_path, speech):
    path = write_wav(tmp_path / "Zoë's visit (2).WAV", np.repeat(speech, 3), 48_000)
    pcm = np.frombuffer(path.read_bytes()[44:], "<i2")
    expected = read_samples(path)
    assert len(expected) == len(speech)
    assert np.array_equal(read_samples(io.BytesIO(path.read_bytes())), expected)
    for samples in (pcm, pcm / 32768, np.stack([pcm, pcm]), np.stack([pcm, pcm], axis=1)):
        audio, _ = convert_samples(samples, 48_000, Options())
        assert np.allclose(audio.samples, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("second_channel_gain", "codes"), [(0, []), (1, []), (-1, ["opposite_phase"])]
)
def test_a_silent_or_inverted_channel_does_not_attenuate_the_mix(
    tmp_path, speech, second_channel_gain, codes
):
    path = write_wav(
        tmp_path / "stereo.wav", np.stack([speech, second_channel_gain * speech], axis=1)
    )
    audio, warnings = read_audio(path, Options())
    assert np.allclose(audio.samples, speech, atol=1e-4)
    assert [warning.code for warning in warnings] == codes


def test_a_channel_and_a_span_can_be_chosen(tmp_path, speech):
    path = write_wav(tmp_path / "stereo.wav", np.stack([speech[::-1], speech], axis=1))
    audio, _ = read_audio(path, Options(channel=2, start=1, end=2.5))
    assert audio.start == 1
    assert np.allclose(audio.samples, speech[16_000:40_000], atol=1e-4)
    with pytest.raises(InputError, match="no channel 3"):
        read_audio(path, Options(channel=3))
    with pytest.raises(InputError, match="after 9 s"):
        read_audio(path, Options(start=9))


@pytest.mark.parametrize("size", [0, 1000, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize("sets_riff_size", [False, True])
def test_a_wav_with_a_wrong_declared_size_is_read_completely(
    tmp_path, speech, size, sets_riff_size
):
    data = bytearray(write_wav(tmp_path / "a.wav", speech).read_bytes())
    data[40:44] = struct.pack("<I", size)
    if sets_riff_size:
        data[4:8] = struct.pack("<I", min(size + 36, 0xFFFFFFFF))
    assert np.allclose(read_samples(io.BytesIO(data)), speech, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.aiff", "pcm_s16be"),
        ("a.flac", "flac"),
        ("a.mp3", "mp3"),
        ("a.m4a", "aac"),
        ("a.mka", "flac"),
    ],
)
def test_a_truncated_file_is_rejected(tmp_path, speech, name, codec):
    path = encode_audio(tmp_path / name, codec, speech)
    assert len(read_samples(path)) == pytest.approx(len(speech), abs=2000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"cut short|damaged"):
        read_samples(path)


def test_a_truncated_file_is_readable_up_to_the_suggested_end(tmp_path):
    truncated_file = io.BytesIO(EXAMPLE.read_bytes()[:320_044])
    with pytest.raises(InputError, match=r"`end=9\.7`"):
        read_audio(truncated_file, Options())
    assert read_audio(truncated_file, Options(end=9.7))[0].duration == 9.7


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "No such file"), (b"", "empty"), (b"%PDF-1.7" * 99, "not audio")],
)
def test_a_missing_empty_or_non_media_file_has_a_specific_error(tmp_path, content, message):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_samples(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{target}\n#EXT-X-ENDLIST\n"),
        ("a.wav", "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{target}\n#EXT-X-ENDLIST\n"),
        ("a.mp3", "ffconcat version 1.0\nfile '{target}'\n"),
    ],
)
def test_a_playlist_opens_no_file_and_no_connection(tmp_path, monkeypatch, speech, name, template):
    monkeypatch.chdir(tmp_path)
    encode_audio(tmp_path / "other.mp3", "mp3", speech)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("other.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"):
            (tmp_path / name).write_text(template.format(target=target))
            with pytest.raises(InputError):
                read_samples(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "message"),
    [
        (limits.MAX_SCORED_SECONDS + 1, "`start` and `end`"),
        (limits.MAX_MEDIA_SECONDS + 1, "4 hours"),
    ],
)
def test_an_overlong_recording_is_rejected_but_a_span_of_it_is_not(tmp_path, seconds, message):
    size = seconds * 16_000
    header = bytearray(write_wav(tmp_path / "a.wav", np.zeros(1), 8000).read_bytes()[:44])
    header[4:8], header[40:44] = struct.pack("<I", size + 36), struct.pack("<I", size)
    with (tmp_path / "a.wav").open("wb") as file:
        file.write(header)
        file.truncate(size + 44)
    with pytest.raises(LimitError, match=message):
        read_samples(tmp_path / "a.wav")
    if seconds < limits.MAX_MEDIA_SECONDS:
        assert read_audio(tmp_path / "a.wav", Options(start=5, end=65))[0].duration == 60


@pytest.mark.parametrize("samples", [[], [np.nan], ["a"], np.zeros((2, 2, 2)), np.zeros((99, 99))])
def test_invalid_samples_are_rejected(samples):
    with pytest.raises(InputError):
        convert_samples(samples, 16_000, Options())
