"""Converts `Tokens` to and from named arrays, which the feature cache stores without pickle."""

import numpy as np

from speechdx.tasks.discourse.cinderella.chunks import SIGNAL_WIDTHS, Signal, Tokens
from speechdx_training.fit.recipe import Features


def to_arrays(tokens: Tokens) -> Features:
    arrays = {"forms": np.array(tokens.forms, str), "spans": tokens.spans}
    for name, signal in tokens.signals.items():
        arrays |= {name: signal.values, f"{name}_present": signal.present}
    return arrays


def from_arrays(arrays: Features) -> Tokens:
    signals = {name: Signal(arrays[name], arrays[f"{name}_present"]) for name in SIGNAL_WIDTHS}
    return Tokens(tuple(arrays["forms"].tolist()), arrays["spans"], signals)
