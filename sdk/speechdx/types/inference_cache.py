"""Memoizes slow model runs within one screening and across its corrections."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speechdx.cancellation import NO_CANCELLATION, CancellationToken
from speechdx.types.audio import Floats

CacheEntries = Mapping[tuple[str, bytes], Floats]
"""Model outputs, keyed by the model's name and the SHA-256 of its input."""


class InferenceCache:
    """`entries` holds only the outputs that were requested, so stale ones do not accumulate.

    Args:
        previous_entries: The `entries` of an earlier scoring of the same recording.
        cancellation: Checked before each cache miss is computed.
    """

    def __init__(
        self,
        previous_entries: CacheEntries | None = None,
        cancellation: CancellationToken = NO_CANCELLATION,
    ) -> None:
        self.entries: dict[tuple[str, bytes], Floats] = {}
        self._previous_entries = previous_entries or {}
        self._cancellation = cancellation

    def get_or_compute(
        self, model: str, inputs: NDArray[Any], compute: Callable[[], Floats]
    ) -> Floats:
        """The result of `compute` must depend only on `model` and `inputs`."""
        key = (model, sha256(np.ascontiguousarray(inputs).data).digest())
        if key not in self.entries:
            self._cancellation.check()
            is_known = key in self._previous_entries
            self.entries[key] = self._previous_entries[key] if is_known else compute()
        return self.entries[key]
