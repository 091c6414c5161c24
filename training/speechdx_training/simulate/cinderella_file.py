"""A simulated speaker's .npz file: words, timestamps, pose and acoustics, instead of a video."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from speechdx import limits
from speechdx.errors import InputError
from speechdx.tasks.discourse.cinderella.chunks import SIGNAL_WIDTHS, Tokens
from speechdx.types.speech import SpeechSample
from speechdx.types.transcript import Transcript, Word
from speechdx_training.fit.recipe import Features
from speechdx_training.models.speech_gesture.token_arrays import from_arrays, to_arrays


def write_simulated(path: Path, tokens: Tokens) -> None:
    np.savez(path, allow_pickle=False, **to_arrays(tokens))


def read_simulated(path: Path) -> tuple[SpeechSample, Features]:
    """Read a simulated speaker's transcript as a `SpeechSample`, and the stored features."""
    try:
        with np.load(path) as file:
            tokens = from_arrays(file)
        _check_shapes(tokens)
    except OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile:
        raise InputError(f"{path.name} is not a file that `speechdx simulate` wrote.") from None
    limits.check_word_count(len(tokens))
    word_tokens = tokens.drop_pauses()
    timed_forms = zip(word_tokens.forms, word_tokens.spans.tolist(), strict=True)
    words = tuple(Word(form, start, end) for form, (start, end) in timed_forms)
    return SpeechSample(str(path), Transcript(words)), to_arrays(tokens)


def _check_shapes(tokens: Tokens) -> None:
    is_valid = tokens.spans.shape == (len(tokens), 2) and all(
        signal.values.shape == (len(tokens), SIGNAL_WIDTHS[name])
        and signal.present.shape == (len(tokens),)
        for name, signal in tokens.signals.items()
    )
    if not is_valid:
        raise ValueError("The arrays differ in length.")
